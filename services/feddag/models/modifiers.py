"""Causes that mostly modify another cause's effect, which no additive score would nominate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from feddag.cohort.fields import room_for
from feddag.disclosure.labels import numbered
from feddag.disclosure.noise import LEVEL_BY_NUMBER
from feddag.disclosure.terms import Sums, Terms
from feddag.federation.asking import Asking, summed
from feddag.federation.codec import Field
from feddag.federation.interface import Consortium, SiteData
from feddag.models.blocks import Blocks, OverFamilies
from feddag.models.child import Start
from feddag.models.curves import warp
from feddag.models.families import Families, Family
from feddag.models.pooled import Pooled
from feddag.models.priors import DECISIVE, MODIFIER_PRICE, SCALE_SHARE
from feddag.models.site_columns import SiteColumns
from feddag.tables.parts import chunks

ALL_PAIRS_UP_TO = 40  # variables: beyond that, one of the two must be a parent already
REACH = 1.4  # in normal scores, beyond which a factor is flat
MOST_TRIPLES = 6  # per child
BATCH_CELLS = 1 << 18
SEVERAL = 2.5  # times the noise of a Gram matrix: each factor is summed with many others
LEAST_NOISE = 0.1  # of a child's SD, in the size of a patient's term

Index = tuple[np.ndarray, np.ndarray | int]  # of variables, and of their factors


class Modifiers(OverFamilies):
    """Sums of each child's residual times two bounded factors.

    "products" has a parent's factors with any variable's, and "pairs" any two first factors.
    """

    phase: ClassVar[str] = "modifiers"

    fits: tuple[Start, ...]

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        size, limit = len(self.blocks.widths), 32 * room_for(consortium)
        pairs = size * (size - 1) // 2 if size <= ALL_PAIRS_UP_TO else 0
        return {
            "products": Field((int(self.families.rows[:, 0].sum()), 2, size, 2), limit, 32),
            "pairs": Field((len(self.families), pairs), limit, 32),
        }

    def answer(self, site: SiteData) -> Terms:
        families, columns = self.families.listed(), SiteColumns.of(self.blocks, site)
        products, pairs = (np.zeros(f.shape) for f in self.fields(site.consortium).values())
        left = np.empty((len(families), site.table.rows), np.float32)
        for row, (child, parents), fit in zip(left, families, self.fits, strict=True):
            fitted = columns.prediction(parents, fit.widths, fit.coefficients)
            row[:] = columns.block(child, False)[0] - fitted
        _centre(left)
        noise = np.sqrt(np.einsum("ij,ij->i", left, left) / site.table.rows)
        left *= site.protection.weights
        factors, sizes = _factors(self.blocks, site, columns)
        owners = np.repeat(np.arange(len(families)), self.families.rows[:, 0])
        causes = [parent for _, parents in families for parent in parents]
        first, second = (part[: pairs.shape[1]] for part in np.triu_indices(len(factors), 1))
        step = max(BATCH_CELLS // max(2 * len(causes), len(first), 1), 256)
        for rows in chunks(site.table.rows, step):
            part = np.ascontiguousarray(factors[:, :, rows])
            products += np.tensordot(part[causes] * left[owners, None, rows], part, (2, 2))
            pairs += left[:, rows] @ (part[first, 0] * part[second, 0]).T
        layout, children = self.blocks.layout, self.families.children
        parts, telling = numbered(layout.labels, 2), layout.telling
        noise = (
            np.where(layout.levels[children], 1, noise.clip(LEAST_NOISE)) * site.protection.repeats
        )

        def term(values: np.ndarray, family: np.ndarray, one: Index, other: Index) -> Sums:
            """The weights see to plain numbers."""
            wanted = telling[children[family]] | telling[one[0]] | telling[other[0]]
            size = SEVERAL * wanted * noise[family] * sizes[one] * sizes[other]
            labels = layout.labels[children[family]] + parts[one] + parts[other]
            return Sums(values, labels, size, LEVEL_BY_NUMBER, self.blocks.form)

        edge, mine, variable, theirs = np.indices(products.shape, sparse=True)
        cause = np.array(causes, np.intp)[edge]
        return {
            "products": term(products, owners[edge], (cause, mine), (variable, theirs)),
            "pairs": term(pairs, np.arange(len(families))[:, None], (first, 0), (second, 0)),
        }


def _centre(rows: np.ndarray) -> None:
    """In place. A missing cell becomes 0, and so adds nothing to a sum."""
    if (missing := np.isnan(rows)).any():
        rows[missing] = 0
        rows -= rows.sum(axis=1, keepdims=True) / (~missing).sum(axis=1, keepdims=True).clip(1)
        rows[missing] = 0
    else:
        rows -= rows.mean(axis=1, keepdims=True)


def _factors(blocks: Blocks, site: SiteData, columns: SiteColumns) -> tuple[np.ndarray, np.ndarray]:
    """[variable, 2, row]: a number's flattened normal score and its square, or two levels.

    Also [variable, 2]: what one patient adds.
    """
    factors = np.zeros((len(blocks.widths), 2, site.table.rows), np.float32)
    step = max(BATCH_CELLS // len(factors), 256)
    for rows in chunks(site.table.rows, step):
        factors[:, 0, rows] = warp(blocks.values(site, rows), blocks.knots)
    first, second = factors[:, 0], factors[:, 1]
    first.clip(-REACH, REACH, out=first)
    first *= 1.5 - first**2 / (2 * REACH**2)
    np.multiply(first, first * blocks.smooth[:, None], out=second)
    for variable in np.flatnonzero(blocks.layout.levels).tolist():
        lead = columns.block(variable, False)[:2]
        factors[variable, : len(lead)] = lead
    flat = factors.reshape(-1, site.table.rows)
    _centre(flat)
    spread = np.sqrt(np.einsum("ij,ij->i", flat, flat) / site.table.rows).clip(0.25)
    flat /= spread[:, None]
    used = np.column_stack([blocks.widths > 0, blocks.smooth | (blocks.lead_widths > 1)])
    return factors, used * np.where(blocks.nominal[:, None], 1 / spread.reshape(-1, 2), 1)


@dataclass(frozen=True)
class Modification:
    gains: np.ndarray
    """[child, variable]: about what products with it would gain."""
    triples: list[tuple[int, int, int]]
    """A child and two variables whose product goes with its residual beyond doubt."""


def find_modifiers(
    pooled: Pooled, families: Sequence[Family], barred: np.ndarray
) -> Asking[Modification]:
    """A variable that is `barred[child]` as a parent is not considered."""
    # A curve that was left out would go with products of the parent's relatives.
    score, blocks = pooled.score.with_curves(True), pooled.blocks
    found, scorer = Modification(np.zeros(barred.shape), []), score.scorer
    if not families:
        return found
    listed = Families.of(families)
    sums = yield from summed(Modifiers(blocks=blocks, families=listed, fits=score.starts(families)))
    by_parent = np.split(np.square(sums["products"]).sum(axis=(1, 3)), np.cumsum(listed.rows[:, 0]))
    for at, ((child, parents), fit) in enumerate(zip(families, score.fit(families), strict=True)):
        first = scorer.start[child]
        left = max(scorer.gram[first, first] * np.exp(fit.deviance / scorer.rows), 1e-12)
        if blocks.layout.blur and blocks.layout.telling.any():  # as if one factor were a flag
            size = 1 if blocks.layout.levels[child] else left / scorer.rows
            left += size * (2 * SEVERAL) ** 2 * LEVEL_BY_NUMBER.variance
        weights = ~barred[child] / (left * scorer.inflation[child])
        by_parent[at][np.arange(len(parents)), list(parents)] = 0  # a curve is no product
        own = by_parent[at] * weights - MODIFIER_PRICE
        gains = [(parent, row) for parent, row in zip(parents, own, strict=True)]
        found.gains[child] = own.sum(axis=0).clip(0)
        if len(sums["pairs"][at]):
            both = np.zeros(barred.shape)
            both[np.triu_indices(score.size, 1)] = sums["pairs"][at] ** 2
            both = (both + both.T) * weights * ~barred[child, :, None] - 2 * np.log(score.size)
            gains += enumerate(both)
            found.gains[child] = np.maximum(found.gains[child], both.max(axis=0))
        doubt = 0 if blocks.additive[child] else SCALE_SHARE * fit.deviance**2 / scorer.rows
        least = scorer.edge_price + DECISIVE + doubt
        shown = sorted(
            (-row[v], v, other)
            for other, row in gains
            for v in np.flatnonzero(row > least).tolist()
        )
        found.triples.extend((child, v, other) for _, v, other in shown[:MOST_TRIPLES])
    return found
