"""Compiled scoring of families from a Gram matrix.

A family is a row of integers: the number of parents, then the parents in rising order. Its score
is -2 log of its evidence, so less is better. A score depends on the family alone, bit for bit,
which lets all threads share one cache without changing any result.
"""

from typing import NamedTuple

import numpy as np

from feddag.kernels import entry, inlined, inner, vectorised

MAX_FAMILY_COLUMNS = 314  # not a power of two, so that rows of the factor do not share cache sets
SMALLEST_VARIANCE = 1e-13  # of a column's own; below this, rounding is all that is left


class Scorer(NamedTuple):
    """A Gram matrix with a block of columns per variable, and the prices of using them."""

    gram: np.ndarray
    rows: float
    start: np.ndarray  # [variable]: the first column of its block
    width: np.ndarray  # [basis, variable]: its columns as a parent; at basis 0, as a child too
    bases: np.ndarray  # [variable]: how many bases its family may choose from
    curved: np.ndarray  # [child, parent]: whether the parent may have more than at basis 0
    ridge: np.ndarray  # [basis, column]: prior precision; 0 for a column at a fixed price
    column_price: float
    curve_price: float  # of any basis but 0
    edge_price: float
    inflation: np.ndarray  # [child, parent]: a factor on prices, for noisier entries
    # [variable]: each parent costs more than the one before, since fewer rows hold them all. The
    # factor's logarithm is the mean of these over the family.
    crowding: np.ndarray


class Factor(NamedTuple):
    """One thread's last Cholesky factors. The next family reuses the rows that it shares."""

    lower: np.ndarray  # [basis, row, column]; the diagonal holds reciprocals. One is spare.
    columns: np.ndarray  # [basis, row]: the Gram column of each row, up to a -1
    occam: np.ndarray  # [basis, row]: what a ridged column costs in evidence
    trial: np.ndarray  # a spare family
    options: np.ndarray  # variables that could be toggled, after their number
    solved: np.ndarray  # [row, option]: the options' columns, solved against the factor


def new_factor(bases: int, variables: int) -> Factor:
    size = MAX_FAMILY_COLUMNS + 1
    return Factor(
        np.zeros((bases + 1, size, size)),
        np.full((bases + 1, size), -1, np.int32),
        np.zeros((bases, size)),
        np.zeros(size + 1, np.int32),
        np.zeros(variables + 2, np.int32),
        np.zeros((size + 2, variables + 1)),
    )


@vectorised
def _append_row(
    gram: np.ndarray, lower: np.ndarray, columns: np.ndarray, row: int, ridge: float
) -> float:
    """Extend the factor by `columns[row]`, and return that column's residual sum of squares."""
    source, target = gram[columns[row]], lower[row]
    own = source[columns[row]]
    left = own + ridge
    for earlier in range(row):
        above = lower[earlier]
        value = source[columns[earlier]]
        for index in range(earlier):
            value -= target[index] * above[index]
        value *= above[earlier]
        target[earlier] = value
        left -= value * value
    target[row] = 1.0 / np.sqrt(left) if left > SMALLEST_VARIANCE * own else 0.0
    return max(left, SMALLEST_VARIANCE * own)


@inlined
def _score_at(scorer: Scorer, factor: Factor, child: int, family: np.ndarray, basis: int) -> float:
    lower, columns, occam = factor.lower[basis], factor.columns[basis], factor.occam[basis]
    responses = scorer.width[0, child]
    score, row, prices, crowding = scorer.curve_price * (basis > 0), 0, 0.0, scorer.crowding[child]
    for slot in range(1, family[0] + 1):
        parent = family[slot]
        first, width = (
            scorer.start[parent],
            scorer.width[basis * scorer.curved[child, parent], parent],
        )
        if row + width + responses > MAX_FAMILY_COLUMNS:
            return np.inf
        price = 0.0
        for column in range(first, first + width):
            ridge = scorer.ridge[basis, column]
            if columns[row] != column:
                columns[row], columns[row + 1] = column, -1
                left = _append_row(scorer.gram, lower, columns, row, ridge)
                occam[row] = np.log(left / ridge) if ridge > 0 else scorer.column_price
            price += occam[row]
            row += 1
        prices += scorer.inflation[child, parent] * (scorer.edge_price + responses * price)
        crowding += scorer.crowding[parent]
    if crowding > 0 and family[0] > 1:
        crowding /= family[0] + 1
        prices *= np.expm1(crowding * family[0]) / np.expm1(crowding) / family[0]
    score += prices
    for response in range(responses):
        column = columns[row + response] = scorer.start[child] + response
        left = _append_row(scorer.gram, lower, columns, row + response, 0.0)
        factor.columns[-1, response] = column
        alone = _append_row(scorer.gram, factor.lower[-1], factor.columns[-1], response, 0.0)
        if left > 0:
            score += scorer.rows * np.log(left / alone)
    columns[row] = -1
    return score


@inner
def score_family(
    scorer: Scorer, factor: Factor, child: int, family: np.ndarray
) -> tuple[float, int]:
    """Return the family's score at its best basis, and that basis."""
    best, chosen = np.inf, 0
    for basis in range(scorer.bases[child] if family[0] else 1):
        score = _score_at(scorer, factor, child, family, basis)
        if score < best:
            best, chosen = score, basis
    return best, chosen


@vectorised
def shortlist(scorer: Scorer, factor: Factor, child: int, family: np.ndarray) -> None:
    """Cut `factor.options` down to the best addition and the best removal.

    The options begin with a slot for each parent, which holds the child if that parent must stay.
    Only for a plain Gram matrix, with one column per variable. There, one triangular solve ranks
    all options for about the price of scoring two.
    """
    gram, options, size = scorer.gram, factor.options, family[0]
    lower, solved, count = factor.lower[0], factor.solved, options[0]
    _score_at(scorer, factor, child, family, 0)
    spread, shared = solved[size], solved[size + 1]
    for index in range(count):
        spread[index] = gram[options[index + 1], options[index + 1]]
        shared[index] = gram[child, options[index + 1]]
    for row in range(size):
        target, parent = solved[row], family[row + 1]
        # For a parent, solving for a unit vector instead gives what its removal would cost.
        for index in range(count):
            target[index] = gram[parent, options[index + 1]] if index >= size else index == row
        for earlier in range(row):
            above, weight = solved[earlier], lower[row, earlier]
            for index in range(count):
                target[index] -= weight * above[index]
        for index in range(count):
            target[index] *= lower[row, row]
        if row == 0:
            for index in range(size):
                spread[index], shared[index] = 0.0, 0.0
        for index in range(count):
            spread[index] -= target[index] * target[index]
            shared[index] -= target[index] * lower[size, row]
    addition, removal, most, least = -1, -1, 0.0, np.inf
    for index in range(count):
        other = options[index + 1]
        worth = shared[index] ** 2 / (abs(spread[index]) * scorer.inflation[child, other])
        if index >= size and worth > most:
            addition, most = other, worth
        elif index < size and other != child and worth < least:
            removal, least = other, worth
    options[0] = 0
    for other in (addition, removal):
        if other >= 0:
            options[0] += 1
            options[options[0]] = other


@inlined
def toggle(family: np.ndarray, variable: int, into: np.ndarray) -> None:
    """Write `family` with `variable` removed if it is there, else added."""
    size, due = 0, True
    for slot in range(1, family[0] + 1):
        if due and family[slot] >= variable:
            due = False
            if family[slot] == variable:
                continue
            size += 1
            into[size] = variable
        size += 1
        into[size] = family[slot]
    if due:
        size += 1
        into[size] = variable
    into[0] = size


@entry
def score_families(
    scorer: Scorer,
    factor: Factor,
    children: np.ndarray,
    families: np.ndarray,
    scores: np.ndarray,
    bases: np.ndarray,
) -> None:
    for index in range(len(children)):
        child = np.int64(children[index])
        scores[index], bases[index] = score_family(scorer, factor, child, families[index])


@entry
def score_additions(
    scorer: Scorer, factor: Factor, children: np.ndarray, families: np.ndarray, scores: np.ndarray
) -> None:
    """Fill `scores[i, v]` with the score of family i plus v, for each v that is not in it."""
    trial = factor.trial
    for index in range(len(children)):
        child, size = np.int64(children[index]), families[index, 0]
        for slot in range(1, size + 1):
            trial[slot] = families[index, slot]
        trial[0] = size + 1
        for variable in range(scores.shape[1]):
            trial[size + 1] = variable  # last, so that the factor of the others is reused
            scores[index, variable] = score_family(scorer, factor, child, trial)[0]
        for slot in range(1, size + 1):
            scores[index, trial[slot]] = np.inf
        scores[index, child] = np.inf


@entry
def solve_families(
    scorer: Scorer,
    factor: Factor,
    children: np.ndarray,
    families: np.ndarray,
    bases: np.ndarray,
    widths: np.ndarray,
    coefficients: np.ndarray,
) -> None:
    """Fill in each family's columns, in all and then by parent, and their coefficients.

    Both arrays must hold zeros, which stay for a family that is too large to be scored.
    """
    for index in range(len(children)):
        child, family, basis = np.int64(children[index]), families[index], bases[index]
        if _score_at(scorer, factor, child, family, basis) == np.inf:
            continue
        lower, solved, size = factor.lower[basis], coefficients[index], 0
        for slot in range(1, family[0] + 1):
            parent = family[slot]
            widths[index, slot] = scorer.width[basis * scorer.curved[child, parent], parent]
            size += widths[index, slot]
        widths[index, 0] = size
        for row in range(size - 1, -1, -1):
            value = lower[size, row]
            for later in range(row + 1, size):
                value -= lower[later, row] * solved[later]
            solved[row] = value * lower[row, row]
