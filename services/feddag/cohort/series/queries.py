"""The site half of a longitudinal run: its description, and the two rounds that come first."""

import math
from dataclasses import replace
from typing import ClassVar

import numpy as np

from feddag.cohort.cleaning import clean
from feddag.cohort.fields import OverVariables, votes
from feddag.cohort.marginals import marginals
from feddag.cohort.series.baselines import by_length, filter_for, without_baselines
from feddag.cohort.traits import heaps
from feddag.disclosure.terms import Public, Terms, Votes
from feddag.errors import Refusal
from feddag.federation.codec import Field
from feddag.federation.interface import Consortium, SiteData
from feddag.names import name_key
from feddag.spec.run import RunSpec
from feddag.tables.columns import spec_of
from feddag.tables.encode import encode
from feddag.tables.profile import ColumnProfile, profile
from feddag.tables.series import (
    Series,
    label_holders,
    lagged_declarations,
    lagged_name,
    measured,
    with_lags,
)
from feddag.tables.table import Column, Table
from feddag.tables.values import without_missing

SETTLED = "series-settled"
STEADY = 1e-9  # of a change: rounding, in a column such as age that rises alike in every row


def site_series(table: Table, spec: RunSpec, min_count: int) -> Series:
    """Return the lagged table. A column that too few subjects have a value in is left empty."""
    series = with_lags(table, spec)
    if (subjects := series.count_subjects()) < min_count:
        unit = "subjects" if spec.subject_column else "rows"
        history = f" with {spec.lags + 1} steps in a row" if spec.lags else ""
        raise Refusal(
            "min-count", f"{table.source} has {subjects} {unit}{history}, and needs {min_count}"
        )
    return without_scarce(series, min_count)


def without_scarce(series: Series, min_count: int) -> Series:
    return replace(
        series,
        data=tuple(
            column
            if series.count_subjects(column.filled()) >= min_count
            else _empty(column, series)
            for column in series.data
        ),
    )


def profile_series(
    table: Table, series: Series, spec: RunSpec, min_count: int
) -> tuple[ColumnProfile, ...]:
    """Describe the file's own columns, naming only labels that `min_count` subjects hold."""
    variables = replace(table, data=measured(table, spec))
    described = []
    for column in profile(
        variables, spec.columns, spec.exclude, min_count, spec.analysis == "describe"
    ):
        if column.labels:
            declared = spec_of(spec.columns, column.name)
            cells = without_missing(series.column(column.name), declared, column.labels)
            holders = label_holders(series, cells, column.labels)
            labels = (x for x, n in zip(column.labels, holders, strict=True) if n >= min_count)
            column = column.model_copy(update={"labels": tuple(labels)})
        described.append(column)
    placing = (table.column(name).name for name in spec.index_columns)
    return (*described, *(ColumnProfile(name=name, look="excluded") for name in placing))


def series_view(series: Series, site: SiteData) -> SiteData:
    """Return the site as queries see it: lagged, and once `Settle` was asked, as that says."""
    spec = site.spec
    declared = lagged_declarations(spec.columns, spec.lags)
    site = replace(site, table=series, spec=spec.model_copy(update={"columns": declared}), cache={})
    if SETTLED not in site.state:
        return site
    settled = Settle.model_validate_json(site.state[SETTLED].tobytes())
    columns = []
    for index, variable in enumerate(settled.variables):
        if variable.name in settled.levelled:
            # Cleaned first, or one outlier would be spread over its subject's rows.
            values = clean(site, settled.variables).values[index]
            within = without_baselines(values, series.subjects, ordered=spec.lags > 0)
            columns.append(Column(variable.name, within))
        elif series.has_column(variable.name):
            columns.append(series.column(variable.name))
    events = {variable.event.name for variable in settled.variables if variable.event}
    columns += [series.column(name) for name in sorted(events) if series.has_column(name)]
    numeric = set(map(name_key, settled.levelled))
    declared = {name: column for name, column in declared.items() if name not in numeric}
    return replace(
        site,
        table=replace(series, data=tuple(columns)),
        spec=spec.model_copy(update={"columns": declared}),
        cache={},
    )


class Visits(OverVariables):
    """How long the series are, and votes that count subjects. `variables` are those of one step."""

    phase: ClassVar[str] = "visits"

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        return {
            "subjects": Field((), consortium.rows),
            "rows_read": Field((), 2**40),
            "log_step": Field((2,), 1e6),
            "repeated": votes(len(self.variables)),
            "moves": votes(len(self.variables)),
            "varies": votes(len(self.variables)),
            "wanders": votes(len(self.variables)),
            "heaped": votes(len(self.variables)),
        }

    def answer(self, site: SiteData) -> Terms:
        series, min_count = _series(site), site.consortium.floors.min_count
        order = series.subjects if site.spec.subject_column else np.zeros(series.rows)
        varies, wanders, heaped, repeated, moves = [], [], [], [], []
        for variable in self.variables:
            (now,) = encode(series, [variable], site.spec.columns)
            heaped.append(heaps(marginals(now[None], min_count)).any())
            ever = _changes(now, order)
            repeated.append(series.count_subjects(~np.isnan(ever)))
            moves.append(series.count_subjects(np.abs(ever) > 0))
            if site.spec.lags:
                earlier = variable.model_copy(update={"name": lagged_name(variable.name, 1)})
                change = now - encode(series, [earlier], site.spec.columns)[0]
            else:
                change = ever
            varies.append(series.count_subjects(np.abs(change) > 0))
            usual = np.median(known) if len(known := change[~np.isnan(change)]) else 0.0
            wanders.append(series.count_subjects(np.abs(change - usual) > STEADY * abs(usual)))
        return {
            "subjects": Public(series.count_subjects()),
            "rows_read": Public(series.rows_read),
            "log_step": Public(math.log(series.step) ** np.array([1, 2])),
            "repeated": Votes(np.array(repeated) >= min_count),
            "moves": Votes(np.array(moves) >= min_count),
            "varies": Votes(np.array(varies) >= site.protection.least),
            "wanders": Votes(np.array(wanders) >= min_count),
            "heaped": Votes(heaped),
        }


class Settle(OverVariables):
    """From now on the table has only `variables`. The sum says what removing baselines costs."""

    phase: ClassVar[str] = "baselines"

    levelled: tuple[str, ...]
    """The variables that lose their baselines. A discrete one becomes the number of its level."""

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        return dict.fromkeys(("weight", "squares", "bias"), Field((), 64 * consortium.rows))

    def answer(self, site: SiteData) -> Terms:
        series = _series(site)
        if SETTLED in site.state:
            raise Refusal("order", "the run's variables are settled already")
        site.state[SETTLED] = np.frombuffer(self.model_dump_json().encode(), np.uint8)
        totals = np.zeros(3)
        for rows in by_length(series.subjects):
            used = filter_for(rows.shape[1], ordered=site.spec.lags > 0)
            totals += len(rows) * np.array([used.moment(1), used.moment(2), used.bias])
        return dict(zip(self.fields(site.consortium), map(Public, totals), strict=True))


def _series(site: SiteData) -> Series:
    if not isinstance(site.table, Series):
        raise Refusal("protocol", "the run is not longitudinal")
    return site.table


def _changes(values: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """Each value less the same subject's last one that is known."""
    rows, change = np.flatnonzero(~np.isnan(values)), np.full(len(values), np.nan)
    change[rows[1:]] = np.where(np.diff(subjects[rows]) == 0, np.diff(values[rows]), np.nan)
    return change


def _empty(column: Column, series: Series) -> Column:
    return Column(column.name, np.full(series.rows, np.nan))
