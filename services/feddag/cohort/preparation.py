"""The rounds before any strategy: which columns can be modelled, and on what scale."""

import math
from collections.abc import Sequence

import numpy as np

from feddag.cohort.coding import model_width
from feddag.cohort.comparison import compare_sites
from feddag.cohort.layout import Layout
from feddag.cohort.preparation_queries import Scale, Support
from feddag.cohort.series.preparation import Panel, settle_series, with_times_arrow
from feddag.cohort.study import ColumnSummary, Study
from feddag.cohort.traits import pooled_traits
from feddag.errors import InputError
from feddag.federation.codec import Arrays
from feddag.federation.interface import Consortium, Federation, SiteDescription
from feddag.federation.rounds import RunLog
from feddag.graph.knowledge import Knowledge, resolve_knowledge
from feddag.graph.tetrad_knowledge import read_tetrad
from feddag.names import listing, name_key
from feddag.spec.run import RunSpec
from feddag.tables.columns import NUMERIC_KINDS
from feddag.tables.schema import Variable, align, says_which_is_more
from feddag.tables.series import at_all_lags, lagged_name

THIN_SHARE = 0.5  # a variable that fewer rows than this hold is worth a notice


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


def prepare(spec: RunSpec, federation: Federation, log: RunLog) -> Study:
    sites = federation.describe()
    consortium = Consortium.of(sites)
    present, names, knowledge = agree_on_variables(spec, sites, log)
    if tiny := [site.name for site in sites if site.rows < consortium.floors.min_count]:
        log.notice(
            f"Nothing was learned from {listing(tiny)}: a site needs "
            f"{consortium.floors.min_count} rows to take part in a sum."
        )
    panel = Panel(present)
    if spec.is_longitudinal:
        panel = settle_series(spec, federation, log, present)
        spec = panel.restrict(spec, log)

    support = federation.sum(Support(variables=panel.variables))
    kept = _supported(panel.variables, support, consortium, log)
    variables = tuple(kept.values())
    _check_size(variables, consortium)
    # Dropping a level makes gaps of its rows, so such a variable needs its pairs counted too.
    gappy = tuple(
        position
        for position, index in enumerate(kept)
        if support["gaps"][index] or kept[index] != panel.variables[index]
    )
    scale = federation.sum(Scale(variables=variables, gappy=gappy))
    layout = _layout(variables, gappy, scale, consortium)
    _describe_gaps(layout, scale, consortium, log)
    compare_sites(federation, log, layout, scale)
    columns = _summaries(panel.variables, layout, scale)
    layout = layout.reordered(_canonical_order(layout, [columns[index] for index in kept]))
    knowledge = narrowed(knowledge, names, np.array(list(kept))[layout.source], layout)
    shown = (scale["traits"] / scale["rows"][:, None])[layout.source]
    return Study(
        spec,
        federation,
        log,
        consortium,
        layout,
        knowledge,
        columns,
        pooled_traits(shown, layout.quantiles, [name in panel.levelled for name in layout.names]),
        panel.design_effect,
        panel.assumptions + _which_level_counts(layout),
    )


def _which_level_counts(layout: Layout) -> tuple[str, ...]:
    """Words stand in alphabetical order, which decides the sign of a weight."""
    worded = sorted(
        f"{variable.name} from {variable.levels[0]} to {variable.levels[1]}"
        for variable in layout.variables
        if len(variable.levels) == 2 and not says_which_is_more(variable.levels)
    )
    return (f"A weight counts these as a rise: {listing(worded, len(worded))}.",) * bool(worded)


def agree_on_variables(
    spec: RunSpec, sites: Sequence[SiteDescription], log: RunLog
) -> tuple[tuple[Variable, ...], list[str], Knowledge]:
    """Return the variables of one step, their names at all lags, and the knowledge over those."""
    schema = align({site.name: site.columns for site in sites}, spec.columns, spec.exclude)
    for notice in schema.notices:
        log.notice(notice)
    names = at_all_lags((variable.name for variable in schema.variables), spec.lags)
    knowledge = with_times_arrow(
        _knowledge(spec, names, column_names(spec, sites), schema.variables), names, spec.lags
    )
    return schema.variables, names, knowledge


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


def _supported(
    variables: Sequence[Variable], support: Arrays, consortium: Consortium, log: RunLog
) -> dict[int, Variable]:
    """Return, by position, the variables that enough sites hold, with only such levels."""
    floors = consortium.floors
    rule = f"fewer than {floors.min_partners} sites have {floors.min_count} rows"
    if floors.min_partners == 1:
        rule = f"no site has {floors.min_count} rows"
    level_votes = iter(support["levels"])
    kept, thinned, sparse = {}, [], support["variables"] < len(consortium.sites)
    for index, variable in enumerate(variables):
        levels = tuple(x for x in variable.levels if next(level_votes) >= floors.min_partners)
        sparse[index] |= len(variable.levels) > 1
        if variable.kind in NUMERIC_KINDS and support["variables"][index] >= floors.min_partners:
            kept[index] = variable
        elif len(levels) >= 2:
            kept[index] = variable.model_copy(update={"levels": levels})
            thinned += [f"{variable.name}={x}" for x in variable.levels if x not in levels]
    dropped = [v.name for index, v in enumerate(variables) if index not in kept]
    if scarce := [v.name for i, v in enumerate(variables) if i not in kept and sparse[i]]:
        log.notice(
            f"No edges were sought for {listing(scarce)}: {rule} with each of two values, and a "
            "sum may not stand on one site. The cost: the graph shows none of such a column's "
            "causes or effects, and whatever it confounds stays confounded."
        )
    if constant := [name for name in dropped if name not in scarce]:
        log.notice(f"No edges were sought for {listing(constant)}: constant, or nearly so.")
    if thinned:
        log.notice(f"Read as missing, since {rule} of them: the levels {listing(thinned)}.")
    if len(kept) < 2:
        raise InputError(
            f"fewer than two columns can be modelled; {listing(dropped)} are constant or "
            f"empty, or {rule} of them"
        )
    return kept


def _check_size(variables: Sequence[Variable], consortium: Consortium) -> None:
    needed = sum(map(model_width, variables))
    if needed > consortium.max_columns:
        unit = "subjects" if consortium.subjects else "rows"
        raise InputError(
            f"{listing(v.name for v in variables)} make {needed} model columns, but sums over "
            f"{consortium.patients} {unit} may have at most {consortium.max_columns} without "
            f"giving {unit} away; add {unit}, or leave columns out with 'exclude'"
        )


def _layout(
    variables: tuple[Variable, ...], gappy: tuple[int, ...], scale: Arrays, consortium: Consortium
) -> Layout:
    rows = np.rint(scale["rows"]).astype(np.int64)
    mean = scale["sum"] / rows.astype(object)
    variance = scale["squares"] / rows.astype(object) - mean**2
    spread = np.ones(len(variables))
    for index, variable in enumerate(variables):
        if not variable.levels:
            spread[index] = math.sqrt(max(variance[index], 0))
            if spread[index] < 1e-60:
                raise InputError(f"the values of column {variable.name!r} are too small to sum")
    return Layout(
        variables=variables,
        centre=mean.astype(float),
        scale=spread,
        quantiles=scale["quantiles"] / rows[:, None],
        resolution=scale["resolution"] / rows,
        observed=rows / consortium.rows,
        persistence=_persistence(variables, scale, consortium),
        withheld=_withheld(variables, np.array(gappy, np.int64), scale, consortium),
        whole=(round(scale["whole"][0]), round(scale["whole"][1])),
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
    alike = (scale["mate_products"] / scale["rows"] / mates).clip(0, 1)
    return np.where(lagged, 0, alike * math.sqrt(mates))


def _withheld(
    variables: tuple[Variable, ...], gappy: np.ndarray, scale: Arrays, consortium: Consortium
) -> np.ndarray:
    """The pairs that too few sites hold, or where a level's mean would be a few patients' value."""
    floors, levels = consortium.floors, np.array([len(v.levels) for v in variables])
    apart = gappy[np.argwhere(np.triu(scale["pairs"] < floors.min_partners, 1))]
    held = np.rint(scale["levels_held"]) * (levels[gappy] == 0)
    level, number = np.nonzero((held > 0) & (held < floors.min_count))
    thin = np.column_stack([np.repeat(np.arange(len(levels)), levels)[level], gappy[number]])
    return np.unique(np.sort(np.vstack([apart, thin])), axis=0)


def _describe_gaps(layout: Layout, scale: Arrays, consortium: Consortium, log: RunLog) -> None:
    names = layout.names
    if tamed := [names[index] for index in np.flatnonzero(scale["tamed"])]:
        log.notice(f"Wild values, far beyond a site's others, were tamed in {listing(tamed)}.")
    for index in np.flatnonzero(layout.observed < THIN_SHARE):
        log.notice(
            f"Column {names[index]!r} has a value in {scale['observed'][index]:.0f} of "
            f"{consortium.rows} rows, at {scale['sites'][index]:.0f} of {len(consortium.sites)} "
            "sites. Its edges rest on those rows alone, so weak ones will be missed, and they "
            "may not hold at the other sites."
        )
    if pairs := [f"{names[i]} - {names[j]}" for i, j in layout.withheld]:
        log.notice(
            f"No edge was sought for {listing(pairs)}: too few sites, or too few rows of some "
            "level, hold both."
        )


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


def _summaries(
    variables: Sequence[Variable], layout: Layout, scale: Arrays
) -> tuple[ColumnSummary, ...]:
    summaries = {
        v.name: ColumnSummary(name=v.name, kind=v.kind, rows=0, sites=0) for v in variables
    }
    counts = iter(scale["levels"])
    for index, variable in enumerate(layout.variables):
        summaries[variable.name] = ColumnSummary(
            name=variable.name,
            kind=variable.kind,
            rows=round(scale["observed"][index]),
            sites=round(scale["sites"][index]),
            mean=None if variable.levels else layout.centre[index],
            sd=None if variable.levels else layout.scale[index],
            levels={level: round(next(counts)) for level in variable.levels},
        )
    return tuple(summaries.values())
