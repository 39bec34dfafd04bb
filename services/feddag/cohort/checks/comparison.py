"""The site half of the check: each site compares itself with the others, and raises flags."""

import math
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from feddag.cohort.checks.codings import USUAL_CODES
from feddag.cohort.checks.consensus import FULL_VOICE, MOST_LEVELS, Compared
from feddag.cohort.checks.swaps import balance_evidence, opposition, swapped_levels
from feddag.cohort.cleaning import Cleaned, clean
from feddag.cohort.differences import Kind
from feddag.disclosure.terms import Computed, Terms, Votes
from feddag.federation.codec import Field
from feddag.federation.interface import Consortium, SiteData
from feddag.tables.encode import encode
from feddag.tables.patients import Patients

# Where a column has several faults at a site, the first of these is flagged.
FLAGS: tuple[Kind, ...] = ("constant", "code", "unit", "spread", "location", "swapped", "levels")
DETAILS = (
    512  # a flag's detail is which code, which levels and how opposed, or the steps of a ratio
)
FLAG_BITS = 12
FULL_GRADE = 10
RATIO_STEP = 0.05  # in logs

UNIT_RATIO = 1.45  # the least that is taken for a unit; haemoglobin's two are 1.61 apart
UNIT_SPREADS = 2.0  # of the logs: sites' patients may differ by less than this
UNIT_SLACK = 0.45  # in logs, between the ratio of the sizes and that of the spreads
SPREAD_RATIO = 3.5
SIGNED_SPREAD_RATIO = 1.8  # where values lie about zero, and only the spread can show a unit
LOCATION_SPREADS = 2.5
EXPECTED_LEVEL_ROWS = 16  # at a site that has the level half as often, none is found once in 3,000
CODE_GAP = 1.2  # standard deviations between a repeated extreme value and nearly all others
CODE_HEAP = 5  # times the rows of any value nearby, for a code amid the measurements
SEVERAL_LEVELS = 4.0  # more evidence, in logs, for a swap of two among more levels
AMID = (999, 9999, 99999, -99, -999)

Flag = tuple[Kind, int, int]
"""With the variable and the detail."""


class Comparison(Compared):
    """Each site has a slot of its own, so the coordinator learns whose flags they are."""

    phase: ClassVar[str] = "check"

    centre: np.ndarray
    level_rows: np.ndarray
    voices: np.ndarray
    logs: np.ndarray
    products: np.ndarray
    """These three are the totals of `Consensus`."""
    heard: float
    """The rows that all sites count for in `products`."""

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        return {"flags": Field((len(consortium.sites), len(self.variables)), 2**FLAG_BITS, 32)}

    def answer(self, site: SiteData) -> Terms:
        cleaned = clean(site, self.variables)
        found: list[Flag] = [("constant", int(at), 0) for at in np.flatnonzero(cleaned.constant)]
        found += [*self._codes(site, cleaned), *self._scales(site, cleaned)]
        found += self._levels(site, cleaned)
        numbers = np.zeros(len(self.variables), int)
        for kind, at, detail in sorted(found, key=lambda flag: -FLAGS.index(flag[0])):
            numbers[at] = (FLAGS.index(kind) + 1) * DETAILS + detail
        powers, slot = (
            1 << np.arange(FLAG_BITS),
            np.arange(len(site.consortium.sites)) == site.index,
        )
        bits = Votes(numbers[:, None] & powers)
        return {"flags": Computed(lambda votes: np.outer(slot, votes @ powers), bits)}

    def _codes(self, site: SiteData, cleaned: Cleaned) -> Iterator[Flag]:
        own, min_count = cleaned.marginals, site.consortium.floors.min_count
        amid = np.any([(own.low <= code) & (code <= own.high) for code in AMID], axis=0)
        suspect = own.ends.any(axis=(1, 2)) | cleaned.bounded | amid
        for at in np.flatnonzero(self.continuous & (own.rows > 0) & suspect).tolist():
            column = cleaned.values[at]
            if cleaned.bounded[at]:
                (column,) = encode(site.table, [self.variables[at]], site.spec.columns)
            held = np.flatnonzero(~np.isnan(column))
            if (code := _code_in(column[held], site.patients.take(held), min_count)) is not None:
                known = np.isclose(USUAL_CODES, code, rtol=1e-6, atol=0)
                yield "code", at, int(known.any()) + int(known.argmax())

    def _scales(self, site: SiteData, cleaned: Cleaned) -> Iterator[Flag]:
        own, sizes = cleaned.marginals, self.sizes(cleaned)
        voice = min(site.table.rows / FULL_VOICE, 1) * sizes.held
        rest = self.voices - voice
        compared = sizes.held & (rest > 0.05)
        usual = (self.logs - voice * sizes.logs) / rest.clip(0.05)
        wider, larger = np.where(compared, sizes.logs - usual, 0)
        chance = np.sqrt(1 / own.rows.clip(1) + 1 / (FULL_VOICE * rest[0]).clip(1))
        variety = np.sqrt(np.log1p(np.exp(2 * np.subtract(*sizes.logs).clip(max=9))))
        least = np.maximum(math.log(UNIT_RATIO), UNIT_SPREADS * variety) + 2 * variety * chance
        unit = (np.abs(larger) > least) & (np.abs(wider - larger) < UNIT_SLACK + 3 * chance)
        signed = (own.sample[:, 16] < 0) & (own.sample[:, -17] > 0)
        most = np.log(np.where(signed, SIGNED_SPREAD_RATIO, SPREAD_RATIO)) + 3 * chance
        spread = np.maximum(own.spread, np.exp(usual[0], where=compared[0], out=own.spread.copy()))
        away = np.abs(own.mean - self.centre) > (LOCATION_SPREADS + 2 * chance) * spread
        steps = np.rint(larger / RATIO_STEP).clip(1 - DETAILS // 2, DETAILS // 2 - 1) + DETAILS // 2
        marks: dict[Kind, np.ndarray] = {"unit": unit, "spread": np.abs(wider) > most}
        marks["location"] = away & compared[0]
        for kind, marked in marks.items():
            for at in np.flatnonzero(marked).tolist():
                yield kind, at, int(steps[at]) * (kind == "unit")

    def _levels(self, site: SiteData, cleaned: Cleaned) -> Iterator[Flag]:
        ends = np.cumsum([len(variable.levels) for variable in self.variables])
        pooled, own = np.split(self.level_rows, ends[:-1]), {}
        for at in np.flatnonzero(~self.continuous).tolist():
            own[at] = cleaned.level_counts(at, len(pooled[at]))
            expected = pooled[at] / max(pooled[at].sum(), 1) * cleaned.observed[at]
            if ((own[at] == 0) & (expected >= EXPECTED_LEVEL_ROWS)).any():
                yield "levels", at, 0
        rows, voice = site.table.rows, min(site.table.rows, self.voice)
        if not self.swaps or self.heard - voice < 1:
            return
        mine, every = (np.array([of[v][[a, b]] for v, a, b in self.swaps]) for of in (own, pooled))
        associations = self.associations(site)
        others = (self.products - voice / rows * associations.products) / (self.heard - voice)
        balance, noised = balance_evidence(mine, every - mine), not site.protection.exact
        # The steps of a scale shift together from site to site, and make many pairs to try.
        several = [len(self.variables[each.variable].levels) > 2 for each in self.swaps]
        balance = np.where(several, balance.clip(max=0) - SEVERAL_LEVELS, balance)
        for place in swapped_levels(
            self.swaps, associations, rows, others, self.heard - voice, balance, noised
        ):
            variable, first, second = self.swaps[place]
            grade = round(np.clip(opposition(associations, rows, others, place), 0, 1) * FULL_GRADE)
            yield "swapped", variable, (grade * MOST_LEVELS + first) * MOST_LEVELS + second


def _code_in(column: np.ndarray, patients: Patients, min_count: int) -> float | None:
    """A value that is common, yet far from all others or far commoner than its neighbours."""
    for end in (column.max(), column.min()):
        others = column[column != end]
        if len(others) and np.abs(others - end).min() <= 1 and (column % 1 == 0).all():
            continue  # the next whole number, as at the end of a count
        common = patients.count(column == end) >= min_count and 2 * len(others) >= len(column)
        common = common and np.ptp(others) > 0
        near = (column != end) & (np.abs(column - end) < CODE_GAP * others.std())
        if common and patients.count(near) < min_count:
            return float(end)
    for code in AMID:
        if (rows := np.count_nonzero(column == code)) and patients.count(
            column == code
        ) >= min_count:
            values, counts = np.unique(column[column != code], return_counts=True)
            if rows >= CODE_HEAP * counts[np.argsort(np.abs(values - code))[:6]].max(initial=1):
                return code
    return None
