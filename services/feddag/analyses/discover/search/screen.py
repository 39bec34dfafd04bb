"""Screen: sum the moments on each variable's best scale, and search them for a first graph."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from feddag.analyses.discover.search.grades import find_grades
from feddag.analyses.discover.search.graphs import Graphs
from feddag.analyses.discover.search.scales import better_centred, better_ranked, centred, trials
from feddag.cohort.study import Study
from feddag.federation.asking import ask
from feddag.models.blocks import Blocks
from feddag.models.derived import Derived, find_derived, notice_twins, search_rules
from feddag.models.pooled import Pooled, completed, gather
from feddag.models.survey import survey
from feddag.names import listing

FEW_RANKED = 0.2  # of the variables: with no more on ranks, the values' graph need only be adapted


@dataclass(frozen=True)
class Screen:
    graphs: Graphs
    values: Pooled
    """The first moments, with every number in its own units."""
    derived: Derived


def screen(study: Study, form: str) -> Screen:
    federation, curves = study.federation, form != "linear"
    (moments,) = ask(federation, survey(study, curves, ranks=curves))
    if curves and moments[0].blocks.width < 3 and not study.layout.levels.all():
        study.log.notice(
            f"With {len(study.layout.names)} variables and {study.consortium.rows} rows, few "
            "nonlinear terms or none can be fitted, so nonlinear effects may be missed. Choose "
            "fewer columns with `include` to allow more."
        )
    formulas, moments = find_derived(study, moments), _graded(moments)
    tried = trials(moments)
    derived, ranked, (aligned, offset) = ask(
        federation, formulas, better_ranked(tried), better_centred(tried[0])
    )
    # A formula is exact on one scale, which says nothing of the scale on which its terms act.
    terms = {term for variable, inputs in derived.items() for term in (variable, *inputs)}
    ranked = tuple(sorted({*ranked, *terms.intersection(moments[-1].blocks.ranked)}))
    blocks = centred(moments[0], offset - set(ranked)).changed(ranked=ranked)
    graphs = _final(blocks, [*tried, *aligned], derived)
    notice_twins(study, graphs.lines, derived)
    study.log.report(score=graphs.score.total(graphs.first), edges=sum(map(len, graphs.first)))
    return Screen(graphs, moments[0], derived)


def _graded(moments: list[Pooled]) -> list[Pooled]:
    if not (grades := find_grades(moments[-1])):
        return moments
    study = moments[0].study
    study.log.notice(
        f"The columns {listing([study.layout.names[variable] for variable, _ in grades])} have too "
        "many levels for contingency tables with these patients. So each was modelled as ordinal, "
        "with its levels in the order that fits the other columns best. Effects that do not "
        "follow that order may be missed. If the levels have a true order, declare "
        '`kind = "ordinal"` and the `levels`, lowest first: the edges then get a sign.'
    )
    return [each.recoded(grades=grades) for each in moments]


def _final(blocks: Blocks, tried: Sequence[Graphs], derived: Derived) -> Graphs:
    """The graphs on the chosen scales, with no sum or search repeated that a trial has made."""
    study, values = tried[0].study, tried[0]
    same = next((graphs for graphs in tried if graphs.pooled.blocks.key == blocks.key), None)
    unchanged = not derived and not values.pooled.pairwise
    if same and same.is_thorough and unchanged:
        return same
    if same:
        step = completed(same.pooled)
    elif values.pooled.pairwise:
        # EM sums the moments anew in any case, and can start from those on the nearest scale.
        nearest = min(tried, key=lambda g: (g.pooled.blocks.on_ranks != blocks.on_ranks).sum())
        step = completed(replace(nearest.pooled, blocks=blocks))
    else:
        step = gather(study, blocks)
    (pooled,) = ask(study.federation, step)
    adapt = unchanged and values.is_thorough and 0 < blocks.on_ranks.mean() < FEW_RANKED
    return Graphs(pooled, search_rules(study, derived), values if adapt else None, derived=derived)


def unsearched(study: Study, curves: bool, formulas: bool = False) -> Screen:
    """The moments of the values alone, to weigh a graph that was found by other means."""
    ((values,),) = ask(study.federation, survey(study, curves, ranks=False))
    (pooled,) = ask(study.federation, completed(values))
    (derived,) = ask(study.federation, find_derived(study, [values])) if formulas else ({},)
    return Screen(Graphs(pooled, search_rules(study, derived), derived=derived), values, derived)
