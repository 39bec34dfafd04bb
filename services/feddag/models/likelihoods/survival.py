"""Cox's model, stratified by site, with Breslow's ties. No risk set leaves its site."""

from collections.abc import Callable

import numpy as np

from feddag.cohort.gram import centred_gram
from feddag.models.likelihoods.base import Column, Likelihood, Outcome, Working
from feddag.tables.parts import chunks


class Survival(Likelihood):
    name = "survival"
    precedence = 3

    def suits(self, column: Column) -> bool:
        return column.variable.event is not None

    def working(self, outcome: Outcome, predictor: np.ndarray) -> Working:
        """The score is the martingale residual, and the weight the cumulative hazard."""
        place, seen = np.unique(outcome.values, return_inverse=True)[1], outcome.censored == 0
        risk = np.exp(predictor - predictor.max()).clip(1e-100)
        at_risk = np.cumsum(np.bincount(place, risk)[::-1])[::-1]
        expected = risk * np.cumsum(np.bincount(place, seen) / at_risk)[place]
        return Working(seen - expected, expected)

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


PROVIDES = (Survival(),)
