"""The rows of the comparison. Each departs from the standard benchmark in as few keys as it can."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from benchmarks.comparison import targets
from benchmarks.comparison.targets import Target
from feddag.spec.data import SIMULATED

FIRST_SEED = 4000  # tuning uses seeds below 1000
STANDARD = {"num_clients": 10, "num_samples": 600}
NETWORKS = {
    **{"asia": 8, "sachs": 11, "child": 20, "insurance": 27, "water": 32, "mildew": 35},
    **{"alarm": 37, "barley": 48, "hailfinder": 56, "hepar2": 70, "win95pts": 76},
}
LARGE_NETWORKS = {"pigs": 441, "link": 724}
FORMS: dict[str, dict[str, Any]] = {
    form: {"sem_type": form} for form in ("linear", "gp", "gp-add", "mim", "mlp", "quadratic")
} | {"non-iid": {"noniid": True}}


@dataclass(frozen=True)
class Case:
    name: str
    size: int
    data: Mapping[str, Any] = field(default_factory=dict)
    """Keys of the generator; none for real data."""
    seeds: int = 3
    targets: tuple[Target, ...] = ()
    keys: Mapping[str, Any] = field(default_factory=dict)
    """What FedDAG is told beyond its defaults."""
    log_normal: bool = False
    """Whether each column is recorded as the exponential of its standardised value."""

    @property
    def real(self) -> bool:
        return not self.data

    @property
    def network(self) -> bool:
        return self.data.get("dataset") not in (None, *SIMULATED)

    @property
    def mixed(self) -> bool:
        return bool({"discrete_share", "traits"} & self.data.keys())

    @property
    def gaps(self) -> bool:
        return bool({"missing_share", "absent_share", "traits"} & self.data.keys())

    @property
    def raw(self) -> bool:
        return self.data.get("units") == "raw"

    @property
    def linear(self) -> bool:
        return self.data.get("sem_type") == "linear"

    @property
    def nonlinear(self) -> bool:
        return not (self.linear or self.network)

    @property
    def normal(self) -> bool:
        return "noise_type" not in self.data

    @property
    def error(self) -> str:
        """The metric that judges: class SHD where the data cannot settle every direction."""
        unsettled = self.linear and self.normal and not self.keys.get("equal_variance")
        return "class_shd" if unsettled or self.network else "shd"


def simulated(
    form: str,
    size: int = 20,
    variant: str = "",
    *aims: Target,
    seeds: int = 3,
    **data: Any,
) -> Case:
    data = STANDARD | {"num_nodes": size, "units": "rescaled"} | FORMS[form] | data
    if form != "linear" and data["units"] != "raw":
        aims = (*aims, targets.HALF)
    return Case(f"{form}-{size}-{variant}".rstrip("-"), size, data, seeds, aims)


def _linear() -> list[Case]:
    return [
        simulated("linear", 40, seeds=5),
        simulated("linear", 100, "", *targets.FLOP, seeds=5),
        simulated("linear", 500, "", *targets.FLOP),
        simulated("linear", 1000, "", *targets.FLOP, seeds=2),
        *(
            Case(
                f"equal-variance-{size}",
                size,
                simulated("linear", size, units="raw").data,
                keys={"equal_variance": True},
            )
            for size in (40, 100)
        ),
    ]


def _nonlinear() -> list[Case]:
    return [
        simulated("gp", 40, "", targets.at_most(7), seeds=5),
        simulated("mlp", 40, "", targets.at_most(12), seeds=5),
        simulated("non-iid", 40, seeds=5),
        *(simulated(form, 40) for form in ("gp-add", "mim")),
        simulated("quadratic", 40, "", targets.at_most(17)),
        simulated("gp", 200, "", *targets.LARGE_GP, seeds=1),
        *(simulated(form) for form in ("gp", "mlp", "non-iid")),
    ]


def _graphs_and_units() -> list[Case]:
    return [
        simulated("linear", 20, "er4", graph_degree=4),
        simulated("gp", 20, "er4", targets.at_most(13), graph_degree=4),
        *(simulated(form, 20, "sf", graph_type="SF") for form in ("linear", "gp")),
        *(
            simulated(form, 20, units, units=units)
            for units in ("raw", "iscm")
            for form in ("linear", "gp", "mlp", "non-iid")
        ),
    ]


def _noises() -> list[Case]:
    sizes = {"exp": 40, "uniform": 40, "gumbel": 20, "student": 20}
    oriented = (*targets.ROBUST, targets.ORIENTS)
    return [
        *(
            simulated("linear", size, noise, *oriented, seeds=5, noise_type=noise)
            for noise, size in sizes.items()
        ),
        *(simulated("gp", 20, n, *targets.ROBUST, noise_type=n) for n in ("exp", "student")),
        *(simulated(f, 20, "unequal", *targets.ROBUST, noise_spread=2) for f in ("linear", "gp")),
        simulated("gp", 20, "offsets", site_shift=1.0),
    ]


def _sizes() -> list[Case]:
    return [
        *(
            simulated(form, 20, f"{sites}-sites", num_clients=sites)
            for form in ("gp", "non-iid")
            for sites in (2, 50)
        ),
        *(
            simulated(form, 20, "50-rows", *targets.ROBUST, num_samples=50)
            for form in ("linear", "gp", "non-iid")
        ),
        # Two sites, since drawing a million rows of `gp` would cost more than any fit.
        *(
            simulated(form, 20, "2x100000-rows", seeds=2, num_clients=2, num_samples=100_000)
            for form in ("linear", "gp")
        ),
    ]


def _tables() -> list[Case]:
    mixed = simulated("linear", 30, discrete_share=0.5).data
    return [
        Case("clinical-20", 20, {"dataset": "clinical", "sem_type": "linear"}, 5),
        Case("clinical-20-traits", 20, {"dataset": "clinical", "traits": ["all"]}, 5),
        Case("sachs-real", 11, seeds=1),
        Case("mixed-30", 30, mixed),
        Case("mixed-30-missing", 30, {**mixed, "missing_share": 0.2}),
        Case("mixed-30-absent", 30, {**mixed, "absent_share": 0.2}),
        *(
            Case(name, size, STANDARD | {"dataset": name}, targets=(targets.HILL_CLIMBING,))
            for name, size in NETWORKS.items()
        ),
        *(
            Case(name, size, STANDARD | {"dataset": name}, seeds=1)
            for name, size in LARGE_NETWORKS.items()
        ),
    ]


CASES = {
    case.name: case
    for group in (_tables, _linear, _nonlinear, _graphs_and_units, _noises, _sizes)
    for case in group()
}
