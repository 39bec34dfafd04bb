"""A site's test for two levels that it codes the other way round.

Swapping two levels turns the sign of their contrast's association with every other column, and of
the log of their ratio. The evidence is a likelihood ratio of "opposite" to "alike".
"""

import numpy as np

from feddag.cohort.checks.consensus import PRODUCT_NOISE, PRODUCT_TERM, Associations, Swap

# These were chosen on the seeds under 1000 of `python -m benchmarks cohort mistakes`.
EVIDENCE = 5.0  # the log of the likelihood ratio that raises a flag
CLEAR = 2.0  # standard errors, for the other sites' association to count
VARIETY = 0.35  # the SD of an association from site to site, as a share of its size
MOST_PARTNERS = 10
RIDGE = 0.3  # on the partners' correlations, so that near copies count as one
LOGIT_VARIETY = 0.5  # the scale of the log ratio of two levels from site to site
LOGIT_TAILS = 6  # degrees of freedom: hospitals' patients can differ a great deal


def swapped_levels(
    swaps: list[Swap],
    own: Associations,
    rows: int,
    others: np.ndarray,
    other_rows: float,
    balance: np.ndarray,
    noised: bool,
) -> list[int]:
    """The places of the swaps that the site seems to have made.

    `others` are the other sites' products, per row. `balance` is what the levels' shares say.
    """
    mine, variances = own.products / rows, own.variances / rows**2
    noise = noised * PRODUCT_NOISE.variance * (PRODUCT_TERM / other_rows) ** 2
    uncertain = variances * rows / other_rows + noise
    clear = (others**2 > CLEAR**2 * uncertain) & (variances > 0)
    variances = variances + uncertain + (VARIETY * others) ** 2
    expected = np.where(clear, others, 0) / np.sqrt(variances.clip(1e-30))
    seen, found = mine / np.sqrt(variances.clip(1e-30)), list[int]()
    # One swapped flag makes its partners look swapped too, so the likeliest is set aside first.
    while True:
        taken = {swaps[at].variable for at in found}
        hopeful = np.flatnonzero(np.maximum(-2 * expected * seen, 0).sum(1) + balance > EVIDENCE)
        evidence = {
            at: _evidence(expected[at], seen[at], own.partners) + balance[at]
            for at in hopeful.tolist()
            if swaps[at].variable not in taken
        }
        if not evidence or max(evidence.values()) < EVIDENCE:
            return found
        found.append(best := max(evidence, key=evidence.__getitem__))
        expected[:, swaps[best].variable] = 0


def _evidence(expected: np.ndarray, seen: np.ndarray, correlations: np.ndarray) -> float:
    chosen = np.argsort(-np.abs(expected))[: min(MOST_PARTNERS, np.count_nonzero(expected))]
    among = (1 - RIDGE) * correlations[np.ix_(chosen, chosen)] + RIDGE * np.eye(len(chosen))
    return float(-2 * seen[chosen] @ np.linalg.solve(among, expected[chosen]))


def opposition(own: Associations, rows: int, others: np.ndarray, place: int) -> float:
    """How far the others' associations are the opposite of this site's: 1 if all of them are.

    Among few sites, one that swaps also turns the total against an innocent one, but by less.
    """
    errors = np.sqrt(own.variances[place].clip(1e-9))
    mine, theirs = own.products[place] / errors, others[place] * rows / errors
    clear = np.abs(mine) > CLEAR
    return float(-mine[clear] @ theirs[clear] / max(mine[clear] @ mine[clear], 1e-9))


def balance_evidence(own: np.ndarray, others: np.ndarray) -> np.ndarray:
    """From [swap, level] rows at this site and at the others."""
    own, others = own + 0.5, others.clip(0) + 0.5
    mine, theirs = (np.log(rows[:, 0] / rows[:, 1]) for rows in (own, others))
    variance = LOGIT_VARIETY**2 + (1 / own + 1 / others).sum(axis=1)

    def surprise(difference: np.ndarray) -> np.ndarray:
        return (LOGIT_TAILS + 1) / 2 * np.log1p(difference**2 / variance / LOGIT_TAILS)

    return np.asarray(surprise(mine - theirs) - surprise(mine + theirs))
