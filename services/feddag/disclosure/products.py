"""Noise on a Gram matrix, where the rows' weights are not enough.

The weights hide a patient among many others. But a level, the difference of two levels, or a column
with few values can pick out a handful of rows. Such entries get noise in patients, however rare
they are. On the side of the numbers it follows their covariance, so that no near copy or curve
gives a second reading, and no nearly exact relation drowns. Across levels it never does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from feddag.disclosure.bounding import Bounds, symmetric_root
from feddag.disclosure.labels import column_label, numbered
from feddag.disclosure.noise import (
    FEW_ROWS,
    LEVEL_ALONE,
    LEVEL_BY_LEVEL,
    LEVEL_BY_NUMBER,
    SOME_GAPS,
    Amount,
)
from feddag.disclosure.terms import Release, Term
from feddag.errors import Refusal
from feddag.names import name_key

# A column that fewer of the rows hold is thin. Any two others then share a fifth of the rows.
THIN_SHARE = 0.6
CURVE_SIZE = 1.7  # against the line: together, the curves would give several more readings
WAVE_VARIANCE = 0.4
STEEPEST = 4.0  # slope of a wave on its number: a site's few values may lie close together
ALL_ROWS = (1.0, 0)
SPARSE_FROM = 300  # columns


class Kind(IntEnum):
    NUMBER = 0
    GAPPY = 1
    THIN = 2
    LEVEL = 3
    PRODUCT = 4
    """With a level among its factors."""


def pair_amounts(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """[kind, kind]: an `Amount`."""
    amounts = np.array([(0, 0), SOME_GAPS, FEW_ROWS, LEVEL_BY_NUMBER, LEVEL_BY_LEVEL])
    levels = np.minimum.outer(first, second) >= Kind.LEVEL
    return np.asarray(amounts[np.maximum.outer(first, second).clip(max=Kind.LEVEL) + levels])


def _amounts(kinds: np.ndarray, noisy: np.ndarray) -> Amount:
    """[noisy draw, draw]"""
    amounts = pair_amounts(kinds[noisy], kinds)
    # A level's square is a count, and a product's does not depend on the level.
    squares = np.array([(0, 0), SOME_GAPS, FEW_ROWS, LEVEL_ALONE, (0, 0)])
    amounts[np.arange(len(noisy)), noisy] = squares[kinds[noisy]]
    return Amount(*amounts.transpose(2, 0, 1))


class Block(NamedTuple):
    """Adjacent columns of a Gram matrix that come from one variable, or from one product."""

    kind: Kind
    labels: np.ndarray
    loadings: np.ndarray
    """[column, label]: what one patient adds."""
    number: str = ""
    """The name of a number, whose loadings are only a scale: its own covariance shapes them."""
    rows: tuple[float, int] = ALL_ROWS
    """The share of the rows that hold it, and their edition."""


class Tie(NamedTuple):
    """The product of a number and a level, coded -1 or 1. Its sums with the levels of that same
    variable follow from the number's, and so does their noise."""

    product: int
    number: int
    level: int
    levels: np.ndarray
    """These four are columns."""
    shares: np.ndarray


def number_block(name: str, width: int, kind: Kind, size: float) -> Block:
    return Block(
        kind,
        numbered(column_label(name), width),
        size * np.diag([1, *[CURVE_SIZE] * (width - 1)]),
        name_key(name),
    )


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

    def released(self, release: Release) -> np.ndarray:
        protection, size = release.protection, len(self.values)
        if self.released_whole and size > protection.most_columns:
            raise Refusal("rows-per-column", f"{size} columns over {protection.rows} rows")
        return super().released(release)

    def noise(self, release: Release) -> np.ndarray | float:
        kinds = [max(int(block.kind), Kind.THIN * bool(self.condition)) for block in self.blocks]
        if not any(kinds):
            return 0.0
        root, labels, each = self._root(release.protection.bounds, kinds)
        self._follow(root, release.protection.bounds)
        noisy = np.flatnonzero(each)
        pairs = labels[noisy, None] + labels + self.condition
        drawn = release.noise.draw(
            "products", pairs, _amounts(each, noisy), self.form, self._editions(noisy, len(labels))
        )
        drawn[:, noisy] /= 2  # the transpose brings the other half
        spread: Any = root
        if len(root) >= SPARSE_FROM:
            from scipy.sparse import csr_array

            spread = csr_array(root)
        half = spread[:, noisy] @ (spread @ drawn.T).T
        noise = np.asarray(half + half.T)
        # The noise on a level's count acts as patients at the level's own means, who leave its
        # coefficient as it is.
        levels = np.flatnonzero([b.kind == Kind.LEVEL for b in self.blocks for _ in b.loadings])
        own = self.values[levels, levels].clip(0) + np.square(root[levels]).sum(axis=1)
        means = self.values[levels] / own[:, None]
        along = noise[levels, levels] * means.T
        added = along @ means
        added[np.ix_(levels, levels)] *= 1 - np.eye(len(levels))
        noise += added
        for product, number, level, own, shares in self.ties:
            tied = (
                np.where(own == level, 1, -1) * noise[number, own]
                - 2 * shares * noise[number, level]
            )
            noise[product, own] = noise[own, product] = tied
        return noise

    def _follow(self, root: np.ndarray, bounds: Bounds) -> None:
        """In place, for columns that nearly repeat the site's numbers, and so must their noise.

        These are products of numbers, and the filled columns of numbers that the site lacks.
        """
        widths = [len(block.loadings) for block in self.blocks]
        plain = np.repeat([block.kind < Kind.LEVEL for block in self.blocks], widths)
        held = np.repeat([block.number in bounds.place for block in self.blocks], widths)
        own, numbers = plain & ~held, plain & held & (self.values.diagonal() > 0)
        own[0] &= self.filled  # else it is the child of a regression, or its score
        numbers[0] &= self.filled
        if self.rows < 2 or not own.any():
            return
        gram, cross = self.values[np.ix_(numbers, numbers)], self.values[np.ix_(numbers, own)]
        slopes = np.linalg.solve(gram + np.eye(len(gram)), cross).T
        left = symmetric_root((self.values[np.ix_(own, own)] - slopes @ cross) / self.rows)
        draws = np.zeros((own.sum(), root.shape[1]))
        firsts = np.repeat(
            np.cumsum([len(b.labels) for b in self.blocks]) - np.cumsum(widths), widths
        )
        draws[np.arange(len(draws)), (np.arange(len(own)) + firsts)[own]] = self._sizes()[own]
        root[own] = slopes @ root[numbers] + left @ draws

    def _sizes(self) -> np.ndarray:
        return np.concatenate([np.abs(b.loadings).max(axis=1).clip(1) for b in self.blocks])

    def _editions(self, noisy: np.ndarray, draws: int) -> np.ndarray | None:
        """[noisy draw, draw]: that of the rarer column's rows, which are all that an entry has."""
        if (ranked := sorted({ALL_ROWS, *(block.rows for block in self.blocks)})) == [ALL_ROWS]:
            return None
        places, ranks = (
            {rows: at for at, rows in enumerate(ranked)},
            np.full(draws, len(ranked) - 1),
        )
        own = [places[block.rows] for block in self.blocks for _ in block.labels]
        ranks[: len(own)] = 0 if self.condition else own
        editions = np.array([edition for _, edition in ranked], np.uint64)
        return np.asarray(editions[np.minimum.outer(ranks[noisy], ranks)])

    def _root(self, bounds: Bounds, kinds: list[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """[column, draw]: what each draw adds to each column. Also the draws' labels and kinds."""
        widths = [len(block.labels) for block in self.blocks]
        labels, each = [block.labels for block in self.blocks], np.repeat(kinds, widths)
        root, row, leads = np.zeros((len(self.values), sum(widths))), 0, {}
        for block, draw in zip(self.blocks, np.cumsum(widths) - widths, strict=True):
            own = slice(row, row := row + len(block.loadings))
            curved = block.number and len(block.labels) > 1
            shape = _shape(self.values[own, own]) @ block.loadings if curved else block.loadings
            root[own, draw : draw + len(block.labels)] = shape
            if block.number in bounds.place and block.kind != Kind.LEVEL:
                leads[draw] = bounds.place[block.number]
        draws, places = list(leads), list(leads.values())
        if bounds.gram is None or not leads:
            return root, np.concatenate(labels), each
        if self.condition:
            root[:, draws] = root[:, draws] @ symmetric_root(bounds.gram[np.ix_(places, places)])
            return root, np.concatenate(labels), each
        # With the table's other numbers too, an entry's noise is the same whichever are modelled.
        others = np.setdiff1d(np.arange(len(bounds.names)), places, assume_unique=True)
        mixed = root[:, draws] @ bounds.root[places]
        root[:, draws] = mixed[:, places]
        unseen = np.array([column_label(bounds.names[at]) for at in others.tolist()], np.uint64)
        return (
            np.hstack([root, mixed[:, others]]),
            np.concatenate([*labels, numbered(unseen, 1).ravel()]),
            np.append(each, np.zeros(len(others), int)),
        )


def _shape(gram: np.ndarray) -> np.ndarray:
    """A root of the covariance of a number and its curves, in which the number has variance 1."""
    # The first curves are waves, whose variance is about the same however few or close the values.
    rows = gram.diagonal()[1:5].mean() / WAVE_VARIANCE
    if not gram[0, 0] > 1e-9 < rows:
        return np.eye(len(gram))
    try:
        root = np.linalg.cholesky(gram / rows + np.diag(1e-6 * gram.diagonal() / rows + 1e-12))
    except np.linalg.LinAlgError:  # rounding, in a Gram matrix of very few rows
        return np.eye(len(gram))
    root[:, 0] /= root[0, 0]
    root[1:, 0] /= max(1, np.abs(root[1:5, 0]).max() / STEEPEST)
    return root
