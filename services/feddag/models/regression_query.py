"""The one generalised-linear query: a child on some parents, over the rows that hold them all.

Each site keeps its own intercept, and gives a quadratic expansion of its log likelihood. Their sum
is a Newton step for the whole model and for any part of it.
"""

from collections.abc import Iterator
from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from feddag.cohort.cleaning import events_seen
from feddag.cohort.gram import centred_gram, chunks, triangle
from feddag.cohort.traits import heaps, limits
from feddag.errors import Refusal
from feddag.federation.codec import Arrays, Field
from feddag.federation.interface import Consortium, Query, SiteData, Value
from feddag.models.blocks import Blocks, Indices
from feddag.models.child import Start
from feddag.models.likelihoods import LIKELIHOODS
from feddag.models.likelihoods.base import Likelihood, Outcome, Working
from feddag.models.moments import gram_field
from feddag.models.products import multiply, products_of
from feddag.models.site_columns import SiteColumns

CHUNK_ROWS = 1024  # one regression's columns then stay in the processor's cache
MOST_SCALING_STEPS = 8
SCALED_ENOUGH = 0.1  # in the predictor's standard deviation: the coordinator's step does the rest
LARGEST_STEP = 1.5
LARGEST_SPREAD = 4.0  # of a predictor: beyond it a separated outcome would leave no information


class Regression(Value):
    child: int
    parents: Indices
    likelihood: str = "gaussian"
    curved: Indices = ()
    """The parents that get curves."""
    crossed: Indices = ()
    """The parents that enter products."""
    measured: Indices = ()
    """Leave out the rows in which one of these parents is at a limit."""
    start: Start | None = None
    """A fit of the first parents, at which the likelihood is expanded."""
    rough: bool = True
    """The start gives only a direction, which each site scales to its rows."""

    def widths(self, blocks: Blocks) -> np.ndarray:
        """The columns of the child, then of each parent. Products follow them."""
        members = [self.child, *self.parents]
        curved = [member in self.curved for member in members]
        return np.where(curved, blocks.widths[members], blocks.lead_widths[members])

    def size(self, blocks: Blocks) -> int:
        return int(self.widths(blocks).sum() + products_of(blocks, self.crossed).sizes.sum())


class Regressions(Query):
    phase: ClassVar[str] = "regressions"

    blocks: Blocks
    regressions: tuple[Regression, ...]

    @model_validator(mode="after")
    def _check_members(self) -> Self:
        variables = set(range(len(self.blocks.widths)))
        for each in self.regressions:
            named = {*each.curved, *each.crossed, *each.measured}
            if not named <= set(each.parents) <= variables - {each.child}:
                raise ValueError("not a regression among the variables")
            if each.child not in variables or each.likelihood not in LIKELIHOODS:
                raise ValueError("not a child with a known likelihood")
        return self

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        """Per regression a Gram matrix, and: its rows, its sites, squared scores and weights."""
        grams = {
            str(at): gram_field(each.size(self.blocks), consortium, 32 if each.crossed else 64)
            for at, each in enumerate(self.regressions)
        }
        return grams | {"totals": Field((len(grams), 4), 1e6 * consortium.rows)}

    def answer(self, site: SiteData) -> Arrays:
        reply, columns = {}, SiteColumns.of(self.blocks, site)
        totals = np.zeros((len(self.regressions), 4))
        for at, regression in enumerate(self.regressions):
            if (size := regression.size(self.blocks)) > site.consortium.max_columns:
                raise Refusal("rows-per-column", f"{size} columns over {site.consortium.rows} rows")
            rows = _Rows(regression, self.blocks, site, columns)
            gram, totals[at] = rows.summed() if rows.count else (np.zeros((size, size)), 0)
            reply[str(at)] = triangle(gram)
        return reply | {"totals": totals}


class _Rows:
    """One regression at one site."""

    def __init__(
        self, regression: Regression, blocks: Blocks, site: SiteData, columns: SiteColumns
    ) -> None:
        self._regression, self._blocks, self._site, self._columns = (
            regression,
            blocks,
            site,
            columns,
        )
        self._members = [regression.child, *regression.parents]
        self._plain = [columns.block(v, v in regression.curved) for v in self._members]
        self._factors = [columns.factors(member) for member in regression.crossed]
        self._products = products_of(blocks, regression.crossed).factors
        self._size = sum(map(len, self._plain)) + len(self._products)
        self._used = self._usable()
        self.count = site.table.rows if self._used is None else len(self._used)

    def _usable(self) -> np.ndarray | None:
        """The rows to sum, unless that is all of them."""
        measured, least = self._regression.measured, self._site.consortium.floors.min_count
        if not measured and (self._blocks.layout.observed[self._members] == 1).all():
            return None
        complete = np.asarray(~np.isnan([block[0] for block in self._plain]).any(axis=0))
        used = self._floored(complete)
        if measured:
            within = self._floored(used & ~np.any([self._censored(p) for p in measured], axis=0))
            # The same family is also summed with those rows, so they must not be a few patients.
            used = within if self._site.patients.count(used & ~within) >= least else used
        return np.flatnonzero(used)

    def _floored(self, used: np.ndarray) -> np.ndarray:
        """Those of the rows that enough patients stand behind."""
        layout, site, child = self._blocks.layout, self._site, self._regression.child
        least = site.consortium.floors.min_count
        if not layout.levels[self._members].all():
            # A level's sum of a number must not be a few patients' values.
            for member in (m for m in reversed(self._members) if layout.levels[m]):
                codes = self._blocks.column(site, member)
                marks = used & (codes == np.arange(layout.levels[member])[:, None])
                common = site.patients.count(marks) >= least
                # Without a level of the child, the others would seem to have no causes.
                used = marks[common].any(axis=0) & (member != child or common.mean() > 0.5)
        counted = used & (self._censored(child) == 0) if layout.variables[child].event else used
        return np.asarray(used & (site.patients.count(counted) >= least))

    def _censored(self, variable: int) -> np.ndarray:
        layout = self._blocks.layout
        if layout.variables[variable].event:
            return 1 - events_seen(self._site, layout.variables[variable])
        cleaned, source = layout.cleaned(self._site), layout.source[variable]
        own, values = cleaned.marginals, cleaned.values[source]
        low, high = limits(own)[source]
        return 1 * (high & (values == own.high[source])) - (low & (values == own.low[source]))

    def _outcome(self) -> Outcome:
        layout, child = self._blocks.layout, self._regression.child
        cleaned, source, rows = layout.cleaned(self._site), layout.source[child], self._rows()
        heaped = not layout.levels[child] and heaps(cleaned.marginals)[source, 0]
        zero = min(cleaned.marginals.low[source], 0) if heaped else 0
        return Outcome(
            values=(cleaned.values[source, rows] - zero) / layout.scale[child],
            scaled=self._plain[0][0, rows],
            censored=self._censored(child)[rows],
            typical=layout.centre[child] / layout.scale[child],
        )

    def _rows(self, among: slice | np.ndarray = slice(None)) -> slice | np.ndarray:
        return among if self._used is None else self._used[among]

    def columns(self, among: slice | np.ndarray) -> np.ndarray:
        rows = self._rows(among)
        parts = [block[:, rows] for block in self._plain]
        if not self._factors:
            return np.concatenate(parts)
        count, plain = parts[0].shape[1], self._size - len(self._products)
        columns, ones = np.empty((self._size, count), np.float32), np.ones((1, count), np.float32)
        np.concatenate(parts, out=columns[:plain], casting="same_kind")
        base = np.concatenate([ones, *(factors[:, rows] for factors in self._factors)])
        multiply(np.ascontiguousarray(base), self._products, columns[plain:])
        return columns

    def summed(self) -> tuple[np.ndarray, tuple[float, ...]]:
        likelihood, spans = LIKELIHOODS[self._regression.likelihood], chunks(self.count, CHUNK_ROWS)
        if likelihood.least_squares:
            gram = centred_gram(((self.columns(span), None) for span in spans), self._size)[0]
            return gram, (self.count, 1, 0, 0)
        outcome, (coefficients, predictor) = self._outcome(), self._start()
        slope, (score, weight) = _expansion(likelihood, outcome, predictor, self._regression.rough)
        gradient = np.zeros(self._size)

        def parts() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for span in spans:
                columns = self.columns(span)
                gradient[:] += columns @ score[span].astype(columns.dtype)
                yield columns, weight[span]

        gram, mean = centred_gram(parts(), self._size)
        gram -= likelihood.baseline_information(outcome, slope * predictor, self.columns)
        # In the child's place stands what the information times the best coefficients must equal.
        gram[0] = gram[:, 0] = gram @ (slope * coefficients) + gradient - mean * score.sum()
        gram[0, 0] = 0
        return gram, (self.count, 1, score @ score, weight.sum())

    def _start(self) -> tuple[np.ndarray, np.ndarray]:
        """The start's coefficient of every column, and its predictor."""
        regression, coefficients = self._regression, np.zeros(self._size)
        if (start := regression.start) is None:
            return coefficients, np.zeros(self.count)
        firsts = np.cumsum(regression.widths(self._blocks))[:-1]
        places = [np.arange(at, at + w) for at, w in zip(firsts, start.widths, strict=False)]
        coefficients[np.concatenate(places)] = start.coefficients
        predictor = self._columns.prediction(
            regression.parents[: len(places)], start.widths, start.coefficients
        )
        return coefficients, predictor[self._rows()]


def _expansion(
    likelihood: Likelihood, outcome: Outcome, predictor: np.ndarray, rough: bool
) -> tuple[float, Working]:
    """Return the multiple of `predictor` at which to expand, and the derivatives there."""
    if not rough or not (spread := predictor.std()):
        return 1.0, likelihood.working(outcome, predictor)
    unit, size = (predictor - predictor.mean()) / spread, 0.0
    # A long tail of the predictor must not carry a few rows' weights far in one step.
    reach = min(LARGEST_STEP, 2 * LARGEST_SPREAD / np.abs(unit).max())
    for left in reversed(range(MOST_SCALING_STEPS)):
        score, weight = working = likelihood.working(outcome, size * unit)
        centred = unit - weight @ unit / max(weight.sum(), 1e-12)
        step = np.clip((score @ centred - size) / (weight @ centred**2 + 1), -reach, reach)
        if abs(step) < SCALED_ENOUGH or abs(size + step) > LARGEST_SPREAD or not left:
            break
        size += step
    return size / spread, working
