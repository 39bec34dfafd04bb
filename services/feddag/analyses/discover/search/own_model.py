"""A site's model of its own rows. Only scores from it leave the site, as terms of sums."""

from dataclasses import dataclass

import numpy as np

from feddag.analyses.discover.search import gaps
from feddag.analyses.discover.search.design import Design
from feddag.analyses.discover.search.families import Families
from feddag.analyses.discover.search.moments import site_gram
from feddag.analyses.discover.search.scoring import GramScore
from feddag.cohort.marginals import Marginals
from feddag.federation.interface import SiteData
from feddag.federation.wire import digest

WIDE = 200  # variables, beyond which it pays to leave out the curves of those that are not in use


@dataclass(frozen=True)
class OwnModel:
    design: Design
    score: GramScore
    """It has no edge price: the coordinator charges that once for all sites."""
    precision: np.ndarray | None
    """What the expectations of missing cells came from."""


def own_model(site: SiteData, shared: Design, only: Families | None = None) -> OwnModel:
    """With `only`, the model may be fit to score no other families."""
    used = np.ones(len(shared.widths), bool)
    if only is not None and len(used) > WIDE and (shared.layout.observed == 1).all():
        used = only.members(len(used))
    key = digest(shared), used.tobytes()
    return site.remember("own model", key, lambda: _own_model(site, shared, used))


def _own_model(site: SiteData, shared: Design, used: np.ndarray) -> OwnModel:
    """Use the site's own scale, since its mechanisms may give values another range."""
    layout, rows = shared.layout, site.table.rows
    mine = Marginals(*(field[layout.source] for field in layout.cleaned(site).marginals))
    measured, observed = (mine.rows > 0) & (layout.levels == 0), mine.rows / rows
    own = dict(layout) | {
        "centre": np.where(measured, mine.mean, layout.centre),
        "scale": np.where(measured, mine.spread, layout.scale),
        "quantiles": np.where(measured[:, None], mine.outline, layout.quantiles),
        "resolution": layout.resolution * used,
        "observed": observed,
    }
    layout = type(layout)(**{name: own[name] for name in type(layout).model_fields})
    design = Design(layout=layout, width=shared.width, ranks=shared.ranks)

    gram, pairs = site_gram(design, site, rows)
    precision = None
    if ((observed > 0) & (observed < 1)).any():
        held = np.ix_(*[observed[design.owner] > 0] * 2)
        covariance = gaps.pairwise_covariance(gram, pairs, design.owner)
        covariance = gaps.credible(covariance, np.zeros(gram.shape, bool))
        for _ in range(gaps.EM_STEPS):
            # One site has few rows for a full covariance, so the working model is shrunk.
            covariance += np.diag(np.diag(covariance)) * design.size / rows / 10
            precision = gaps.invert(covariance)
            gram[held] = site_gram(design, site, rows, precision)[0][held]
            covariance = gram / rows
    score = GramScore.of(gram, rows, design.widths, layout.levels > 0)
    inflation = np.where(pairs > 0, gaps.inflation(pairs, rows), 0).astype(np.float32)
    return OwnModel(design, score.changed(edge_price=0.0, inflation=inflation), precision)
