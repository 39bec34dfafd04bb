"""What moments cannot give: how a fit serves each site, and the shape of its residuals."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from feddag.disclosure.labels import label, numbered
from feddag.disclosure.terms import Sums, Term, Terms
from feddag.federation.asking import Asking, summed
from feddag.federation.codec import Arrays, Field
from feddag.federation.interface import Consortium, SiteData
from feddag.models.blocks import Blocks, OverFamilies
from feddag.models.child import Start
from feddag.models.families import Families, Family
from feddag.models.family_terms import scores_of
from feddag.models.gram_score import GramScore
from feddag.models.own_model import own_model
from feddag.models.shape import Shape, shape_of, uneven_gain
from feddag.models.site_columns import SiteColumns
from feddag.models.site_scores import bounded, score_field

FIGURES = ("own", "given", "shape", "plain_shape", "uneven")
FEWEST_ROWS = 10  # a site's residuals say nothing with fewer
SHAPE_TERM = 0.7


class Residuals(OverFamilies):
    """How well given fits, or else the sites' own, serve children that are numbers."""

    phase: ClassVar[str] = "residuals"

    fits: tuple[Start, ...] | None
    figures: tuple[str, ...]
    """Those of `FIGURES` that are wanted: the scores of the site's own fit and of the given one,
    the shapes of the residuals and of the child, and how uneven the residuals' spread is."""

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        field = score_field(consortium, len(self.families))
        return {name: field for name in FIGURES if name in self.figures}

    def answer(self, site: SiteData) -> Terms:
        families, blocks, fits = self.families.listed(), self.blocks, self.fits
        reply = {name: np.zeros(len(families)) for name in FIGURES}
        if fits is None or {"own", "given"} & set(self.figures):
            # Where a family has gaps, a given fit is compared with a refit, not with this model.
            own = own_model(site, blocks, self.families, gaps_count=fits is None)
            reply["own"] = own.score.packed(self.families.children, self.families.rows)[0]
        if fits is None:
            columns, fits = own.columns.again(), own.score.starts(families)
        else:
            columns = SiteColumns.of(blocks, site)
        plain_shapes: dict[int, Shape] = {}
        kept = site.protection.ordinary
        weights = site.protection.weights[kept]
        for index, ((child, parents), fit) in enumerate(zip(families, fits, strict=True)):
            if blocks.layout.levels[child]:
                continue
            target = columns.block(child, False)[0, kept]
            fitted = columns.prediction(parents, fit.widths, fit.coefficients)[kept]
            if child not in plain_shapes:
                plain_shapes[child] = shape_of(target)
            left, whole = shape_of(residual := target - fitted), plain_shapes[child]
            # Without rows here to tell the two apart, the given fit is as good as the site's own.
            reply["given"][index] = reply["own"][index]
            if left.rows < FEWEST_ROWS or not whole.variance > 1e-12:
                continue
            reply["shape"][index], reply["plain_shape"][index] = left.departure, whole.departure
            if parents and "uneven" in self.figures:
                reply["uneven"][index] = uneven_gain(residual, target - residual, left.rows)
            if left.rows == len(target):
                share = max(_squares(residual, weights) / _squares(target, weights), 1e-13)
                reply["given"][index] = left.rows * np.log(share)
            elif parents and "given" in self.figures:
                # The own score counts incomplete rows too, so compare on the complete ones.
                used = [
                    columns.block(p, True)[:w, kept]
                    for p, w in zip(parents, fit.widths, strict=True)
                ]
                held = ~np.isnan(residual)
                reply["given"][index] += _refit_gain(np.vstack(used)[:, held], residual[held])
        return {
            name: self._term(name, bounded(reply[name], site), site)
            for name in self.fields(site.consortium)
        }

    def _term(self, figure: str, values: np.ndarray, site: SiteData) -> Term:
        layout, form = self.blocks.layout, self.blocks.form
        if figure in ("own", "given"):
            return scores_of(values, layout, self.families, form + figure)
        parents = self.families.parents_label(layout.labels)
        children = numbered(layout.labels, 1)[self.families.children, 0]
        shape = label("uneven" if figure == "uneven" else "shape")
        labels = children + shape + parents * (figure != "plain_shape")
        # A row's term in a shape's gain is less than in a score, and its weight does not count.
        return Sums(values, labels, SHAPE_TERM * site.protection.repeats**0.5)


def _squares(values: np.ndarray, weights: np.ndarray) -> float:
    return float(weights @ np.square(values - np.average(values, weights=weights)))


def _refit_gain(columns: np.ndarray, residual: np.ndarray) -> float:
    """What the site would gain by its own coefficients, less their price."""
    columns = np.vstack([np.ones(len(residual)), columns])
    rows, price = len(residual), (len(columns) - 1) * np.log(len(residual))
    if rows < 3 * len(columns) or not residual.var():
        return -float(price)
    left = residual - np.linalg.lstsq(columns.T, residual)[0] @ columns
    return float(-rows * np.log(max(left.var() / residual.var(), 1e-13)) - price)


def try_at_sites(
    blocks: Blocks, families: Sequence[Family], pooled: GramScore | None, *figures: str
) -> Asking[Arrays]:
    """Have the sites try the `pooled` fits of these families, or without that, their own."""
    if not families:
        return {name: np.zeros(0) for name in figures}
    fits = None if pooled is None else pooled.starts(families)
    listed = Families.of(families)
    return (
        yield from summed(Residuals(blocks=blocks, families=listed, fits=fits, figures=figures))
    )
