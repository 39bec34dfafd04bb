"""Subjects followed over time: a linear structural vector autoregression."""

from collections import deque
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from feddag.errors import InputError
from feddag.graph.dag import topological_order
from feddag.lab.mechanisms import NOISES, WeightLaw
from feddag.lab.random_graphs import random_dag
from feddag.lab.simulation import UNIT_DECADES, Simulation, Stream, as_sites, check_size
from feddag.spec.data import DataKeys
from feddag.spec.keys import kebab
from feddag.spec.run import RunSpec
from feddag.tables.series import at_all_lags

if TYPE_CHECKING:
    import pandas as pd

SUBJECT, TIME = "subject", "time"
LAGGED_WEIGHTS = (0.3, 0.5)
LAG_DECAY = 1.5  # each further lag divides the weights by this
MOST_PERSISTENT = 0.9  # the spectral radius, to which the lagged weights are shrunk
BURN_IN = 100  # steps: 0.9 ** 100 of the start is left
UNUSED_KEYS = (
    *("num_samples", "partition_scheme", "sem_type", "noise_spread"),
    *("noniid", "per_client_w", "site_shift", "discrete_share", "hidden_nodes"),
)


@dataclass(frozen=True, eq=False)
class SeriesSimulation(Simulation):
    """`sites` hold one step's variables, subject by subject; `weights` spans all lags."""

    steps: int
    lags: int

    def declare(self, spec: RunSpec) -> RunSpec:
        placed = spec.updated(
            lags=spec.lags or self.lags,
            subject_column=spec.subject_column or SUBJECT,
            time_column=spec.time_column or TIME,
            time_step=spec.time_step or (1 if self.lags else None),
        )
        return super().declare(placed)

    def frames(self) -> list["pd.DataFrame"]:
        size = self.sites[0].shape[1]
        present = Simulation(self.sites, self.variables[:size], self.weights, self.levels[:size])
        frames, first = present.frames(), 1
        for frame in frames:
            subjects, times = np.divmod(np.arange(len(frame)), self.steps)
            frame.insert(0, TIME, times)
            frame.insert(0, SUBJECT, first + subjects)
            first += len(frame) // self.steps
        return frames


def simulate_series(spec: DataKeys, lags: int) -> SeriesSimulation:
    """Draw `num-subjects` series of `num-steps` rows at each site."""
    _refuse_other_keys(spec)
    size, subjects = spec.num_nodes, spec.num_subjects * spec.num_clients
    sample = spec.model_copy(
        update={"num_samples": spec.num_subjects * spec.num_steps, "units": "raw"}
    )
    check_size(sample, size * (lags + 1))
    blocks = _weights(spec, lags)
    rows = _draw(spec, blocks, subjects).reshape(-1, size)
    # Baselines go together, as they do in a frail patient, so that they confound.
    rng = Stream.SHIFTS.rng(spec.data_seed)
    baselines = (rng.normal(size=(subjects, 1)) + rng.normal(size=(subjects, size))) / np.sqrt(2)
    rows += spec.baseline_scale * rows.std(axis=0) * np.repeat(baselines, spec.num_steps, axis=0)
    if spec.units == "rescaled":
        factors = 10 ** Stream.UNITS.rng(spec.graph_seed).uniform(-UNIT_DECADES, UNIT_DECADES, size)
        rows, blocks = rows * factors, blocks * factors / factors[:, None]

    names = at_all_lags((f"x{node}" for node in range(size)), lags)
    weights = np.zeros((len(names), len(names)))
    weights[:, :size] = np.concatenate(blocks)
    levels: list[tuple[str, ...]] = [()] * len(names)
    sites = as_sites(sample, rows, names, levels, weights, weights).sites
    return SeriesSimulation(sites, names, weights, levels, spec.num_steps, lags)


def _refuse_other_keys(spec: DataKeys) -> None:
    changed = [name for name in UNUSED_KEYS if getattr(spec, name) != getattr(DataKeys(), name)]
    changed += ["dataset"] * spec.is_network + ["units"] * (spec.units == "iscm")
    if changed:
        raise InputError(
            f"key {kebab(changed[0])!r} does not go with simulated series, which are linear, "
            "continuous, alike at all sites, and sized by 'num-subjects' and 'num-steps'"
        )


def _weights(spec: DataKeys, lags: int) -> np.ndarray:
    """Return [lag, cause, effect] of a stationary process."""
    size, graph = spec.num_nodes, Stream.GRAPH.rng(spec.graph_seed)
    rng = Stream.MECHANISMS.rng(spec.graph_seed)
    blocks = np.zeros((lags + 1, size, size))
    dag = random_dag(spec.graph_type, size, spec.graph_degree, graph)
    blocks[0] = dag * WeightLaw(spec.w_min, spec.w_max, rng).draw(size, size)
    for lag in range(1, lags + 1):
        cells = graph.choice(size**2, min(round(spec.lag_degree * size), size**2), replace=False)
        blocks[lag].flat[cells] = WeightLaw(*LAGGED_WEIGHTS, rng).draw(len(cells))
        blocks[lag] /= LAG_DECAY ** (lag - 1)
    # A weight is per SD of its cause, given the past. Raw, long chains would explode.
    reach = np.eye(size)  # [noise, variable]
    for node in topological_order(dag):
        reach[:, node] += reach @ blocks[0][:, node]
        blocks[:, node] /= np.linalg.norm(reach[:, node])
    if lags:
        companion = np.eye(size * lags, k=size)
        companion[:, :size] = np.concatenate(blocks[1:] @ reach)
        radius = max(np.abs(np.linalg.eigvals(companion)).max(), MOST_PERSISTENT)
        blocks *= (MOST_PERSISTENT / radius) ** np.arange(lags + 1)[:, None, None]
    return blocks


def _draw(spec: DataKeys, blocks: np.ndarray, subjects: int) -> np.ndarray:
    """Return [subject, step, variable]."""
    lags, size = len(blocks) - 1, spec.num_nodes
    reach, rng = np.linalg.inv(np.eye(size) - blocks[0]), Stream.NOISE.rng(spec.data_seed)
    steps = deque([np.zeros((subjects, size))] * lags, maxlen=max(lags, spec.num_steps))
    for _ in range(BURN_IN + spec.num_steps):
        noise = spec.noise_scale * NOISES[spec.noise_type](rng, subjects * size)
        past = sum(steps[-lag] @ blocks[lag] for lag in range(1, lags + 1))
        steps.append((past + noise.reshape(subjects, size)) @ reach)
    return np.stack(list(steps)[-spec.num_steps :], axis=1)
