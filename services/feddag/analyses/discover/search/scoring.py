"""One rule for the score of a family, whoever holds the Gram matrix."""

import math
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba
import numpy as np

from feddag.analyses.discover.search import kernel_scores as kernel
from feddag.analyses.discover.search.curves import MAX_WIDTH, WAVES
from feddag.analyses.discover.search.families import Dag, Family, pack

T = TypeVar("T")
R = TypeVar("R")

# A family takes the best of these bases: (columns per parent, prior variance of the first wave
# in units of the noise variance, the wave at which that has fallen to 1/e).
BASES = ((1, 0.0, 1.0), (5, 0.01, 4.0), (MAX_WIDTH, 0.5, 4.0))
SQUARE_AS_WAVE = 2  # the square has the prior of this wave
CURVE_PRICE = 4.0  # of leaving the straight line at all
LEVEL_RIDGE = 1e-3  # keeps the gain finite where one category determines another


def edge_price(variables: int) -> float:
    """-2 log of an edge's prior odds, which keeps false edges rare among any number of pairs."""
    return 3.0 * math.log(variables)


def in_parallel(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    with ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as pool:  # type: ignore[attr-defined]
        return list(pool.map(work, items))


class GramScore:
    """Scores families of additive models from centred moments."""

    def __init__(self, scorer: kernel.Scorer) -> None:
        self.scorer = scorer
        self._threads = threading.local()

    @classmethod
    def of(
        cls, gram: np.ndarray, rows: float, widths: np.ndarray, discrete: np.ndarray
    ) -> "GramScore":
        """`widths` are the sizes of the variables' blocks, in the order of the matrix."""
        size, start = len(widths), np.cumsum(widths) - widths
        is_level = np.repeat(discrete, widths)
        slot = (np.arange(len(gram)) - np.repeat(start, widths)) * ~is_level
        wave = np.take([0, *WAVES, SQUARE_AS_WAVE], slot, mode="clip")
        gram = np.array(gram, np.float64, order="C", copy=True if is_level.any() else None)
        gram[is_level, is_level] *= 1 + LEVEL_RIDGE
        width = np.array([np.where(discrete, widths, widths.clip(max=w)) for w, _, _ in BASES])
        ridge = [(wave > 0) * np.exp((wave / decay) ** 2) / (v or 1) for _, v, decay in BASES]
        curved = (width[-1] > width[0]).any()
        return cls(
            kernel.Scorer(
                gram=gram,
                rows=float(rows),
                start=start.astype(np.int32),
                width=width.astype(np.int32),
                # A curve would mostly be paid for mimicking the link function of a discrete child.
                bases=np.where(discrete | ~curved, 1, len(BASES)).astype(np.int32),
                ridge=np.array(ridge),
                column_price=np.full(len(BASES), math.log(max(rows, 2))),
                basis_price=np.array([0.0] + [CURVE_PRICE] * (len(BASES) - 1)),
                edge_price=edge_price(size),
                inflation=np.ones((size, size), np.float32),
                crowding=1.0,
            )
        )

    @property
    def size(self) -> int:
        return len(self.scorer.start)

    @property
    def factor(self) -> kernel.Factor:
        if not hasattr(self._threads, "factor"):
            self._threads.factor = kernel.new_factor(len(BASES), self.size)
        return self._threads.factor

    def changed(self, **fields: object) -> "GramScore":
        return GramScore(self.scorer._replace(**fields))  # type: ignore[arg-type]

    def linear(self) -> "GramScore":
        """The same score with straight lines only, on a matrix that is quicker to read."""
        width = self.scorer.width[0]
        columns = self.columns(range(self.size))
        return self.changed(
            gram=self.scorer.gram[np.ix_(columns, columns)],
            start=(np.cumsum(width) - width).astype(np.int32),
            bases=np.ones(self.size, np.int32),
            ridge=np.zeros((len(BASES), len(columns))),
        )

    def columns(self, variables: Iterable[int], basis: int = 0) -> list[int]:
        start, width = self.scorer.start, self.scorer.width[basis]
        return [c for v in variables for c in range(start[v], start[v] + width[v])]

    def packed(self, children: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each family's score, which is 0 without parents, and its best basis."""
        scores, bases = np.empty(len(children)), np.empty(len(children), np.int64)
        kernel.score_families(self.scorer, self.factor, children, rows, scores, bases)
        return scores, bases

    def scores(self, families: Sequence[Family]) -> np.ndarray:
        return self.packed(*pack(families))[0]

    def bases(self, families: Sequence[Family]) -> np.ndarray:
        return self.packed(*pack(families))[1]

    def total(self, dag: Dag) -> float:
        return float(self.scores(list(enumerate(dag))).sum())

    def gains(self, families: Sequence[Family]) -> np.ndarray:
        """[family, variable]: by how much adding that parent would improve the score."""
        children, rows = pack(families)
        added = np.empty((len(families), self.size))

        def fill(part: slice) -> None:
            kernel.score_additions(
                self.scorer, self.factor, children[part], rows[part], added[part]
            )

        in_parallel(fill, (slice(at, at + 16) for at in range(0, len(families), 16)))
        with np.errstate(invalid="ignore"):
            return np.fmax(self.packed(children, rows)[0][:, None] - added, -np.inf)

    def fit(self, family: Family, basis: int) -> np.ndarray:
        """The coefficients of the parents' columns, for a continuous child."""
        columns, gram = self.columns(family[1], basis), self.scorer.gram
        moments = gram[np.ix_(columns, columns)] + np.diag(self.scorer.ridge[basis, columns])
        moments[np.diag_indices(len(columns))] *= 1 + kernel.SMALLEST_VARIANCE
        moments[np.diag_indices(len(columns))] += np.diag(moments) == 0
        return np.linalg.solve(moments, gram[columns, self.scorer.start[family[0]]])

    def fit_by_parent(self, family: Family, basis: int) -> np.ndarray:
        """The same, a row per parent, padded with zeros."""
        widths = self.scorer.width[basis, list(family[1])]
        rows = np.zeros((len(widths), widths.max(initial=1)))
        rows[np.arange(rows.shape[1]) < widths[:, None]] = self.fit(family, basis)
        return rows

    def noise(self, family: Family) -> float:
        """The variance that a continuous child's straight-line fit leaves."""
        gram, own = self.scorer.gram, self.scorer.start[family[0]]
        explained = gram[own, self.columns(family[1])] @ self.fit(family, 0)
        left = max(gram[own, own] - explained, kernel.SMALLEST_VARIANCE * gram[own, own])
        return float(left / self.scorer.rows)

    def unpriced(self) -> "GramScore":
        """The same with nothing to pay: a score is then -2 log of the likelihood ratio alone."""
        free = np.zeros(len(BASES))
        return self.changed(edge_price=0.0, column_price=free, basis_price=free)
