"""The rounds of a private run. After them, no strategy asks the sites anything."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from feddag.cohort.agreement import agree_on_variables, narrowed
from feddag.cohort.coding import model_width
from feddag.cohort.layout import Layout
from feddag.cohort.marginals import QUANTILE_SCORES
from feddag.cohort.preparation import with_labels
from feddag.cohort.private.cohort import middle_and_reach
from feddag.cohort.private.queries import MAX_COLUMNS, rows_for_baselines
from feddag.cohort.private.release import (
    CLEAR,
    NoisyMoments,
    RoughMoments,
    ask_rough_moments,
    release,
)
from feddag.cohort.series.preparation import BETWEEN, STATIONARY, WITHIN, with_lagged
from feddag.cohort.study import ColumnSummary, Study
from feddag.cohort.traits import Traits
from feddag.errors import InputError
from feddag.federation.interface import Consortium, Federation, SiteDescription
from feddag.federation.rounds import RunLog
from feddag.names import listing, name_key
from feddag.spec.run import RunSpec
from feddag.tables.columns import specs_by_key
from feddag.tables.schema import Variable

USABLE_SHARE = 0.9  # fewer patients than this with a usable row are worth a notice
PRIVATE = (
    "Only noisy covariances were used, so effects are taken as linear and alike at all sites. "
    "Values are cut off at their bounds, and a row with a missing cell is left out."
)


@dataclass(frozen=True, kw_only=True)
class PrivateStudy(Study):
    covariance: np.ndarray
    """Of the model columns: standardised values, and 0 or 1 for each level but the first."""
    blur: np.ndarray
    """As in `NoisyMoments`, on the same scale."""
    patients: float

    @property
    def widths(self) -> np.ndarray:
        return np.array([model_width(variable) for variable in self.layout.variables])


def prepare_privately(spec: RunSpec, federation: Federation, log: RunLog) -> PrivateStudy:
    sites = federation.describe()
    consortium = Consortium.of(sites)
    _check_declared(sites)
    spec, present, names, knowledge, *_ = agree_on_variables(spec, sites, log)
    _check_usable(spec, present, sites)
    _warn(spec, consortium, log)

    first = ask_rough_moments(spec, federation, present)
    levelled = _removes_baselines(spec, first, log)
    released = release(spec, federation, present, first, levelled)
    usable = first.long + first.short * (not levelled)
    if usable + CLEAR * first.noise < USABLE_SHARE * consortium.rows:
        log.notice(
            f"Only about {max(usable, 0):,.0f} of {consortium.rows:,} patients could be used. "
            "Under 'epsilon' a row counts only if every cell is a number or a declared level; "
            "'exclude' columns with many missing values."
            + " Patients who do not meet `where` count among the others."
            * any(k.where for k in spec.scopes)
        )

    variables = with_lagged(present, spec.lags)
    layout, units = _layout(spec, present, variables, released)
    columns = with_labels(_summaries(layout, first, released, consortium), spec)
    # By name, so that the order of the files' columns has no effect.
    order = np.argsort(layout.names)
    owners = np.repeat(np.arange(len(variables)), [model_width(v) for v in variables])
    among = np.ix_(*[np.argsort(np.argsort(order)[owners], kind="stable")] * 2)
    layout = layout.reordered(order)
    baselines = (WITHIN if levelled else BETWEEN,) * bool(spec.subject_column)
    return PrivateStudy(
        spec,
        federation,
        log,
        consortium,
        layout,
        narrowed(knowledge, names, order, layout),
        columns,
        (Traits(),) * len(variables),
        assumptions=(PRIVATE, *(STATIONARY,) * bool(spec.lags), *baselines),
        covariance=(released.covariance / np.outer(units, units))[among],
        blur=(released.blur / np.outer(units, units))[among],
        patients=released.patients,
    )


def _check_declared(sites: Sequence[SiteDescription]) -> None:
    lacking = {c.name: None for site in sites for c in site.columns if c.look == "unclear"}
    if lacking:
        raise InputError(
            "with 'epsilon', a column's range or levels may not be read from the data: "
            f"give {listing(lacking, 30)} "
            "`bounds` or `levels` under 'columns', or 'exclude' them"
        )


def _check_usable(
    spec: RunSpec, variables: Sequence[Variable], sites: Sequence[SiteDescription]
) -> None:
    for site in sites:
        held = {name_key(column.name) for column in site.columns}
        if lacking := [v.name for v in variables if name_key(v.name) not in held]:
            raise InputError(
                f"with 'epsilon' every site needs every column, and {site.name!r} lacks "
                f"{listing(lacking)}; use 'exclude' or 'sites'"
            )
    if constant := [v.name for v in variables if len(v.levels) == 1]:
        raise InputError(f"{listing(constant)} have one declared level; 'exclude' them")
    discrete = [v.name for v in variables if v.levels]
    if spec.equal_variance and discrete:
        raise InputError(f"'equal-variance' needs continuous columns, not {listing(discrete)}")
    if (size := (spec.lags + 1) * sum(map(model_width, variables))) > MAX_COLUMNS:
        raise InputError(
            f"with 'epsilon' a run has at most {MAX_COLUMNS} model columns, not {size}"
        )
    if spec.baselines == "remove" and not spec.subject_column:
        raise InputError("key 'baselines': to remove them needs a 'subject-column'")


def _warn(spec: RunSpec, consortium: Consortium, log: RunLog) -> None:
    if not spec.is_protected:
        log.notice(f"An epsilon of {spec.epsilon:g} gives patients next to no protection.")
    if spec.delta * consortium.rows > 1:
        log.notice(f"With {consortium.rows:,} patients, a 'delta' of {spec.delta:g} is large.")


def _removes_baselines(spec: RunSpec, first: RoughMoments, log: RunLog) -> bool:
    if spec.baselines != "auto" or not spec.subject_column:
        return spec.baselines == "remove"
    if first.short > first.long:
        needed = rows_for_baselines(spec.lags)
        log.notice(f"Most subjects seem to have fewer than {needed} usable rows. {BETWEEN}")
    return first.short <= first.long


def _layout(
    spec: RunSpec,
    present: Sequence[Variable],
    variables: tuple[Variable, ...],
    released: NoisyMoments,
) -> tuple[Layout, np.ndarray]:
    """Return the layout, and each model column's unit on the scale of the release."""
    declared, size = specs_by_key(spec.columns), len(variables)
    bounds = [declared[name_key(v.name)].bounds or (-1, 1) for v in present] * (spec.lags + 1)
    middle, reach = np.transpose([middle_and_reach(each) for each in bounds])
    widths = np.array([model_width(variable) for variable in variables])
    first, numeric = np.cumsum(widths) - widths, np.array([not v.levels for v in variables])
    units = np.where(np.repeat(numeric, widths), np.sqrt(released.covariance.diagonal()), 1)
    layout = Layout(
        variables=variables,
        centre=(middle + reach * released.mean[first]) * numeric,
        scale=reach * units[first],
        quantiles=np.tile(QUANTILE_SCORES, (size, 1)),
        resolution=np.ones(size),
        observed=np.ones(size),
        persistence=np.zeros(size),
        withheld=np.zeros((0, 2), np.int64),
        source=np.arange(size),
    )
    return layout, units


def _summaries(
    layout: Layout, first: RoughMoments, released: NoisyMoments, consortium: Consortium
) -> tuple[ColumnSummary, ...]:
    return tuple(
        ColumnSummary(
            name=variable.name,
            kind=variable.kind,
            rows=round(released.patients),
            sites=len(consortium.sites),
            mean=None if variable.levels else centre,
            sd=None if variable.levels else scale,
            levels={x: max(round(n), 0) for x, n in zip(variable.levels, counts, strict=False)},
        )
        for variable, centre, scale, counts in zip(
            layout.variables, layout.centre, layout.scale, cycle(first.counts)
        )
    )
