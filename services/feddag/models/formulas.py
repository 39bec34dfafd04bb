"""The site half of finding derived columns: do these few columns obey a formula, to rounding?"""

import math
from collections.abc import Callable
from itertools import combinations, pairwise
from typing import ClassVar

import numpy as np

from feddag.cohort.fields import votes
from feddag.disclosure.terms import Terms, Votes
from feddag.federation.codec import Field
from feddag.federation.interface import Consortium, SiteData
from feddag.models.blocks import OverFamilies
from feddag.tables.encode import encode
from feddag.tables.profile import MAX_CODES

OBEYING = 0.99  # of the rows: a few may have been typed in, or corrected later
FEWEST_ROWS = 20
FEWEST_GROUPED = 5  # rows outside the largest group of levels, so that chance cannot make it exact
COARSEST = 0.25  # a step of more standard deviations is no rounding, and must fit exactly
EXACTLY = 1e-9  # in standard deviations: what floating point leaves of an exact fit
DIGITS = 1e-6  # of a value: what single precision or a spreadsheet may have lost
WIDEST_GAP = 0.5  # in standard deviations, between the rows that lie near a cut on both sides
OPPOSED = -0.15  # a correlation that the parts of a total seldom have
MOST_IN_PRODUCTS = 4
FITS_ROUNDING = 1.0  # the log of a residual variance over that of rounding, which is 0 if derived
# Patients in the consortium, and a share of its cases, who may have a composite flag and none of
# its parts. The noise on the moments hides so few, and other columns would stand in for a part.
STRAYS, STRAY_SHARE = 20, 0.1

Form = Callable[[np.ndarray], np.ndarray]


class Formulas(OverFamilies):
    """Votes. A family lists columns that may be tied, and its child is just the first of them."""

    phase: ClassVar[str] = "formulas"

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        each = votes(*self.families.rows.shape)
        return {"tried": votes(len(self.families)), "tied": each, "derived": each}

    def answer(self, site: SiteData) -> Terms:
        reply = {name: np.zeros(f.shape) for name, f in self.fields(site.consortium).items()}
        strays = math.ceil(STRAYS * site.table.rows / site.consortium.patients)
        for at, (child, parents) in enumerate(self.families.listed()):
            members = np.array([child, *parents])
            if not (recorded := self._recorded(site, members)):
                continue
            reply["tried"][at] = 1
            if not (found := find_formula(*recorded, strays)):
                continue
            tied, derived = found
            # More rows may hold the terms than hold the whole list, and those must obey too.
            terms = None if tied.all() else self._recorded(site, members[tied])
            if (
                not terms
                or terms[0].shape[1] == recorded[0].shape[1]
                or find_formula(*terms, strays)
            ):
                reply["tied"][at, : len(tied)], reply["derived"][at, derived] = tied, 1
        return {name: Votes(marks) for name, marks in reply.items()}

    def _recorded(
        self, site: SiteData, members: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """The complete rows, if there are enough, and which members have levels."""
        variables = [self.blocks.layout.variables[member] for member in members]
        # As recorded: a bounded outlier would obey no formula.
        values = encode(site.table, variables, site.spec.columns)
        complete = np.asarray(~np.isnan(values).any(axis=0))
        values, coded = values[:, complete], np.array([bool(v.levels) for v in variables])
        if site.patients.count(complete) < max(FEWEST_ROWS, 3 * len(values)):
            return None
        for slot in np.flatnonzero(coded & self.blocks.ordinal[members]).tolist():
            values[slot] = self.blocks.steps(members[slot])[values[slot].astype(int)]
        return (values, coded) if np.ptp(values, axis=1).all() else None


def find_formula(
    values: np.ndarray, coded: np.ndarray, strays: int = 0
) -> tuple[np.ndarray, int] | None:
    """Return which of the variables x rows a formula ties, and which was likeliest computed by it.

    The formula is a sum, a product of powers, a sum with products of two, a curve or cuts of one
    number, groups of one column's levels, or any of several flags, which may also be raised in up
    to `strays` other rows.
    """
    if len(values) == 2 and coded.all() and (coarser := _grouping(values)) is not None:
        return np.ones(2, bool), coarser
    if coded.all() and np.isin(values, (0, 1)).all() and (found := _any_of(values > 0, strays)):
        return found
    if len(values) == 2 and coded.sum() == 1 and len(np.unique(values[~coded])) > MAX_CODES:
        cut = _is_cut(values[coded][0], values[~coded][0])
        return (np.ones(2, bool), int(coded.argmax())) if cut else None
    steps, numbers = np.array([_step(column) for column in values]), np.flatnonzero(~coded)
    if found := _tie(values, steps, lambda x: x):
        return found
    distinct = np.array([len(np.unique(column)) for column in values])
    if len(values) == 2 and distinct.min() > FEWEST_ROWS and _is_monotone(values):
        # Rounding the result merges values. Else it is the one that no longer looks rounded.
        return np.ones(2, bool), int(np.lexsort((steps / values.std(axis=1), distinct))[0])
    positive = np.asarray((values[numbers] > steps[numbers, None]).all(axis=0))
    if len(numbers) > 1 and positive.sum() >= max(FEWEST_ROWS, len(positive) / 4):
        logs = _tie(
            values[:, positive], steps, lambda x: np.log(x, out=x.copy(), where=~coded[:, None])
        )
        if logs:
            return logs
    if 2 < len(numbers) <= MOST_IN_PRODUCTS:
        pairs = np.array(list(combinations(numbers, 2))).T
        return _tie(values, steps, lambda x: np.vstack([x, x[pairs[0]] * x[pairs[1]]]))
    return None


def _any_of(flags: np.ndarray, strays: int) -> tuple[np.ndarray, int] | None:
    """Whether the commonest flag is raised in just the rows in which some of the others are."""
    whole = int(flags.sum(axis=1).argmax())
    parts = ~(flags & ~flags[whole]).any(axis=1) & (flags != flags[whole]).any(axis=1)
    parts &= (flags & (flags[parts].sum(axis=0) == 1)).any(axis=1)  # each is needed
    cases, others = flags[whole].sum(), (flags[parts].any(axis=0) != flags[whole]).sum()
    if cases < FEWEST_ROWS or parts.sum() < 2 or others > min(strays, STRAY_SHARE * cases):
        return None
    parts[whole] = True
    return parts, whole


def _grouping(codes: np.ndarray) -> int | None:
    """Which of two columns only groups the other's levels, as a dummy does, or renames them."""
    levels = np.array([len(np.unique(column)) for column in codes])
    coarser = int(levels.argmin())
    outside_commonest = codes.shape[1] - np.unique(codes[coarser], return_counts=True)[1].max()
    follows = np.unique(codes, axis=1).shape[1] == levels.max()
    return coarser if follows and outside_commonest >= FEWEST_GROUPED else None


def _is_cut(codes: np.ndarray, numbers: np.ndarray) -> bool:
    """Whether the levels' ranges meet at most in a point, where the number was rounded."""
    groups = [np.sort(numbers[codes == code]) for code in np.unique(codes)]
    groups.sort(key=lambda group: group[len(group) // 2])
    near = max(3, round((1 - OBEYING) * len(numbers)))
    for below, above in pairwise(groups):
        strays = [int((1 - OBEYING) / 2 * len(group)) for group in (below, above)]
        # A level that causes the number leaves a gap instead, or has one value, such as no dose.
        gap = above[:near][-1] - below[-near:][0]
        if below[-1 - strays[0]] > above[strays[1]] or gap > WIDEST_GAP * numbers.std():
            return False
    return all(group[0] < group[-1] for group in groups)


def _is_monotone(values: np.ndarray) -> bool:
    """Whether the second of two numbers only rises with the first, or only falls."""
    ordered = (sign * values[1, np.lexsort((sign * values[1], values[0]))] for sign in (1, -1))
    return any((np.diff(each) >= 0).mean() >= OBEYING for each in ordered)


def _step(column: np.ndarray) -> float:
    """What the values are rounded to; 0 if they are not, or only too coarsely to be told."""
    distinct = np.unique(column)
    step = float(np.diff(distinct).min())
    return step if len(distinct) < len(column) and step < COARSEST * column.std() else 0.0


def _tie(values: np.ndarray, steps: np.ndarray, form: Form) -> tuple[np.ndarray, int] | None:
    """Look for a combination of the form's columns that rounding keeps from being constant."""
    columns = form(values)
    spread, kept = columns.std(axis=1), np.ones(values.shape[1], bool)
    if not spread.all():
        return None
    for _ in range(2):  # the second time, without the rows that fit worst
        centred = (columns - columns[:, kept].mean(axis=1, keepdims=True)) / spread[:, None]
        weights = np.linalg.eigh(centred[:, kept] @ centred[:, kept].T)[1][:, 0]
        left = np.abs(weights @ centred)
        ordered = np.sort(left)
        if ordered[len(left) // 2] > COARSEST / 2:
            return None
        kept = left <= max(ordered[int(OBEYING * (len(left) - 1))], EXACTLY)
    # [variable, row]: how far the combination moves with a variable, per standard deviation.
    scales = values.std(axis=1)
    nudged = (values + 1e-4 * np.diag(scales)[:, [slot]] for slot in range(len(values)))
    slopes = np.array([np.abs(weights / spread @ (form(x) - columns)) / 1e-4 for x in nudged])
    blur = (steps[:, None] / 2 + DIGITS * np.abs(values)) / scales[:, None]
    allowed, sizes = (slopes * blur).sum(axis=0), np.median(slopes, axis=1)
    # The weights are estimated, which takes a little more room.
    tied = sizes > 0.01 * sizes.max()
    # Rare flags are all 0 in most rows, and those rows obey any formula.
    telling = (values != np.median(values, axis=1, keepdims=True))[tied].any(axis=0)
    if tied.sum() < 2 or telling.sum() < max(FEWEST_ROWS, 3 * tied.sum()):
        return None
    # Flags that nearly always agree may well be a cause and its strong effect.
    only_flags = all(len(np.unique(column)) == 2 for column in values[tied])
    if (left <= 1.2 * allowed + EXACTLY)[telling].mean() < (1 if only_flags else OBEYING):
        return None
    if np.median(allowed) > COARSEST * sizes.max():
        return None
    with np.errstate(all="ignore"):
        own = np.mean((left / slopes)[:, kept] ** 2, axis=1) / ((steps / scales) ** 2 / 12)
        misfit = np.where(tied, np.nan_to_num(np.abs(np.log(own)), nan=np.inf), np.inf)
    if misfit.min() < FITS_ROUNDING:
        return tied, int(misfit.argmin())
    # The formula is exact. Its result is less rounded than its inputs, or else it is their total,
    # unless the parts of that would oppose each other: then the smallest term is a difference.
    finest = steps / scales <= 0.01 * (steps / scales)[tied].max()
    if not (tied & finest).any() or (finest | ~tied).all():
        terms = np.flatnonzero(tied)[np.argsort(sizes[tied])]
        parts = weights[terms[:2], None] * centred[terms[:2]]
        return tied, int(terms[0 if len(terms) == 3 and np.corrcoef(parts)[0, 1] < OPPOSED else -1])
    return tied, int(np.argmax(sizes * (tied & finest)))
