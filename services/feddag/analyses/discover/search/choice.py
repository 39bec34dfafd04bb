"""Choose: try the first graph's fits at the sites, and give each variable its model."""

from dataclasses import dataclass

import numpy as np

from feddag.analyses.discover.search.graphs import Graphs
from feddag.analyses.discover.search.noise import abnormal
from feddag.analyses.discover.search.screen import Screen
from feddag.analyses.discover.search.sharing import (
    MOST_CHECKED,
    check_up,
    heterogeneous,
    parts,
    per_site,
)
from feddag.analyses.discover.search.shortlist import WIDE, class_families, pools
from feddag.federation.asking import Asking, ask
from feddag.graph.dag import reachable
from feddag.graph.knowledge import Knowledge
from feddag.models.child import ChildModel
from feddag.models.families import Dag, to_matrix
from feddag.models.holders import Holders
from feddag.models.modifiers import Modification, find_modifiers
from feddag.models.survey import indices, likelihoods
from feddag.models.tables import Tables


@dataclass(frozen=True)
class Choice:
    models: tuple[ChildModel, ...]
    """The most that each variable may have. A family that fits as well with less pays for less."""
    dag: Dag
    """Where refining begins."""
    rules: Knowledge
    """The pairs that it may join."""
    apart: np.ndarray
    """Marks the children, among those per site, for which no shared fit is tried."""
    abnormal: np.ndarray
    """Marks the variables whose part of the graph has noise that is not normal."""
    modifying: np.ndarray
    """[child, variable]: about what products with it would gain."""
    factors: np.ndarray
    """[child, variable]: those that may join the child's parents in products."""
    holders: Holders
    tables: Tables | None = None

    @classmethod
    def plainest(cls, graphs: Graphs) -> "Choice":
        """Lines that all sites share, which need no question."""
        nobody, holders = np.zeros(graphs.lines.size, bool), Holders(graphs.study)
        models, no_pair = (ChildModel("gaussian"),) * len(nobody), np.outer(nobody, nobody)
        return cls(
            models, graphs.first, graphs.rules, nobody, nobody, 0.0 * no_pair, no_pair, holders
        )


def choose(screen: Screen, form: str, mechanisms: str) -> Choice:
    graphs, study = screen.graphs, screen.graphs.study
    if study.spec.equal_variance:
        return Choice.plainest(graphs)
    holders, names, curved = Holders(study), likelihoods(graphs.pooled), graphs.bends.curved
    tables = Tables(graphs.pooled, holders, mechanisms)
    free = ~graphs.rules.forbidden.all(axis=0) & ~np.isin(range(len(names)), list(screen.derived))
    # With gaps, chance between the rows of two tables could pay for an edge that moments deny.
    gaps = study.layout.observed < 1
    counted = (
        tables.members & ~gaps & ~(graphs.bends.linked | graphs.bends.linked.T)[gaps].any(axis=0)
    )
    scanned = free & (form != "linear") & ~counted.all()
    # In a large graph, only a child that has a curve is worth the search for modifiers.
    early = scanned & ~curved & (graphs.bends.pairs.any(axis=1) | (len(names) <= MOST_CHECKED))
    checkup, sooner, _, _ = ask(
        study.federation,
        check_up(graphs, free & np.equal(names, "gaussian")),
        _modifiers(graphs, graphs.first, early),
        tables.compare_sites(),
        _count_rows(graphs, holders),
    )
    own, apart = per_site(graphs, checkup, mechanisms)
    curved = curved & ~apart
    dag = graphs.best_beside(apart)
    (later,) = ask(study.federation, _modifiers(graphs, dag, scanned & curved))
    # A product shows from any of its three terms, so each is tried as the effect.
    modified = np.zeros(graphs.rules.forbidden.shape, bool)
    for triple in sooner.triples:
        modified[np.ix_(triple, triple)] = True
    products = scanned & ~apart & (curved | modified.any(axis=1))
    return Choice(
        models=tuple(
            ChildModel(
                likelihood=name,
                basis="products" if products[v] else "line" if form == "linear" else "curves",
                scale="ranks" if graphs.pooled.blocks.on_ranks[v] else "values",
                sharing="per-site" if own[v] else "shared",
            )
            for v, name in enumerate(names)
        ),
        dag=dag,
        rules=graphs.shortlist(
            modified | np.outer(counted, counted) | (heterogeneous(graphs) & own) | apart
        ),
        apart=apart,
        abnormal=_abnormal(graphs, checkup.shape),
        modifying=sooner.gains + later.gains,
        factors=modified | curved[:, None],
        holders=holders,
        tables=tables,
    )


def _abnormal(graphs: Graphs, shapes: np.ndarray) -> np.ndarray:
    marks = np.zeros(len(shapes), bool)
    for part in parts(graphs):
        marks[part] = abnormal(graphs.study, shapes[part & ~np.isnan(shapes)])
    return marks


def _modifiers(graphs: Graphs, dag: Dag, among: np.ndarray) -> Asking[Modification]:
    # A descendant holds the child's own noise, and so goes with any product of it.
    barred = reachable(to_matrix(dag)) | graphs.rules.forbidden.T
    families = [(child, dag[child]) for child in indices(among)]
    return find_modifiers(graphs.pooled, families, barred)


def _count_rows(graphs: Graphs, holders: Holders) -> Asking[None]:
    """Count the complete rows of what refining is likely to ask about."""
    if (graphs.study.layout.observed < 1).any():
        dag = graphs.first
        listed = pools(dag, graphs.score.gains(list(enumerate(dag))), graphs.rules, WIDE[1])
        nested = [
            (child, tuple(pool[:size]))
            for child, pool in enumerate(listed)
            for size in range(len(dag[child]), len(pool) + 1)
        ]
        yield from holders.count([*nested, *class_families(dag)])
