"""The moments round: the sum of the sites' centred Gram matrices."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from feddag.cohort.fields import counts, room_for
from feddag.cohort.gram import centred_gram, square, triangle
from feddag.disclosure.columns import Block, Kind
from feddag.disclosure.labels import numbered
from feddag.disclosure.products import Products
from feddag.disclosure.terms import Computed, Tally, Term, Terms
from feddag.federation.codec import Field
from feddag.federation.interface import Consortium, Query, SiteData
from feddag.models.blocks import Blocks
from feddag.models.contributions import Contributions, noise_floors
from feddag.models.gaps import fill_gaps, mean_shift
from feddag.models.site_columns import SiteColumns
from feddag.tables.parts import chunks


def gram_field(columns: int, consortium: Consortium, bits: int = 64) -> Field:
    """The upper triangle of a Gram matrix of columns whose pooled variance is about 1."""
    return Field((columns * (columns + 1) // 2,), bits * room_for(consortium), bits)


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
    weights, weighed = own.site.protection.weights, np.zeros(size)
    for part in parts if gappy else ():
        columns = own.of_rows(part)
        mean += np.nan_to_num(columns) @ weights[part]
        present = (~np.isnan(columns[blocks.start])).astype(np.float32)
        pairs += present @ present.T
        weighed += (present @ weights[part])[blocks.owner]
    held = np.diag(pairs)[blocks.owner]
    mean /= np.where(weighed > 0, weighed, 1)

    def filled(spread: np.ndarray | None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for part in parts:
            columns = own.of_rows(part)
            if gappy:
                columns -= mean[:, None]
                if precision is None:
                    np.nan_to_num(columns, copy=False)
                else:
                    fill_gaps(columns, precision, spread)
            yield columns, weights[part]

    if precision is None:
        return centred_gram(filled(None), size)[0], pairs
    spread = np.zeros((size, size))
    shifted = chosen is None and ((held > 0) & (held < count)).any()
    if shifted:
        total = sum(columns @ shares for columns, shares in filled(spread))
        mean += mean_shift(precision, spread, total * count / weights.sum(), count, held > 0)
    return centred_gram(filled(None if shifted else spread), size)[0] + spread, pairs


def _selection(blocks: Blocks, site: SiteData, contributions: Contributions) -> Term:
    """[variable with gaps, other]: the chi-square, less chance, of its gaps against the other."""
    layout, count = blocks.layout, site.table.rows
    gappy, own = np.flatnonzero(layout.observed < 1), layout.cleaned(site).marginals
    usual = np.where(blocks.on_ranks, 0, (own.mean[layout.source] - layout.centre) / layout.scale)
    usual[list(blocks.centred)] = 0

    def parts() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for rows in chunks(count):
            values = blocks.values(site, rows)
            filled = np.nan_to_num(values - usual[:, None])
            yield np.vstack([np.isnan(values[gappy]), filled]), site.protection.weights[rows]

    # A gap is a level like any other. A variable's levels count as steps here.
    labels, sizes = numbered(layout.labels, 2)[:, ::-1] + np.uint64(1), contributions.sizes
    described = [
        Block(Kind.LEVEL, labels[gappy, 0], np.diag(sizes[gappy])),
        *(
            Block(Kind(k), labels[[v], 1], sizes[[v], None], rows=contributions.rows(v))
            for v, k in enumerate(contributions.kinds)
        ),
    ]
    floors = noise_floors(described) * (layout.blur > 0) / site.protection.sites

    def chi_squares(gram: np.ndarray) -> np.ndarray:
        scales = np.outer(*np.split(gram.diagonal().clip(0) + floors, [len(gappy)]))
        squares = count * gram[: len(gappy), len(gappy) :] ** 2 / (1 + layout.blur)
        return np.where(scales > 1e-9, np.minimum(squares / scales.clip(1e-9), count) - 1, 0)

    gram = centred_gram(parts(), len(gappy) + len(usual))[0]
    return Computed(chi_squares, Products(gram, described, blocks.form, released_whole=False))


class Moments(Query):
    phase: ClassVar[str] = "moments"

    blocks: Blocks
    precision: np.ndarray | None = None
    """The inverse covariance of the columns so far, as a triangle: an EM step for missing cells."""

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        size, gappy = len(self.blocks.widths), int((self.blocks.layout.observed < 1).sum())
        fields = {"gram": gram_field(self.blocks.size, consortium)}
        if self.precision is None:
            fields["association"] = counts(consortium, size * (size + 1) // 2)
        if self.precision is None and gappy:
            fields["pairs"] = fields["association"]
            fields["selection"] = counts(consortium, gappy, size)
        return fields

    def answer(self, site: SiteData) -> Terms:
        blocks, layout = self.blocks, self.blocks.layout
        precision = None if self.precision is None else square(self.precision)
        gram, pairs = site_gram(SiteColumns.of(blocks, site), precision)
        contributions = Contributions(blocks, site.consortium)
        described = contributions.of_all()
        products = Products(gram, described, blocks.form)
        if precision is not None:
            products = Products(
                gram, described, blocks.form + "filled", rows=site.table.rows, filled=True
            )
        kept = ~blocks.withheld if len(layout.withheld) else 1
        reply: Terms = {"gram": Computed(lambda noisy: triangle(noisy * kept), products)}
        if precision is not None:
            return reply
        labels = layout.gap_labels
        counted = Tally(triangle(pairs), triangle(labels[:, None] + labels - np.diag(labels)))
        floors = noise_floors(described) * (layout.blur > 0) / site.protection.sites

        def association(noisy: np.ndarray, rows: np.ndarray) -> np.ndarray:
            """Summed squares show an association whose sign differs by site; products do not."""
            squares = squared_correlations(noisy * kept, blocks, floors)
            return np.asarray(rows.clip(0) * triangle(squares))

        reply["association"] = Computed(association, products, counted)
        if "selection" in self.fields(site.consortium):
            reply |= {"pairs": counted, "selection": _selection(blocks, site, contributions)}
        return reply


def squared_correlations(gram: np.ndarray, blocks: Blocks, floors: np.ndarray) -> np.ndarray:
    """Between the variables' first columns, whose noise has the variance of their `floors`."""
    leads = gram[np.ix_(blocks.start, blocks.start)]
    variance = np.maximum(np.diag(leads), 1e-12) + floors[blocks.start]
    return np.asarray(np.minimum(leads**2 / np.outer(variance, variance), 1))
