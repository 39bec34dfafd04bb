"""The site half of the preparing rounds: support, scale and the cross-site check."""

from fractions import Fraction
from typing import ClassVar

import numpy as np

from feddag.cohort.cleaning import clean, events_seen
from feddag.cohort.marginals import QUANTILE_SCORES
from feddag.cohort.traits import SITE_TRAITS, same_patient_pairs, same_patient_products, site_traits
from feddag.errors import Refusal
from feddag.federation.codec import Arrays, Field
from feddag.federation.interface import Consortium, Query, SiteData
from feddag.tables.schema import Variable

LARGEST = 1e70  # the summed squares of such values still fit a wide field
MAX_RESOLUTION = 32  # distinct values beyond this allow no larger basis

# mg/dL against mmol/L is a factor of 18 or more, which two sites split into 4.2 each.
SPREAD_RATIO = 3.5
LOCATION_SPREADS = 2.5
EXPECTED_LEVEL_ROWS = 10  # finding none of that many has a chance of 1 in 22,000
CODE_GAP = 1.2  # standard deviations between a repeated extreme value and nearly all others
FLAGS = ("constant", "spread", "location", "levels", "code")


def votes(*shape: int) -> Field:
    """A field to which each site gives 0 or 1."""
    return Field(shape, 1, 16)


class OverVariables(Query):
    variables: tuple[Variable, ...]

    @property
    def level_total(self) -> int:
        return sum(len(variable.levels) for variable in self.variables)

    @property
    def continuous(self) -> np.ndarray:
        return np.array([not variable.levels for variable in self.variables])


class Support(OverVariables):
    """Votes on which variables and levels have enough rows behind them."""

    phase: ClassVar[str] = "support"

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        size = len(self.variables)
        return {"variables": votes(size), "gaps": votes(size), "levels": votes(self.level_total)}

    def answer(self, site: SiteData) -> Arrays:
        cleaned = clean(site, self.variables)
        held, min_count = cleaned.observed > 0, site.consortium.floors.min_count
        for index, variable in enumerate(self.variables):
            if variable.event:
                seen = events_seen(site, variable) & ~np.isnan(cleaned.values[index])
                held[index] &= site.patients.count(seen) >= min_count
        return {
            "variables": held,
            "gaps": cleaned.observed < site.table.rows,
            "levels": cleaned.level_counts >= min_count,
        }


class Scale(OverVariables):
    """Counts, means, spreads and the quantiles and traits of each distribution."""

    phase: ClassVar[str] = "scale"

    gappy: tuple[int, ...]
    """The variables that may have missing cells: their pairs get a vote too."""

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        size, rows = len(self.variables), consortium.rows
        return {
            "observed": Field((size,), rows),
            "rows": Field((size,), rows),
            "sites": votes(size),
            "tamed": votes(size),
            "pairs": votes(len(self.gappy), len(self.gappy)),
            "levels": Field((self.level_total,), rows),
            "levels_held": Field((self.level_total, len(self.gappy)), rows, 32),
            "whole": Field((2,), rows),
            "sum": Field.wide(size),
            "squares": Field.wide(size),
            "log_spread": Field((size,), 1024),
            "quantiles": Field((size, len(QUANTILE_SCORES)), rows * 16),
            "resolution": Field((size,), rows * MAX_RESOLUTION),
            "traits": Field((size, SITE_TRAITS), rows, 32),
            "mate_products": Field((size,), rows**2),
            "mates": Field((), rows**2),
        }

    def answer(self, site: SiteData) -> Arrays:
        cleaned, min_count = clean(site, self.variables), site.consortium.floors.min_count
        reply = {
            name: np.zeros(field.shape, object if name in ("sum", "squares") else float)
            for name, field in self.fields(site.consortium).items()
        }
        own = cleaned.marginals
        measured = np.flatnonzero(self.continuous & (own.rows > 0))
        for index in measured[np.maximum(-own.low, own.high)[measured] > LARGEST]:
            name = self.variables[index].name
            raise Refusal("range", f"column {name!r} has values beyond {LARGEST:g}")
        rows, mean, spread = own.rows[measured], own.mean[measured], own.spread[measured]
        sums = map(_exact_sums, rows.tolist(), mean.tolist(), spread.tolist())
        for index, both in zip(measured.tolist(), sums, strict=True):
            reply["sum"][index], reply["squares"][index] = both
        reply["log_spread"][measured] = np.log(spread)
        reply["quantiles"][measured] = rows[:, None] * own.quantiles[measured]
        reply["resolution"][measured] = rows * own.distinct[measured].clip(max=MAX_RESOLUTION)
        reply["traits"][measured] = rows[:, None] * site_traits(own)[measured]
        if self.gappy:
            present = np.array([~np.isnan(cleaned.values[index]) for index in self.gappy])
            reply["pairs"] = site.patients.together(present, present)
            marks = [
                column == level
                for column, variable in zip(cleaned.values, self.variables, strict=True)
                for level in range(len(variable.levels))
            ]
            if marks:
                reply["levels_held"] = site.patients.together(np.array(marks), present)
        return reply | {
            "whole": cleaned.observed.all() * np.array([1, site.table.rows]),
            "observed": cleaned.observed,
            "rows": own.rows,
            "sites": cleaned.observed > 0,
            "tamed": cleaned.tamed,
            "pairs": reply["pairs"] >= min_count,
            "levels": cleaned.level_counts,
            "mate_products": same_patient_products(cleaned.values, site.patients),
            "mates": np.array(same_patient_pairs(site.patients)),
        }


class Comparison(OverVariables):
    """Each site compares itself with the consortium, and raises flags in its own slot."""

    phase: ClassVar[str] = "check"

    centre: np.ndarray
    typical_spread: np.ndarray
    level_shares: np.ndarray

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        shape = (len(consortium.sites), len(FLAGS), len(self.variables))
        return {"flags": votes(*shape)}

    def answer(self, site: SiteData) -> Arrays:
        cleaned = clean(site, self.variables)
        flags = np.zeros(self.fields(site.consortium)["flags"].shape, bool)
        mine = dict(zip(FLAGS, flags[site.index], strict=True))
        mine["constant"][:] = cleaned.constant
        ends = np.cumsum([len(variable.levels) for variable in self.variables])
        for index in np.flatnonzero((cleaned.observed > 0) & ~self.continuous):
            span = slice(ends[index] - len(self.variables[index].levels), ends[index])
            expected = self.level_shares[span] * cleaned.observed[index]
            lacking = (cleaned.level_counts[span] == 0) & (expected >= EXPECTED_LEVEL_ROWS)
            mine["levels"][index] = lacking.any()
        own, measured = cleaned.marginals, (cleaned.observed > 0) & self.continuous
        spread, typical = own.spread[measured], self.typical_spread[measured]
        mine["spread"][measured] = np.maximum(spread / typical, typical / spread) > SPREAD_RATIO
        distance = np.abs(own.mean - self.centre)[measured] / np.maximum(spread, typical)
        mine["location"][measured] = distance > LOCATION_SPREADS
        for index in np.flatnonzero(measured & own.ends.any(axis=(1, 2))):
            column = cleaned.values[index, ~np.isnan(cleaned.values[index])]
            mine["code"][index] = _ends_in_code(column, site.consortium.floors.min_count)
        return {"flags": flags}


def _exact_sums(rows: int, mean: float, spread: float) -> tuple[Fraction, Fraction]:
    """The sum and the sum of squares, in which a large origin would drown the variance's digits."""
    (a, b), (c, d) = mean.as_integer_ratio(), spread.as_integer_ratio()
    return Fraction(rows * a, b), Fraction(rows * ((a * d) ** 2 + (c * b) ** 2), (b * d) ** 2)


def _ends_in_code(column: np.ndarray, min_count: int) -> bool:
    """Whether an extreme value is common yet far from all others, as 0 for "unknown" is."""
    for end in (column.min(), column.max()):
        others = column[column != end]
        common = min_count <= len(column) - len(others) <= len(others) and np.ptp(others) > 0
        if common and (np.abs(others - end) < CODE_GAP * others.std()).sum() < min_count:
            return True
    return False
