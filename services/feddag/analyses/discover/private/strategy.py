"""`search` and `AS_FedDAG_linear` on a private release. Nothing here spends budget."""

import math

import numpy as np

from feddag.analyses.discover.estimate import Estimate
from feddag.analyses.discover.search.scoring import GramScore
from feddag.analyses.discover.search.strategy import from_moments
from feddag.cohort.private.preparation import PrivateStudy

CAUTION = 2.0  # the noise's size is itself estimated under noise; chosen on seeds under 1000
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
    score = GramScore.of(study.covariance * rows, rows, study.widths, study.layout.levels > 0)
    score = score.changed(
        inflation=(inflation / typical).astype(np.float32),
        # An edge's price must not fall with the evidence, or a small budget would buy false ones.
        column_price=np.full_like(
            score.scorer.column_price, math.log(max(study.consortium.rows, 2))
        ),
    )
    if study.spec.strategy == "search":
        return from_moments(study, score)
    from feddag.analyses.discover.private.training import train_on_release

    return train_on_release(study, score)


def noise_inflation(study: PrivateStudy) -> np.ndarray:
    """Per pair, the variance of a partial correlation over what sampling alone would give.

    Noise is amplified where a variable has little variance left, so each is judged by its
    residual given all others.
    """
    precision = np.linalg.inv(study.covariance)
    blurred = ((precision @ study.blur) * precision).sum(axis=1) / precision.diagonal()
    worst = np.maximum.reduceat(blurred, np.cumsum(study.widths) - study.widths)
    return np.asarray(1 + CAUTION * study.patients * np.outer(worst, worst))
