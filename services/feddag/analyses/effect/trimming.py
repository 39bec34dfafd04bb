"""How much of an outcome's long tail the bounding of outliers takes, and so of its effects."""

import math
from dataclasses import replace
from typing import ClassVar

import numpy as np

from feddag.analyses.question import Question
from feddag.cohort.study import Study
from feddag.disclosure.bounding import FENCE, bound
from feddag.disclosure.labels import label, numbered
from feddag.disclosure.terms import Computed, Sums, Terms
from feddag.federation.asking import Asking, summed
from feddag.federation.codec import Field
from feddag.federation.interface import Consortium, Query, SiteData
from feddag.names import name_key

DOUBT = 0.15  # as a term of the noise: a site's figure is then off by about 40%
# An effect that multiplies the outcome also moves patients into the tail, and so loses more than
# the outcome's mean does. For log-normal outcomes of 600 to 6,000 patients it was 2 to 5 times.
TAIL_ELASTICITY = 3.0
STRAY = 2 * FENCE  # what the noise and one code such as 9999 can make of the figure, with no tail


class Trimming(Query):
    """Over all of a site's rows, eligible or not, and from stored columns alone.

    One outlier can make the whole figure. So no arm, condition or formula may decide whether that
    patient counts.
    """

    phase: ClassVar[str] = "trimming"

    outcome: str
    inputs: tuple[str, ...] = ()
    """Those of its formula. The one with the longest tail stands for it."""

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        return {"deviations": Field.wide()}

    def answer(self, site: SiteData) -> Terms:
        protection, origins = site.protection, site.origins
        table = site.table if origins.recorded is None else origins.recorded
        keys = set(map(name_key, (self.outcome, *self.inputs))) - origins.derived
        stored = replace(table, data=tuple(c for c in table.data if name_key(c.name) in keys))
        declared = protection.reading.declared
        bounds = bound(stored, declared, protection.min_count, protection.rows, keys)
        lost = max(map(abs, bounds.trimmed.values()), default=0.0)
        sizes = np.array([protection.repeats, DOUBT * lost * math.sqrt(protection.sites)])
        # By the stored columns, so that another formula of them does not draw other lasting noise.
        labels = numbered(label(self.phase, *sorted(keys)), 2)
        return {"deviations": Computed(np.sum, Sums([lost, 0.0], labels, sizes))}


def trimmed_share(study: Study, outcome: int) -> Asking[float]:
    """By about what share bounding may have shrunk an effect on this outcome."""
    layout, skewed = study.layout, study.traits[outcome].skewed
    variable = layout.variables[outcome]
    inputs = tuple(sorted(Question.of(study.spec, study.federation).inputs(variable.name)))
    # A formula without a skew, such as a logarithm, has not kept the tail of its inputs.
    if not layout.blur or variable.levels or variable.event or (inputs and not skewed):
        return 0.0
    sums = yield from summed(Trimming(outcome=variable.name, inputs=inputs))
    if (lost := float(sums["deviations"])) < (0 if skewed else STRAY):
        return 0.0
    recorded = sum(site.recorded or site.rows for site in study.federation.describe())
    lost /= recorded * layout.observed[outcome]
    # The mean is measured from the end of the range that has no tail.
    low, middle, high = np.quantile(layout.quantiles[outcome], [0, 0.5, 1])
    height = max(abs(low if high - middle > middle - low else high), lost, 1e-9)
    return float(min(TAIL_ELASTICITY * lost / height, 1))
