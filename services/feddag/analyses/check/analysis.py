"""Test each independence that a diagram implies, and say what would mend those that fail."""

from collections.abc import Iterator, Mapping, Sequence

import networkx as nx
import numpy as np

from feddag.analyses.check.output import LEVEL, AdjustmentSets, Checked, Mend, TestedIndependence
from feddag.analyses.check.readings import readings
from feddag.analyses.check.regressions import Tester
from feddag.analyses.check.scores import Departure
from feddag.analyses.question import Question
from feddag.cohort.study import Study
from feddag.errors import InputError
from feddag.federation.asking import ask
from feddag.federation.coordinator import Coordinator
from feddag.federation.rounds import RunLog
from feddag.graph import separation
from feddag.graph.adjustment import BackDoor
from feddag.graph.diagram import Diagram
from feddag.names import count, listing
from feddag.spec.run import RunSpec

MOST_VARIABLES = 70  # recorded ones, which make about 2,400 pairs
MOST_NODES = 500  # with the latent ones, and one for each hidden common cause
MOST_MENDS = 5
MOST_SETS = 100
ASSUMPTIONS = (
    "Site is held fixed in every test, and shifts each variable by a constant.",
    "A cause acts alike at all sites, and the variables that are given are measured without error.",
    "Whether a value is missing does not depend on both variables of a test.",
    "A diagram that passes may still be wrong: tests see neither a needless edge nor a hidden "
    "cause of two linked variables, and other diagrams imply the same independences.",
)


def prepare(spec: RunSpec, federation: Coordinator, log: RunLog) -> Study:
    question = Question.of(spec, federation)
    diagram, *_ = diagrams_of(question)
    return question.prepare(federation, log, diagram.recorded)


def fit(study: Study) -> Checked:
    question = Question.of(study.spec, study.federation)
    drawn = diagrams_of(question)
    unmodelled = [name for name in drawn[0].recorded if name not in study.layout.names]
    pairs = {own: list(separation.implied(own)) for own in (d.hiding(unmodelled) for d in drawn)}
    asked = dict.fromkeys(way for own in pairs.values() for ways in own for way in ways)
    (found,) = ask(study.federation, Tester(study).test(list(asked)))
    results = {own: _corrected([_worst(ways, found) for ways in pairs[own]]) for own in pairs}
    diagram = min(results, key=lambda own: sum(test.holds is False for test in results[own]))
    tests = results[diagram]
    mends = tuple(_mends(diagram, question, [test for test in tests if test.holds is False]))
    for notice in _notices(question, diagram, unmodelled, tests):
        study.log.notice(notice)
    tested = [test.holds for test in tests if test.holds is not None]
    return Checked(
        verdict=_verdict(tests, mends),
        holds=all(tested) if tested else None,
        variables=diagram.recorded,
        latent=tuple(node for node in diagram.nodes if node in diagram.latent),
        arrows=tuple(map(str, diagram.arrows)),
        tests=tuple(tests),
        mends=mends,
        adjustment_sets=tuple(_adjustment_sets(diagram, question.ends)),
        assumptions=ASSUMPTIONS,
    )


def diagrams_of(question: Question) -> list[Diagram]:
    assert question.diagram, "the spec demands one"
    diagram = question.diagram
    if not 2 <= len(diagram.recorded) <= MOST_VARIABLES or len(diagram.dag) > MOST_NODES:
        raise InputError(
            f"a diagram to check needs 2 to {MOST_VARIABLES} recorded variables, and at most "
            f"{MOST_NODES} with the hidden ones"
        )
    diagram.require_recorded(question.ends or ())
    return readings(diagram)


def _worst(
    ways: Sequence[separation.Independence], found: Mapping[separation.Independence, Departure]
) -> TestedIndependence:
    """A pair's p allows for the choice between its ways."""
    if not (tested := [way for way in ways if way in found]):
        return TestedIndependence(**ways[0]._asdict())
    way = min(tested, key=lambda way: (found[way].p, -found[way].strength))
    p = min(found[way].p * len(tested), 1.0)
    return TestedIndependence(**way._asdict(), strength=found[way].strength, p=p)


def _corrected(tests: Sequence[TestedIndependence]) -> list[TestedIndependence]:
    """Worst first, by Holm's method (1979)."""
    tested = sorted(
        (test for test in tests if test.p is not None), key=lambda t: (t.p, -(t.strength or 0))
    )
    scaled = np.array([test.p for test in tested]) * np.arange(len(tested), 0, -1)
    return [
        test.model_copy(update={"p_adjusted": p, "holds": p >= LEVEL})
        for test, p in zip(tested, np.maximum.accumulate(scaled).clip(max=1).tolist(), strict=True)
    ] + [test for test in tests if test.p is None]


def _mends(
    diagram: Diagram, question: Question, failed: list[TestedIndependence]
) -> Iterator[Mend]:
    """Join the worst pair, and go on with the failures that this leaves unexplained."""
    dag = diagram.dag.copy()
    for _ in range(MOST_MENDS):
        if not failed:
            return
        pair = failed[0].a, failed[0].b
        possible = [(a, b) for a, b in (pair, pair[::-1]) if not nx.has_path(dag, b, a)]
        allowed = [edge for edge in possible if question.allows(*edge)]
        (cause, effect), *reverse = allowed or [pair]
        dag.add_edges_from([(cause, effect)] if allowed else [(pair, cause), (pair, effect)])
        left = [test for test in failed if separation.separated(dag, test.a, test.b, test.given)]
        yield Mend(
            cause=cause,
            effect=effect,
            reversible=bool(reverse),
            hidden=not allowed,
            mends=len(failed) - len(left),
        )
        failed = left


def _adjustment_sets(diagram: Diagram, ends: tuple[str, str] | None) -> Iterator[AdjustmentSets]:
    """For the exposure and the outcome, or else for each edge."""
    edges = [(tail, head) for tail, _, head in diagram.marked("->")]
    wanted = [pair for pair in ([ends] if ends else edges) if diagram.latent.isdisjoint(pair)]
    for exposure, outcome in wanted[:MOST_SETS]:
        door = BackDoor(diagram, exposure, outcome)
        minimal = tuple(door.minimal())
        yield AdjustmentSets(
            exposure=exposure,
            outcome=outcome,
            minimal=minimal,
            most_precise=door.most_precise() if minimal else None,
            open_path=None if minimal else door.open_path(door.causes),
        )


def _notices(
    question: Question,
    read: Diagram,
    unmodelled: Sequence[str],
    tests: Sequence[TestedIndependence],
) -> Iterator[str]:
    assert question.diagram
    if question.diagram.learned:
        yield "This graph was learned. If that was from these patients, passing says little."
    if pairs := [{a.tail, a.head} for a in question.diagram.marked("--")]:
        edges = (a for a in read.marked("->") if {a.tail, a.head} in pairs)
        yield f"Open edges were read as {listing(map(str, edges))}."
    if hidden := [*unmodelled, *question.withheld.intersection(question.diagram.nodes)]:
        yield f"Taken as not recorded, since they could not be modelled: {listing(sorted(hidden))}."
    if untested := [f"{test.a} - {test.b}" for test in tests if test.holds is None]:
        yield (
            "Not tested, since too few patients or sites hold their columns, or a fit did not "
            f"converge: {listing(untested)}."
        )


def _verdict(tests: Sequence[TestedIndependence], mends: Sequence[Mend]) -> str:
    if not tests:
        return "The diagram implies no independence among recorded variables, so it has no test."
    tested = sum(test.holds is not None for test in tests)
    if not tested:
        return f"None of the diagram's {count(len(tests), 'independence')} could be tested."
    which = count(tested, "implied independence") + " that could be tested" * (tested < len(tests))
    if not mends:
        return f"The data do not contradict the diagram in any of its {which}."
    failed, (first, *_) = sum(test.holds is False for test in tests), mends
    return (
        f"The data contradict the diagram in {failed:,} of its {which}, and adding the edge "
        f"{first}{', or its reverse,' * first.reversible} would mend the worst."
    )
