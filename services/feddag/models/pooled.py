"""The consortium's moments, from which any additive family can be fitted with no further query."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from feddag.cohort.gram import square, triangle
from feddag.cohort.study import Study
from feddag.disclosure.columns import THIN_SHARE, Block
from feddag.disclosure.noise import FEW_ROWS
from feddag.federation.asking import Asking, summed, together
from feddag.models import gaps
from feddag.models.blocks import Blocks, Grades, Indices
from feddag.models.child import Fit
from feddag.models.contributions import (
    Contributions,
    mended,
    noise_floors,
    noise_inflation,
    with_variances,
)
from feddag.models.families import Family
from feddag.models.gram_score import GramScore
from feddag.models.moments import Moments, squared_correlations
from feddag.models.priors import CHANCE, GRADE_CAUTION, edge_price

FEWEST_PAIRS = 20  # with noise, a covariance from fewer rows is shrunk as if from so many


@dataclass(frozen=True)
class Pooled:
    study: Study
    blocks: Blocks
    gram: np.ndarray
    """Centred at each site. With missing cells it is pairwise, until `completed`."""
    pairs: np.ndarray
    """The rows that hold each pair of variables."""
    heterogeneity: np.ndarray
    """Per pair, how much more the sites' own associations show than the pooled one."""
    selective: np.ndarray
    """Marks the variables whose gaps depend on another variable."""
    pairwise: bool = False
    lines: "Pooled | None" = None
    """With selective gaps, the lead columns completed by themselves. Curves slow EM down where few
    values are left, and leave a slope with much of the gaps' bias."""

    @cached_property
    def score(self) -> GramScore:
        study, blocks, rows = self.study, self.blocks, self.study.consortium.rows
        gram = gaps.positive_definite(self.gram, blocks.withheld) if self.pairwise else self.gram
        if blocks.layout.blur:
            gram = mended(gram, _described(study, blocks))
        score = GramScore.of(gram, rows - len(study.consortium.sites) + 1, blocks)
        # Many columns together may be held by no site, and their moments are then mostly guesswork.
        # Scattered gaps leave some rows for most sets of columns, and count for half.
        sites = {column.name: column.sites for column in study.columns}
        held = np.array([sites[name] for name in blocks.layout.names]) / max(sites.values())
        repeats = blocks.layout.design_effects * np.float32(study.design_effect)
        if blocks.layout.blur:
            repeats = repeats * noise_inflation(gram, blocks, study.consortium)
        if blocks.grades:
            repeats[blocks.graded[:, None] | blocks.graded] *= GRADE_CAUTION
        return score.changed(
            inflation=gaps.inflation(self.pairs, rows) * repeats,
            crowding=-np.log(held * blocks.layout.observed) / 2,
        )

    def unbiased(self, score: GramScore, family: Family, fit: Fit) -> Fit:
        """Mending takes from the slope of a rare level that its effect nearly repeats.

        Coefficients need only their parents' moments to be sound, so only those are mended here.
        """
        (child, parents), layout = family, self.blocks.layout
        if not layout.blur or not layout.telling[list(parents)].any() or self.pairwise:
            return fit
        columns = score.columns(parents, fit.widths)
        described = Contributions(self.blocks, self.study.consortium).of(parents, fit.widths)
        gram = mended(self.gram[np.ix_(columns, columns)], described)
        ridge = score.scorer.ridge[score.bases([family])[0], columns] + 1e-10 * gram.diagonal()
        shared = self.gram[columns, self.blocks.start[child]]
        return replace(fit, coefficients=np.linalg.lstsq(gram + np.diag(ridge), shared)[0])

    def recoded(self, **kinds: Indices | Grades) -> "Pooled":
        """The same moments with more variables' levels as steps, which needs no further query."""
        blocks, gram = self.blocks.changed(**kinds), self.gram
        if (blocks.ordinal & ~self.blocks.ordinal).any():
            change = blocks.recoding(self.blocks)
            gram = change @ (change @ gram).T
        return replace(self, blocks=blocks, gram=gram)


def _described(study: Study, blocks: Blocks) -> list[Block]:
    return Contributions(blocks, study.consortium).of_all()


def _floors(study: Study, blocks: Blocks) -> np.ndarray:
    return noise_floors(_described(study, blocks)) * (blocks.layout.blur > 0)


def _gram(study: Study, blocks: Blocks, entries: np.ndarray) -> np.ndarray:
    gram = square(entries)
    return with_variances(gram, _described(study, blocks)) if blocks.layout.blur else gram


def gather(study: Study, blocks: Blocks) -> Asking[Pooled]:
    rows, sites, size = study.consortium.rows, len(study.consortium.sites), len(blocks.widths)
    sums = yield from summed(Moments(blocks=blocks))
    gram, selective = _gram(study, blocks, sums["gram"]), np.zeros(size, bool)
    counted = square(sums["pairs"]).clip(0, rows) if "pairs" in sums else float(rows)
    pairs = np.broadcast_to(counted, (size, size))
    pooled = pairs * squared_correlations(gram, blocks, _floors(study, blocks))
    heterogeneity = square(sums["association"]) - pooled
    if "pairs" in sums:
        least = min(FEWEST_PAIRS, rows) * (blocks.layout.blur > 0)
        gram = rows * gaps.pairwise_covariance(gram, pairs.clip(least), blocks.owner)
        beyond = CHANCE * np.sqrt(2 * sites) + 2 * edge_price(size)
        selective[blocks.layout.observed < 1] = sums["selection"].max(axis=1) > beyond
    return Pooled(study, blocks, gram, pairs, heterogeneity, selective, "pairs" in sums)


def completed(pooled: Pooled) -> Asking[Pooled]:
    """Let every incomplete row say what it can."""
    if not pooled.pairwise:
        return pooled
    if not pooled.selective.any() or pooled.blocks.width == 1:
        return (yield from _maximised(pooled))
    blocks = pooled.blocks
    leads = pooled.score.columns(range(len(blocks.widths)), blocks.lead_widths)
    lines = replace(pooled, blocks=blocks.changed(width=1), gram=pooled.gram[np.ix_(leads, leads)])
    whole, lines = yield from together(_maximised(pooled), _maximised(lines))
    return replace(whole, lines=lines)


def _maximised(pooled: Pooled) -> Asking[Pooled]:
    blocks, rows, withheld = pooled.blocks, pooled.study.consortium.rows, pooled.blocks.withheld
    working = gram = gaps.positive_definite(pooled.gram, withheld)
    earlier = last = np.zeros(gram.shape)
    strides = gaps.strides(pooled.pairs / rows)[np.ix_(blocks.owner, blocks.owner)]
    # The covariances of a column that few rows hold are too uncertain to predict much from.
    held = blocks.layout.observed[blocks.owner]
    doubt = (
        np.square(FEW_ROWS.variance / (held * rows))
        * (held < THIN_SHARE)
        * (blocks.layout.blur > 0)
    )
    trust = np.outer(*[(1 + doubt) ** -0.5] * 2)
    np.fill_diagonal(trust, 1)
    for _ in range(gaps.EM_STEPS):
        precision = triangle(gaps.invert(trust * working / rows))
        sums = yield from summed(Moments(blocks=blocks, precision=precision))
        gram = np.where(withheld, working, _gram(pooled.study, blocks, sums["gram"]))
        earlier, last = last, strides * (gram - working)
        working = gaps.positive_definite(working + last, withheld)
    if blocks.width == 1 and pooled.selective.any():
        gram = gaps.extrapolated(working, earlier, last, pooled.selective[blocks.owner])
    if withheld.any() or blocks.layout.blur:
        gram = gaps.positive_definite(gram, withheld)
    return replace(pooled, gram=gram, pairwise=False)
