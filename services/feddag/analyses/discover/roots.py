"""Columns that no other column causes: those that the user names, or the usual ones."""

import re
from dataclasses import replace

import numpy as np

from feddag.cohort.agreement import column_names
from feddag.cohort.study import Study
from feddag.errors import InputError
from feddag.federation.rounds import Gravity
from feddag.graph.knowledge import barred_edges
from feddag.graph.lookup import VariableIndex, named_edges
from feddag.graph.patterns import Patterns
from feddag.models.derived import stated_formulas
from feddag.names import listing, name_key

INBORN = ("age", "sex", "gender", "race", "ethnicity")


def with_roots(study: Study) -> Study:
    """Add to the knowledge `no-causes`, which allows a column's own past, and `randomised`.

    Nor does a column of `derive` cause its inputs.
    """
    spec, knowledge, names = study.spec, study.knowledge, study.layout.names
    stems, assigned = _stems(study), randomised(study)
    others = stems[:, None] != stems
    if spec.no_causes is None:
        roots = np.isin(stems, _inborn(study)) & ~(knowledge.required & others).any(axis=0)
        if chosen := sorted(np.compress(roots & ~assigned & ~past(study), names).tolist()):
            study.log.notice(
                f"It is assumed that no other column causes {listing(chosen)}. To drop this "
                "assumption, set `no-causes = []`.",
                Gravity.REMARK,
            )
        spec = spec.model_copy(update={"no_causes": tuple(chosen)})
    else:
        roots = np.isin(stems, _named(study, "no-causes", spec.no_causes))
    marked = (np.compress(marks, names).tolist() for marks in (roots, assigned))
    for message in barred_edges(named_edges(knowledge.required, names), spec.lags, *marked):
        raise InputError(message)
    barred = (others & roots) | assigned
    for variable, inputs, _ in stated_formulas(study):
        barred[variable, list(inputs)] |= ~knowledge.required[variable, list(inputs)]
    rules = replace(knowledge, forbidden=knowledge.forbidden | barred)
    # The result records the columns that the default chose.
    return replace(study, spec=spec, knowledge=rules)


def randomised(study: Study) -> np.ndarray:
    """Mark the variables that nothing causes, recorded or not."""
    return np.isin(_stems(study), _named(study, "randomised", study.spec.randomised))


def past(study: Study) -> np.ndarray:
    """Mark the lagged variables."""
    return np.asarray(_stems(study) != list(map(name_key, study.layout.names)))


def _stems(study: Study) -> np.ndarray:
    """The column of each variable, whatever its lag."""
    lags = "|".join(str(lag + 1) for lag in range(study.spec.lags)) or "(?!)"
    return np.array([re.sub(f"@-({lags})$", "", name_key(name)) for name in study.layout.names])


def _named(study: Study, key: str, names: tuple[str, ...]) -> list[str]:
    if not names:
        return []
    columns = column_names(study.spec, study.federation.describe())
    index, patterns = VariableIndex(columns), Patterns(columns)
    times = {name_key(v.event.name): v.name for v in study.layout.variables if v.event}
    found = (columns[index.position(x, key)] for name in names for x in patterns.matches(name))
    return [name_key(times.get(name_key(name), name)) for name in found]


def _inborn(study: Study) -> list[str]:
    """The user's tiers win: a column after the first may have causes."""
    tiers = Patterns(column_names(study.spec, study.federation.describe())).tiers(study.spec.tiers)
    later = {name_key(name) for tier in [tier for tier in tiers if tier][1:] for name in tier}
    return [name for name in INBORN if name not in later]
