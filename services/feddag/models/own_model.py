"""A site's model of its own rows. Only scores from it leave the site, as terms of sums."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from feddag.cohort.marginals import Marginals
from feddag.federation.interface import SiteData
from feddag.models import gaps
from feddag.models.blocks import MOST_COLUMNS, Blocks
from feddag.models.contributions import Contributions, mended
from feddag.models.families import Families
from feddag.models.gram_score import GramScore
from feddag.models.moments import site_gram
from feddag.models.priors import NEARLY_COMPLETE
from feddag.models.site_columns import SiteColumns

WIDE = 200  # variables, beyond which it pays to leave out the curves of those that are not in use
# Any combination of levels varies as if it set this many times the noise's variance of patients
# apart. Else one patient with a rare outcome could add more to a score than its noise hides.
FEWEST_APART = 4.0
SMALL_SITE = 60  # rows for each of those: at a smaller site no outcome is as rare


@dataclass(frozen=True)
class OwnModel:
    columns: SiteColumns
    score: GramScore
    """It has no edge price: the coordinator charges that once for all sites."""
    precision: np.ndarray | None
    """What the expectations of missing cells came from."""


def own_model(
    site: SiteData, shared: Blocks, only: Families | None = None, gaps_count: bool = True
) -> OwnModel:
    """With `only`, the model may be fit to score no other families.

    Without `gaps_count`, nor those with a gap. Filling a row costs the cube of the cells it lacks.
    """
    layout, used = shared.layout, np.ones(len(shared.widths), bool)
    if only is not None and len(used) > WIDE:
        if (layout.observed == 1).all():
            used = only.members(len(used))
        elif not gaps_count:
            used = layout.held(site) >= NEARLY_COMPLETE * site.table.rows
    make = partial(_own_model, site, shared, used)
    if shared.size > MOST_COLUMNS:  # too large to keep
        return make()
    return site.remember("own model", (shared.key, used.tobytes()), make)


def _own_model(site: SiteData, shared: Blocks, used: np.ndarray) -> OwnModel:
    """Use the site's own scale, since its mechanisms may give values another range."""
    layout, rows = shared.layout, site.table.rows
    mine = Marginals(*(field[layout.source] for field in layout.cleaned(site).marginals))
    measured, observed = (mine.rows > 0) & (layout.levels == 0), mine.rows / rows
    layout = layout.changed(
        centre=np.where(measured, mine.mean, layout.centre),
        scale=np.where(measured, mine.spread, layout.scale),
        quantiles=np.where(measured[:, None], mine.quantiles, layout.quantiles),
        resolution=layout.resolution * used,
        observed=observed,
    )
    blocks = shared.changed(layout=layout, centred=())

    columns = SiteColumns(blocks, site, rows)
    gram, pairs = site_gram(columns)
    precision = None
    if ((observed > 0) & (observed < 1)).any():
        held = np.ix_(*[observed[blocks.owner] > 0] * 2)
        covariance = gaps.pairwise_covariance(gram, pairs, blocks.owner)
        covariance = gaps.positive_definite(covariance, np.zeros(gram.shape, bool))
        for _ in range(gaps.EM_STEPS):
            # One site has few rows for a full covariance, so the working model is shrunk.
            covariance += np.diag(np.diag(covariance)) * blocks.size / rows / 10
            precision = gaps.invert(covariance)
            gram[held] = site_gram(columns, precision)[0][held]
            covariance = gram / rows
    if layout.blur:
        described = Contributions(blocks, site.consortium).of_all()
        gram = mended(gram, described, min(FEWEST_APART, rows / SMALL_SITE), curves=False)
    score = GramScore.of(gram, rows, blocks)
    inflation = gaps.inflation(pairs, rows) * (pairs > 0) * shared.layout.design_effects
    return OwnModel(columns, score.changed(edge_price=0.0, inflation=inflation), precision)
