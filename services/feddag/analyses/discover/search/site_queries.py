"""What moments cannot give: the sites' own scores, and the shape of their residuals."""

from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from feddag.analyses.discover.search.design import Design
from feddag.analyses.discover.search.families import Families, Family, plus
from feddag.analyses.discover.search.own_model import own_model
from feddag.analyses.discover.search.shape import Shape, shape_of, uneven_gain
from feddag.federation.codec import Arrays, Field
from feddag.federation.interface import Consortium, Query, SiteData

BLANKET_STEPS = 8
RESIDUAL_FIGURES = ("own", "given", "shape", "plain_shape", "uneven")
SCORE_LIMIT = 1e3  # per row; a family that cannot be scored costs this much


def score_field(consortium: Consortium, *shape: int) -> Field:
    return Field(shape, SCORE_LIMIT * consortium.rows)


def bounded(scores: np.ndarray, site: SiteData) -> np.ndarray:
    return scores.clip(-SCORE_LIMIT * site.table.rows, SCORE_LIMIT * site.table.rows)


def _holds_all(site: SiteData, design: Design) -> bool:
    return bool(design.layout.cleaned(site).observed.all())


class BlanketVotes(Query):
    """Each site picks each variable's best predictors, one by one, and votes for them."""

    phase: ClassVar[str] = "votes"

    design: Design

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        return {"votes": Field((len(self.design.widths),) * 2, 1, 16)}

    def answer(self, site: SiteData) -> Arrays:
        score = own_model(site, self.design).score
        votes = np.zeros((score.size, score.size))
        growing: list[Family] = [(child, ()) for child in range(score.size)]
        for _ in range(BLANKET_STEPS if _holds_all(site, self.design) else 0):
            picks = zip(growing, score.gains(growing), strict=True)
            growing = []
            for (child, parents), gains in picks:
                if gains[best := int(gains.argmax())] > 0:
                    votes[child, best] = 1
                    growing.append((child, plus(parents, best)))
        return {"votes": votes}


class OverFamilies(Query):
    design: Design
    families: Families

    @model_validator(mode="after")
    def _check_variables(self) -> Self:
        self.families.check(len(self.design.widths))
        return self


class SiteScores(OverFamilies):
    """The families' scores under each site's own mechanisms."""

    phase: ClassVar[str] = "site scores"

    scanned: int = 0
    """For this many leading families, also the gain of every possible further parent."""

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        return {
            "scores": score_field(consortium, len(self.families)),
            "gains": score_field(consortium, self.scanned, len(self.design.widths)),
        }

    def answer(self, site: SiteData) -> Arrays:
        score = own_model(site, self.design).score
        scores = score.packed(self.families.children, self.families.rows)[0]
        gains = score.gains(self.families.listed(self.scanned))
        counted = _holds_all(site, self.design)
        return {"scores": counted * bounded(scores, site), "gains": counted * bounded(gains, site)}


class Residuals(OverFamilies):
    """How well given fits, or else the sites' own, serve continuous children at each site."""

    phase: ClassVar[str] = "residuals"

    fits: tuple[np.ndarray, ...] | None = None
    """Per family, coefficients of the leading columns of each parent's block, a row per parent."""

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        field = score_field(consortium, len(self.families))
        return dict.fromkeys(RESIDUAL_FIGURES, field)

    def answer(self, site: SiteData) -> Arrays:
        own, families = own_model(site, self.design, self.families), self.families.listed()
        scores, bases = own.score.packed(self.families.children, self.families.rows)
        design, rows, fits = self.design, site.consortium.rows, self.fits
        if fits is None:
            design, rows = own.design, site.table.rows
            fits = tuple(map(own.score.fit_by_parent, families, bases))
        reply = {name: np.zeros(len(families)) for name in RESIDUAL_FIGURES}
        plain_shapes: dict[int, Shape] = {}
        least = 2 * site.consortium.floors.min_count
        for index, ((child, parents), fit) in enumerate(zip(families, fits, strict=True)):
            if design.layout.levels[child]:
                continue
            values = np.array(list(design.each_column(site, (child, *parents))))
            target, residual = values[0], design.residual(values, rows, parents, fit)
            if child not in plain_shapes:
                plain_shapes[child] = shape_of(target)
            left, whole = shape_of(residual), plain_shapes[child]
            held = ~np.isnan(residual)
            variance = whole.variance if left.rows in (0, whole.rows) else target[held].var()
            if left.rows >= least and variance > 0:
                reply["given"][index] = len(held) * np.log(max(left.variance / variance, 1e-13))
                if left.rows < len(held):
                    # The own score counts incomplete rows too, so compare on the complete ones.
                    used = design.columns(values[1:, held], rows, parents, fit.shape[1])
                    refit = _refit_gain(used, residual[held])
                    reply["given"][index] = scores[index] + refit
                reply["shape"][index], reply["plain_shape"][index] = left.departure, whole.departure
                if parents:
                    reply["uneven"][index] = uneven_gain(residual, target - residual, left.rows)
            elif parents:
                reply["given"][index] = scores[index]  # no rows here to tell the two apart
        return {name: bounded(v, site) for name, v in (reply | {"own": scores}).items()}


def _refit_gain(columns: np.ndarray, residual: np.ndarray) -> float:
    """What the site would gain by its own coefficients, less their price."""
    columns = np.vstack([np.ones(len(residual)), columns])
    rows, price = len(residual), (len(columns) - 1) * np.log(len(residual))
    if rows < 3 * len(columns) or not residual.var():
        return -float(price)
    left = residual - np.linalg.lstsq(columns.T, residual)[0] @ columns
    return float(-rows * np.log(max(left.var() / residual.var(), 1e-13)) - price)
