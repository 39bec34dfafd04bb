"""Sites whose tables look like a hospital's: weak effects, hidden causes and awkward columns.

A variable acts on its children as what it is: a level, a count or a capped value. Skew, errors,
rounding and gaps belong to the record alone.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, ndtri

from feddag.graph.dag import topological_order
from feddag.lab.clinical_model import ClinicalModel, draw_model
from feddag.lab.mechanisms import NOISES, QUADRATIC_REACH, standardised
from feddag.lab.simulation import (
    Simulation,
    Stream,
    check_size,
    cut_into_sites,
    rows_per_site,
    unit_factors,
)
from feddag.spec.data import DataKeys

if TYPE_CHECKING:
    import pandas as pd

# These values define the benchmark. A pair is the range of a uniform draw.
PREVALENCE = (0.15, 0.5)
MEAN_COUNT = (1.0, 5.0)  # where the causes' terms sum to 0
AT_LIMIT = (0.15, 0.35)  # the share of values at a cap or a detection limit
AT_ZERO = (0.3, 0.6)
LOG_SD = (0.5, 1.0)
FOLLOW_UP = (0.5, 2.0)  # in mean times to the event, where the causes' terms sum to 0
UNEVENNESS = 0.4  # the change in the log of the noise's SD, for one SD of the causes' sum
ERROR_SD = 0.4
GAP_SHARE = 0.25
GAP_LOGIT = (-1.85, 2.0)  # intercept, and slope per SD of ranks: GAP_SHARE on average

_BEND: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "line": lambda x: x,
    "threshold": lambda x: np.maximum(x, 0),
    "plateau": lambda x: np.minimum(x, 0),
    "u": lambda x: _bounded(x) ** 2,
}


@dataclass(frozen=True, eq=False)
class ClinicalSimulation(Simulation):
    """Levels and counts are plain integers, and their kinds are left for the run to infer."""

    model: ClinicalModel
    events: dict[str, np.ndarray]
    """For each censored time, over the pooled rows: whether it ended in the event."""

    def column_specs(self) -> dict[str, dict[str, object]]:
        return {name: {"kind": "time-to-event", "event": f"{name}_event"} for name in self.events}

    def frames(self) -> list["pd.DataFrame"]:
        types = dict.fromkeys(compress(self.variables, self.model.whole), "Int64")
        plain = Simulation(self.sites, self.variables, self.weights, [()] * len(self.variables))
        frames, first = [], 0
        for frame in plain.frames():
            for name in [name for name in self.events if name in frame]:
                events = self.events[name][first : first + len(frame)]
                frame[f"{name}_event"] = np.where(frame[name].isna(), np.nan, events)
                types[f"{name}_event"] = "Int64"
            frames.append(frame.astype({name: types[name] for name in frame if name in types}))
            first += len(frame)
        return frames


def simulate_clinical(spec: DataKeys) -> ClinicalSimulation:
    """Draw the sites that `spec` describes. The true graph is that among recorded variables."""
    check_size(spec, spec.num_nodes + spec.hidden_nodes)
    model = draw_model(spec)
    rows, spreads = _draw(spec, model)
    variables, events = [f"x{node}" for node in range(spec.num_nodes)], {}
    for node in np.flatnonzero(model.kinds == "censored-times").tolist():
        followed = Stream.FOLLOW_UP.rng(spec.data_seed, node).uniform(*FOLLOW_UP, len(rows))
        events[variables[node]] = rows[:, node] <= followed
        rows[:, node] = np.minimum(rows[:, node], followed)
    factors = unit_factors(spec, fixed=model.whole)
    for node in range(spec.num_nodes):
        rows[:, node] = _recorded(spec, model, node, rows[:, node], factors[node])
    _blank(spec, model, rows)

    plain = (model.kinds == "continuous") & ~model.log_normal
    linear = model.dag & np.outer(plain & ~model.with_error, plain)
    for edge in model.bends:
        linear[edge] = False
    slopes = model.effects / spreads * factors / factors[:, None]
    return ClinicalSimulation(
        cut_into_sites(np.ascontiguousarray(rows), spec),
        variables,
        np.where(linear, slopes, model.dag),
        [tuple(map(str, range(count))) for count in model.level_counts],
        model,
        events,
    )


def _draw(spec: DataKeys, model: ClinicalModel) -> tuple[np.ndarray, np.ndarray]:
    """Return the variables' true values, and the SD by which each was standardised."""
    sizes = rows_per_site(spec)
    hidden = Stream.HIDDEN_VALUES.rng(spec.data_seed).normal(size=(spec.hidden_nodes, sum(sizes)))
    offsets = Stream.SHIFTS.rng(spec.graph_seed).normal(size=(len(sizes), spec.num_nodes))
    rows, spreads = np.empty((sum(sizes), spec.num_nodes), order="F"), np.ones(spec.num_nodes)
    for node in topological_order(model.dag):
        signal = model.hidden_effects[:, node] @ hidden
        for parent in np.flatnonzero(model.effects[:, node]):
            bend = _BEND[model.bends.get((int(parent), int(node)), "line")]
            term = standardised(bend(standardised(rows[:, parent])))
            signal += model.effects[parent, node] * term
        spreads[node] = np.hypot(signal.std(), spec.noise_scale)
        shifts = np.repeat(offsets[:, node], sizes) * spec.site_shift * spreads[node]
        rows[:, node] = _values(spec, model, node, signal, shifts, spreads[node])
        if model.kinds[node] == "continuous":
            spreads[node] = rows[:, node].std() or 1
            rows[:, node] = standardised(rows[:, node])
    return rows, spreads


def _values(
    spec: DataKeys,
    model: ClinicalModel,
    node: int,
    signal: np.ndarray,
    shifts: np.ndarray,
    spread: float,
) -> np.ndarray:
    """Draw a variable of its kind, given the sum of its causes' terms and its sites' offsets."""
    kind, mean = model.kinds[node], signal + shifts
    shape, rng = Stream.SHAPES.rng(spec.graph_seed, node), Stream.NOISE.rng(spec.data_seed, node)

    def with_noise(law: str, unevenness: np.ndarray | float = 1.0) -> np.ndarray:
        return mean + spec.noise_scale * unevenness * NOISES[law](rng, len(mean))

    if kind == "counts":
        return rng.poisson(shape.uniform(*MEAN_COUNT) * np.exp(_bounded(mean)))
    if kind == "censored-times":
        return rng.exponential(np.exp(-_bounded(mean)))
    if kind == "discrete":
        cuts = spread * ndtri(_shares_below(model.level_counts[node], shape))
        return np.searchsorted(cuts, with_noise("logistic"))
    if kind == "zero-inflation":
        present = with_noise("logistic") > spread * ndtri(shape.uniform(*AT_ZERO))
        return present * np.exp(LOG_SD[0] * _bounded(with_noise(spec.noise_type) / spread))

    unevenness = np.exp(UNEVENNESS * model.uneven[node] * _bounded(standardised(signal)))
    values = with_noise(spec.noise_type, unevenness / np.sqrt(np.mean(unevenness**2)))
    limit = spread * ndtri(shape.uniform(*AT_LIMIT))
    if kind == "caps":
        return standardised(np.minimum(values, -limit))
    if kind == "detection-limits":
        return standardised(np.maximum(values, limit))
    return values


def _shares_below(levels: int, rng: np.random.Generator) -> np.ndarray:
    """The share of patients under each cut. No level is more than three times another's size."""
    if levels == 2:
        return np.array([1 - rng.uniform(*PREVALENCE)])
    sizes = rng.uniform(1, 3, levels)
    return np.cumsum(sizes / sizes.sum())[:-1]


def _bounded(values: np.ndarray) -> np.ndarray:
    """Squares and exponentials of one another would overflow along a chain."""
    return values.clip(-QUADRATIC_REACH, QUADRATIC_REACH)


def _recorded(
    spec: DataKeys, model: ClinicalModel, node: int, values: np.ndarray, unit: float
) -> np.ndarray:
    if model.with_error[node]:
        values = values + Stream.ERRORS.rng(spec.data_seed, node).normal(0, ERROR_SD, len(values))
    if model.log_normal[node]:
        values = np.exp(Stream.SKEWS.rng(spec.graph_seed, node).uniform(*LOG_SD) * values)
    values = values * unit
    if spec.has_trait("rounding"):
        # Each variable has an SD of about one unit, so the step is 0.02 to 0.2 SD.
        decimals = -int(np.floor(np.log10(0.2 * unit)))
        values = values.round(decimals)
        if model.kinds[node] == "censored-times":  # nobody is followed for no time at all
            values = np.maximum(values, 10.0**-decimals)
    return values + 0.0  # a file would show -0.0


def _blank(spec: DataKeys, model: ClinicalModel, rows: np.ndarray) -> None:
    """Empty cells of the gappy columns: at random, or by a column that is always recorded."""
    for node in np.flatnonzero(model.gappy).tolist():
        chance: np.ndarray | float = GAP_SHARE
        if spec.has_trait("dependent-gaps"):
            # Gaps that follow a neighbour are those that mislead a search.
            neighbours = (model.dag[:, node] | model.dag[node]) & ~model.gappy
            drivers = np.flatnonzero(neighbours if neighbours.any() else ~model.gappy)
            driver = rows[:, Stream.DRIVERS.rng(spec.graph_seed, node).choice(drivers)]
            ranks = np.searchsorted(np.sort(driver), driver).astype(float)
            chance = expit(GAP_LOGIT[0] + GAP_LOGIT[1] * standardised(ranks))
        rows[Stream.GAPS.rng(spec.data_seed, node).random(len(rows)) < chance, node] = np.nan
