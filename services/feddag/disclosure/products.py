"""Noise on a Gram matrix, where the rows' weights are not enough.

The weights hide a patient among many others. But a level, the difference of two levels, or a column
with few values can pick out a handful of rows. Such entries get noise in patients, however rare
they are.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from feddag.disclosure.columns import ALL_ROWS, Block, Kind, draws_for, follow
from feddag.disclosure.noise import (
    DISTINCT_BY_DISTINCT,
    DISTINCT_BY_NUMBER,
    FEW_ROWS,
    LEVEL_ALONE,
    LEVEL_BY_LEVEL,
    LEVEL_BY_NUMBER,
    SOME_GAPS,
    Amount,
)
from feddag.disclosure.terms import Release, Term
from feddag.errors import Refusal

SPARSE_FROM = 300  # columns


def pair_amount(one: Kind, other: Kind) -> Amount:
    low, high = sorted((one, other))
    if high == Kind.DISTINCT and low in (Kind.NUMBER, Kind.DISTINCT):
        return DISTINCT_BY_DISTINCT if low else DISTINCT_BY_NUMBER
    if high >= Kind.LEVEL:
        return LEVEL_BY_LEVEL if low >= Kind.LEVEL else LEVEL_BY_NUMBER
    return (Amount(0, 0), SOME_GAPS, FEW_ROWS)[high]


AMOUNTS = np.array([[pair_amount(one, other) for other in Kind] for one in Kind])
VARIANCES = np.square(AMOUNTS).sum(axis=2)


def pair_amounts(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """[kind, kind]: an `Amount`."""
    return np.asarray(AMOUNTS[np.ix_(first, second)])


def _amounts(kinds: np.ndarray, noisy: np.ndarray) -> Amount:
    """[noisy draw, draw]"""
    amounts = pair_amounts(kinds[noisy], kinds)
    # A level's square is a count, and a product's does not depend on the level.
    squares = np.array([(0, 0), SOME_GAPS, FEW_ROWS, LEVEL_ALONE, (0, 0), LEVEL_ALONE])
    amounts[np.arange(len(noisy)), noisy] = squares[kinds[noisy]]
    return Amount(*amounts.transpose(2, 0, 1))


class Tie(NamedTuple):
    """The product of a number and a level, coded -1 or 1. Its sums with the levels of that same
    variable follow from the number's, and so does their noise."""

    product: int
    number: int
    level: int
    levels: np.ndarray
    """These four are columns."""
    shares: np.ndarray


@dataclass(frozen=True, eq=False)
class Products(Term):
    """The centred Gram matrix of the rows with their weights."""

    blocks: Sequence[Block]
    form: str | None
    condition: np.uint64 = np.uint64(0)  # noqa: RUF009
    """The label of the rows, unless they are all. Two such sets may differ by one patient."""
    ties: Sequence[Tie] = ()
    rows: int = 0
    """The site's rows in the sum, if it has products or filled cells."""
    filled: bool = False
    released_whole: bool = True
    share: float = 1.0
    """A factor on the site's noise, where not all sites add it."""

    def released(self, release: Release) -> np.ndarray:
        protection, size = release.protection, len(self.values)
        if self.released_whole and size > protection.most_columns:
            raise Refusal("rows-per-column", f"{size} columns over {protection.rows} rows")
        return super().released(release)

    def noise(self, release: Release) -> np.ndarray | float:
        if not self.share or not (self.condition or any(block.kind for block in self.blocks)):
            return 0.0
        bounds = release.protection.bounds
        root, labels, kinds = draws_for(self.values, self.blocks, bounds, bool(self.condition))
        # In a regression the first column is the child's, or its score.
        follow(root, self.values, self.rows, self.blocks, bounds, first=int(not self.filled))
        noisy = np.flatnonzero(kinds)
        pairs, editions = (
            labels[noisy, None] + labels + self.condition,
            self._editions(noisy, len(labels)),
        )
        drawn = release.noise.draw("products", pairs, _amounts(kinds, noisy), self.form, editions)
        drawn[:, noisy] /= 2  # the transpose brings the other half
        spread: Any = root
        if len(root) >= SPARSE_FROM:
            from scipy.sparse import csr_array

            spread = csr_array(root)
        half = spread[:, noisy] @ (spread @ drawn.T).T
        noise = np.asarray(half + half.T)
        noise += self._at_own_means(noise.diagonal(), np.square(root).sum(axis=1))
        for product, number, level, own, shares in self.ties:
            signs = np.where(own == level, 1, -1)
            tied = signs * noise[number, own] - 2 * shares * noise[number, level]
            noise[product, own] = noise[own, product] = tied
        return self.share * noise

    def _at_own_means(self, counts: np.ndarray, terms: np.ndarray) -> np.ndarray:
        """Make the noise on a level's count act as patients at its means, who leave its slope."""
        levels = np.flatnonzero([b.kind == Kind.LEVEL for b in self.blocks for _ in b.loadings])
        means = self.values[levels] / (self.values[levels, levels].clip(0) + terms[levels])[:, None]
        added = counts[levels] * means.T @ means
        added[levels, levels] = 0
        return np.asarray(added)

    def _editions(self, noisy: np.ndarray, draws: int) -> np.ndarray | None:
        """[noisy draw, draw]: that of the rarer column's rows, which are all that an entry has."""
        if (ranked := sorted({ALL_ROWS, *(block.rows for block in self.blocks)})) == [ALL_ROWS]:
            return None
        places = {rows: at for at, rows in enumerate(ranked)}
        own = [places[block.rows] for block in self.blocks for _ in block.labels]
        ranks = np.full(draws, len(ranked) - 1)
        ranks[: len(own)] = 0 if self.condition else own
        editions = np.array([edition for _, edition in ranked], np.uint64)
        return np.asarray(editions[np.minimum.outer(ranks[noisy], ranks)])
