"""The columns of a Gram matrix, and how independent draws are spread over them.

On the side of the numbers noise follows their covariance, so that no near copy or curve gives a
second reading, and no nearly exact relation drowns. Across levels it never does.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from feddag.disclosure.bounding import Bounds, symmetric_root
from feddag.disclosure.labels import column_label, numbered
from feddag.names import name_key

# A column that fewer of the rows hold is thin. Any two others then share a fifth of the rows.
THIN_SHARE = 0.6
CURVE_SIZE = 1.7  # against the line: together, the curves would give several more readings
WAVE_VARIANCE = 0.4
STEEPEST = 4.0  # slope of a wave on its number: a site's few values may lie close together
ALL_ROWS = (1.0, 0)


class Kind(IntEnum):
    NUMBER = 0
    GAPPY = 1
    THIN = 2
    LEVEL = 3
    PRODUCT = 4
    """With a level among its factors."""
    DISTINCT = 5
    """A level with no gap and no near twin, summed over all rows. Only its draws have this kind."""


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
    distinct: bool = False

    def kind_of_draws(self, subset: bool) -> Kind:
        """Over a `subset` of the rows, every number counts as thin, and no level as distinct."""
        if subset:
            return max(self.kind, Kind.THIN)
        return Kind.DISTINCT if self.distinct else self.kind


def number_block(name: str, width: int, kind: Kind, size: float) -> Block:
    return Block(
        kind,
        numbered(column_label(name), width),
        size * np.diag([1, *[CURVE_SIZE] * (width - 1)]),
        name_key(name),
    )


class Draws(NamedTuple):
    root: np.ndarray
    """[column, draw]: what each draw adds to each column."""
    labels: np.ndarray
    kinds: np.ndarray


def draws_for(gram: np.ndarray, blocks: Sequence[Block], bounds: Bounds, subset: bool) -> Draws:
    widths = [len(block.labels) for block in blocks]
    labels = np.concatenate([block.labels for block in blocks])
    kinds = np.repeat([block.kind_of_draws(subset) for block in blocks], widths)
    root, row, leads = np.zeros((len(gram), len(labels))), 0, {}
    for block, draw in zip(blocks, np.cumsum(widths) - widths, strict=True):
        own = slice(row, row := row + len(block.loadings))
        curved = block.number and len(block.labels) > 1
        shape = _shape(gram[own, own]) @ block.loadings if curved else block.loadings
        root[own, draw : draw + len(block.labels)] = shape
        if block.number in bounds.place and block.kind != Kind.LEVEL:
            leads[draw] = bounds.place[block.number]
    draws, places = list(leads), list(leads.values())
    if bounds.gram is None or not leads:
        return Draws(root, labels, kinds)
    if subset:
        root[:, draws] = root[:, draws] @ symmetric_root(bounds.gram[np.ix_(places, places)])
        return Draws(root, labels, kinds)
    # With the table's other numbers too, an entry's noise is the same whichever are modelled.
    others = np.setdiff1d(np.arange(len(bounds.names)), places, assume_unique=True)
    mixed = root[:, draws] @ bounds.root[places]
    root[:, draws] = mixed[:, places]
    unseen = np.array([column_label(bounds.names[at]) for at in others.tolist()], np.uint64)
    return Draws(
        np.hstack([root, mixed[:, others]]),
        np.append(labels, numbered(unseen, 1)),
        np.append(kinds, np.zeros(len(others), int)),
    )


def follow(
    root: np.ndarray,
    gram: np.ndarray,
    rows: int,
    blocks: Sequence[Block],
    bounds: Bounds,
    first: int,
) -> None:
    """In place, for columns that nearly repeat the site's numbers, and so must their noise.

    These are products of numbers, and the filled columns of numbers that the site lacks. Columns
    before the `first` take no part.
    """
    widths = [len(block.loadings) for block in blocks]
    plain = np.repeat([b.kind < Kind.LEVEL for b in blocks], widths) & (
        np.arange(len(gram)) >= first
    )
    held = np.repeat([block.number in bounds.place for block in blocks], widths)
    own, numbers = plain & ~held, plain & held & (gram.diagonal() > 0)
    if rows < 2 or not own.any():
        return
    among, cross = gram[np.ix_(numbers, numbers)], gram[np.ix_(numbers, own)]
    slopes = np.linalg.solve(among + np.eye(len(among)), cross).T
    left = symmetric_root((gram[np.ix_(own, own)] - slopes @ cross) / rows)
    offsets = np.repeat(np.cumsum([len(b.labels) - len(b.loadings) for b in blocks]), widths)
    sizes = np.concatenate([np.abs(block.loadings).max(axis=1).clip(1) for block in blocks])
    root[own] = slopes @ root[numbers]
    root[np.ix_(own, np.flatnonzero(own) + offsets[own])] += left * sizes[own]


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
