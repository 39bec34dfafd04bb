"""The first moments of a study, and the kinds of variable that they show."""

import numpy as np

from feddag.cohort.study import Study
from feddag.federation.asking import Asking, together
from feddag.models.blocks import Blocks, Indices
from feddag.models.curves import MAX_WIDTH
from feddag.models.likelihoods import likelihood_for
from feddag.models.likelihoods.base import Column
from feddag.models.pooled import Pooled, gather
from feddag.models.priors import CHANCE, ORDINAL_SHARE
from feddag.names import name_key
from feddag.tables.columns import specs_by_key
from feddag.tables.labels import label_number
from feddag.tables.series import lagged_declarations


def indices(marks: np.ndarray | list[bool]) -> Indices:
    return tuple(np.flatnonzero(marks).tolist())


def declared_ordinal(study: Study) -> Indices:
    return indices([variable.kind == "ordinal" for variable in study.layout.variables])


def survey(study: Study, curves: bool, ranks: bool) -> Asking[list[Pooled]]:
    """The moments of the values, and with `ranks`, also with skewed numbers on ranks if any are."""
    layout = study.layout
    blocks = Blocks(
        layout=layout, width=MAX_WIDTH if curves else 1, ordered=declared_ordinal(study)
    )
    blocks = blocks.fitted_to(study.consortium)
    skewed = indices([traits.skewed for traits in study.traits] & ~blocks.on_ranks)
    wanted = [blocks, *[blocks.changed(ranked=skewed)] * bool(ranks and skewed)]
    found: list[Pooled] = yield from together(*(gather(study, each) for each in wanted))
    ordered = tuple(sorted(blocks.ordered + _ordered_codes(found[-1])))
    if (
        layout.blur and ordered != blocks.ordered
    ):  # steps would add up the noise of all their levels
        found = yield from together(*(gather(study, b.changed(ordered=ordered)) for b in wanted))
    # A point mass fits additive noise the wrong way round, and selective gaps bend the moments.
    rigid = indices(found[0].selective | blocks.on_ranks | [t.point_mass for t in study.traits])
    return [each.recoded(ordered=ordered, rigid=rigid) for each in found]


def likelihoods(pooled: Pooled) -> tuple[str, ...]:
    study = pooled.study
    columns = map(Column, study.layout.variables, study.traits, pooled.blocks.ordinal.tolist())
    return tuple(map(likelihood_for, columns))


def _ordered_codes(pooled: Pooled) -> Indices:
    """The undeclared numeric codes that relate to other variables as steps of a scale would."""
    study, blocks = pooled.study, pooled.blocks
    declared = specs_by_key(lagged_declarations(study.spec.columns, study.spec.lags))
    candidates = indices(
        [
            len(variable.levels) > 2
            and not getattr(declared.get(name_key(variable.name)), "kind", None)
            and all(label_number(level) is not None for level in variable.levels)
            for variable in study.layout.variables
        ]
    )
    if not candidates:
        return ()
    # Each candidate in turn by its levels and by its steps, against the others' lead columns.
    stepped, scorer = blocks.changed(ordered=blocks.ordered + candidates), pooled.score.scorer
    is_lead = stepped.leading
    probes, owners = stepped.recoding(blocks)[is_lead], stepped.owner[is_lead]
    cross, rows = probes @ pooled.gram, scorer.rows
    variance = np.asarray(probes.multiply(cross).sum(axis=1)).ravel().clip(1e-12)
    price, ordered = scorer.edge_price + scorer.column_price, []
    for variable in candidates:
        own = np.flatnonzero(blocks.owner == variable)
        gram, shared, steps = (
            pooled.gram[np.ix_(own, own)],
            cross[:, own],
            stepped.contrasts(variable)[0],
        )
        scale = rows / variance / scorer.inflation[variable, owners] * (owners != variable)
        whole = scale * np.einsum("ij,ij->i", shared @ np.linalg.pinv(gram), shared)
        linear = scale * (shared @ steps) ** 2 / max(steps @ gram @ steps, 1e-12)
        chance = len(own) - 1 + CHANCE * np.sqrt(2 * (len(own) - 1))
        related = (linear > price) | (whole > price + chance)
        monotone = related & (linear > ORDINAL_SHARE * (whole - chance))
        # The more levels, the less often an arbitrary order would pass.
        if monotone.any() and monotone.sum() * len(own) >= related.sum():
            ordered.append(variable)
    return tuple(ordered)
