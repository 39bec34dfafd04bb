"""The model behind a clinical simulation: its graph, and which variables have which trait."""

from dataclasses import dataclass
from typing import get_args

import numpy as np

from feddag.lab.mechanisms import WeightLaw
from feddag.lab.random_graphs import random_dag
from feddag.lab.simulation import Stream, hidden_effects
from feddag.spec.data import DataKeys, Trait

# The shares define the benchmark. Those of the kinds are of all variables, and sum to under 1.
KIND_SHARES: dict[Trait, float] = {
    "discrete": 0.4,
    "counts": 0.1,
    "caps": 0.1,
    "detection-limits": 0.1,
    "zero-inflation": 0.1,
}
TIME_SHARE = 0.1
BENT_SHARE, LOG_NORMAL_SHARE, UNEVEN_SHARE, ERROR_SHARE, GAPPY_SHARE = 0.3, 0.4, 0.3, 0.3, 1 / 3
LEVEL_COUNTS = (2, 2, 2, 3, 4, 5)  # half are binary
BENDS = ("threshold", "plateau", "u")
MEASURED = ("continuous", "caps", "detection-limits")


@dataclass(frozen=True, eq=False)
class ClinicalModel:
    """Each array has an entry per recorded variable."""

    effects: np.ndarray
    """`effects[cause, effect]`, signed, for one SD of the cause's term."""
    hidden_effects: np.ndarray
    """The same, with a row per hidden variable."""
    bends: dict[tuple[int, int], str]
    kinds: np.ndarray
    """The trait that gave the variable its kind, or "continuous"."""
    level_counts: np.ndarray
    log_normal: np.ndarray
    uneven: np.ndarray
    with_error: np.ndarray
    gappy: np.ndarray

    @property
    def dag(self) -> np.ndarray:
        return self.effects != 0

    @property
    def whole(self) -> np.ndarray:
        """Which variables are whole numbers with no unit."""
        return np.isin(self.kinds, ("discrete", "counts"))


def draw_model(spec: DataKeys) -> ClinicalModel:
    """Draw the model from `graph-seed`. Neither a trait nor a hidden variable changes the graph."""
    size, seed = spec.num_nodes, spec.graph_seed
    dag = random_dag(spec.graph_type, size, spec.graph_degree, Stream.GRAPH.rng(seed))
    law = WeightLaw(spec.w_min, spec.w_max, Stream.MECHANISMS.rng(seed))
    effects = np.zeros(dag.shape)
    effects[dag] = law.draw(dag.sum())

    kinds = np.full(size, "continuous", dtype=object)
    # No rule says how a censored time would act on a child, so it has none.
    last = dag.sum(axis=1) == 0
    outcomes = last & dag.any(axis=0) if dag.any() else last
    kinds[_chosen(spec, "censored-times", outcomes, TIME_SHARE * size)] = "censored-times"
    for trait, share in KIND_SHARES.items():
        kinds[_chosen(spec, trait, kinds == "continuous", share * size)] = trait
    level_counts = Stream.KINDS.rng(seed).choice(LEVEL_COUNTS, size) * (kinds == "discrete")

    def share_of(trait: Trait, eligible: np.ndarray, share: float) -> np.ndarray:
        return _chosen(spec, trait, eligible, share * eligible.sum())

    # Every function of a binary cause is a line.
    bent = _chosen(spec, "bends", dag & (level_counts != 2)[:, None], BENT_SHARE * dag.sum())
    shapes = law.rng.choice(BENDS, bent.sum()).tolist()
    measured, everything = np.isin(kinds, MEASURED), np.ones(size, dtype=bool)
    gaps: Trait = "dependent-gaps" if spec.has_trait("dependent-gaps") else "gaps"
    return ClinicalModel(
        effects,
        hidden_effects(spec),
        bends={(int(i), int(j)): s for (i, j), s in zip(np.argwhere(bent), shapes, strict=True)},
        kinds=kinds,
        level_counts=level_counts,
        log_normal=share_of("log-normal", measured, LOG_NORMAL_SHARE),
        uneven=_chosen(
            spec, "uneven-noise", measured & dag.any(axis=0), UNEVEN_SHARE * measured.sum()
        ),
        # An error would smear the mass at a cap or a limit.
        with_error=share_of("measurement-error", kinds == "continuous", ERROR_SHARE),
        gappy=share_of(gaps, everything, GAPPY_SHARE),
    )


def _chosen(spec: DataKeys, trait: Trait, eligible: np.ndarray, count: float) -> np.ndarray:
    """Mark `count` eligible entries, one at least, if `spec` asks for the trait."""
    chosen = np.zeros(eligible.shape, dtype=bool)
    if spec.has_trait(trait):
        rng = Stream.TRAITS.rng(spec.graph_seed, get_args(Trait).index(trait))
        chosen.flat[rng.permutation(np.flatnonzero(eligible))[: max(round(count), 1)]] = True
    return chosen
