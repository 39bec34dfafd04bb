"""The regressions that test some independences, each variable by its own likelihood."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from feddag.analyses.check.scores import Departure, Tested, departures
from feddag.cohort.study import Study
from feddag.federation.asking import Asking
from feddag.graph.separation import Independence
from feddag.models.blocks import Blocks, Indices
from feddag.models.curves import MAX_WIDTH
from feddag.models.expansion import Holding, expand, holdings
from feddag.models.likelihoods import LIKELIHOODS, likelihood_for
from feddag.models.likelihoods.base import Column
from feddag.models.newton import FAILED, Model, fit_models
from feddag.models.regression_design import Regression

MOST_CROSSED = 4  # given variables, up to which their products are allowed for
CANDIDATE_COLUMNS = 80  # in one regression, whose cost grows with the square


@dataclass(frozen=True)
class Family:
    """A child with the variables that are given, and those to test on one set of rows."""

    child: int
    given: Indices
    candidates: Indices


@dataclass(frozen=True)
class Tester:
    study: Study

    @cached_property
    def blocks(self) -> Blocks:
        """Ranks keep any independence, and spare the tests a long tail."""
        layout, traits = self.study.layout, self.study.traits
        numbers = np.flatnonzero(layout.levels == 0).tolist()
        return Blocks(
            layout=layout,
            width=MAX_WIDTH,
            ranked=tuple(v for v in numbers if traits[v].skewed and not traits[v].point_mass),
            ordered=tuple(v for v, own in enumerate(layout.variables) if own.kind == "ordinal"),
        )

    def _regressions(self, child: int, given: Indices, tested: Indices) -> Iterator[Regression]:
        """From the richest to the plainest."""
        blocks, parents = self.blocks, (*given, *tested)
        column = Column(
            blocks.layout.variables[child], self.study.traits[child], blocks.ordinal[child]
        )
        plain = Regression(
            child=child, parents=parents, likelihood=likelihood_for(column), rough=False
        )
        curved = plain.changed(curved=tuple(v for v in parents if not blocks.nominal[v]))
        if 2 <= len(given) <= MOST_CROSSED:
            yield curved.changed(crossed=given)
        yield from (curved, plain)

    def _families(self, ways: Sequence[Independence]) -> list[Family]:
        layout = self.study.layout
        place, found = layout.names.index, dict[tuple[int, Indices, int], list[int]]()
        for a, b, given in ways:
            rows = place(a) if layout.observed[place(a)] < 1 else -1
            found.setdefault((place(b), tuple(map(place, given)), rows), []).append(place(a))
        return [Family(child, given, tuple(own)) for (child, given, _), own in found.items()]

    def _parts(self, family: Family, held: Holding) -> Iterator[Regression]:
        """As few regressions as the rows allow, with the richest columns that fit."""
        most = held._replace(informing=held.sites).most_columns(self.study.consortium)
        widths, left = self.blocks.widths, list(family.candidates)
        while left:
            fitting = np.cumsum(widths[left]) <= min(CANDIDATE_COLUMNS, most // 3)
            size = max(int(fitting.sum()), 1)
            options = self._regressions(family.child, family.given, tuple(left[:size]))
            yield from [each for each in options if each.size(self.blocks) <= most][:1]
            del left[:size]

    def test(self, ways: Sequence[Independence]) -> Asking[dict[Independence, Departure]]:
        """Leaves out those that too few rows or sites hold, or whose fit does not converge."""
        blocks, consortium, families = self.blocks, self.study.consortium, self._families(ways)
        if not families:
            return {}
        counted = [Regression(child=f.child, parents=(*f.given, f.candidates[0])) for f in families]
        held = yield from holdings(blocks, consortium, counted)
        parts = [
            (part, family, own.holders)
            for family, own in zip(families, held, strict=True)
            for part in self._parts(family, own)
        ]
        # Each likelihood is expanded at the child's fit on the given variables alone.
        nulls = [_null(part, family.given) for part, family, _ in parts]
        models = {
            null: Model(null, 0, auxiliary=True)
            for null in nulls
            if null.parents and not LIKELIHOODS[null.likelihood].least_squares
        }
        solved = yield from fit_models(blocks, consortium, models)
        asked = [
            (part.changed(start=solved[null].regression.start) if null in solved else part, *rest)
            for null, (part, *rest) in zip(nulls, parts, strict=True)
            if null not in solved or solved[null].has_settled(FAILED)
        ]
        if not asked:
            return {}
        regressions, owners, holders = zip(*asked, strict=True)
        expansions = yield from expand(blocks, consortium, regressions, holders)
        tested = [
            Tested(own, own.regression.parents[len(family.given) :])
            for own, family in zip(expansions, owners, strict=True)
        ]
        found, names = (yield from departures(consortium, tested)), blocks.layout.names
        return {
            Independence(names[a], names[family.child], tuple(names[v] for v in family.given)): own
            for each, family, figures in zip(tested, owners, found, strict=True)
            for a, own in zip(each.candidates, figures, strict=True)
        }


def _null(regression: Regression, given: Indices) -> Regression:
    return regression.changed(
        parents=given, curved=tuple(v for v in regression.curved if v in given)
    )
