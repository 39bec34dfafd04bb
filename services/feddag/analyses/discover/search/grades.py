"""Grades for columns that have many levels, and no order that anyone has declared.

Such columns make count tables too large to fill. So their levels are put in the order in which they
best go with the other columns, as in correspondence analysis. For bands of a measurement that is
the true order. A level's grade is its ridit: the share of patients below it, with half of its own.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from feddag.disclosure.products import VARIANCES
from feddag.models.blocks import Grades, Indices
from feddag.models.contributions import Contributions
from feddag.models.families import components
from feddag.models.pooled import Pooled
from feddag.models.priors import CHANCE, GRADED_SHARE, LARGE_TABLE
from feddag.models.survey import indices
from feddag.models.tables import NOISY_CELL_PATIENTS

FAMILY = 3  # variables in the smallest table that can tell a direct link from an indirect one
PRIOR_ROWS = 30.0  # added to each level, so that the noise on a rare one cannot set the axis
STEADYING_ROWS = 2.0  # the same, once each level is only placed on that axis
SWEEPS = 5
LOUDEST = 0.5  # correlation: a closer neighbour has no more say in the order


class Associations(NamedTuple):
    roots: list[np.ndarray]
    """Per variable, the matrix that makes its lead columns uncorrelated."""
    owner: np.ndarray
    """The variable of each such column."""
    correlations: np.ndarray
    """Between them; 0 unless their variables are `related`."""
    related: np.ndarray
    """[variable, other]: whether the other has a say in its order, which no derived column has."""


class Grading(NamedTuple):
    grades: Grades = ()
    rough: Indices = ()
    """Those whose levels differ in more ways than one. Two of their effects can then look
    unrelated, and pass for their causes."""


def find_grades(pooled: Pooled, derived: Collection[int] = ()) -> Grading:
    """Related columns are decided together, since a graph that mixes grades and tables is worse."""
    study, levels = pooled.study, pooled.blocks.layout.levels
    many = pooled.blocks.nominal & (levels > 2)
    cells = max(LARGE_TABLE, study.consortium.patients / NOISY_CELL_PATIENTS)
    if many.sum() < FAMILY or levels[many].max() ** FAMILY <= cells:
        return Grading()
    counts = _counts(pooled)
    seen, graded = _associations(pooled, counts, derived), np.zeros(len(levels), bool)
    for part in components(seen.related & np.outer(many, many)):
        own = levels[np.setdiff1d(np.flatnonzero(part), list(derived))]
        if len(own) >= FAMILY and FAMILY * np.log(own).mean() > np.log(cells):
            graded |= part
    axes = _axes(seen, graded)
    ridits = {
        v: _ridits(axes[seen.owner == v, v] @ seen.roots[v], counts[v]) for v in indices(graded)
    }
    return Grading(
        tuple((v, tuple(own.tolist())) for v, own in ridits.items()),
        tuple(v for v, own in ridits.items() if _smooth_share(seen, v, own) < GRADED_SHARE),
    )


def _counts(pooled: Pooled) -> list[np.ndarray]:
    """Per variable and level, as if no cell were missing, which is how the moments are scaled."""
    summaries = {column.name: column.levels for column in pooled.study.columns}
    counts = [np.array([*summaries[name].values()]).clip(1) for name in pooled.blocks.layout.names]
    return [each / max(each.sum(), 1) * pooled.study.consortium.rows for each in counts]


def _associations(
    pooled: Pooled, counts: list[np.ndarray], derived: Collection[int]
) -> Associations:
    from scipy.sparse import block_diag

    blocks, scorer, widths = pooled.blocks, pooled.score.scorer, pooled.blocks.lead_widths
    roots = []
    for variable, first in enumerate(blocks.start):
        covariance = pooled.gram[first, first].clip(1e-9)[None, None]
        if blocks.nominal[variable]:
            rows = counts[variable] + PRIOR_ROWS
            covariance = np.diag(rows[1:]) - np.outer(rows[1:], rows[1:]) / rows.sum()
        roots.append(np.linalg.inv(np.linalg.cholesky(covariance)))
    whiten, owner = block_diag(roots, "csr"), blocks.owner[blocks.leading]
    correlations = whiten @ (whiten @ pooled.gram[np.ix_(blocks.leading, blocks.leading)]).T
    starts = np.cumsum(widths) - widths
    squares = np.add.reduceat(np.add.reduceat(correlations**2, starts), starts, axis=1)
    degrees, chance = np.outer(widths, widths), _by_chance(pooled, roots)
    beyond = CHANCE * chance * np.sqrt(2 / degrees) + scorer.edge_price
    related = scorer.rows * squares > chance + beyond
    np.fill_diagonal(related, False)
    related[:, list(derived)] = False
    return Associations(roots, owner, correlations * related[np.ix_(owner, owner)], related)


def _by_chance(pooled: Pooled, roots: list[np.ndarray]) -> np.ndarray:
    """Per pair of variables, the mean chi-square from sampling and from the sites' noise."""
    blocks, layout, consortium = pooled.blocks, pooled.blocks.layout, pooled.study.consortium
    described = Contributions(blocks, consortium).of(range(len(roots)), blocks.lead_widths)
    terms = [np.square(root @ b.loadings).sum() for root, b in zip(roots, described, strict=True)]
    kinds = [block.kind_of_draws(subset=False) for block in described]
    noise = VARIANCES[np.ix_(kinds, kinds)] * np.outer(terms, terms) * (layout.blur > 0)
    sampling = np.outer(blocks.lead_widths, blocks.lead_widths) * layout.design_effects
    shares = pooled.pairs.clip(1) / consortium.rows
    return np.asarray((sampling + consortium.rows * noise / shares) / shares)


def _axes(seen: Associations, graded: np.ndarray) -> np.ndarray:
    """[column, variable]: the one combination of its columns that best goes with the others'."""
    axes, widths = np.zeros((len(seen.owner), len(graded))), np.bincount(seen.owner)
    for variable in range(len(graded)):
        own = seen.owner == variable
        axes[own, variable] = _first_axis(seen.correlations[own] / np.sqrt(widths[seen.owner]))
    for variable in np.tile(np.flatnonzero(graded), SWEEPS):
        own = seen.owner == variable
        shared = seen.correlations[own] @ axes
        axes[own, variable] = _first_axis(shared / np.linalg.norm(shared, axis=0).clip(LOUDEST))
    return axes


def _first_axis(matrix: np.ndarray) -> np.ndarray:
    return np.asarray(np.linalg.eigh(matrix @ matrix.T)[1][:, -1])


def _ridits(scores: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """From the scores of all levels but the first, which the prior rows have drawn to the mean."""
    scores = np.append(0, scores)
    totals = (scores - np.average(scores, weights=counts)) * (counts + PRIOR_ROWS)
    order, ridits = np.argsort(totals / (counts + STEADYING_ROWS)), np.empty(len(scores))
    ridits[order] = (np.cumsum(counts[order]) - counts[order] / 2) / counts.sum()
    return ridits


def _smooth_share(seen: Associations, variable: int, ridits: np.ndarray) -> float:
    """What the grade and its square explain of the others, against the best two contrasts."""
    powers = np.column_stack([ridits, ridits**2])
    basis = np.linalg.qr(np.linalg.solve(seen.roots[variable].T, powers[1:] - powers[0]))[0]
    shared = seen.correlations[seen.owner == variable]
    best = np.linalg.eigvalsh(shared @ shared.T)[-2:].sum()
    return float(np.square(basis.T @ shared).sum() / max(best, 1e-12))
