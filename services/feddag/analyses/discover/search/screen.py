"""Screen: sum the moments on each variable's best scale, and search them for a first graph."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from feddag.analyses.discover.search.grades import Grading, find_grades
from feddag.analyses.discover.search.graphs import Graphs
from feddag.analyses.discover.search.scales import better_centred, better_ranked, centred, trials
from feddag.cohort.study import Study
from feddag.federation.asking import answered, ask
from feddag.models.blocks import Blocks, Indices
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
    rough: Indices = ()
    """Of `Grading`."""


def screen(study: Study, form: str) -> Screen:
    federation, curves = study.federation, form != "linear"
    (moments,) = ask(federation, survey(study, curves, ranks=curves))
    if curves and moments[0].blocks.width < 3 and not study.layout.levels.all():
        study.log.notice(
            f"With {len(study.layout.names)} variables and {study.consortium.rows} rows, few "
            "nonlinear terms or none can be fitted, so nonlinear effects may be missed. Choose "
            "fewer columns with `include` to allow more."
        )
    formulas, grading = find_derived(study, moments), find_grades(moments[-1])
    if grading.grades:  # A dummy variable would set the order of its own column's levels.
        (derived,) = ask(federation, formulas)
        formulas, grading = answered(derived), find_grades(moments[-1], derived)
    if grading.grades:
        _tell_of_grades(study, grading)
        moments = [each.recoded(grades=grading.grades) for each in moments]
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
    return Screen(graphs, moments[0], derived, grading.rough)


def _tell_of_grades(study: Study, grading: Grading) -> None:
    names = study.layout.names
    study.log.notice(
        f"The columns {listing(names[variable] for variable, _ in grading.grades)} have too many "
        "levels for contingency tables with these patients. So each was modelled as ordinal, with "
        "its levels in the order that fits the other columns best. Effects that do not follow that "
        'order may be missed. If the levels have a true order, declare `kind = "ordinal"` and the '
        "`levels`, lowest first: the edges then get a sign. If not, merge levels with `map`."
    )
    if grading.rough:
        study.log.notice(
            f"No one order describes the levels of {listing(names[v] for v in grading.rough)}. "
            "Their edges may be stronger than shown, and are not used to decide any direction. An "
            "edge between two neighbours of such a column may be due to that column."
        )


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
