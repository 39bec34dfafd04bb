"""No edge or curve may rest on filled-in cells alone: it must show in complete rows too."""

import numpy as np

from feddag.analyses.discover.search.count_queries import CompleteMoments
from feddag.analyses.discover.search.counts import complete_rows
from feddag.analyses.discover.search.design import Design
from feddag.analyses.discover.search.families import Dag, Families, minus
from feddag.analyses.discover.search.moments import square
from feddag.analyses.discover.search.refinement import Evidence
from feddag.analyses.discover.search.scoring import GramScore

PRICE_SHARE = 0.5  # of a column's usual price: these rows only confirm what all rows have shown
FEWEST_ROWS = 50  # with fewer complete rows, the absence of a sign says nothing


def confirm(evidence: Evidence, design: Design, dag: Dag, shared: np.ndarray) -> Dag:
    """Drop what the complete rows do not bear out, for the children with `shared` mechanisms."""
    study, observed = evidence.study, design.layout.observed
    gappy = [
        f for f in enumerate(dag) if f[1] and shared[f[0]] and (observed[[f[0], *f[1]]] < 1).any()
    ]
    if not gappy:
        return dag
    per_column = study.consortium.floors.rows_per_column
    testable = {
        (child, parents): rows
        for (child, parents), rows in zip(
            gappy, complete_rows(evidence, design, Families.of(gappy)), strict=True
        )
        if rows >= max(FEWEST_ROWS, per_column * design.widths[[child, *parents]].sum())
    }
    if not testable:
        return dag
    query = CompleteMoments(design=design, families=Families.of(list(testable)))
    dag = list(dag)
    for (child, parents), entries in zip(
        testable, study.federation.sum(query).values(), strict=True
    ):
        members, rows = [child, *parents], testable[child, parents]
        discrete = design.layout.levels[members] > 0
        score = GramScore.of(square(entries), rows, design.widths[members], discrete)
        score = score.changed(edge_price=0.0, column_price=score.scorer.column_price * PRICE_SHARE)
        kept = tuple(range(1, len(members)))
        while free := [s for s in kept if not study.knowledge.required[members[s], child]]:
            scores = score.scores([(0, kept), *((0, minus(kept, slot)) for slot in free)])
            if scores[1:].min() > scores[0]:
                break
            kept = minus(kept, free[int(np.argmin(scores[1:]))])
        if not score.bases([(0, kept)])[0]:
            evidence.straighten(child)
        dag[child] = tuple(members[slot] for slot in kept)
    return dag
