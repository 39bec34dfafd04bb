"""What a site holds in order to protect its terms, for one table and one consortium."""

import hmac
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from feddag.disclosure.bounding import Bounds, bound
from feddag.disclosure.noise import WEIGHTS, Noise
from feddag.disclosure.reading import Reading
from feddag.disclosure.slips import SET_ASIDE
from feddag.tables.patients import Patients

MIN_COUNT = 5  # the default of the policy's `min-count`


def site_floor(min_count: int) -> int:
    """The patients with which a site stands behind a total: one, unless a policy asks for more."""
    return min_count if min_count > MIN_COUNT else 1


def weight_variance(patients: int) -> float:
    """The variance of a patient's weight, which is also what it adds to any sampling variance."""
    return min(WEIGHTS**2 / patients, 1.0)


@dataclass(frozen=True, eq=False)
class Protection:
    reading: Reading
    secret: bytes
    edition: int
    """The consortium's, so that every site draws afresh when one site's rows change."""
    sites: int
    """Those that add a share of the noise."""
    rows: int
    patients: int
    """These two are the consortium's."""
    most_columns: int
    """Of a Gram matrix."""
    min_count: int = MIN_COUNT
    exact: bool = False
    verbatim: bool = False
    """Not even gross outliers are bounded, so that a pooled fit gives the same. Needs `exact`."""
    judged: tuple[str, ...] | None = None
    """The keys of the columns whose outliers take weight from a row, unless those are all.

    Runs that differ in these may differ by one patient's weight, and so get other fresh noise.
    """

    @cached_property
    def bounds(self) -> Bounds:
        if self.exact and self.verbatim:
            return Bounds.none(self.reading.table.rows)
        rows = math.inf if self.exact else self.rows
        return bound(self.reading.table, self.reading.declared, self.min_count, rows, self.judged)

    @cached_property
    def _version(self) -> str:
        """Besides the edition, what the fresh noise goes by."""
        return "" if self.judged is None or self.exact else repr(self.judged)

    @cached_property
    def _bounded(self) -> np.ndarray:
        weights, subjects = self.bounds.weights, Patients.of(self.reading.table).subjects
        if subjects is None or self.exact:
            return weights
        least = np.ones(len(weights))  # removing a baseline spreads a slip over the subject's rows
        np.minimum.at(least, subjects, weights)
        return np.asarray(least[subjects])

    @cached_property
    def weights(self) -> np.ndarray:
        """Each row's weight in every sum of its numbers. Their mean is 1.

        Random weights are noise with the shape of the data: exact relations stay exact, and any
        two questions get consistent noise, so iterations add nothing.
        """
        weights = self._bounded * self.bounds.damping
        if not self.exact:
            spread = math.sqrt(math.log1p(weight_variance(self.patients)))
            weights = weights * np.exp(spread * self.by_patient("weights"))
        return np.asarray(weights / (weights.mean() or 1))

    @cached_property
    def ordinary(self) -> slice | np.ndarray:
        """The rows that bounding has not set aside."""
        kept = self._bounded >= SET_ASIDE
        return slice(None) if kept.all() else np.flatnonzero(kept)

    @property
    def least(self) -> int:
        return site_floor(self.min_count)

    @property
    def repeats(self) -> float:
        """The rows of a patient."""
        return self.rows / self.patients

    def random(self, *purpose: object) -> np.random.Generator:
        """The same draws for the same rows at all sites, and others for any other rows."""
        message = f"{self.edition}{self._version} {purpose}".encode() + self.reading.digest
        return np.random.default_rng(int.from_bytes(hmac.digest(self.secret, message, "sha256")))

    def by_patient(self, *purpose: object) -> np.ndarray:
        """A standard normal draw for each row's patient."""
        places = self.reading.places
        return np.asarray(self.random(*purpose).standard_normal(len(places))[places])

    def noise(self, number: int) -> Noise:
        key = hmac.digest(self.secret, b"noise", "sha256")
        return Noise(key, self.edition, self.sites, number, self._version)
