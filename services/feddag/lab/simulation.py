"""Generated sites with their true graph, and the flaws that make them look like real tables."""

from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING

import numpy as np

from feddag.errors import InputError
from feddag.lab.mechanisms import WeightLaw
from feddag.names import name_key
from feddag.spec.data import DataKeys
from feddag.spec.run import RunSpec
from feddag.tables.columns import specs_by_key
from feddag.tables.split import site_sizes

if TYPE_CHECKING:
    import pandas as pd

UNIT_DECADES = 1.0  # `rescaled` multiplies a column by 0.1 to 10
HIDDEN_CHILDREN = (2, 3, 4)
MAX_CELLS = 200_000_000  # 1.6 GB of floats


class Stream(IntEnum):
    """Each purpose has its own random numbers, so that one key changes one thing."""

    GRAPH = 0
    KINDS = 1
    MECHANISMS = 2
    SITE_TRAITS = 3
    NOISE_SPREAD = 4
    UNITS = 5
    SHIFTS = 6
    NOISE = 7
    MISSING = 8
    ABSENT = 9
    TRAITS = 10
    HIDDEN = 11
    HIDDEN_VALUES = 12
    SHAPES = 13
    SKEWS = 14
    ERRORS = 15
    DRIVERS = 16
    GAPS = 17
    FOLLOW_UP = 18

    def rng(self, seed: int, part: int = 0) -> np.random.Generator:
        return np.random.default_rng([seed, self, part])


@dataclass(frozen=True, eq=False)
class Simulation:
    """Sites of rows x variables, as floats.

    A discrete column holds indices into its `levels`; a continuous one has no levels. A missing
    cell is NaN, and so is all of a column that a site lacks. `weights` holds the coefficient of
    an edge that is linear and the same at all sites, in the data's units, and 1 for any other.
    """

    sites: list[np.ndarray]
    variables: list[str]
    weights: np.ndarray
    levels: list[tuple[str, ...]]

    @property
    def truth(self) -> np.ndarray:
        return self.weights != 0

    def column_specs(self) -> dict[str, dict[str, object]]:
        """Undeclared, a state "NA" would read as missing, and many states as an identifier."""
        return {
            name: {"kind": "binary" if len(labels) == 2 else "categorical", "levels": labels}
            for name, labels in zip(self.variables, self.levels, strict=True)
            if labels
        }

    def declare(self, spec: RunSpec) -> RunSpec:
        """Add the true graph and the columns' declarations, where `spec` is silent on them."""
        declared = specs_by_key(spec.columns)
        columns = {k: v for k, v in self.column_specs().items() if name_key(k) not in declared}
        if columns:
            spec = spec.updated(columns=columns | spec.given().get("columns", {}))
        if spec.true_edges is None and not spec.true_dag_path:
            edges = [(self.variables[i], self.variables[j]) for i, j in np.argwhere(self.truth)]
            spec = spec.updated(true_edges=edges)
        return spec

    def frames(self) -> list["pd.DataFrame"]:
        """Return a frame per site, with labels for levels and without the columns it lacks."""
        import pandas as pd

        def column(cells: np.ndarray, labels: tuple[str, ...]) -> np.ndarray | pd.Categorical:
            if not labels:
                return cells
            return pd.Categorical.from_codes(np.nan_to_num(cells, nan=-1).astype(int), labels)

        return [
            pd.DataFrame(
                {
                    name: column(cells, labels)
                    for name, cells, labels in zip(self.variables, site.T, self.levels, strict=True)
                    if not np.isnan(cells).all()
                }
            )
            for site in self.sites
        ]


def rows_per_site(spec: DataKeys) -> list[int]:
    """Share `num-samples` rows for each site among the sites, by `partition-scheme`."""
    total = spec.num_samples * spec.num_clients
    return site_sizes(total, spec.num_clients, spec.partition_scheme)


def hidden_effects(spec: DataKeys) -> np.ndarray:
    """[hidden variable, recorded one]: each acts on two to four."""
    law = WeightLaw(spec.w_min, spec.w_max, Stream.HIDDEN.rng(spec.graph_seed))
    effects = np.zeros((spec.hidden_nodes, spec.num_nodes))
    for row in effects:
        children = law.rng.permutation(spec.num_nodes)[: law.rng.choice(HIDDEN_CHILDREN)]
        row[children] = law.draw(len(children))
    return effects


def check_size(spec: DataKeys, variables: int) -> None:
    """Refuse at once a sample that would exhaust an ordinary machine's memory."""
    cells = spec.num_clients * spec.num_samples * variables
    if cells > MAX_CELLS:
        raise InputError(
            f"'num-clients' x 'num-samples' x variables is {cells:,} cells; "
            f"at most {MAX_CELLS:,} are generated"
        )


def as_sites(
    spec: DataKeys,
    rows: np.ndarray,
    variables: list[str],
    levels: list[tuple[str, ...]],
    dag: np.ndarray,
    coefficients: np.ndarray,
) -> Simulation:
    """Turn pooled rows into sites, in place; `coefficients` is 0 off the linear edges."""
    if spec.units == "rescaled":
        factors = unit_factors(spec, fixed=np.array([bool(labels) for labels in levels]))
        rows *= factors
        coefficients = coefficients * factors / factors[:, None]
    weights = np.where(coefficients != 0, coefficients, dag)
    return Simulation(cut_into_sites(rows, spec), variables, weights, levels)


def unit_factors(spec: DataKeys, fixed: np.ndarray) -> np.ndarray:
    """Return what `units` multiplies each column by. A `fixed` one has no unit."""
    decades = Stream.UNITS.rng(spec.graph_seed).uniform(-UNIT_DECADES, UNIT_DECADES, len(fixed))
    return np.where(fixed | (spec.units != "rescaled"), 1, 10**decades)


def cut_into_sites(rows: np.ndarray, spec: DataKeys) -> list[np.ndarray]:
    """Cut pooled rows into sites, and blank their missing cells and absent columns in place."""
    sites = np.split(rows, np.cumsum(rows_per_site(spec))[:-1])
    holders = np.full(rows.shape[1], len(sites))
    for number, site in enumerate(sites):
        if spec.missing_share:
            draws = Stream.MISSING.rng(spec.data_seed, number).random(site.shape)
            site[draws < spec.missing_share] = np.nan
        # A column that no site held would be in the true graph but not in the data.
        spare = Stream.ABSENT.rng(spec.data_seed, number).permutation(np.flatnonzero(holders > 1))
        absent = spare[: min(round(spec.absent_share * len(holders)), len(holders) - 1)]
        site[:, absent] = np.nan
        holders[absent] -= 1
    return sites
