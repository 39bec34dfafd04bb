"""What the check finds, and the lines of a spec that would mend it."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Literal

from pydantic import BaseModel, ConfigDict

from feddag.federation.rounds import Gravity, RunLog
from feddag.names import listing
from feddag.tables.labels import label_number

Kind = Literal[
    "unit", "swapped", "coding", "code", "name", "spread", "location", "levels", "constant"
]

MOST_NAMED = 4  # columns that get a notice of their own for one kind of finding
IN_BRIEF: dict[Kind, str] = {
    "unit": "seem to be in another unit; set their `factor`",
    "swapped": "seem to be coded the other way round; recode them with `map`",
    "coding": "are coded in other ways; recode them with `map` or `cuts`",
    "code": "seem to hold a code for a missing cell; list it under `missing`",
    "name": "seem to have other names; set their `from`",
    "spread": "have a spread far from the other sites'; check their units and missing codes",
    "location": "lie far from the other sites' values; check their units",
    "levels": "lack a level that is common at other sites; check their coding",
    "constant": "hold one value throughout, which is read as missing",
}
# These are as often true differences between hospitals as mistakes.
DOUBTFUL: tuple[Kind, ...] = ("spread", "location", "levels", "constant", "name")


class Difference(BaseModel):
    model_config = ConfigDict(frozen=True)

    kind: Kind
    column: str
    sites: tuple[str, ...]
    finding: str
    """Completes "At these sites, this column ..."."""
    lines: tuple[str, ...] = ()
    """TOML for the top of a spec, or each for `--set`. They are guesses, for a person to check."""

    @property
    def sentence(self) -> str:
        return f"At {listing(self.sites)}, column {self.column!r} {self.finding}."


def announce(differences: Iterable[Difference], log: RunLog) -> None:
    order = list(IN_BRIEF)
    ranked = sorted(differences, key=lambda each: order.index(each.kind))
    for kind, group in groupby(ranked, key=lambda each: each.kind):
        found, gravity = list(group), Gravity.LOSS if kind in DOUBTFUL else Gravity.MISTAKE
        if len(found) > MOST_NAMED:
            columns = dict.fromkeys(each.column for each in found)
            sites = dict.fromkeys(site for each in found for site in each.sites)
            log.notice(
                f"At one or more of {listing(sites)}, the columns {listing(columns, len(columns))} "
                f"{IN_BRIEF[kind]}. The analysis `describe` gives the details for each.",
                gravity,
            )
            continue
        for each in found:
            more = f", and similar lines for {len(each.lines) - 2} more" * (len(each.lines) > 2)
            remedy = f" If the site confirms it, add `{'` and `'.join(each.lines[:2])}`{more}."
            log.notice(each.sentence + remedy * bool(each.lines), gravity)


Value = str | float | Sequence["Value"] | Mapping[str, "Value"]


def spec_line(site: str | None, path: Sequence[str], value: Value) -> str:
    """Such as `at.north.columns.weight.factor = 0.4536`. Any name stays a name."""
    parts = (*(("at", site) if site else ()), *path)
    return f"{'.'.join(map(_key, parts))} = {_toml(value)}"


def as_value(label: str) -> str | float:
    return label if (number := label_number(label)) is None else number


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name)


def _toml(value: Value) -> str:
    if isinstance(value, str):  # JSON's escapes are TOML's, but it lets DEL through
        return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_key(k)} = {_toml(v)}" for k, v in value.items()) + " }"
    if isinstance(value, Sequence):
        return f"[{', '.join(map(_toml, value))}]"
    return f"{value:.15g}"
