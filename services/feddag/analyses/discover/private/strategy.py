"""`search` and `AS_FedDAG_linear` on a private release. Nothing here spends budget."""

import numpy as np

from feddag.analyses.discover.estimate import Estimate
from feddag.analyses.discover.search.strategy import estimate, from_moments
from feddag.cohort.private.preparation import PrivateStudy
from feddag.models.blocks import Blocks
from feddag.models.gram_score import GramScore
from feddag.models.pooled import Pooled
from feddag.models.priors import NOISE_CAUTION, column_price
from feddag.models.survey import declared_ordinal

NOISY = 4.0  # patients worth one, from which the user is told


def fit(study: PrivateStudy) -> Estimate:
    inflation = noise_inflation(study)
    typical = float(np.median(inflation))
    if typical > NOISY:
        study.log.notice(
            f"The noise leaves about the evidence of {study.patients / typical:,.0f} patients, so "
            "weak edges will be missed. A larger 'epsilon' or fewer columns would leave more."
        )
    rows = study.patients / typical
    pooled = _released(study)
    score = GramScore.of(pooled.gram * (rows / study.consortium.rows), rows, pooled.blocks).changed(
        inflation=(inflation / typical).astype(np.float32),
        # An edge's price must not fall with the evidence, or a small budget would buy false ones.
        column_price=column_price(study.consortium.rows),
    )
    if study.spec.strategy == "search":
        return estimate(from_moments(pooled, score))
    from feddag.analyses.discover.private.training import train_on_release

    return train_on_release(study, pooled, score)


def _released(study: PrivateStudy) -> Pooled:
    rows, size = study.consortium.rows, len(study.layout.names)
    blocks, pairs = Blocks(layout=study.layout, width=1), np.full((size, size), float(rows))
    pooled = Pooled(study, blocks, study.covariance * rows, pairs, 0 * pairs, np.zeros(size, bool))
    return pooled.recoded(ordered=declared_ordinal(study))


def noise_inflation(study: PrivateStudy) -> np.ndarray:
    """Per pair, the variance of a partial correlation over what sampling alone would give.

    Noise is amplified where a variable has little variance left, so each is judged by its
    residual given all others.
    """
    precision = np.linalg.inv(study.covariance)
    blurred = ((precision @ study.blur) * precision).sum(axis=1) / precision.diagonal()
    worst = np.maximum.reduceat(blurred, np.cumsum(study.widths) - study.widths)
    return np.asarray(1 + NOISE_CAUTION * study.patients * np.outer(worst, worst))
