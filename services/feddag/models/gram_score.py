"""One rule for the score of a family, whoever holds the Gram matrix."""

import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba
import numpy as np

from feddag.models import kernel_scores as kernel
from feddag.models.blocks import Blocks
from feddag.models.child import FamilyModel, Fit, Start
from feddag.models.curves import WAVES
from feddag.models.families import Dag, Family, pack
from feddag.models.priors import (
    BASES,
    CURVE_PRICE,
    LEVEL_RIDGE,
    SQUARE_AS_WAVE,
    column_price,
    edge_price,
)
from feddag.tables.parts import chunks

T = TypeVar("T")
R = TypeVar("R")

_thread = threading.local()  # its working space, which is too large to make for each small matrix


def in_parallel(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    with ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as pool:  # type: ignore[attr-defined]
        return list(pool.map(work, items))


def curve_precisions(slots: np.ndarray) -> np.ndarray:
    """[basis, column]: the prior precision of these places in a block; 0 for the lead column."""
    wave = np.take([0, *WAVES, SQUARE_AS_WAVE], slots, mode="clip")
    return np.array([(wave > 0) * np.exp((wave / decay) ** 2) / (v or 1) for _, v, decay in BASES])


class GramScore(FamilyModel):
    """Scores and fits families of additive models from centred moments."""

    def __init__(self, scorer: kernel.Scorer) -> None:
        self.scorer = scorer

    @classmethod
    def of(cls, gram: np.ndarray, rows: float, blocks: Blocks) -> "GramScore":
        is_level = blocks.nominal[blocks.owner]
        slots = blocks.place * ~is_level
        if is_level.any():
            gram = gram + np.diag(LEVEL_RIDGE * np.diag(gram) * is_level)
        width = [np.maximum(blocks.lead_widths, blocks.widths.clip(max=w)) for w, _, _ in BASES]
        score = cls.over(gram, rows, blocks.start, np.array(width), curve_precisions(slots))
        score = score.changed(edge_price=edge_price(score.size))
        return score.with_curves(np.outer(blocks.flexible, blocks.flexible))

    @classmethod
    def over(
        cls, gram: np.ndarray, rows: float, start: np.ndarray, width: np.ndarray, ridge: np.ndarray
    ) -> "GramScore":
        """A score over any groups of columns, with no price on edges. See `Scorer`."""
        size = len(start)
        return cls(
            kernel.Scorer(
                gram=np.ascontiguousarray(gram, np.float64),
                rows=float(rows),
                start=start.astype(np.int32),
                width=width.astype(np.int32),
                bases=np.full(size, len(width), np.int32),
                curved=np.ones((size, size), bool),
                ridge=np.ascontiguousarray(ridge),
                column_price=column_price(rows),
                curve_price=CURVE_PRICE,
                edge_price=0.0,
                inflation=np.ones((size, size), np.float32),
                crowding=np.zeros(size),
            )
        )

    @property
    def size(self) -> int:
        return len(self.scorer.start)

    @property
    def factor(self) -> kernel.Factor:
        if getattr(_thread, "size", 0) < self.size:
            _thread.size, _thread.factor = self.size, kernel.new_factor(len(BASES), self.size)
        factor: kernel.Factor = _thread.factor
        factor.columns[:, 0] = -1
        return factor

    def changed(self, **fields: object) -> "GramScore":
        return GramScore(self.scorer._replace(**fields))  # type: ignore[arg-type]

    def with_curves(self, allowed: np.ndarray | bool) -> "GramScore":
        """The same score, with curves wherever `allowed[child, parent]`."""
        width = self.scorer.width
        curved = np.broadcast_to(allowed, (self.size, self.size)) & (width[-1] > width[0])
        bases = np.where(curved.any(axis=1), len(BASES), 1).astype(np.int32)
        return self.changed(curved=curved, bases=bases)

    def linear(self) -> "GramScore":
        """The same score with lines only, on a matrix that is quicker to read."""
        width = self.scorer.width[0]
        columns, gram = self.columns(range(self.size), width), self.scorer.gram
        return self.with_curves(False).changed(
            gram=gram if len(columns) == len(gram) else gram[np.ix_(columns, columns)],
            start=(np.cumsum(width) - width).astype(np.int32),
            width=np.tile(width, (len(BASES), 1)),
            ridge=np.zeros((len(BASES), len(columns))),
        )

    def unpriced(self) -> "GramScore":
        """The same with nothing to pay: a score is then -2 log of the likelihood ratio alone."""
        return self.changed(edge_price=0.0, column_price=0.0, curve_price=0.0)

    def columns(self, variables: Iterable[int], widths: np.ndarray) -> list[int]:
        starts = self.scorer.start[list(variables)].tolist()
        return [c for at, w in zip(starts, widths.tolist(), strict=True) for c in range(at, at + w)]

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

        in_parallel(fill, chunks(len(families), 16))
        with np.errstate(invalid="ignore"):
            return np.fmax(self.packed(children, rows)[0][:, None] - added, -np.inf)

    def inflation(self, family: Family) -> float:
        """How many of the family's rows are worth one complete and independent row."""
        child, parents = family
        return float(self.scorer.inflation[child, list(parents)].mean()) if parents else 1.0

    def _solved(self, families: Sequence[Family]) -> tuple[np.ndarray, tuple[Start, ...]]:
        children, rows = pack(families)
        bases, widths = self.packed(children, rows)[1], np.zeros(rows.shape, np.int64)
        solved = np.zeros(
            (len(rows), min(rows.shape[1] * self.scorer.width.max(), kernel.MAX_FAMILY_COLUMNS))
        )
        kernel.solve_families(self.scorer, self.factor, children, rows, bases, widths, solved)
        return bases, tuple(
            Start(widths=own[1 : 1 + count], coefficients=coefficients[: own[0]])
            for own, count, coefficients in zip(widths, rows[:, 0].tolist(), solved, strict=True)
        )

    def starts(self, families: Sequence[Family]) -> tuple[Start, ...]:
        """The coefficients of `fit`, which are many times quicker to have."""
        return self._solved(families)[1]

    def fit(self, families: Sequence[Family]) -> list[Fit]:
        """Each family at its best basis."""
        return list(map(self._fit, families, *self._solved(families)))

    def _fit(self, family: Family, basis: int, start: Start) -> Fit:
        scorer, columns = self.scorer, self.columns(family[1], start.widths)
        own, moments = scorer.start[family[0]], scorer.gram[np.ix_(columns, columns)]
        diagonal, whole = moments.diagonal(), max(scorer.gram[own, own], 1e-300)
        ridge = scorer.ridge[basis, columns] + kernel.SMALLEST_VARIANCE * diagonal + (diagonal == 0)
        inverse = np.linalg.inv(moments + np.diag(ridge))
        explained = scorer.gram[own, columns] @ start.coefficients / whole
        left = max(1 - explained, kernel.SMALLEST_VARIANCE)
        patients = scorer.rows / self.inflation(family)
        return Fit(
            deviance=float(scorer.rows * np.log(left)),
            parameters=float(len(columns) - inverse.diagonal() @ ridge),
            patients=patients,
            widths=start.widths,
            coefficients=start.coefficients,
            covariance=inverse * (left * whole / patients),
        )

    def noise(self, families: Sequence[Family]) -> np.ndarray:
        """The variance that lines leave of each child's first column."""
        own = self.scorer.gram.diagonal()[self.scorer.start[[child for child, _ in families]]]
        deviances = np.array([fit.deviance for fit in self.with_curves(False).fit(families)])
        return np.asarray(own / self.scorer.rows * np.exp(deviances / self.scorer.rows))
