"""The moments round: the sum of the sites' centred Gram matrices."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from feddag.cohort.gram import centred_gram, chunks, square, triangle
from feddag.federation.codec import Arrays, Field
from feddag.federation.interface import Consortium, Query, SiteData
from feddag.models.blocks import Blocks
from feddag.models.gaps import expected_gram, mean_shift
from feddag.models.site_columns import SiteColumns


def gram_field(columns: int, consortium: Consortium, bits: int = 64) -> Field:
    """The upper triangle of a Gram matrix of columns whose pooled variance is about 1."""
    return Field((columns * (columns + 1) // 2,), 64 * consortium.rows, bits)


def site_gram(
    own: SiteColumns, precision: np.ndarray | None = None, chosen: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the site's centred Gram matrix, and the rows behind each pair of variables.

    A missing cell adds nothing, or with `precision`, what the row's other cells lead one to expect.
    """
    blocks, count = own.blocks, own.site.table.rows if chosen is None else len(chosen)
    parts = [span if chosen is None else chosen[span] for span in chunks(count)]
    size, gappy = blocks.size, (blocks.layout.observed < 1).any()
    mean, pairs = np.zeros(size), np.full((len(blocks.widths),) * 2, 0.0 if gappy else count)
    for columns in map(own.of_rows, parts if gappy else ()):
        mean += np.nansum(columns, axis=1)
        present = (~np.isnan(columns[blocks.start])).astype(np.float32)
        pairs += present @ present.T
    held = np.diag(pairs)[blocks.owner]
    mean /= np.maximum(held, 1)

    def filled(about: np.ndarray, spread: np.ndarray) -> Iterator[tuple[np.ndarray, None]]:
        for columns in map(own.of_rows, parts):
            if gappy:
                columns -= about[:, None]
                if precision is None:
                    np.nan_to_num(columns, copy=False)
                else:
                    spread += expected_gram(columns, precision)
            yield columns, None

    spread = np.zeros((size, size) if precision is not None else ())
    gram, centre = centred_gram(filled(mean, spread), size)
    if precision is not None and chosen is None and ((held > 0) & (held < count)).any():
        mean += mean_shift(precision, spread, centre * count, count, held > 0)
        spread[:] = 0
        gram = centred_gram(filled(mean, spread), size)[0]
    return gram if precision is None else gram + spread, pairs


def _selection(blocks: Blocks, site: SiteData) -> np.ndarray:
    """[variable with gaps, other]: the chi-square, less chance, of its gaps against the other."""
    gappy, count = np.flatnonzero(blocks.layout.observed < 1), site.table.rows
    own = blocks.layout.cleaned(site).marginals.mean[blocks.layout.source]
    usual = np.where(blocks.on_ranks, 0, (own - blocks.layout.centre) / blocks.layout.scale)
    usual[list(blocks.centred)] = 0

    def parts() -> Iterator[tuple[np.ndarray, None]]:
        for rows in chunks(count):
            values = blocks.values(site, rows)
            yield np.vstack([np.isnan(values[gappy]), np.nan_to_num(values - usual[:, None])]), None

    gram = centred_gram(parts(), len(gappy) + len(usual))[0]
    scales = np.outer(*np.split(np.diag(gram), [len(gappy)]))
    squares = count * gram[: len(gappy), len(gappy) :] ** 2
    return np.where(scales > 1e-9, np.minimum(squares / scales.clip(1e-9), count) - 1, 0)


class Moments(Query):
    phase: ClassVar[str] = "moments"

    blocks: Blocks
    precision: np.ndarray | None = None
    """The inverse covariance of the columns so far, as a triangle: an EM step for missing cells."""

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        size, gappy = len(self.blocks.widths), int((self.blocks.layout.observed < 1).sum())
        fields = {"gram": gram_field(self.blocks.size, consortium)}
        if self.precision is None:
            fields["association"] = Field((size * (size + 1) // 2,), consortium.rows, 32)
        if self.precision is None and gappy:
            fields["pairs"] = fields["association"]
            fields["selection"] = Field((gappy, size), consortium.rows, 32)
        return fields

    def answer(self, site: SiteData) -> Arrays:
        blocks = self.blocks
        blocks.check(site.consortium)
        precision = None if self.precision is None else square(self.precision)
        gram, pairs = site_gram(SiteColumns.of(blocks, site), precision)
        if len(blocks.layout.withheld):
            gram[blocks.withheld] = 0
        reply = {"gram": triangle(gram)}
        if precision is None:
            # Summed squares show an association whose sign differs by site; summed products do not.
            reply["association"] = triangle(pairs * squared_correlations(gram, blocks))
        if "selection" in self.fields(site.consortium):
            reply |= {"pairs": triangle(pairs), "selection": _selection(blocks, site)}
        return reply


def squared_correlations(gram: np.ndarray, blocks: Blocks) -> np.ndarray:
    """Between the variables' first columns."""
    leads = gram[np.ix_(blocks.start, blocks.start)]
    variance = np.maximum(np.diag(leads), 1e-12)
    return np.asarray(np.minimum(leads**2 / np.outer(variance, variance), 1))
