"""What the spec and the sites' descriptions settle before any sum: variables and knowledge."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from feddag.cohort.checks.codings import coding_differences, name_differences, views_by_column
from feddag.cohort.differences import Difference
from feddag.cohort.layout import Layout
from feddag.cohort.notices import (
    record_left_out,
    tell_of_definition,
)
from feddag.cohort.recode_notices import tell_of_idle_recodes
from feddag.cohort.series.preparation import with_times_arrow
from feddag.cohort.spec_check import refuse_mistakes, unknown_columns
from feddag.errors import InputError
from feddag.federation.interface import SiteDescription
from feddag.federation.rounds import RunLog
from feddag.graph.knowledge import Knowledge, resolve_knowledge
from feddag.graph.tetrad_knowledge import read_tetrad
from feddag.names import name_key
from feddag.spec.run import RunSpec
from feddag.tables.schema import Variable, align
from feddag.tables.series import at_all_lags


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
