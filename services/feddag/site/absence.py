"""What a user is told of sites that refuse a run, or would."""

from collections.abc import Sequence

from feddag.federation.rounds import Gravity, RunLog
from feddag.names import count, listing
from feddag.site.policy import Policy


def going_on(willing: int, needed: int = 2, opening: str = "To go on") -> str:
    """A sentence to follow the sites' refusals, if the others could do without them."""
    return f" {opening} with the other sites, set 'min-sites' to {willing}." * (willing >= needed)


def absence(problems: Sequence[str]) -> str:
    """Each problem is a sentence about one site."""
    number = "one site" if len(problems) == 1 else count(len(problems), "site")
    return f"The run began without {number}: {' '.join(p.removeprefix('site ') for p in problems)}"


def foresee_refusals(patients: dict[str, int], log: RunLog) -> None:
    """In one process no site refuses for its size, as a hospital's would."""
    policy = Policy()
    if small := [name for name, number in patients.items() if number < policy.min_rows]:
        log.notice(
            f"Under the default policy, {listing(small, len(small))} would refuse under rule "
            f"'min-rows': a site needs {policy.min_rows} patients."
            + going_on(len(patients) - len(small), opening="For real sites to go on"),
            Gravity.REMARK,
        )
