"""How much of an outcome's long tail the bounding of outliers takes, and so of its effects."""

import math
from typing import ClassVar

import numpy as np

from feddag.cohort.study import Study
from feddag.disclosure.labels import column_label, label, numbered
from feddag.disclosure.terms import Computed, Sums, Terms
from feddag.federation.asking import Asking, summed
from feddag.federation.codec import Field
from feddag.federation.interface import Consortium, Query, SiteData
from feddag.names import name_key

DOUBT = 0.15  # as a term of the noise: a site's figure is then off by about 40%
# An effect that multiplies the outcome also moves patients into the tail, and so loses more than
# the outcome's mean does. For log-normal outcomes of 600 to 6,000 patients it was 2 to 5 times.
TAIL_ELASTICITY = 3.0


class Trimming(Query):
    """Over all of a site's rows, so that it does not say in which arm or group an outlier is."""

    phase: ClassVar[str] = "trimming"

    outcome: str

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        return {"deviations": Field.wide()}

    def answer(self, site: SiteData) -> Terms:
        protection = site.protection
        lost = protection.bounds.trimmed.get(name_key(self.outcome), 0.0)
        sizes = np.array([protection.repeats, DOUBT * lost * math.sqrt(protection.sites)])
        labels = numbered(column_label(self.outcome) ^ label(self.phase), 2)
        return {"deviations": Computed(np.sum, Sums([lost, 0.0], labels, sizes))}


def trimmed_share(study: Study, outcome: int) -> Asking[float]:
    """By about what share bounding may have shrunk an effect on this outcome."""
    layout = study.layout
    if not layout.blur or layout.levels[outcome] or layout.variables[outcome].event:
        return 0.0
    sums = yield from summed(Trimming(outcome=layout.names[outcome]))
    lost = float(sums["deviations"]) / (study.consortium.rows * layout.observed[outcome])
    # The mean is measured from the end of the range that has no tail.
    height = max(abs(layout.quantiles[outcome, 0 if lost > 0 else -1]), abs(lost), 1e-9)
    return float(min(TAIL_ELASTICITY * abs(lost) / height, 1))
