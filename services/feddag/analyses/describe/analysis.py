"""Two rounds after the study is prepared: where each number's values lie, then Table 1."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from feddag.analyses.describe.output import ALL, ColumnFacts, Described, Flow, TableRow
from feddag.analyses.describe.quantiles import FARTHEST, Histogram, Number, stacked
from feddag.analyses.describe.queries import GRAINS, ORDINARY_REACH, Bins, Coverage, GroupTotals
from feddag.analyses.describe.table import SURE, Groups, VariableRows
from feddag.analyses.roles import require_groups
from feddag.cohort.checks.codings import views_by_column
from feddag.cohort.study import Study
from feddag.disclosure.noise import COUNT
from feddag.errors import InputError
from feddag.federation.asking import Asking, ask, summed, together
from feddag.names import name_key

NORMAL_RANGE = 3.8  # SDs, a little under the span of a normal column's outer quantiles


def fit(study: Study) -> Described:
    table = _Table(study)
    (rows,) = ask(study.federation, table.rows())
    return Described(
        flow=_flow(study),
        by=None if table.by is None else table.columns[table.by].name,
        groups={ALL: study.consortium.rows} | table.sizes,
        table=rows,
        columns=tuple(_columns(study)),
        differences=tuple(study.differences),
    )


class _Table:
    """Its variables are in the order in which the sites cleaned them, which is the result's."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._layout = layout = study.layout.reordered(np.argsort(study.layout.source))
        self._noised = not study.spec.exact
        self.columns = [column for column in study.columns if column.examined]
        self.by = self._find_by()
        self.sizes: dict[str, int] = {}
        if self.by is not None:
            names = (f"{name} (level)" if name == ALL else name for name in self._levels(self.by))
            self.sizes = dict(zip(names, self.columns[self.by].levels.values(), strict=True))
        self._numbers = {
            at: Number(layout.centre[at], layout.scale[at])
            for at in np.flatnonzero(layout.levels == 0).tolist()
        }

    def rows(self) -> Asking[list[TableRow]]:
        layout, consortium = self._layout, self._study.consortium
        first = {at: n.first_edges(layout.quantiles[at]) for at, n in self._numbers.items()}
        coverage, (coarse,) = yield from together(
            summed(Coverage(variables=layout.variables, by=self.by)),
            self._histograms(None, [first], 1),
        )
        for at, number in self._numbers.items():
            shared = coverage["grains"][at, :-1] == coverage["grains"][at, -1]
            grain = GRAINS[shared & (1e-5 * number.scale < GRAINS)].max(initial=0)
            self._numbers[at] = Number(number.centre, number.scale, grain)
        shown = coverage["both"] >= consortium.floors.min_partners
        if self.by is not None:
            shown[:, self.by] = False

        def edges(size: int, wanted: np.ndarray) -> dict[int, np.ndarray]:
            return {
                at: number.finer_edges(coarse[at], size * layout.observed[at], self._noised)
                for at, number in self._numbers.items()
                if wanted[at]
            }

        steps: list[Asking[Any]] = [
            self._histograms(None, [edges(consortium.rows, layout.levels == 0)], 2)
        ]
        if self.by is not None:
            each = list(map(edges, self.sizes.values(), shown))
            steps += [self._histograms(self.by, each, 2), self._groups(shown)]
        (overall,), *grouped = yield from together(*steps)
        return list(self._assembled(overall, *grouped))

    def _assembled(
        self,
        overall: dict[int, Histogram],
        within: Sequence[dict[int, Histogram]] = (),
        groups: Groups | None = None,
    ) -> Iterator[TableRow]:
        consortium = self._study.consortium
        noise = self._noised * consortium.rows / consortium.patients
        frank = not (self._noised and self._study.spec.selects_or_derives)
        for at, column in enumerate(self.columns):
            rows = VariableRows(
                column, self._levels(at), noise, column.rows >= consortium.rows, frank
            )
            yield from rows.of_all(consortium.rows, overall.get(at))
            if groups:
                yield from rows.of_groups(at, groups, [own.get(at) for own in within])

    def _histograms(
        self, by: int | None, edges: list[dict[int, np.ndarray]], number: int
    ) -> Asking[list[dict[int, Histogram]]]:
        if not any(edges):
            return [{} for _ in edges]
        variables = self._layout.variables
        every = [[own.get(at, np.zeros(0)) for at in range(len(variables))] for own in edges]
        query = Bins(variables=variables, by=by, edges=stacked(every), pass_number=number)
        totals = (yield from summed(query))["rows"]
        return [
            {at: Histogram(self._numbers[at], e, rows[at, : len(e) + 1]) for at, e in own.items()}
            for own, rows in zip(edges, totals, strict=True)
        ]

    def _groups(self, shown: np.ndarray) -> Asking[Groups]:
        layout = self._layout
        low, high = layout.quantiles[:, [0, -1]].T
        # A skewed column, or one whose SD its bulk does not explain, has a long tail.
        tail = 4 * np.abs(low + high) + 6 * (NORMAL_RANGE - (high - low)).clip(0)
        reach = (ORDINARY_REACH + tail).clip(max=FARTHEST)
        query = GroupTotals(
            variables=layout.variables,
            by=self.by,
            shown=shown,
            centre=layout.centre,
            scale=layout.scale,
            reach=reach if self._noised else np.full(len(reach), self._study.consortium.rows),
        )
        return Groups(query, (yield from summed(query)), self.sizes)

    def _levels(self, at: int) -> list[str]:
        return list(map(self.columns[at].level_name, self.columns[at].levels))

    def _find_by(self) -> int | None:
        if (by := self._study.spec.by) is None:
            return None
        names = [name_key(column.name) for column in self.columns]
        if name_key(by) not in names:
            reasons = {name_key(name): why for name, why in self._study.left_out.items()}
            reason = (
                f"left out as {reasons[name_key(by)]}" if name_key(by) in reasons else "excluded"
            )
            raise InputError(f"key 'by': column {by!r} is {reason}")
        require_groups(by, self.columns[at := names.index(name_key(by))].levels)
        return at


def _flow(study: Study) -> Flow:
    sites, consortium = study.federation.describe(), study.consortium
    blurred = sum(site.recorded is not None for site in sites) * (not study.spec.exact)
    variance = blurred * COUNT.variance * (consortium.rows / consortium.patients) ** 2
    return Flow(
        recorded=sum(site.rows if site.recorded is None else site.recorded for site in sites),
        eligible=sum(site.rows for site in sites),
        analysed=consortium.rows,
        subjects=consortium.subjects,
        error=round(SURE * math.sqrt(variance)),
    )


def _columns(study: Study) -> Iterator[ColumnFacts]:
    kinds = {column.name: column.kind for column in study.columns if column.rows}
    for name, views in views_by_column(study.federation.describe()).items():
        yield ColumnFacts(
            name=name,
            kind=kinds.get(name),
            sites=tuple(site for site, view in views.items() if view.look != "empty"),
            left_out=study.left_out.get(name),
        )
