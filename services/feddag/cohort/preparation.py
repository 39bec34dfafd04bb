"""The rounds before any strategy: which columns can be modelled, and on what scale."""

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import compress
from typing import NamedTuple

import numpy as np

from feddag.cohort.checks.codings import coding_differences, name_differences, views_by_column
from feddag.cohort.checks.verdicts import compare_sites, consensus_query
from feddag.cohort.coding import model_width
from feddag.cohort.differences import Difference
from feddag.cohort.layout import Layout
from feddag.cohort.notices import (
    record_left_out,
    tell_of_codes,
    tell_of_definition,
    tell_of_gaps,
    tell_of_idle_sites,
)
from feddag.cohort.recode_notices import tell_of_idle_recodes
from feddag.cohort.scale_query import Scale
from feddag.cohort.series.preparation import Panel, count_visits, settle_series, with_times_arrow
from feddag.cohort.spec_check import refuse_mistakes, unknown_columns
from feddag.cohort.study import ColumnSummary, Study
from feddag.cohort.support import find_support
from feddag.cohort.traits import SHOWN_SHARE, pooled_traits
from feddag.disclosure.protection import weight_variance
from feddag.disclosure.twins import DISTINCT_FROM
from feddag.errors import InputError
from feddag.federation.asking import Alongside, ask, summed
from feddag.federation.codec import Arrays
from feddag.federation.coordinator import Coordinator
from feddag.federation.interface import Consortium, Federation, SiteDescription
from feddag.federation.rounds import RunLog
from feddag.graph.knowledge import Knowledge, resolve_knowledge
from feddag.graph.tetrad_knowledge import read_tetrad
from feddag.names import listing, name_key
from feddag.spec.run import RunSpec
from feddag.tables.columns import UNDECLARED, specs_by_key
from feddag.tables.schema import Variable, align, says_which_is_more, with_both_codes
from feddag.tables.series import at_all_lags, lagged_declarations, lagged_name

LEAST_SPREAD = 0.5  # of the sites' typical one: noise can take more from the variance of few rows
ROUNDING = 0.5
HEAPED_RESOLUTION = 15  # distinct values, which allow four curves


def with_knowledge_file(spec: RunSpec) -> RunSpec:
    """Return `spec` with the content of its `knowledge-path` in place of the path."""
    if not spec.knowledge_path:
        return spec
    tiers, forbidden, required = read_tetrad(spec.knowledge_path)
    if tiers and spec.tiers:
        raise InputError(f"both key 'tiers' and {spec.knowledge_path} give tiers; keep one")
    return spec.updated(
        knowledge_path=None,
        tiers=tiers or spec.tiers,
        forbidden=[*spec.forbidden, *forbidden],
        required=[*spec.required, *required],
    )


def prepare(spec: RunSpec, federation: Coordinator, log: RunLog) -> Study:
    sites, describing = federation.describe(), spec.analysis == "describe"
    consortium = Consortium.of(sites)
    agreed = agree_on_variables(spec, sites, log)
    given, spec, names = spec, agreed.spec, agreed.names
    tell_of_idle_sites(spec, sites, log)
    panel = Panel(tuple(map(with_both_codes, agreed.variables)))
    supporting: Federation = federation
    if spec.is_longitudinal and spec.analysis in ("effect", "check"):
        supporting = Alongside(federation, count_visits(spec, federation, log))
    elif spec.is_longitudinal and not describing:
        panel = settle_series(spec, federation, log, panel.variables)
        spec = panel.restrict(spec, log)
    if _is_narrow(spec, sites):  # two levels make no outlier
        federation.narrow(v.name for v in panel.variables if len(v.levels) != 2)

    support = find_support(given, supporting, panel.variables, log)
    record_left_out(support.left_out, log)
    kept, variables = list(support.kept), tuple(support.kept.values())
    if not describing:
        _check_size(variables, consortium)
    gappy, holders = np.flatnonzero(support.gaps[kept]), support.sites[kept]
    recounted = np.flatnonzero(support.unplaced[kept]).tolist()
    scaling = Scale(variables=variables, gappy=gappy.tolist(), holders=holders, recounted=recounted)
    consensus = consensus_query(variables, sites)
    scale, totals = ask(federation, summed(scaling), summed(consensus))
    typical = np.exp(scale["log_spread"] / holders.clip(1))
    layout = _layout(variables, gappy, scale, typical, consortium)
    layout = layout.changed(blur=0.0 if spec.exact else weight_variance(consortium.patients))
    columns = with_labels(support.summaries(layout, scale, consortium.rows), spec)
    modelled = [columns[at] for at in kept]
    tell_of_gaps(spec, layout, modelled, scale, consortium, log)
    tell_of_codes(spec, layout, consortium, log)
    differences = agreed.differences
    comparison = compare_sites(given, sites, (consensus, totals), modelled, differences, log)
    shown = scale["traits"] / scale["rows"].clip(1)[:, None]
    # Beside a heap of equal values lies a stretch with few rows, which fine curves would pick out.
    heaped = (shown[:, :2] > SHOWN_SHARE).any(axis=1)
    most = np.select([[v.was_discrete for v in variables], heaped], [1, HEAPED_RESOLUTION], np.inf)
    layout = layout.changed(resolution=layout.resolution.clip(max=most))
    layout = layout.reordered(_canonical_order(layout, modelled))
    knowledge = narrowed(agreed.knowledge, names, np.array(kept)[layout.source], layout)
    levelled = [name in panel.levelled for name in layout.names]
    return Study(
        spec,
        Alongside(federation, comparison),
        log,
        consortium,
        layout,
        knowledge,
        columns,
        pooled_traits(shown[layout.source], layout.quantiles, levelled),
        panel.design_effect,
        panel.assumptions + _which_level_counts(modelled) * (spec.analysis == "discover"),
        differences,
        agreed.left_out | support.left_out,
    )


def _is_narrow(spec: RunSpec, sites: Sequence[SiteDescription]) -> bool:
    """Whether the columns that a run leaves out are to have no say in the rows' weights.

    Their outliers could take weight from the very patients who have the event. But each narrow
    choice of columns draws fresh noise, so runs on most of a table share the whole table's weights.
    """
    columns = {name_key(c.name): c.look == "excluded" for site in sites for c in site.columns}
    return spec.analysis in ("effect", "check") or 2 * sum(columns.values()) > len(columns)


def with_labels(columns: Sequence[ColumnSummary], spec: RunSpec) -> tuple[ColumnSummary, ...]:
    declared = specs_by_key(lagged_declarations(spec.columns, spec.lags))
    return tuple(
        column.model_copy(update={"label": own.label, "unit": own.unit})
        for column in columns
        for own in [declared.get(name_key(column.name), UNDECLARED)]
    )


def _which_level_counts(columns: Sequence[ColumnSummary]) -> tuple[str, ...]:
    """Words stand in alphabetical order, which decides the sign of a weight."""
    worded = sorted(
        f"{column.name} from {' to '.join(map(column.level_name, column.levels))}"
        for column in columns
        if len(column.levels) == 2 and not says_which_is_more(tuple(column.levels))
    )
    changes = listing(worded, len(worded))
    return (f"The sign of a weight refers to these changes of level: {changes}.",) * bool(worded)


class Agreement(NamedTuple):
    spec: RunSpec
    """With `columns` as they are once the sites have recoded them."""
    variables: tuple[Variable, ...]
    """Of one step."""
    names: list[str]
    knowledge: Knowledge
    """These two are at all lags."""
    left_out: dict[str, str]
    differences: list[Difference]


def agree_on_variables(spec: RunSpec, sites: Sequence[SiteDescription], log: RunLog) -> Agreement:
    """Settle all that the sites' descriptions can."""
    refuse_mistakes(unknown_columns(spec, {s.name: [c.name for c in s.columns] for s in sites}))
    tell_of_definition(spec, sites, log)
    tell_of_idle_recodes(spec, sites, log)
    describing, held = spec.analysis == "describe", set(map(name_key, column_names(spec, sites)))
    declared = {name: column for name, column in spec.declared.items() if name_key(name) in held}
    if describing:  # a time and its event each get their rows
        plain = {"kind": "continuous", "event": None}
        declared = {n: c.model_copy(update=plain) if c.event else c for n, c in declared.items()}
    spec = spec.model_copy(update={"columns": declared})
    exclude = [name for name in spec.exclude if name_key(name) in held]
    schema = align({site.name: site.columns for site in sites}, declared, exclude, describing)
    for notice in schema.notices:
        log.notice(notice)
    record_left_out(schema.left_out, log)
    places = {name_key(name): at for at, name in enumerate(spec.include or ())}
    variables = tuple(
        sorted(schema.variables, key=lambda v: places.get(name_key(v.name), len(held)))
    )
    names = at_all_lags((variable.name for variable in variables), spec.lags)
    knowledge = with_times_arrow(
        _knowledge(spec, names, column_names(spec, sites), variables), names, spec.lags
    )
    views = views_by_column(sites, exclude)
    differences = list(
        coding_differences(views, {name_key(n) for n in declared if declared[n].levels})
    )
    differences += name_differences(views, len(sites)) if describing else ()
    return Agreement(spec, variables, names, knowledge, schema.left_out, differences)


def column_names(spec: RunSpec, sites: Sequence[SiteDescription]) -> list[str]:
    """Every name that a user may speak of, whether or not the run models it."""
    names = {name_key(column.name): column.name for site in sites for column in site.columns}
    return at_all_lags(names.values(), spec.lags)


def _canonical_order(layout: Layout, columns: Sequence[ColumnSummary]) -> np.ndarray:
    """An order that the data fix, whatever the columns' names, units or places in the files."""

    def fingerprint(index: int) -> tuple[float, list[int], str]:
        quantiles = round(float(np.square(layout.quantiles[index]).sum()), 9)
        return quantiles, sorted(columns[index].levels.values()), name_key(columns[index].name)

    return np.array(sorted(range(len(columns)), key=fingerprint))


def _knowledge(
    spec: RunSpec, names: list[str], all_columns: list[str], variables: Sequence[Variable]
) -> Knowledge:
    """Resolve the knowledge. An event stands for its time, and a column left out is moot."""
    times = {name_key(v.event.name): v.name for v in reversed(variables) if v.event}
    tiers, forbidden, required = (
        [[times.get(name_key(name), name) for name in group] for group in groups]
        for groups in (spec.tiers, spec.forbidden, spec.required)
    )
    modelled = set(map(name_key, names))
    left_out = [name for name in all_columns if name_key(name) not in modelled]
    return resolve_knowledge(names, tiers, forbidden, required, left_out)


def _check_size(variables: Sequence[Variable], consortium: Consortium) -> None:
    needed = sum(map(model_width, variables))
    if needed > consortium.max_columns:
        unit = "subjects" if consortium.subjects else "rows"
        raise InputError(
            f"{listing(v.name for v in variables)} make {needed} model columns (numeric and dummy "
            f"variables), but sums over {consortium.patients} {unit} may have at most "
            f"{consortium.max_columns} without giving {unit} away; add {unit}, or leave columns "
            "out with 'exclude'"
        )


def _layout(
    variables: tuple[Variable, ...],
    gappy: np.ndarray,
    scale: Arrays,
    typical: np.ndarray,
    consortium: Consortium,
) -> Layout:
    rows, total = np.array([Fraction(n or 1) for n in scale["rows"].tolist()]), consortium.rows
    mean = scale["sum"] / rows
    variance = scale["squares"] / rows - mean**2
    spread, counted = np.ones(len(variables)), scale["rows"].clip(1)
    for index, variable in enumerate(variables):
        if not variable.levels:
            spread[index] = max(math.sqrt(max(variance[index], 0)), LEAST_SPREAD * typical[index])
            if spread[index] < 1e-60:
                raise InputError(f"the values of column {variable.name!r} are too small to sum")
    observed = np.ones(len(variables))
    observed[gappy] = counted[gappy].clip(max=total - 1) / total
    apart = np.triu(scale["pairs"] < consortium.floors.min_partners, 1)
    distinct = (scale["distinct"] >= DISTINCT_FROM) & (observed == 1)
    return Layout(
        variables=variables,
        centre=mean.astype(float),
        scale=spread,
        quantiles=np.sort(scale["quantiles"] / counted[:, None]),
        resolution=scale["resolution"] / counted + ROUNDING,
        observed=observed,
        persistence=_persistence(variables, scale, consortium),
        withheld=gappy[np.argwhere(apart)],
        whole=(round(scale["whole"][0]), round(scale["whole"][1])),
        distinct=tuple(sorted(v.name for v in compress(variables, distinct))),
        source=np.arange(len(variables)),
    )


def _persistence(
    variables: tuple[Variable, ...], scale: Arrays, consortium: Consortium
) -> np.ndarray:
    mates = float(scale["mates"]) / consortium.rows
    if not mates:
        return np.zeros(len(variables))
    # A variable's own last step stands in for its patient's level.
    names = {variable.name for variable in variables}
    lagged = [lagged_name(variable.name, 1) in names for variable in variables]
    alike = (scale["mate_products"] / scale["rows"].clip(1) / mates).clip(0, 1)
    return np.where(lagged, 0, alike * math.sqrt(mates))


def narrowed(knowledge: Knowledge, names: list[str], kept: np.ndarray, layout: Layout) -> Knowledge:
    """Return the knowledge over the modelled variables, without the pairs that are withheld."""
    among = np.ix_(kept, kept)
    usable = np.zeros_like(knowledge.required)
    usable[among] = True
    first, second = kept[layout.withheld.T]
    usable[first, second] = usable[second, first] = False
    for cause, effect in np.argwhere(knowledge.required & ~usable):
        raise InputError(
            f"the required edge {names[cause]} -> {names[effect]} cannot be estimated: a column "
            "is constant, or too few sites hold both"
        )
    return Knowledge((knowledge.forbidden | ~usable)[among], knowledge.required[among])
