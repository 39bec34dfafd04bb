"""Cox's model, stratified by site, with Breslow's ties. No risk set leaves its site."""

from collections.abc import Callable

import numpy as np

from feddag.cohort.gram import centred_gram
from feddag.models.likelihoods.base import Column, Likelihood, Outcome, Working
from feddag.tables.parts import chunks


class Survival(Likelihood):
    name = "survival"
    precedence = 3
    log_link = True
    unit_dispersion = True

    def suits(self, column: Column) -> bool:
        return column.variable.event is not None

    def working(self, outcome: Outcome, predictor: np.ndarray) -> Working:
        """The score is the martingale residual, and the weight the cumulative hazard."""
        place, risk, _, hazard = _risk_sets(outcome, predictor)
        expected = risk * np.cumsum(hazard)[place]
        return Working((outcome.censored == 0) - expected, expected)

    def influence(
        self, outcome: Outcome, predictor: np.ndarray, working: Working, columns: np.ndarray
    ) -> np.ndarray:
        """The score residuals of Lin and Wei (1989)."""
        place, risk, at_risk, hazard = _risk_sets(outcome, predictor)
        means = np.array([_from_here_on(place, column * risk) for column in columns]) / at_risk
        passed = risk * np.cumsum(means * hazard, axis=1)[:, place]
        met = (outcome.censored == 0) * means[:, place]
        return np.asarray(columns * working.score - met + passed)

    def baseline_information(
        self, outcome: Outcome, predictor: np.ndarray, columns: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """The spread, over the events, of their risk sets' means."""
        order = np.argsort(-outcome.values)
        falling, risk = -outcome.values[order], np.exp(predictor - predictor.max()).clip(1e-100)
        last_tied = np.searchsorted(falling, falling, side="right") - 1
        events = np.bincount(last_tied, outcome.censored[order] == 0)
        at_risk, carried, parts = np.cumsum(risk[order]), 0.0, []
        for rows in chunks(len(order)):
            totals = np.cumsum(columns(order[rows]) * risk[order[rows]], axis=1) + carried
            carried, ends = totals[:, -1:], events[rows] > 0
            parts.append((totals[:, ends] / at_risk[rows][ends], events[rows][ends]))
        return centred_gram(parts, len(totals))[0]


def _from_here_on(place: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.cumsum(np.bincount(place, values)[::-1])[::-1]


def _risk_sets(outcome: Outcome, predictor: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each row's place among the times and its risk; each time's summed risk and hazard."""
    place = np.unique(outcome.values, return_inverse=True)[1]
    risk = np.exp(predictor - predictor.max()).clip(1e-100)
    at_risk = _from_here_on(place, risk)
    return place, risk, at_risk, np.bincount(place, outcome.censored == 0) / at_risk


PROVIDES = (Survival(),)
