"""From the totals to the rows of Table 1, each with how far its noise may have moved it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from feddag.analyses.describe.output import ALL, TableRow
from feddag.analyses.describe.quantiles import Histogram
from feddag.analyses.describe.queries import GroupTotals, moment_terms
from feddag.cohort.scale_query import MOMENT_TERMS
from feddag.cohort.study import ColumnSummary
from feddag.disclosure.noise import COUNT, FIGURE, MARGINAL
from feddag.federation.codec import Arrays

SURE = 2.0  # SDs of the noise, for 19 times in 20

Figures = dict[str, Any]


@dataclass(frozen=True)
class Groups:
    query: GroupTotals
    totals: Arrays
    sizes: dict[str, int]


@dataclass(frozen=True)
class VariableRows:
    """Makes the rows of one variable."""

    column: ColumnSummary
    levels: Sequence[str]
    """As the table names them."""
    noise: float
    """A patient's rows, by which all noise is scaled; 0 without any."""
    complete: bool
    """Whether all rows have a value."""
    frank: bool
    """Whether all sites say if they have bounded an outlier."""

    @property
    def count_noise(self) -> float:
        return self.noise * math.sqrt(COUNT.variance)

    def of_all(self, size: int, histogram: Histogram | None) -> Iterator[TableRow]:
        column, held = self.column, self.column.rows
        if column.mean is None or column.sd is None:
            yield from self._rows(ALL, size, held, self._shares(list(column.levels.values())))
            return
        noise = self.noise * math.sqrt(MARGINAL.variance) * np.array(MOMENT_TERMS)
        figures = _moments(column.mean, column.sd, held, *noise * [column.sd, column.sd**2])
        yield from self._rows(ALL, size, held, [figures | self._quartiles(histogram)])

    def of_groups(
        self, at: int, groups: Groups, histograms: Sequence[Histogram | None]
    ) -> Iterator[TableRow]:
        first: list[Figures] | None = None
        for group, (name, size) in enumerate(groups.sizes.items()):
            if not groups.query.shown[group, at]:
                continue
            if self.levels:
                held, figures = self._levels(at, group, groups, size)
            else:
                held, figures = self._number(at, group, groups, size)
                figures = [each | self._quartiles(histograms[group]) for each in figures]
            if first and figures:
                figures = [
                    f | {"smd": _smd(f, base)} for f, base in zip(figures, first, strict=True)
                ]
            first = figures if group == 0 else first
            yield from self._rows(name, size, held, figures)

    def _held(self, counted: float, size: int) -> int:
        return size if self.complete else int(np.clip(round(counted), 0, size))

    def _levels(self, at: int, group: int, groups: Groups, size: int) -> tuple[int, list[Figures]]:
        start = sum(len(variable.levels) for variable in groups.query.variables[:at])
        cells = groups.totals["levels"][group, start : start + len(self.levels)]
        held = self._held(cells.sum(), size)
        return held, self._shares(_adding_up(cells, held)) if held else []

    def _number(self, at: int, group: int, groups: Groups, size: int) -> tuple[int, list[Figures]]:
        query, counted = groups.query, groups.totals["held"][group, at]
        held = self._held(counted, size)
        if held < max(2 * self.count_noise, 2):
            return held, []
        total, squares = groups.totals["moments"][:, group, at]
        mean, scale = total / held, query.scale[at]
        terms = self.noise * math.sqrt(FIGURE.variance) * moment_terms(query.reach[[at]])[:, 0]
        variance = max(squares / held - mean**2, terms[1] / held / 4, 0)
        # The noise on the number of rows, and for the variance that on the mean, counts too.
        on_sum = math.hypot(terms[0], self.count_noise * mean)
        on_squares = math.hypot(terms[1], 2 * mean * on_sum, self.count_noise * squares / held)
        centre, spread = query.centre[at] + scale * mean, scale * math.sqrt(variance)
        return held, [_moments(centre, spread, held, scale * on_sum, scale**2 * on_squares)]

    def _shares(self, counts: Sequence[int]) -> list[Figures]:
        error = round(SURE * self.count_noise)
        return [{"count": n, "share": n / max(sum(counts), 1), "error": error} for n in counts]

    def _quartiles(self, histogram: Histogram | None) -> Figures:
        found = histogram and histogram.quartiles(self.count_noise)
        return found._asdict() if found else {}

    def _rows(self, group: str, size: int, held: int, figures: list[Figures]) -> Iterator[TableRow]:
        for level, own in zip((*self.levels, None), figures, strict=False):
            yield TableRow(
                variable=self.column.name,
                level=level,
                group=group,
                patients=held,
                missing=max(1 - held / size, 0),
                bounded=self.column.bounded or (False if self.frank or self.levels else None),
                label=self.column.label,
                unit=self.column.unit,
                **own,
            )


def _moments(mean: float, spread: float, rows: int, on_sum: float, on_squares: float) -> Figures:
    """`spread` has the divisor n. The last two are the SDs of the noise on the two sums."""
    blur = SURE * on_squares / rows
    return {
        "mean": mean,
        "sd": spread * math.sqrt(rows / max(rows - 1, 1)),
        "error": SURE * on_sum / rows,
        "sd_error": max(
            spread - math.sqrt(max(spread**2 - blur, 0)), math.sqrt(spread**2 + blur) - spread
        ),
    }


def _adding_up(cells: np.ndarray, total: int) -> list[int]:
    """The whole numbers of 0 or more that add up to `total`, and lie nearest to the noisy ones."""
    ordered = np.sort(cells)[::-1]
    shift = ((np.cumsum(ordered) - total) / np.arange(1, len(cells) + 1)).max()
    running = np.rint(np.cumsum((cells - shift).clip(0)))
    return [int(count) for count in np.diff(running, prepend=0)]


def _smd(own: Figures, first: Figures) -> float | None:
    """The difference over the root of the two groups' mean variance."""
    if "share" in own:
        means = own["share"], first["share"]
        variances = [share * (1 - share) for share in means]
    else:
        means, variances = (own["mean"], first["mean"]), [own["sd"] ** 2, first["sd"] ** 2]
    return (means[0] - means[1]) / math.sqrt(sum(variances) / 2) if any(variances) else None
