"""The one generalised-linear query: a child on some parents, over the rows that hold them all.

Each site keeps its own intercept, and gives a quadratic expansion of its log likelihood. Their sum
is a Newton step for the whole model and for any part of it.
"""

from collections.abc import Iterator
from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from feddag.cohort.cleaning import events_seen
from feddag.cohort.gram import centred_gram, triangle
from feddag.cohort.traits import heaps, limits
from feddag.disclosure.columns import Block, Kind
from feddag.disclosure.labels import numbered
from feddag.disclosure.noise import COUNT
from feddag.disclosure.products import Products, Tie
from feddag.disclosure.terms import Computed, Sums, Tally, Term, Terms, Votes
from feddag.federation.codec import Field
from feddag.federation.interface import Consortium, Query, SiteData, Value
from feddag.models.blocks import Blocks, Indices
from feddag.models.child import Start
from feddag.models.exposure import Exposure
from feddag.models.holders import noise_share
from feddag.models.likelihoods import LIKELIHOODS
from feddag.models.likelihoods.base import Likelihood, Outcome, Working
from feddag.models.moments import gram_field
from feddag.models.products import FACTORS, multiply, products_of
from feddag.models.site_columns import SiteColumns
from feddag.tables.parts import chunks

CHUNK_ROWS = 1024  # one regression's columns then stay in the processor's cache
MOST_SCALING_STEPS = 8
SCALED_ENOUGH = 0.1  # in the predictor's standard deviation: the coordinator's step does the rest
LARGEST_STEP = 1.5
LARGEST_SPREAD = 4.0  # of a predictor: beyond it a separated outcome would leave no information
LEAST_WEIGHT = 0.05  # in the size of the noise: a rare outcome's patient still adds a whole score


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

    def described(self, blocks: Blocks, exposure: Exposure) -> list[Block]:
        plain = exposure.of([self.child, *self.parents], self.widths(blocks))
        return plain + exposure.of_products(self.crossed)

    def condition(self, blocks: Blocks) -> np.uint64:
        """The label of its rows."""
        gaps = blocks.layout.gap_labels[[self.child, *self.parents]]
        limits = numbered(blocks.layout.labels[list(self.measured)], 1)
        return np.uint64(np.append(gaps, limits).sum())


class Regressions(Query):
    phase: ClassVar[str] = "regressions"

    blocks: Blocks
    regressions: tuple[Regression, ...]
    holders: Indices = ()
    """Per regression, the sites that have all its columns. With 0 or none, all share the noise."""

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

    def answer(self, site: SiteData) -> Terms:
        blocks, columns = self.blocks, SiteColumns.of(self.blocks, site)
        reply: Terms = {}
        totals, exposure = np.zeros((len(self.regressions), 4)), Exposure(blocks, site.consortium)
        for at, regression in enumerate(self.regressions):
            holders = self.holders[at] if self.holders else 0
            rows = _Rows(regression, blocks, site, columns, holders)
            reply[str(at)], totals[at] = rows.summed(regression.described(blocks, exposure))
        conditions = np.array([each.condition(blocks) for each in self.regressions])
        children = blocks.layout.labels[[each.child for each in self.regressions]]
        labels, repeats = numbered(children + conditions, 3), site.protection.repeats
        usual = (totals[:, 3] / totals[:, 0].clip(1))[:, None]
        # A patient with a rare outcome adds about 1 to both, whatever the usual weight.
        case = Sums(np.zeros((len(totals), 1)), labels[:, 2:], repeats, COUNT)
        parts = (
            Tally(totals[:, 0], conditions),
            Votes(totals[:, 1]),
            Computed(np.add, Sums(totals[:, 2:], labels[:, :2], usual * repeats, form="fit"), case),
        )
        return reply | {"totals": Computed(lambda *noisy: np.column_stack(noisy), *parts)}


class _Rows:
    """One regression at one site."""

    def __init__(
        self,
        regression: Regression,
        blocks: Blocks,
        site: SiteData,
        columns: SiteColumns,
        holders: int = 0,
    ) -> None:
        self._regression, self._blocks, self._site, self._columns = (
            regression,
            blocks,
            site,
            columns,
        )
        self._members = [regression.child, *regression.parents]
        self._share = noise_share(site, blocks.layout, self._members, holders)
        self._plain = [columns.block(v, v in regression.curved) for v in self._members]
        self._factors = [columns.factors(member) for member in regression.crossed]
        self._products = products_of(blocks, regression.crossed).factors
        self._size = sum(map(len, self._plain)) + len(self._products)
        self._used = self._usable()
        self.count = site.table.rows if self._used is None else len(self._used)

    def _usable(self) -> np.ndarray | None:
        """The rows to sum, unless that is all of them."""
        measured = self._regression.measured
        if not measured and (self._blocks.layout.observed[self._members] == 1).all():
            return None
        used = np.asarray(~np.isnan([block[0] for block in self._plain]).any(axis=0))
        used &= ~np.any([self._censored(parent) for parent in measured], axis=0)
        return np.flatnonzero(used & self._site.holds(used))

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

    def summed(self, described: list[Block]) -> tuple[Term, tuple[float, ...]]:
        regression, spans = self._regression, chunks(self.count, CHUNK_ROWS)
        likelihood = LIKELIHOODS[regression.likelihood]
        weights = self._site.protection.weights[self._rows()]
        if likelihood.least_squares or not self.count:  # no other form has these sums
            gram = centred_gram(((self.columns(s), weights[s]) for s in spans), self._size)[0]
            products = self._term(gram, described, None)
            return Computed(triangle, products), (self.count, bool(self.count), 0, 0)
        outcome, (coefficients, predictor) = self._outcome(), self._start()
        slope, (score, weight) = _expansion(likelihood, outcome, predictor, regression.rough)
        scores, gradient = score * weights, np.zeros(self._size)

        def parts() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for span in spans:
                columns = self.columns(span)
                gradient[:] += columns @ scores[span].astype(columns.dtype)
                yield columns, weight[span] * weights[span]

        gram, mean = centred_gram(parts(), self._size)
        gram -= likelihood.baseline_information(outcome, slope * predictor, self.columns)
        gram[0] = gram[:, 0] = gradient - mean * scores.sum()

        def expanded(noisy: np.ndarray) -> np.ndarray:
            """In the child's place: what the information times the best coefficients must equal."""
            noisy[0] = noisy[:, 0] = noisy @ (slope * coefficients) + noisy[0]
            noisy[0, 0] = 0
            return triangle(noisy)

        # The child's column now holds its score, and the others the root of their weight.
        unit = np.sqrt(max(weight.mean(), LEAST_WEIGHT))
        child, *others = described
        spread = 1 if child.kind == Kind.LEVEL else max(score.std(), unit)
        loadings = child.loadings * (spread / unit / np.linalg.norm(child.loadings))
        child = child._replace(loadings=loadings * np.sqrt(self._site.protection.repeats) ** 0.5)
        others = [block._replace(loadings=unit * block.loadings) for block in others]
        products = self._term(gram, [child, *others], self._blocks.form + likelihood.name)
        return Computed(expanded, products), (self.count, 1, score @ score, weight.sum())

    def _term(self, gram: np.ndarray, described: list[Block], form: str | None) -> Products:
        condition, ties = self._regression.condition(self._blocks), list(self._ties())
        return Products(gram, described, form, condition, ties, self.count, share=self._share)

    def _ties(self) -> Iterator[Tie]:
        nominal, sizes = self._blocks.nominal, np.array(list(map(len, self._plain)))
        firsts, crossed = np.cumsum(sizes) - sizes, self._regression.crossed
        if not nominal[list(crossed)].any():
            return
        slots = [self._members.index(member) for member in crossed]
        for column, factors in enumerate(self._products.tolist(), int(sizes.sum())):
            parts = [divmod(factor - 1, FACTORS) for factor in factors if factor]
            (number, degree), (coded, level), *more = sorted(
                parts, key=lambda p: nominal[crossed[p[0]]]
            )
            if nominal[crossed[coded]] and not (nominal[crossed[number]] or degree or more):
                levels = firsts[slots[coded]] + np.arange(sizes[slots[coded]])
                shares = self._plain[slots[coded]][:, self._rows()].sum(axis=1) / max(self.count, 1)
                yield Tie(column, firsts[slots[number]], levels[level], levels, shares)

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
