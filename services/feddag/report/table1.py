"""Table 1 as a journal prints it: a line for each figure, and a column for each group."""

import math
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import NamedTuple

from feddag.analyses.describe.output import ALL, Described, TableRow

NONE = "\N{EN DASH}"
SKEWED = 0.1  # SDs between the mean and the median
FOOTNOTES = {
    "\N{DAGGER}": "Gross outliers were bounded, so the mean and SD may be off by more than their "
    "stated error. Prefer the quartiles.",
    "\N{DOUBLE DAGGER}": "Skewed. With `where` or `derive`, sites do not say whether they bounded "
    "outliers, so the mean and SD may be off by more than their stated error. Prefer the "
    "quartiles.",
}


class PrintedRow(NamedTuple):
    heading: str
    cells: tuple[str, ...]
    """One for each group, then the largest standardised difference if there are groups."""
    indented: bool = True
    hints: tuple[str, ...] = ()
    """How far the noise may have moved each group's cell."""


def headings(described: Described) -> list[str]:
    names = (g if g == ALL else f"{described.by} = {g}" for g in described.groups)
    sized = [
        f"{name} (n = {n:,})" for name, n in zip(names, described.groups.values(), strict=True)
    ]
    return [*sized, "SMD"] if described.by else sized


def lines(described: Described) -> Iterator[PrintedRow]:
    for _, found in groupby(described.table, key=lambda row: row.variable):
        yield from _Variable(list(found), described).lines()


def footnotes(described: Described) -> list[str]:
    marks = {_mark(row) for row in described.table if row.group == ALL}
    return [f"{mark} {note}" for mark, note in FOOTNOTES.items() if mark in marks]


def _mark(row: TableRow) -> str:
    if row.bounded is None and row.mean is not None and row.median is not None and row.sd:
        return "\N{DOUBLE DAGGER}" * (abs(row.mean - row.median) > SKEWED * row.sd)
    return "\N{DAGGER}" * bool(row.bounded)


class _Variable:
    def __init__(self, rows: list[TableRow], described: Described) -> None:
        self._rows, self._described = rows, described

    def lines(self) -> Iterator[PrintedRow]:
        first = self._rows[0]
        yield PrintedRow(
            (first.label or first.variable) + f", {first.unit}" * bool(first.unit), (), False
        )
        if first.level is None:
            digits = _decimals(first.sd or 0)
            yield self._line(f"mean (SD) {_mark(first)}".strip(), None, _mean, digits)
            yield self._line("median [Q1, Q3]", None, _median, digits)
        for level in dict.fromkeys(row.level for row in self._rows if row.level is not None):
            yield self._line(level, level, _count, 0)
        if first.missing:
            yield self._line("missing", first.level, _missing, 0)

    def _line(self, heading: str, level: str | None, word: "Wording", digits: int) -> PrintedRow:
        own = {row.group: row for row in self._rows if row.level == level}
        worded = [word(own[g], digits) if g in own else (NONE, "") for g in self._described.groups]
        cells, hints = zip(*worded, strict=True)
        if self._described.by:
            smds = [row.smd for row in own.values() if row.smd is not None]
            cells += (f"{max(smds, key=abs):z.2f}" if smds and word in (_mean, _count) else "",)
        return PrintedRow(heading, cells, True, hints)


Wording = Callable[[TableRow, int], tuple[str, str]]


def _decimals(spread: float) -> int:
    """Enough for three digits of the SD."""
    return max(2 - math.floor(math.log10(spread)), 0) if spread > 0 else 0


def _within(error: float | None) -> str:
    return f"\N{PLUS-MINUS SIGN}{float(f'{error:.2g}'):g}" if error else ""


def _mean(row: TableRow, digits: int) -> tuple[str, str]:
    hint = f"{_within(row.error)} ({_within(row.sd_error)})" * bool(row.error)
    return f"{row.mean:z,.{digits}f} ({row.sd:,.{digits}f})", hint


def _median(row: TableRow, digits: int) -> tuple[str, str]:
    if row.median is None or row.q1 is None or row.q3 is None:
        return NONE, ""
    values = row.median, row.q1, row.q3
    digits = next((d for d in range(digits) if all(round(x, d) == x for x in values)), digits)
    return "{} [{}, {}]".format(*(f"{x:z.{digits}f}" for x in values)), _within(row.quartile_error)


def _count(row: TableRow, _: int) -> tuple[str, str]:
    return f"{row.count:,} ({row.share:.1%})", _within(row.error)


def _missing(row: TableRow, _: int) -> tuple[str, str]:
    return f"{row.missing:.1%}", ""
