"""Columns that are computed from others: a body mass index, a total, dummies of one variable."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from feddag.cohort.study import Study
from feddag.disclosure.noise import LEVEL_BY_LEVEL
from feddag.federation.asking import Asking, summed
from feddag.graph.dag import reachable
from feddag.graph.knowledge import Knowledge
from feddag.models.families import Families, Parents, minus, plus
from feddag.models.formulas import Formulas
from feddag.models.gram_score import GramScore
from feddag.models.pooled import Pooled
from feddag.models.priors import CHANCE
from feddag.names import listing, name_key
from feddag.tables.formula import Formula

Derived = dict[int, Parents]  # each such variable's inputs

# The shares of a variance that lines may leave of a column, if the sites are to look at it.
SUSPECT = 0.15
EXACT = 1e-9  # for one that is neither rounded nor positive: only a sum is left
CUT = 0.6  # for levels, of what curves of one number leave
GROUPED = 0.5  # for levels, of what another column's levels leave: mostly the noise on rare ones
INSIDE = 0.8  # of the covariance of a flag with one that includes it: sites' shares may differ
TWIN = 0.003  # for the notice on near copies
ROUGHLY = (0.1, 0.03, 0.01)  # for one with gaps, each of which nominates a set
MOST_INPUTS = 40
MOST_INPUTS_WITH_GAPS = 12
MOST_SUSPECTS = 200


def find_derived(study: Study, moments: Sequence[Pooled]) -> Asking[Derived]:
    """Nominate small sets of columns from the moments, and let the sites vote on each."""
    sets = sorted({members for each in moments for members in _suspects(each)}, key=_by_size)
    derived = _declared(study)
    known = set(derived)
    if not (sets := sets[:MOST_SUSPECTS]):
        return derived
    families = Families.of([(members[0], members[1:]) for members in sets])
    sums = yield from summed(Formulas(blocks=moments[0].blocks, families=families))
    for members, tried, tied, votes in zip(sets, *sums.values(), strict=True):
        ranked = np.argsort(-votes[: len(members)], kind="stable")
        agreed = ranked[2 * tied[ranked] > tried]
        # Where the sites found different formulas, the columns that these share need obey none.
        if len(agreed) and tied.sum() - tied[agreed].sum() < tied[agreed].min():
            _adopt(study, derived, [members[slot] for slot in agreed])
    names = study.layout.names
    for variable, inputs in (item for item in derived.items() if item[0] not in known):
        study.log.notice(
            f"Column {names[variable]!r} is derived from {listing(names[v] for v in inputs)}: it "
            "can be computed from them. It is given no other causes, and its edges are not used "
            "to decide any direction. If it is another of these columns that was computed, put "
            "that one in a later tier of `tiers`."
        )
    return derived


def stated_formulas(study: Study) -> Iterator[tuple[int, Parents, bool]]:
    """Each variable of `derive`, its inputs among the variables, and whether it has no others."""
    place = {name_key(name): index for index, name in enumerate(study.layout.names)}
    for name, source in study.spec.derive.items():
        inputs = {place.get(name_key(column), -1) for column in Formula.parse(source).columns}
        if name_key(name) in place:
            yield place[name_key(name)], tuple(sorted(inputs - {-1})), -1 not in inputs


def _declared(study: Study) -> Derived:
    forbidden = study.knowledge.forbidden
    return {
        variable: inputs
        for variable, inputs, whole in stated_formulas(study)
        if whole and inputs and not forbidden[list(inputs), variable].any()
    }


def _by_size(members: Parents) -> tuple[int, Parents]:
    return len(members), members


def _suspects(pooled: Pooled) -> Iterator[Parents]:
    study, blocks = pooled.study, pooled.blocks
    leads = pooled.gram[np.ix_(blocks.start, blocks.start)]
    single, whole = blocks.lead_widths == 1, blocks.layout.observed == 1
    recorded = np.array([traits.tied or traits.positive for traits in study.traits])
    left, among = np.ones(len(leads)), single & whole
    left[among] = 1 / np.abs(
        np.diag(precision_of(leads[np.ix_(among, among)]) * leads[np.ix_(among, among)])
    ).clip(1e-30)
    suspect = left < np.where(recorded | (blocks.layout.levels > 0), SUSPECT, EXACT)
    for variable in np.flatnonzero(suspect)[np.argsort(left[suspect])][:MOST_SUSPECTS].tolist():
        enough = min(max(2 * left[variable], 10 * EXACT), SUSPECT)
        yield from _explaining(leads, variable, among, (enough,), MOST_INPUTS)
    # Pairwise moments have no inverse to go by, and are too rough to say where the inputs end.
    for variable in np.flatnonzero(single & ~whole).tolist():
        shares = ROUGHLY if recorded[variable] else ROUGHLY[-2:]
        yield from _explaining(leads, variable, single, shares, MOST_INPUTS_WITH_GAPS)
    yield from _composites(study, leads)
    yield from _classes(pooled)


def _classes(pooled: Pooled) -> Iterator[Parents]:
    """Each discrete column with the number that it may cut, the levels that it may group, and
    those that it may only rename."""
    levels, numbers = pooled.blocks.layout.levels, pooled.blocks.smooth
    if not (coded := np.flatnonzero(levels).tolist()):
        return
    gains = pooled.score.with_curves(True).gains([(v, ()) for v in coded])
    for variable, gain in zip(coded, gains / pooled.study.consortium.rows, strict=True):
        count = levels[variable]
        alike = (levels == count) & (count > 2)  # a copy of a flag is a sum
        shares = CUT, GROUPED, GROUPED ** (count - 1)
        for among, share in zip((numbers, levels > count, alike), shares, strict=True):
            if (own := np.where(among, gain, 0)).max() > -np.log(share):
                yield plus((variable,), int(own.argmax()))


def _composites(study: Study, leads: np.ndarray) -> Iterator[Parents]:
    """Each flag that others may add up to, with those whose patients all seem to have it.

    Lines leave of such a flag only the patients with several of the others. Noise can exceed that.
    """
    layout, rows = study.layout, study.consortium.rows
    flags, columns = np.flatnonzero(layout.levels == 2), {c.name: c for c in study.columns}
    counts = np.reshape([[*columns[layout.names[v]].levels.values()] for v in flags], (-1, 2))
    shares = counts[:, 1] / counts.sum(axis=1).clip(1)
    noise = CHANCE * LEVEL_BY_LEVEL.variance**0.5 * (layout.blur > 0)
    for flag, share in zip(flags.tolist(), shares, strict=True):
        shared, within = leads[flag, flags], rows * shares * (1 - share)
        inside = (shared > np.maximum(INSIDE * within - noise, within / 2)) & (flags != flag)
        if 1 < inside.sum() <= MOST_INPUTS and shares[inside].sum() > INSIDE * share > 0:
            yield plus((flag,), *flags[inside].tolist())


def precision_of(gram: np.ndarray) -> np.ndarray:
    return np.linalg.inv(gram + np.diag(1e-12 * np.diag(gram) + 1e-30))


def _explaining(
    gram: np.ndarray, variable: int, among: np.ndarray, shares: Sequence[float], most: int
) -> Iterator[Parents]:
    """Select variables one by one. Yield them with this one whenever they leave one of `shares`."""
    whole = gram.diagonal()
    own, variance, members, due = gram[variable], whole, [variable], list(shares)
    solved = np.zeros((0, len(gram)))
    while due and len(members) <= most:
        gains = own**2 / np.where(among & (variance > EXACT * whole), variance, np.inf)
        gains[members] = 0
        if not gains[best := int(gains.argmax())] > 0:
            return
        row = (gram[best] - solved[:, best] @ solved) / np.sqrt(variance[best])
        solved, own, variance = (
            np.vstack([solved, row]),
            own - row[variable] * row,
            variance - row**2,
        )
        members.append(best)
        if own[variable] < due[0] * whole[variable]:
            due = [share for share in due if share * whole[variable] <= own[variable]]
            yield plus((), *members)


def _adopt(study: Study, derived: Derived, tied: list[int]) -> None:
    """Take the first of `tied` that the knowledge allows to be computed from the others."""
    if any({variable, *inputs} <= {*tied} for variable, inputs in derived.items()):
        return  # a known formula makes any columns beside it seem tied too
    # If the formulas so far imply this one, every input that it rests on appears in it twice.
    uses = Counter(base for member in tied for base in _bases(derived, member))
    rules = as_rules(study.knowledge, derived)
    below, levels = reachable(rules.required), study.layout.levels
    if len(tied) == 2 and levels[tied].min() > 2:
        # Votes cannot tell a copy from its source, nor can a site that lacks a level tell groups.
        names = study.layout.names
        tied = sorted(tied, key=lambda v: (levels[v], -len(names[v]), names[v]))
    # Classes cannot be solved for what they were made from.
    one_way = len(tied) == 2 and 0 < levels[tied[0]] < (levels[tied[1]] or np.inf)
    for member in tied[: 1 if one_way else None]:
        inputs = list(minus(tuple(sorted(tied)), member))
        barred = rules.forbidden[inputs, member].any() or below[member, inputs].any()
        if inputs and uses[member] == 1 and member not in derived and not barred:
            derived[member] = tuple(inputs)
            return


def _bases(derived: Derived, variable: int) -> set[int]:
    if variable not in derived:
        return {variable}
    return {base for each in derived[variable] for base in _bases(derived, each)}


def as_rules(knowledge: Knowledge, derived: Derived) -> Knowledge:
    """A derived column has its inputs as parents, and no others unless the user requires them."""
    forbidden, required = knowledge.forbidden.copy(), knowledge.required.copy()
    for variable, inputs in derived.items():
        required[list(inputs), variable] = forbidden[variable, list(inputs)] = True
        forbidden[:, variable] = ~required[:, variable]
    return replace(knowledge, forbidden=forbidden, required=required)


def search_rules(study: Study, derived: Derived) -> Knowledge:
    """Also, a mere copy gets no effects, which would else fall to it or its input by chance."""
    rules, levels = as_rules(study.knowledge, derived), study.layout.levels
    for variable, (source, *others) in derived.items():
        if not others and levels[variable] == levels[source]:
            rules.forbidden[variable] |= ~rules.required[variable] & ~rules.forbidden[source]
    return rules


def formula_edges(dag: np.ndarray, derived: Derived) -> np.ndarray:
    """A formula can be solved for any of its terms, so no direction may rest on these edges."""
    return np.asarray(dag & np.isin(np.arange(len(dag)), list(derived)))


def notice_twins(study: Study, score: GramScore, derived: Derived) -> None:
    """Name the other pairs of columns that are all but copies of each other."""
    linear, names = score.linear().unpriced(), study.layout.names
    widths = linear.scorer.width[0]
    gains = linear.gains([(child, ()) for child in range(score.size)])
    twins = (gains > -np.log(TWIN) * score.scorer.rows * widths) & (widths[:, None] == widths)
    twins[list(derived)] = twins[:, list(derived)] = False
    if pairs := sorted(
        " - ".join(sorted((names[i], names[j]))) for i, j in np.argwhere(np.triu(twins))
    ):
        study.log.notice(
            f"These pairs are nearly copies: {listing(pairs)}. If both measure one thing, "
            "leave one out with 'exclude', or it may take the other's edges."
        )
