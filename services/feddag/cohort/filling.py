"""Mending a few rows of a site's table from what their other cells say."""

import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import NormalDist

import numpy as np

from feddag.cohort.coding import column_owners, model_columns
from feddag.cohort.gram import centred_gram, chunks
from feddag.names import name_key
from feddag.tables.schema import Variable

ORDINARY = 2.5  # standard deviations


class RowModel:
    """A normal model of the site's sound rows, with a column per number or per level."""

    def __init__(
        self, values: np.ndarray, variables: Sequence[Variable], sound: np.ndarray
    ) -> None:
        self._variables = variables
        held = [index for index, column in enumerate(values) if not np.isnan(column).all()]
        self._held, self._levels = held, np.array([len(variables[v].levels) for v in held])
        self._owner = np.array(held)[column_owners(self._levels)]
        self._number = (self._levels == 0)[column_owners(self._levels)]
        summaries = (np.nanmean, np.nanstd, np.nanmin, np.nanmax)
        blocks = (model_columns(values[[v]], self._levels[[at]]) for at, v in enumerate(held))
        self._mean, spread, self._low, self._high = np.hstack(
            [[summary(block, axis=1) for summary in summaries] for block in blocks]
        )
        self._spread, size = np.where(spread > 0, spread, 1), len(spread)
        parts = (self._scores(values[:, rows][:, sound[rows]]) for rows in chunks(len(sound)))
        gram, mean = centred_gram(((np.nan_to_num(part), None) for part in parts), size)
        gram += sound.sum() * np.outer(mean, mean)
        # The ridge vanishes when rows far outnumber columns, and takes over when they do not.
        rows = max(int(sound.sum()), 1)
        ridge = 1e-9 + 0.05 * min(size / rows, 3) ** 3
        self._precision = np.linalg.inv(gram / rows + ridge * np.eye(size))
        self._alike: Counter[bytes] = Counter()

    def _scores(self, values: np.ndarray) -> np.ndarray:
        """Standardised model columns, of variables x rows or of one row."""
        columns = model_columns(values[self._held].reshape(len(self._held), -1), self._levels)
        scores = (columns - self._mean[:, None]) / self._spread[:, None]
        return scores if values.ndim > 1 else scores[:, 0]

    def _expected(self, row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The row's scores with its gaps at their expectations, and how uncertain each is."""
        scores, precision = self._scores(row), self._precision
        gap, noise = np.isnan(scores), np.zeros(len(scores))
        covariance = np.linalg.inv(precision[gap][:, gap])
        scores[gap] = -covariance @ precision[gap][:, ~gap] @ scores[~gap]
        noise[gap] = 1 / np.sqrt(np.diag(precision)[gap])
        return scores, noise

    def tame(self, row: np.ndarray, wild: Mapping[int, float]) -> bool:
        """Put back wild values that the rest of the row bears out, and shrink the row to fit.

        Clipping only the extreme cells would take the row off the lines that it lies on, and so
        invent edges. Returns False, changing nothing, for a slip of the pen.
        """
        own = np.isin(self._owner, list(wild))
        if len(wild) == 1 and np.abs(self._expected(row)[0][own]).max() <= ORDINARY:
            return False
        row[list(wild)] = list(wild.values())
        held = self._number & ~np.isnan(row[self._owner])
        scores = self._scores(row)[held]
        shrunk = scores * (ORDINARY / np.abs(scores).max())
        row[self._owner[held]] = self._mean[held] + self._spread[held] * shrunk
        return True

    def fill(self, row: np.ndarray, gaps: Sequence[int]) -> None:
        """Draw cells given the rest. A mean or a mode would act as an error, and invent edges."""
        # The row's own digits are the dice, so the draws depend on no order and no unit.
        seen = np.nan_to_num(self._scores(row))
        self._alike[seen.tobytes()] += 1
        dice = 997 * float(seen @ seen) + 0.618 * self._alike[seen.tobytes()]
        for name, variable in sorted((name_key(self._variables[v].name), v) for v in gaps):
            chance = (dice * (1 + zlib.crc32(name.encode()) / 2**32)) % 1
            scores, noise = self._expected(row)
            own = self._owner == variable
            if self._variables[variable].levels:
                shares = (self._mean + self._spread * scores)[own].clip(0, 1)
                shares = np.cumsum([max(1 - shares.sum(), 0), *shares])
                row[variable] = np.searchsorted(shares, chance * shares[-1], side="right")
            else:
                scores += noise * NormalDist().inv_cdf(0.01 + 0.98 * chance)
                drawn = self._mean + self._spread * scores
                row[variable] = drawn.clip(self._low, self._high)[own][0]
