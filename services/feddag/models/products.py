"""Causes that act jointly: products of up to three factors of each."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations, product

import numpy as np

from feddag.kernels import entry
from feddag.models.blocks import Blocks
from feddag.models.curves import power_reach, warp

FACTORS = 3
SMOOTH = 0  # in place of a number of factors
MOST_IN_PAIRS = 9
MOST_IN_TRIPLES = 6
# The harmonics that a pair of smooth numbers multiplies. They follow the ranks, so only the product
# of the values themselves, harmonic 0, can follow long tails.
SMOOTH_PAIR = ((0, 0), (1, 1), (1, 2), (2, 1), (2, 2))
BY_LEVEL = (0, 2)  # a level changes a number's slope, and its bend


@dataclass(frozen=True)
class ProductColumns:
    """Product columns over some members, in groups by the members that they multiply."""

    groups: tuple[tuple[int, ...], ...]
    sizes: np.ndarray
    factors: np.ndarray
    """[column, 3]: rows of a matrix that holds ones, then each member's `FACTORS`."""
    degrees: np.ndarray


def products_of(blocks: Blocks, members: tuple[int, ...]) -> ProductColumns:
    counts = np.where(blocks.smooth, SMOOTH, blocks.lead_widths.clip(max=FACTORS))
    return _products(tuple(counts[list(members)].tolist()))


@cache
def _products(counts: tuple[int, ...]) -> ProductColumns:
    terms: dict[tuple[int, ...], tuple[tuple[int, ...], ...]] = {}
    for pair in combinations(range(min(len(counts), MOST_IN_PAIRS)), 2):
        each = [range(counts[member]) or BY_LEVEL for member in pair]
        terms[pair] = tuple(product(*each)) if any(counts[m] for m in pair) else SMOOTH_PAIR
    smooth = [member for member, count in enumerate(counts) if count == SMOOTH]
    terms |= dict.fromkeys(combinations(smooth[:MOST_IN_TRIPLES], 3), ((1, 1, 1),))
    columns = [list(zip(group, term, strict=True)) for group in terms for term in terms[group]]
    rows = [[*(1 + FACTORS * member + k for member, k in column), 0][:3] for column in columns]
    return ProductColumns(
        tuple(terms),
        np.array([len(each) for each in terms.values()], np.int32),
        np.array(rows, np.int64).reshape(-1, 3),
        np.array([sum(1 if counts[m] else max(k, 1) for m, k in column) for column in columns]),
    )


def factors(blocks: Blocks, variable: int, lead: np.ndarray, rows: int) -> np.ndarray:
    """[FACTORS, row], from a variable's lead columns. All are bounded, so no row dominates.

    A smooth number has its capped value and two orthonormal cosines of its rank; a level, -1 or 1.
    """
    from scipy.special import ndtr

    found, cap = np.zeros((FACTORS, lead.shape[1]), np.float32), power_reach(rows)
    if blocks.nominal[variable]:
        found[: len(lead)] = 2 * lead[:FACTORS] - 1
    elif blocks.ordinal[variable]:
        found[0] = lead[0].clip(-cap, cap) - blocks.middle(variable)
    else:
        found[0] = lead[0].clip(-cap, cap)
    if blocks.smooth[variable]:
        angles = np.pi * ndtr(warp(lead, blocks.knots[[variable]])[0]).astype(np.float32)
        found[1:] = np.sqrt(2) * np.cos([angles, 2 * angles])
    return found


@entry
def multiply(base: np.ndarray, factors: np.ndarray, into: np.ndarray) -> None:
    for column in range(len(factors)):
        first, second, third = factors[column, 0], factors[column, 1], factors[column, 2]
        for row in range(base.shape[1]):
            into[column, row] = base[first, row] * base[second, row] * base[third, row]
