"""Compiled scoring of hidden causes, as correlations between the errors of linear equations.

Two variables that share a hidden cause are spouses. Each variable in turn, causes first, is
regressed on its parents and on what its earlier spouses' errors have of their own. This is one
sweep of residual iterative conditional fitting (Drton, Eichler and Richardson 2009), which in this
order is consistent. Further sweeps would gain about as much as chance does.
"""

from typing import NamedTuple

import numpy as np

from feddag.kernels import inlined, inner, vectorised
from feddag.models.kernel_scores import Scorer

MOST_ERRORS = 64  # columns of the variables that are fitted together
MOST_REGRESSORS = 254
# Of a regressor's variance: with less left by the others, its coefficient is not identified. That
# is so where a cause that has no causes itself is a spouse too.
IDENTIFIED = 1e-6


class Sweep(NamedTuple):
    """Working space. An error is that of one column of a variable."""

    owner: np.ndarray  # [error]: its variable
    terms: np.ndarray  # [error]: how many Gram columns it combines
    columns: np.ndarray  # [error, term]: those columns, its own last
    weights: np.ndarray  # [error, term]
    products: np.ndarray  # [error, error]: as observed
    precision: np.ndarray  # [error, error]: as fitted
    crossed: np.ndarray  # [term, error]: products of the present terms with the earlier errors
    spouses: np.ndarray  # the earlier errors that the present one may be correlated with
    lower: np.ndarray  # the Cholesky factor of one regression; the diagonal holds reciprocals
    solved: np.ndarray
    spare: np.ndarray


def new_sweep() -> Sweep:
    errors, terms = MOST_ERRORS, MOST_REGRESSORS + 1
    return Sweep(
        np.zeros(errors, np.int32),
        np.zeros(errors, np.int32),
        np.zeros((errors, terms), np.int32),
        np.zeros((errors, terms)),
        np.zeros((errors, errors)),
        np.zeros((errors, errors)),
        np.zeros((terms, errors)),
        np.zeros(errors, np.int32),
        np.zeros((terms, terms)),
        np.zeros(terms),
        np.zeros(errors),
    )


@inlined
def _list_terms(
    scorer: Scorer, sweep: Sweep, error: int, family: np.ndarray, basis: int, response: int
) -> int:
    """The parents' columns, then the variable's own up to this one. Returns how many, or 0."""
    child, count = sweep.owner[error], 0
    for slot in range(1, family[0] + 2):
        member = family[slot] if slot <= family[0] else child
        width = scorer.width[basis * scorer.curved[child, member], member]
        width = width if member != child else response + 1
        if count + width + error > MOST_REGRESSORS:
            return 0
        for offset in range(width):
            sweep.columns[error, count + offset] = scorer.start[member] + offset
        count += width
    sweep.terms[error] = count
    return count


@vectorised
def _fill_moments(scorer: Scorer, sweep: Sweep, error: int, mates: int, basis: int) -> None:
    """Into `lower`: the moments of the regressors, of the spouses' own errors, and the response."""
    gram, lower, crossed, columns = scorer.gram, sweep.lower, sweep.crossed, sweep.columns
    plain = sweep.terms[error] - 1
    for term in range(plain + 1):
        column, row = columns[error, term], term + mates * (term == plain)
        for earlier in range(error):
            total = 0.0
            for index in range(sweep.terms[earlier]):
                total += sweep.weights[earlier, index] * gram[column, columns[earlier, index]]
            crossed[term, earlier] = total
        for other in range(term):
            lower[row, other] = gram[column, columns[error, other]]
        lower[row, row] = gram[column, column] + scorer.ridge[basis, column]
    for mate in range(mates):
        spouse, row = sweep.spouses[mate], plain + mate
        for term in range(plain + 1):
            total = 0.0
            for earlier in range(error):
                total += sweep.precision[spouse, earlier] * crossed[term, earlier]
            if term < plain:
                lower[row, term] = total
            else:
                lower[plain + mates, row] = total
        for earlier in range(error):
            total = 0.0
            for index in range(error):
                total += sweep.products[earlier, index] * sweep.precision[spouse, index]
            sweep.spare[earlier] = total
        for other in range(mate + 1):
            total = 0.0
            for index in range(error):
                total += sweep.spare[index] * sweep.precision[sweep.spouses[other], index]
            lower[row, plain + other] = total


@vectorised
def _regress(lower: np.ndarray, solved: np.ndarray, last: int) -> float:
    """Factor `lower` in place, solve for row `last` on those above, and return what is left."""
    left = 0.0
    for row in range(last + 1):
        own = left = lower[row, row]
        for earlier in range(row):
            value = lower[row, earlier]
            for index in range(earlier):
                value -= lower[row, index] * lower[earlier, index]
            value *= lower[earlier, earlier]
            lower[row, earlier] = value
            left -= value * value
        lower[row, row] = 1.0 / np.sqrt(left) if left > IDENTIFIED * own else 0.0
        left = max(left, IDENTIFIED * own, 1e-300)
    for row in range(last - 1, -1, -1):
        value = lower[last, row]
        for later in range(row + 1, last):
            value -= lower[later, row] * solved[later]
        solved[row] = value * lower[row, row]
    return left


@vectorised
def _record(scorer: Scorer, sweep: Sweep, error: int, mates: int, left: float) -> None:
    """Add the fitted error to the products, and border the precision with it."""
    plain, weights, precision = sweep.terms[error] - 1, sweep.weights, sweep.precision
    for term in range(plain):
        weights[error, term] = -sweep.solved[term]
    weights[error, plain] = 1.0
    own = 0.0
    for term in range(plain + 1):
        column = sweep.columns[error, term]
        for other in range(plain + 1):
            moment = scorer.gram[column, sweep.columns[error, other]]
            own += weights[error, term] * weights[error, other] * moment
    sweep.products[error, error], precision[error, error] = own, 1.0 / left
    for earlier in range(error):
        product, slope = 0.0, 0.0
        for term in range(plain + 1):
            product += weights[error, term] * sweep.crossed[term, earlier]
        for mate in range(mates):
            slope += sweep.solved[plain + mate] * precision[sweep.spouses[mate], earlier]
        sweep.products[error, earlier] = sweep.products[earlier, error] = product
        sweep.spare[earlier] = slope
        precision[error, earlier] = precision[earlier, error] = -slope / left
    for row in range(error * (mates > 0)):
        for column in range(error):
            precision[row, column] += sweep.spare[row] * sweep.spare[column] / left


@inner
def hidden_score(
    scorer: Scorer,
    sweep: Sweep,
    members: np.ndarray,
    families: np.ndarray,
    bases: np.ndarray,
    hidden: np.ndarray,
) -> float:
    """What the `hidden` pairs among `members` add to their families' scores: 0 or less.

    `members` holds their number, and then each before its descendants. Too many score infinity.
    """
    score, error = 0.0, 0
    for place in range(1, members[0] + 1):
        child = members[place]
        basis, mates = np.int64(bases[child]), 0
        for earlier in range(error):
            sweep.spouses[mates] = earlier
            mates += hidden[child, sweep.owner[earlier]]
        for response in range(scorer.width[0, child]):
            if error == MOST_ERRORS:
                return np.inf
            sweep.owner[error] = child
            plain = _list_terms(scorer, sweep, error, families[child], basis, response) - 1
            if plain < 0:
                return np.inf
            _fill_moments(scorer, sweep, error, mates, basis)
            left, explained = _regress(sweep.lower, sweep.solved, plain + mates), 0.0
            for mate in range(mates):
                explained += sweep.lower[plain + mates, plain + mate] ** 2
            score -= scorer.rows * np.log1p(explained / left)
            _record(scorer, sweep, error, mates, left)
            error += 1
    return score
