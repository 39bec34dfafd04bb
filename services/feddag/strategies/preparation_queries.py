"""The site half of the preparing rounds: support, scale and the cross-site check."""

from fractions import Fraction
from statistics import NormalDist
from typing import ClassVar

import numpy as np

from feddag.errors import Refusal
from feddag.federation.codec import Arrays, Field
from feddag.federation.interface import Consortium, Query, SiteData
from feddag.strategies.cleaning import clean
from feddag.strategies.layout import QUANTILE_SCORES
from feddag.tables.schema import Variable

LARGEST = 1e70  # the summed squares of such values still fit a wide field
MAX_RESOLUTION = 32  # distinct values beyond this allow no larger basis
QUANTILE_SHARES = np.array([NormalDist().cdf(score) for score in QUANTILE_SCORES])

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


class Support(OverVariables):
    """Votes on which variables and levels have enough rows behind them."""

    phase: ClassVar[str] = "support"

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        size = len(self.variables)
        return {"variables": votes(size), "gaps": votes(size), "levels": votes(self.level_total)}

    def answer(self, site: SiteData) -> Arrays:
        cleaned = clean(site, self.variables)
        return {
            "variables": cleaned.observed > 0,
            "gaps": cleaned.observed < site.table.rows,
            "levels": cleaned.level_counts >= site.consortium.floors.min_count,
        }


class Scale(OverVariables):
    """Counts, means, spreads and the outline of each distribution."""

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
        }

    def answer(self, site: SiteData) -> Arrays:
        cleaned, min_count = clean(site, self.variables), site.consortium.floors.min_count
        reply = {
            name: np.zeros(field.shape, object if name in ("sum", "squares") else float)
            for name, field in self.fields(site.consortium).items()
        }
        for index, column in enumerate(cleaned.values):
            column = column[~np.isnan(column)]
            rows = reply["rows"][index] = len(column)
            if self.variables[index].levels or not rows:
                continue
            column.sort()
            if max(-column[0], column[-1]) > LARGEST:
                name = self.variables[index].name
                raise Refusal("range", f"column {name!r} has values beyond {LARGEST:g}")
            mean, spread = _mean_and_spread(column)
            # Exact fractions, since a large origin would cancel all digits of the variance.
            reply["sum"][index] = rows * Fraction(mean)
            reply["squares"][index] = rows * (Fraction(mean) ** 2 + Fraction(spread) ** 2)
            reply["log_spread"][index] = np.log(spread)
            reply["quantiles"][index] = rows * outline((column - mean) / spread, min_count)
            distinct = 1 + int(np.count_nonzero(np.diff(column)))
            reply["resolution"][index] = rows * min(distinct, MAX_RESOLUTION)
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
            "sites": cleaned.observed > 0,
            "tamed": cleaned.tamed,
            "pairs": reply["pairs"] >= min_count,
            "levels": cleaned.level_counts,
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
        for index in np.flatnonzero(cleaned.observed):
            if levels := len(self.variables[index].levels):
                span = slice(ends[index] - levels, ends[index])
                expected = self.level_shares[span] * cleaned.observed[index]
                lacking = (cleaned.level_counts[span] == 0) & (expected >= EXPECTED_LEVEL_ROWS)
                mine["levels"][index] = lacking.any()
                continue
            column, typical = cleaned.values[index], self.typical_spread[index]
            column = column[~np.isnan(column)]
            mean, spread = _mean_and_spread(column)
            mine["code"][index] = _ends_in_code(column, site.consortium.floors.min_count)
            mine["spread"][index] = max(spread / typical, typical / spread) > SPREAD_RATIO
            distance = abs(mean - self.centre[index]) / max(spread, typical)
            mine["location"][index] = distance > LOCATION_SPREADS
        return {"flags": flags}


def _mean_and_spread(column: np.ndarray) -> tuple[float, float]:
    mean, width = column.mean(), np.ptp(column)
    return float(mean), float(width * ((column - mean) / width).std())


def _ends_in_code(column: np.ndarray, min_count: int) -> bool:
    """Whether an extreme value is common yet far from all others, as 0 for "unknown" is."""
    for end in (column.min(), column.max()):
        others = column[column != end]
        common = min_count <= len(column) - len(others) <= len(others) and np.ptp(others) > 0
        if common and (np.abs(others - end) < CODE_GAP * others.std()).sum() < min_count:
            return True
    return False


def outline(ordered: np.ndarray, min_count: int) -> np.ndarray:
    """Smoothed quantiles: each is the mean of several rows, so none is a patient's value."""
    window = min(len(ordered), max(min_count, len(ordered) // 50))
    starts = np.rint(QUANTILE_SHARES * len(ordered) - window / 2).astype(np.int64)
    starts = starts.clip(0, len(ordered) - window)
    running = np.concatenate([[0], np.cumsum(ordered)])
    return (running[starts + window] - running[starts]) / window
