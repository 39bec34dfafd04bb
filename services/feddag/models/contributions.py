"""What one patient adds to each model column, which is what the site's noise goes by."""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from feddag.cohort.gram import with_eigenvalues_above
from feddag.cohort.layout import Layout
from feddag.disclosure.columns import ALL_ROWS, THIN_SHARE, Block, Kind, number_block
from feddag.disclosure.labels import level_labels, numbered
from feddag.disclosure.noise import FEW_ROWS
from feddag.disclosure.products import VARIANCES
from feddag.federation.interface import Consortium
from feddag.models.blocks import Blocks
from feddag.models.gaps import invert
from feddag.models.products import FACTORS, products_of
from feddag.tables.table import scrambled

LEVEL_STEP = 2.0  # as a factor of a product, a level is -1 or 1
MOST_AMPLIFIED = 3.0  # a level that all others together determine is seldom judged given them all
CURVE_RIDGE = 0.01
ORDINAL_TERM = 1.3


@cache
def _level_loadings(levels: int) -> np.ndarray:
    """[level but the first, draw]: noise of variance 1 on every level, which sums to 0."""
    order = np.arange(1, levels)
    helmert = np.tri(levels, k=-1)[1:] - np.diag(np.arange(levels))[1:]
    return np.asarray(-helmert.T[1:] * np.sqrt(levels / (levels - 1) / (order * (order + 1))))


def kinds(layout: Layout) -> np.ndarray:
    levels = [bool(variable.levels) or variable.was_discrete for variable in layout.variables]
    return np.select(
        [levels, layout.observed < THIN_SHARE, layout.observed < 1],
        [Kind.LEVEL, Kind.THIN, Kind.GAPPY],
    )


def sizes(layout: Layout, consortium: Consortium) -> np.ndarray:
    """Per variable. A patient adds about the product of two of these to a sum of products."""
    repeats = (consortium.rows / consortium.patients * (1 + layout.persistence**2)) ** 0.25
    return np.asarray(
        repeats / np.where([v.was_discrete for v in layout.variables], layout.scale, 1)
    )


class Contributions:
    def __init__(self, blocks: Blocks, consortium: Consortium) -> None:
        self._blocks, self._layout = blocks, blocks.layout
        self.kinds, self.sizes = kinds(blocks.layout), sizes(blocks.layout, consortium)
        self._made: dict[tuple[int, int], Block] = {}

    def of(self, variables: Iterable[int], widths: np.ndarray) -> list[Block]:
        """The first `widths` columns of these variables."""
        keys = list(zip(variables, widths.tolist(), strict=True))
        self._made |= {
            key: self._block(*key)._replace(rows=self.rows(key[0]))
            for key in keys
            if key not in self._made
        }
        return [self._made[key] for key in keys]

    def of_all(self) -> list[Block]:
        return self.of(range(len(self._blocks.widths)), self._blocks.widths)

    def rows(self, index: int) -> tuple[float, int]:
        share = float(self._layout.observed[index])
        return (share, self._layout.variables[index].edition) if share < 1 else ALL_ROWS

    def _block(self, index: int, width: int) -> Block:
        variable, size = self._layout.variables[index], self.sizes[index]
        if not variable.levels:
            # A time to event counts as high when it is short. The same noise on that and on the
            # plain time, two opposite readings of a patient, would cancel.
            size = -size if variable.event else size
            return number_block(variable.name, width, Kind(self.kinds[index]), size)
        loadings, labels = (
            _level_loadings(len(variable.levels)),
            np.array(level_labels(variable)[1:]),
        )
        if self._blocks.ordinal[index]:
            loadings = self._blocks.contrasts(index)[:width] @ loadings
        # Grades keep the very noise of their levels, whose sums the coordinator has already seen.
        if self._blocks.ordinal[index] and not self._blocks.graded[index]:
            # A patient adds no more than to a number, or than the step between two levels.
            step = np.diff(self._blocks.steps(index)).max() / self._blocks.unit(index)
            loadings *= min(1, max(step, ORDINAL_TERM) / np.linalg.norm(loadings[0]))
            labels = scrambled(labels)
        distinct = variable.name in self._layout.distinct
        return Block(Kind.LEVEL, labels, size * loadings, distinct=distinct)

    def of_products(self, crossed: tuple[int, ...]) -> list[Block]:
        factors = products_of(self._blocks, crossed).factors
        if not len(factors):
            return []
        # A sum of three factors has one label, whichever of them is the child.
        own = self.of(crossed, self._blocks.lead_widths[list(crossed)])
        parts = [
            np.append(each.labels, numbered(each.labels[0], FACTORS))[:FACTORS] for each in own
        ]
        labels = np.append(np.uint64(0), parts)[factors].sum(axis=1)
        kinds = np.append(Kind.NUMBER, np.repeat(self.kinds[list(crossed)], FACTORS))[factors]
        levels = (kinds == Kind.LEVEL).sum(axis=1)
        kinds = np.where(levels, Kind.PRODUCT, kinds.max(axis=1))
        scale = LEVEL_STEP**levels * self.sizes[list(crossed)].max()
        runs = np.split(np.arange(len(kinds)), np.flatnonzero(np.diff(kinds)) + 1)
        return [Block(Kind(kinds[run[0]]), labels[run], np.diag(scale[run])) for run in runs]


def noise_floors(described: Sequence[Block]) -> np.ndarray:
    """Per column of levels, the variance of its noise against a number. 0 for other columns."""
    variances = VARIANCES[Kind.NUMBER] * (np.arange(len(Kind)) >= Kind.LEVEL)
    return np.concatenate(
        [np.square(b.loadings).sum(axis=1) * variances[b.kind_of_draws(False)] for b in described]
    )


def with_variances(
    gram: np.ndarray, described: Sequence[Block], factor: float = 1.0, subset: bool = False
) -> np.ndarray:
    """In place: noise must leave a rare level, or a number with few values, some variance."""
    noisy = np.concatenate([np.full(len(b.loadings), subset or b.kind > 0) for b in described])
    floors = np.maximum(noise_floors(described), FEW_ROWS.lasting * noisy)
    np.fill_diagonal(gram, np.maximum(gram.diagonal(), factor * floors))
    return gram


def mended(
    gram: np.ndarray, described: Sequence[Block], factor: float = 1.0, curves: bool = True
) -> np.ndarray:
    """With no combination of levels that, given the numbers, varies less than its noise."""
    if not (floors := factor * noise_floors(described)).any():
        return gram
    curved = np.concatenate([np.arange(len(b.loadings)) * bool(b.number) > 0 for b in described])
    # Curves that nearly repeat each other are restrained by their priors.
    ridge = (CURVE_RIDGE * gram.diagonal() + 1) * curved * (floors == 0)
    return with_eigenvalues_above(gram + np.diag(ridge), floors, ~curved | curves) - np.diag(ridge)


def noise_inflation(gram: np.ndarray, blocks: Blocks, consortium: Consortium) -> np.ndarray:
    """Per pair of variables, the variance of their product's sum over what sampling alone gives.

    An edge is judged on residuals, which also carry the noise of the levels that explain them.
    """
    contributions, leads = Contributions(blocks, consortium), blocks.lead_widths
    if not contributions.kinds.any():
        return np.ones((), np.float32)
    described = contributions.of(range(len(leads)), leads)
    columns = np.flatnonzero(blocks.leading)
    gram, owner = gram[np.ix_(columns, columns)], blocks.owner[columns]
    terms = np.concatenate([np.square(block.loadings).sum(axis=1) for block in described])
    level, precision = (
        contributions.kinds[owner] == Kind.LEVEL,
        invert(gram + 1e-4 * np.diag(gram.diagonal())),
    )
    # [variable, kind]: a residual's squared terms over its sum of squares. It has its own number,
    # and the levels that explain it.
    drawn = np.array([block.kind_of_draws(subset=False) for block in described])[owner]
    alone, by_kind = terms / gram.diagonal().clip(1e-9), np.eye(len(Kind))[drawn]
    shares = np.square(precision[:, level]) @ (terms[:, None] * by_kind)[level]
    shares /= np.abs(precision.diagonal())[:, None]
    most = np.where(level, MOST_AMPLIFIED * alone, 1)
    shares *= (most / shares.sum(axis=1).clip(most))[:, None]
    shares += (alone * ~level)[:, None] * by_kind
    shares = np.add.reduceat(shares, np.cumsum(leads) - leads) / leads[:, None]
    variance = shares @ VARIANCES @ shares.T
    rows = consortium.rows / np.minimum.outer(blocks.layout.observed, blocks.layout.observed)
    return np.asarray(1 + variance * rows / blocks.layout.design_effects, np.float32)
