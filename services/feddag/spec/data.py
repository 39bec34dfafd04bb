"""Keys that describe generated data."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, get_args

from pydantic import field_validator, model_validator

from feddag.spec.keys import Keys, kebab, key
from feddag.spec.mistakes import Mistake, mistake
from feddag.tables.limits import MAX_COLUMNS, MAX_SITES

Nonlinear = Literal["mlp", "mim", "gp", "gp-add", "quadratic"]
SemType = Literal["linear", "nonlinear", Nonlinear]
Noise = Literal["gauss", "exp", "gumbel", "uniform", "logistic", "student"]
Trait = Literal[
    "discrete",
    "bends",
    "log-normal",
    "uneven-noise",
    "measurement-error",
    "rounding",
    "gaps",
    "counts",
    "caps",
    "detection-limits",
    "zero-inflation",
    "dependent-gaps",
    "censored-times",
]
USUAL_TRAITS = get_args(Trait)[:7]  # what "all" stands for
SIMULATED = ("simulation", "clinical")
CLINICAL_KEYS = frozenset({"traits"})
CLINICAL_DEFAULTS = {
    "num-clients": 6,
    "num-samples": 1000,
    "num-nodes": 20,
    "graph-degree": 1.5,
    "w-min": 0.2,
    "w-max": 0.6,
    "noise-scale": 0.8,
    "site-shift": 0.15,
    "units": "rescaled",
}
SERIES_KEYS = frozenset({"num_subjects", "num_steps", "lag_degree", "baseline_scale"})
NOT_CLINICAL_KEYS = SERIES_KEYS | {
    *("sem_type", "nonlinear_type", "noise_spread", "discrete_share"),
    *("noniid", "dirichlet_alpha", "per_client_w"),
}


class DataKeys(Keys):
    dataset: str | None = key(None, "`simulation`, `clinical`, a network's name, or a BIF file.")
    num_clients: int = key(2, "Sites to generate, or to split one file into.", ge=1, le=MAX_SITES)
    partition_scheme: Literal["equal", "unequal"] = key(
        "equal", "Whether those sites are of `equal` or `unequal` size."
    )
    site_column: str | None = key(
        None, "The column of centres, by which one file is split into sites.", min_length=1
    )
    num_samples: int = key(10000, "Rows per site; their mean under `unequal`.", ge=1)
    num_nodes: int = key(10, "Simulated variables.", ge=2, le=MAX_COLUMNS)
    graph_type: Literal["ER", "SF"] = key("ER", "Erdos-Renyi or scale-free (Barabasi-Albert).")
    graph_degree: float = key(2.0, "Edges per variable.", ge=0, le=100)
    sem_type: SemType = key("linear", "The causal mechanism.")
    nonlinear_type: Nonlinear | None = key(None, "What `sem-type=nonlinear` means; `mlp` if unset.")
    w_min: float = key(0.5, "The smallest size of a true weight.", gt=0)
    w_max: float = key(2.0, "The largest size of a true weight.", gt=0)
    noise_type: Noise = key("gauss", "The distribution of the additive noise.")
    noise_scale: float = key(1.0, "The SD of the noise.", gt=0)
    noise_spread: float = key(
        0.0, "Each variable's noise SD is up to 1 + this times larger or smaller.", ge=0
    )
    units: Literal["raw", "rescaled", "iscm"] = key(
        "raw", "Columns as generated, rescaled at random, or standardised as they are generated."
    )
    noniid: bool = key(False, "Give each site its own kind of mechanism and noise level.")
    dirichlet_alpha: float | None = key(
        None, "With `noniid`: the smaller, the more the sites' noise levels differ.", gt=0
    )
    per_client_w: bool = key(False, "Give each site its own weights for the same mechanism.")
    site_shift: float = key(0.0, "The SD of site offsets, in column SDs or in logits.", ge=0)
    discrete_share: float = key(0.0, "The share of binary and categorical variables.", ge=0, le=1)
    missing_share: float = key(0.0, "The share of cells missing at random.", ge=0, lt=1)
    absent_share: float = key(0.0, "The share of columns that each site lacks.", ge=0, lt=1)
    hidden_nodes: int = key(0, "Simulated variables that are not recorded.", ge=0, le=MAX_COLUMNS)
    traits: tuple[Literal["all", Trait], ...] = key(
        (), "Clinical simulation: what makes its columns awkward, such as `all` or `counts`."
    )
    num_subjects: int = key(30, "Simulated series: subjects per site.", ge=1)
    num_steps: int = key(20, "Simulated series: rows per subject.", ge=1)
    lag_degree: float = key(1.0, "Simulated series: edges per variable at each lag.", ge=0, le=100)
    baseline_scale: float = key(0.0, "Simulated series: the SD of baselines, in column SDs.", ge=0)
    graph_seed: int = key(42, "Seeds the simulated graph and its mechanisms.", ge=0)
    data_seed: int = key(2022, "Seeds the rows.", ge=0)

    @property
    def is_network(self) -> bool:
        """Whether `dataset` names a network, as opposed to a simulation."""
        return self.dataset not in (None, *SIMULATED)

    @property
    def is_simulated(self) -> bool:
        """Whether `dataset` names a simulation, whose graph is drawn at random."""
        return self.dataset in SIMULATED

    @property
    def foreign_keys(self) -> frozenset[str]:
        """The keys of the simulation that `dataset` does not name."""
        return NOT_CLINICAL_KEYS if self.dataset == "clinical" else CLINICAL_KEYS

    def has_trait(self, trait: Trait) -> bool:
        return trait in self.traits or ("all" in self.traits and trait in USUAL_TRAITS)

    @property
    def mechanism(self) -> str:
        """What `sem-type` and `nonlinear-type` together stand for."""
        return (self.nonlinear_type or "mlp") if self.sem_type == "nonlinear" else self.sem_type

    @field_validator("traits", mode="before")
    @classmethod
    def _list_a_lone_trait(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    @model_validator(mode="before")
    @classmethod
    def _imply_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        named = {kebab(str(name)) for name, value in given.items() if value is not None}
        if given.get("dataset") == "clinical":
            return {**given, **{k: v for k, v in CLINICAL_DEFAULTS.items() if k not in named}}
        if "nonlinear-type" in named and "sem-type" not in named:
            return {**given, "sem-type": "nonlinear"}
        return given

    def contradictions(self) -> Iterator[Mistake]:
        yield from super().contradictions()
        for name in sorted(self.foreign_keys):
            if getattr(self, name) != DataKeys.model_fields[name].default:
                yield _needs_dataset(name, "clinical" if name in CLINICAL_KEYS else "simulation")
        if self.w_min > self.w_max:
            yield mistake(
                "w-min", f"key 'w-min' ({self.w_min}) is above 'w-max' ({self.w_max})", "w-max"
            )
        if self.nonlinear_type not in (None, self.mechanism):
            yield mistake(
                "nonlinear-type", f"key 'nonlinear-type' contradicts sem-type={self.sem_type}"
            )
        if self.dirichlet_alpha is not None and not self.noniid:
            yield mistake("dirichletAlpha", "key 'dirichletAlpha' needs noniid=1", "noniid")
        if self.is_network:
            for name in (
                "noniid",
                "per_client_w",
                "site_shift",
                "discrete_share",
                "noise_spread",
                "hidden_nodes",
            ):
                if getattr(self, name):
                    yield _needs_dataset(name, "simulation")
            if self.units == "iscm":
                yield mistake("units", "units=iscm needs dataset=simulation")


def _needs_dataset(name: str, dataset: str) -> Mistake:
    return mistake(kebab(name), f"key {kebab(name)!r} needs dataset={dataset}", "dataset")
