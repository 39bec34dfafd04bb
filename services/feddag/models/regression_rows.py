"""The site's half of a regression: its rows, their columns, and the likelihood's derivatives."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from feddag.cohort.cleaning import events_seen
from feddag.cohort.gram import centred_gram, triangle
from feddag.cohort.traits import heaps, limits
from feddag.disclosure.bounding import LEAST_REACH
from feddag.disclosure.columns import Block, Kind
from feddag.disclosure.products import Products, Tie
from feddag.disclosure.terms import Computed, Term
from feddag.models.holders import noise_share
from feddag.models.likelihoods import LIKELIHOODS
from feddag.models.likelihoods.base import Likelihood, Outcome, Working
from feddag.models.products import FACTORS, multiply, products_of
from feddag.models.regression_design import Regression
from feddag.models.site_columns import SiteColumns
from feddag.tables.parts import chunks

CHUNK_ROWS = 1024  # one regression's columns then stay in the processor's cache
MOST_SCALING_STEPS = 8
SCALED_ENOUGH = 0.1  # in the predictor's standard deviation: the coordinator's step does the rest
LARGEST_STEP = 1.5
LARGEST_SPREAD = 4.0  # of a predictor: beyond it a separated outcome would leave no information
LEAST_WEIGHT = 0.05  # in the size of the noise: a rare outcome's patient still adds a whole score
# What weights leave unbalanced is the noise on their own fit, so it must be well hidden.
BALANCE_NOISE = 2.5
HEAVIEST = 20.0  # times the usual weight: with equal arms, a propensity of 2.5%


class RegressionRows:
    """One regression at one site."""

    def __init__(self, regression: Regression, columns: SiteColumns) -> None:
        self._regression, self._columns = regression, columns
        self._blocks, self._site = columns.blocks, columns.site
        self._members = [regression.child, *regression.parents]
        self._likelihood = LIKELIHOODS[regression.likelihood]
        self._products = products_of(self._blocks, regression.crossed).factors
        self._size = regression.size(self._blocks)
        self._used = self._usable()
        self.count = self._site.table.rows if self._used is None else len(self._used)
        # Not lazily: before Python 3.12 all instances share each cached property's lock, and two
        # sites in one process would wait for each other's `outcome` and `weighting` for ever.
        self.weighting = self._weighting()
        """Each row's weight from the regression's `weighting`. Their mean is 1."""

    def _usable(self) -> np.ndarray | None:
        """The rows to sum, unless that is all of them."""
        regression = self._regression
        whole = (self._blocks.layout.observed[regression.needed] == 1).all()
        if whole and not regression.measured and not regression.within:
            return None
        used = self._holding(regression.needed)
        used &= ~np.any([self._censored(parent) for parent in regression.measured], axis=0)
        for variable, level in regression.within:
            used &= self.values(variable) == level
        return np.flatnonzero(used & self._site.holds(used))

    def values(self, variable: int) -> np.ndarray:
        """In all of the site's rows, and in the data's units."""
        layout = self._blocks.layout
        return np.asarray(layout.cleaned(self._site).values[layout.source[variable]])

    def _holding(self, variables: Sequence[int]) -> np.ndarray:
        held = np.ones(self._site.table.rows, bool)
        for variable in variables:
            held &= ~np.isnan(self.values(variable))
        return held

    @property
    def marks(self) -> np.ndarray:
        """Its rows among all of the site's."""
        marks = np.zeros(self._site.table.rows, bool)
        marks[self._rows()] = True
        return marks

    @property
    def informs(self) -> bool:
        """Whether these rows can say anything of the first parent's effect."""
        if not self.count:
            return False
        first = [self.values(parent)[self._rows()] for parent in self._members[1:2]]
        event = self._blocks.layout.variables[self._members[0]].event
        varies = (self.outcome.censored == 0).any() if event else np.ptp(self.outcome.values) > 0
        return bool(varies and all(np.ptp(values) > 0 for values in first))

    @cached_property
    def _plain(self) -> list[np.ndarray]:
        regression = self._regression
        plain = [self._columns.block(v, v in regression.curved) for v in self._members]
        if regression.gapped:
            plain[0] = 1.0 * self._holding(regression.gapped)[None]
        for slot in map(self._members.index, regression.filled):
            held = self._holding([self._members[slot]])
            known = plain[slot][:, held & self.marks]
            mean = known.sum(axis=1, keepdims=True) / max(known.shape[1], 1)
            plain[slot] = np.where(held, plain[slot], mean)
        return plain

    @cached_property
    def _factors(self) -> list[np.ndarray]:
        return [self._columns.factors(member) for member in self._regression.crossed]

    def _weighting(self) -> np.ndarray | None:
        if not self._regression.weighting or not self.count:
            return None
        weights = np.ones(self.count)
        for each in self._regression.weighting:
            weights *= RegressionRows(each, self._columns).rarity()[self._rows()]
        return np.asarray((weights := weights.clip(max=HEAVIEST)) / weights.mean())

    def rarity(self) -> np.ndarray:
        """For all of the site's rows: by what factor a row's outcome is less likely than usual."""
        rarity = np.ones(self._site.table.rows)
        if self.count:
            seen, chances = self.outcome.values == 1, self.means()[self._rows()]
            usual = np.average(seen, weights=self.weighting)
            own = np.where(seen, chances, 1 - chances).clip(1e-9)
            rarity[self._rows()] = np.where(seen, usual, 1 - usual) / own
        return rarity

    def means(self, shift: np.ndarray | float = 0.0) -> np.ndarray:
        """What the start expects of the child in all of the site's rows, at a shifted predictor."""
        fitted = self._likelihood.mean_function(self.outcome, self.predictor[self._rows()])
        return fitted(self.predictor + shift)

    def residuals(self) -> np.ndarray:
        """The child less its `means`, and 0 in the site's other rows."""
        residuals, own = np.zeros(self._site.table.rows), self.outcome
        seen = own.scaled if self._likelihood.least_squares else own.values
        residuals[self._rows()] = seen - self.means()[self._rows()]
        return residuals

    def influence(self, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray, Working]:
        """For combinations of the columns: each row's part in their score, and their information.

        Also returns the rows' own derivatives.
        """
        spans, predictor = chunks(self.count, CHUNK_ROWS), self.predictor[self._rows()]
        along = np.hstack([directions @ self.columns(span) for span in spans])
        weight = (working := self._likelihood.working(self.outcome, predictor)).weight
        along -= (along @ weight)[:, None] / max(weight.sum(), 1e-12)
        own = self._likelihood.baseline_information(self.outcome, predictor, lambda r: along[:, r])
        information = (along * weight @ along.T - own).diagonal()
        parts = self._likelihood.influence(self.outcome, predictor, working, along)
        return parts * self._site.protection.weights[self._rows()], information, working

    def _censored(self, variable: int) -> np.ndarray:
        layout = self._blocks.layout
        if layout.variables[variable].event:
            return 1 - events_seen(self._site, layout.variables[variable])
        cleaned, source = layout.cleaned(self._site), layout.source[variable]
        own, values = cleaned.marginals, cleaned.values[source]
        low, high = limits(own)[source]
        return 1 * (high & (values == own.high[source])) - (low & (values == own.low[source]))

    @cached_property
    def outcome(self) -> Outcome:
        layout, child = self._blocks.layout, self._regression.child
        if self._regression.gapped:
            held = self._plain[0][0, self._rows()]
            return Outcome(held, held, 0 * held, 0.0, self.weighting)
        cleaned, source, rows = layout.cleaned(self._site), layout.source[child], self._rows()
        heaped = not layout.levels[child] and heaps(cleaned.marginals)[source, 0]
        zero = min(cleaned.marginals.low[source], 0) if heaped else 0
        values = (cleaned.values[source, rows] - zero) / layout.scale[child]
        if self._blocks.graded[child]:
            values = 1.0 * self._blocks.positions(child)[values.astype(np.intp)]
        return Outcome(
            values=values,
            scaled=self._plain[0][0, rows],
            censored=self._censored(child)[rows],
            typical=layout.centre[child] / layout.scale[child],
            weights=self.weighting,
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

    def summed(self, described: list[Block], holders: int) -> tuple[Term, tuple[float, ...]]:
        regression, spans = self._regression, chunks(self.count, CHUNK_ROWS)
        likelihood, weights = self._likelihood, self._site.protection.weights[self._rows()]
        share = noise_share(self._site, self._blocks.layout, regression.needed, holders)
        if self.weighting is not None:
            weights = weights * self.weighting
            share *= max(reach_of(self.weighting), BALANCE_NOISE * regression.balances)
        if likelihood.least_squares or not self.count:
            gram = centred_gram(((self.columns(s), weights[s]) for s in spans), self._size)[0]
            # A product's noise is the same for all grades, whose figures must not be subtracted.
            graded = self._blocks.graded[list(regression.crossed)].any()
            form = "weighted" * bool(regression.weighting) + self._blocks.form * bool(graded)
            products = self._term(gram, described, form or None, share)
            return Computed(triangle, products), (self.count, bool(self.count), 0, 0)
        outcome, predictor = self.outcome, self.predictor[self._rows()]
        coefficients = regression.coefficients(self._blocks)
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
        products = self._term(gram, [child, *others], self._blocks.form + likelihood.name, share)
        return Computed(expanded, products), (self.count, 1, score @ score, weight.sum())

    def _term(
        self, gram: np.ndarray, described: list[Block], form: str | None, share: float
    ) -> Products:
        condition, ties = self._regression.condition(self._blocks), list(self._ties())
        return Products(gram, described, form, condition, ties, self.count, share=share)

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

    @cached_property
    def predictor(self) -> np.ndarray:
        """The start's, in all of the site's rows. It is NaN in one that lacks a parent."""
        predictor, at = np.zeros(self._site.table.rows), 0
        if start := self._regression.start:
            for block, width in zip(self._plain[1:], start.widths.tolist(), strict=False):
                predictor += start.coefficients[at : (at := at + width)] @ block[:width]
            for span in chunks(self.count, CHUNK_ROWS) if at < len(start.coefficients) else ():
                products = self.columns(span)[at - len(start.coefficients) :]
                predictor[self._rows(span)] += start.coefficients[at:] @ products
        return predictor


def reach_of(weights: np.ndarray) -> float:
    """By how much these weights, whose mean is 1, enlarge the term that noise must hide."""
    return max(float(np.sqrt(np.mean(weights**2))), float(weights.max()) / LEAST_REACH)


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
