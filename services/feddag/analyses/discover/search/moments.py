"""The moments round: the sum of the sites' centred Gram matrices."""

from typing import ClassVar

import numpy as np

from feddag.analyses.discover.search.design import Design
from feddag.analyses.discover.search.gaps import expected_gram, mean_shift
from feddag.cohort.filling import CHUNK_ROWS
from feddag.federation.codec import Arrays, Field
from feddag.federation.interface import Consortium, Query, SiteData


def gram_field(columns: int, consortium: Consortium) -> Field:
    """The upper triangle of a Gram matrix of columns whose pooled variance is about 1."""
    return Field((columns * (columns + 1) // 2,), 64 * consortium.rows)


def triangle(matrix: np.ndarray) -> np.ndarray:
    return matrix[~np.tri(len(matrix), k=-1, dtype=bool)]


def square(entries: np.ndarray) -> np.ndarray:
    size = int(np.sqrt(2 * len(entries)))
    matrix, upper = np.empty((size, size)), ~np.tri(size, k=-1, dtype=bool)
    matrix[upper] = matrix.T[upper] = entries
    return matrix


def site_gram(
    design: Design,
    site: SiteData,
    rows: int,
    precision: np.ndarray | None = None,
    chosen: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the site's centred Gram matrix, and the rows behind each pair of variables.

    A missing cell adds nothing, or with `precision`, what the row's other cells lead one to expect.
    """
    count = site.table.rows if chosen is None else len(chosen)
    spans = [slice(at, at + CHUNK_ROWS) for at in range(0, count, CHUNK_ROWS)]
    chunks = [span if chosen is None else chosen[span] for span in spans]
    size, gappy = design.size, design.layout.observed < 1
    mean = np.zeros(size)
    pairs = np.full((len(gappy), len(gappy)), 0.0 if gappy.any() else count)

    def about(mean: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Merge the chunks' centred moments (Chan et al. 1979); one chunk needs no correction."""
        gram, spread, total, seen = (
            np.zeros((size, size)),
            np.zeros((size, size)),
            np.zeros(size),
            0,
        )
        for chunk in chunks:
            columns = design.columns(design.values(site, chunk), rows)
            if gappy.any():
                columns -= mean[:, None]
                if precision is None:
                    np.nan_to_num(columns, copy=False)
                else:
                    spread += expected_gram(columns, precision)
            added, centre = columns.shape[1], columns.mean(axis=1)
            columns -= centre[:, None]
            if seen:
                shift = (centre - total / seen) * np.sqrt(seen * added / (seen + added))
                gram += np.outer(shift, shift)
                gram += columns @ columns.T
            else:
                gram = columns @ columns.T
            total, seen = total + added * centre, seen + added
        return gram, spread, total

    if gappy.any():
        for chunk in chunks:
            values = design.values(site, chunk)
            mean += np.nansum(design.columns(values, rows), axis=1)
            present = (~np.isnan(values)).astype(np.float32)
            pairs += present @ present.T
        mean /= np.maximum(np.diag(pairs), 1)[design.owner]
    gram, spread, total = about(mean)
    if precision is not None:
        held = np.diag(pairs)[design.owner] > 0
        if chosen is None and (np.diag(pairs)[design.owner][held] < count).any():
            gram, spread, total = about(mean + mean_shift(precision, spread, total, count, held))
        gram += spread
    return gram, pairs


class Moments(Query):
    phase: ClassVar[str] = "moments"

    design: Design
    precision: np.ndarray | None = None
    """The inverse covariance of the columns so far, as a triangle: an EM step for missing cells."""

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        layout = self.design.layout
        fields = {"gram": gram_field(self.design.size, consortium)}
        pairs = (len(layout.variables) * (len(layout.variables) + 1) // 2,)
        if self.precision is None:
            fields["association"] = Field(pairs, consortium.rows, 32)
            if (layout.observed < 1).any():
                fields["pairs"] = Field(pairs, consortium.rows, 32)
        return fields

    def answer(self, site: SiteData) -> Arrays:
        design = self.design
        design.check(site.consortium)
        precision = None if self.precision is None else square(self.precision)
        gram, pairs = site_gram(design, site, site.consortium.rows, precision)
        if len(design.layout.withheld):
            gram[design.withheld] = 0
        # Summed squares show an association whose sign differs by site; summed products do not.
        plain = gram[np.ix_(design.start, design.start)]
        variance = np.maximum(np.diag(plain), 1e-12)
        association = pairs * np.minimum(plain**2 / np.outer(variance, variance), 1)
        return {
            "gram": triangle(gram),
            "association": triangle(association),
            "pairs": triangle(pairs),
        }
