"""A site's share of the noise on a total, which nobody else can work out."""

import math
from typing import Any, NamedTuple

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from feddag.disclosure.labels import label
from feddag.tables.parts import chunks


class Amount(NamedTuple):
    """Standard deviations on the consortium's total, in units of one patient's term."""

    lasting: float | np.ndarray
    """The same whenever the entry is asked for, so that averaging over refreshes gains little."""
    fresh: float | np.ndarray
    """Drawn anew when any site's rows change, so that two versions cannot be subtracted."""

    @property
    def variance(self) -> float:
        return float(self.lasting**2 + self.fresh**2)


# Each is about the least with which `python -m benchmarks disclosure` keeps its bounds.
WEIGHTS = 3.5  # fresh, on every sum over the rows of their numbers
LEVEL_BY_NUMBER = Amount(2.25, 1.5)
LEVEL_BY_LEVEL = Amount(1.75, 1.5)
# The same two, between columns that have no gap and no near twin.
DISTINCT_BY_NUMBER = Amount(1.3, 1.6)
DISTINCT_BY_DISTINCT = Amount(0.4, 1.5)
LEVEL_ALONE = Amount(1.0, 2.5)  # its square, which is a count
SOME_GAPS = Amount(0.0, 2.8)  # new rows without a number redraw the weights, but not this
FEW_ROWS = Amount(3.8, 3.4)  # numbers that only a part of the rows hold
COUNT = Amount(1.8, 2.4)
CELL = Amount(3.0, 3.0)  # a table gives a second reading of what the moments hold
ALONE = Amount(2.0, 0.8)  # a patient alone in a cell, in the score of a table
MARGINAL = Amount(1.0, 7.0)
FIGURE = Amount(2.0, 2.0)  # a statistic of a site's own, such as a score

# Of each part's variance. Two near-repeats of a question share the rest, so that their mean says
# no more than one does. This share is their own, so that their difference is not exact.
OWN_SHARE = 0.2


class Noise:
    """For one round."""

    def __init__(
        self, key: bytes, edition: int, sites: int, number: int, version: str = ""
    ) -> None:
        # AES as a pseudorandom function of (label, context): no block is ever decrypted.
        self._cipher = Cipher(algorithms.AES(key), modes.ECB()).encryptor()
        self._edition, self._share, self._number = edition, 1 / math.sqrt(sites), number
        self._version = version

    def draw(
        self,
        kind: str,
        labels: np.ndarray,
        amount: Amount,
        form: str | None = None,
        editions: np.ndarray | None = None,
    ) -> np.ndarray:
        """This site's share for each label.

        Give a `form` where one label can stand for slightly different figures. `editions` are those
        of the rows behind each label, and 0 for all rows.
        """
        contexts = [label(kind), label(kind, "fresh" + self._version)]
        if form is not None:
            own = label(kind, self._number, form + self._version, labels.sum())
            contexts += [label(kind, "as", form), own]
        edition: Any = np.uint64(self._edition)
        edition = edition if editions is None else np.where(editions, editions, edition)
        flat, edition = labels.ravel(), np.broadcast_to(edition, labels.shape).ravel()
        normal = np.empty((len(contexts), labels.size), np.float32)
        for part in chunks(labels.size):
            blocks = np.empty((len(contexts), len(flat[part]), 2), np.uint64)
            blocks[:, :, 0], blocks[:, :, 1].T[:] = flat[part], contexts
            blocks[1::2, :, 1] += edition[part]
            normal[:, part] = self._normal(blocks)
        if form is not None:
            normal = math.sqrt(1 - OWN_SHARE) * normal[:2] + math.sqrt(OWN_SHARE) * normal[2:]
        lasting, fresh = normal.reshape(2, *labels.shape)
        return np.asarray(
            self._share * (amount.lasting * lasting + amount.fresh * fresh), np.float64
        )

    def _normal(self, blocks: np.ndarray) -> np.ndarray:
        """A standard normal draw for each pair of 64-bit words, by Box and Muller (1958)."""
        words = np.frombuffer(self._cipher.update(blocks.view(np.uint8).data.cast("B")), np.uint32)
        first, second = (words[at::4].astype(np.float32).reshape(blocks.shape[:2]) for at in (0, 1))
        return np.asarray(
            np.sqrt(-2 * np.log((first + 1) * 2.0**-32)) * np.cos(second * (math.pi / 2**31))
        )
