"""What FedDAG aims for, as checks on a case's figures."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from benchmarks.comparison.records import Figures


class Judged(Protocol):
    """The part of a case's standing that a target reads."""

    @property
    def ours(self) -> Figures: ...
    def beats(self, check: Callable[[Figures, Figures], bool], only: str = "") -> bool | None: ...


@dataclass(frozen=True)
class Target:
    text: str
    met: Callable[[Judged], bool | None]
    """None where the peers that it needs have no figures."""


def at_most(shd: float) -> Target:
    return Target(f"SHD ≤ {shd}", lambda standing: standing.ours.error <= shd)


def _orients(standing: Judged) -> bool:
    oriented = standing.ours.total("oriented")
    return oriented > 0 and standing.ours.total("rightly") >= 0.9 * oriented


def _half_of_flop(clock: str, name: str) -> Target:
    return Target(
        f"half FLOP's {name}",
        lambda standing: standing.beats(
            lambda ours, peer: ours.mean(clock) <= peer.mean(clock) / 2, "flop"
        ),
    )


HALF = Target(
    "half the best peer, or ≤ 2",
    lambda standing: standing.beats(lambda ours, peer: ours.error <= max(peer.error / 2, 2)),
)
ROBUST = (
    Target(
        "no worse than the best peer",
        lambda standing: standing.beats(lambda ours, peer: ours.error <= peer.error),
    ),
    Target(
        "under 10% false adjacencies",
        lambda standing: standing.ours.mean("false_adjacency_rate") < 0.1,
    ),
)
FLOP = (
    Target(
        "no worse than FLOP",
        lambda standing: standing.beats(lambda ours, peer: ours.error <= peer.error, "flop"),
    ),
    _half_of_flop("wall", "time"),
    _half_of_flop("cpu", "CPU time"),
)
HILL_CLIMBING = Target(
    "two thirds of hill climbing",
    lambda standing: standing.beats(
        lambda ours, peer: ours.error <= peer.error * 2 / 3, "hill-climbing"
    ),
)
LARGE_GP = (
    Target("F1 ≥ 0.9", lambda standing: standing.ours.mean("f1") >= 0.9),
    Target("≤ 60 s", lambda standing: standing.ours.mean("wall") <= 60),
)
ORIENTS = Target("orients 90% rightly", _orients)
