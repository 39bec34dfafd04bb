"""Each number's scale: its values, its ranks, or its departures from each site's mean.

An effect is simple only if both its ends are on the right scale, so numbers that act on each other
are decided together. Nothing else bears on the choice.
"""

from collections.abc import Collection, Sequence

import numpy as np

from feddag.analyses.discover.search.graphs import Graphs
from feddag.analyses.discover.search.noise import beyond_chance
from feddag.analyses.discover.search.shortlist import best_of, class_families, turned_families
from feddag.federation.asking import Asking, together
from feddag.graph.dag import reachable
from feddag.models.blocks import Blocks, Indices
from feddag.models.families import Dag, Family, components, to_matrix
from feddag.models.gram_score import GramScore
from feddag.models.pooled import Pooled, gather
from feddag.models.priors import CHANCE, DECISIVE, OFFSET_SHARE
from feddag.models.residuals import try_at_sites
from feddag.models.survey import indices


def trials(moments: Sequence[Pooled]) -> list[Graphs]:
    """The wrong scale gives a dense graph, which is slow to search, so it adapts the likelier's."""
    rules = moments[0].study.knowledge
    if len(moments) == 1:
        return [Graphs(moments[0], rules)]
    first = Graphs(min(moments, key=_log_determinant), rules)
    return [first if each is first.pooled else Graphs(each, rules, first) for each in moments]


def _log_determinant(pooled: Pooled) -> float:
    """Of the correlations: the lower, the more lines explain."""
    gram = pooled.score.linear().scorer.gram
    return float(np.linalg.slogdet(gram)[1] - np.log(np.diag(gram).clip(1e-30)).sum())


def better_ranked(tried: Sequence[Graphs]) -> Asking[Indices]:
    """Skewed laboratory values often relate by their ranks. Choose the scale that explains more."""
    if len(tried) == 1:
        return ()
    values, ranks = tried
    tables: list[dict[Family, float]] = [{}, {}]
    starts = [(values, values.linear), (values, values.first), (ranks, ranks.linear)]
    # Values may yet win by their curves, unless ranks need none. Those take long to search, and are
    # worth a second round to avoid, unless gaps need that round.
    curved = values.bends.curved
    if not values.pooled.pairwise:
        ranked = yield from _compared(tried, starts, tables)
        curved = curved & ranked
    if curved.any() and (curved & ranks.bends.curved).any() and values.best != values.first:
        starts.append((values, values.best))
    elif not values.pooled.pairwise:
        return indices(ranked)
    return indices((yield from _compared(tried, starts, tables)))


def _compared(
    tried: Sequence[Graphs], starts: list[tuple[Graphs, Dag]], tables: list[dict[Family, float]]
) -> Asking[np.ndarray]:
    """Mark the numbers that the best graphs near `starts` explain better on ranks."""
    values, ranks = tried
    skewed = ranks.pooled.blocks.on_ranks & ~values.pooled.blocks.on_ranks
    families = {f for _, dag in starts for f in (*enumerate(dag), *class_families(dag))}
    listed = sorted({*families, *turned_families(values, values.linear)} - tables[0].keys())
    found = yield from together(*(_unexplained(graphs, listed) for graphs in tried))
    for table, more in zip(tables, found, strict=True):
        table.update(more)
    # Residuals show their true shape only where the edges point the right way.
    distinct = {(graphs is ranks, tuple(dag)): (graphs, dag) for graphs, dag in starts}.values()
    dags = [best_of(graphs, dag, tables[graphs is ranks], graphs.rules) for graphs, dag in distinct]
    edges = np.logical_or.reduce([to_matrix(dag) for dag in dags])
    members = edges | np.eye(len(edges), dtype=bool)  # [variable, family]
    touching = (members & skewed[:, None]).astype(np.float32)
    parts, ranked = components(edges), np.zeros(len(edges), bool)
    for group in components(touching @ touching.T > 0):
        if (group & skewed).any():
            part = next(part for part in parts if (part & group).any())
            by_value, by_rank = (_total(tables, dags, group, part, scale) for scale in range(2))
            # Ranks are the safer scale: no long tail can pass for an effect.
            ranked |= group & (by_rank < by_value + DECISIVE)
    return ranked


def _total(
    tables: list[dict[Family, float]],
    dags: list[Dag],
    group: np.ndarray,
    part: np.ndarray,
    scale: int,
) -> float:
    """The best graph's score over one part, with `group` on that scale and the rest on its best."""

    def score(child: int, parents: tuple[int, ...]) -> float:
        both = [table[child, parents] for table in tables]
        return both[scale] if group[[child, *parents]].any() else min(both)

    return min(sum(score(child, dag[child]) for child in indices(part)) for dag in dags)


def _unexplained(graphs: Graphs, families: list[Family]) -> Asking[dict[Family, float]]:
    """Entropies of residuals less those of the variables, which no change of scale alters."""
    study, blocks, score = graphs.study, graphs.pooled.blocks, graphs.lines
    # Ranks bend every linear effect, which passes for uneven noise.
    figures = ("own", "shape", "plain_shape", *["uneven"] * (not blocks.ranked))
    sums = yield from try_at_sites(blocks, families, None, *figures)
    children = [child for child, _ in families]
    uneven = beyond_chance(study, sums["uneven"]) if "uneven" in sums else 0
    noise = (sums["plain_shape"] - sums["shape"] - uneven) * blocks.flexible[children]
    prices = [score.scorer.edge_price * len(f[1]) * score.inflation(f) for f in families]
    return dict(zip(families, (sums["own"] + noise + prices).tolist(), strict=True))


def _within_sites(values: Pooled) -> np.ndarray:
    """The share of each number's variance that lies within the sites."""
    return np.asarray(np.diag(values.gram)[values.blocks.start] / values.study.consortium.rows)


def centred(values: Pooled, chosen: Collection[int]) -> Blocks:
    """The blocks with these numbers measured from each site's own mean."""
    layout, chosen = values.blocks.layout, sorted(chosen)
    if not chosen:
        return values.blocks
    quantiles = layout.quantiles.copy()
    quantiles[chosen] *= np.sqrt(_within_sites(values)[chosen])[:, None]
    return values.blocks.changed(layout=layout.changed(quantiles=quantiles), centred=tuple(chosen))


def better_centred(values: Graphs) -> Asking[tuple[list[Graphs], set[int]]]:
    """Where sites' means differ, either their patients do, or their instruments read differently.

    A curve is shared as it stands in the first case, and only after centring in the second. Returns
    the moments that were tried, and the numbers that are better centred.
    """
    study, blocks = values.study, values.pooled.blocks
    numbers = blocks.smooth & ~blocks.on_ranks
    by_chance = (
        CHANCE * len(study.consortium.sites) / (study.consortium.rows * study.layout.observed)
    )
    offset = numbers & (_within_sites(values.pooled) < 1 - OFFSET_SHARE - by_chance)
    parts = components(values.bends.linked) if offset.any() else []
    parts = [part for part in parts if (part & offset).any() and values.bends.pairs[part].any()]
    if not parts:
        return [], set()
    pooled = yield from gather(study, centred(values.pooled, indices(sum(parts) * numbers)))
    score = pooled.score.with_curves(values.score.scorer.curved)
    gains = _curve_gains(score, values) - _curve_gains(values.score, values)
    better = {v for part in parts if gains[part].sum() > DECISIVE for v in indices(part & numbers)}
    return [Graphs(pooled, values.rules)], better


def _curve_gains(score: GramScore, graphs: Graphs) -> np.ndarray:
    """Per child of the linear graph, the gain by curves, and by one more parent with curves."""
    families, barred = list(enumerate(graphs.linear)), reachable(to_matrix(graphs.linear))
    added = np.where(graphs.rules.forbidden.T | barred, 0, score.gains(families)).max(axis=1)
    return np.asarray(score.with_curves(False).scores(families) - score.scores(families) + added)
