"""The only queries that a site answers under `epsilon`.

Each patient's term is a vector of integers whose length is bounded, whatever the query holds. Terms
are summed exactly and get integer noise, so no rounding can tell two tables apart.
"""

import math
from collections.abc import Iterator
from typing import ClassVar, Self

import numpy as np
from pydantic import Field as Bounded
from pydantic import model_validator

from feddag.cohort.coding import model_width
from feddag.cohort.private.cohort import Cohort, count_patients
from feddag.cohort.private.noise import noise_scale, rho_of, with_noise
from feddag.cohort.series.baselines import by_length, filter_for
from feddag.disclosure.terms import Public, Terms
from feddag.errors import Refusal
from feddag.federation.codec import Field
from feddag.federation.interface import Consortium, Query, SiteData
from feddag.spec.run import RunSpec
from feddag.tables.schema import Variable

PARTS = 1000  # of a run's budget; whole numbers, so that adding them up is exact
SPENT, OFFSET = "private-parts", "private-offset"
MAX_COLUMNS = 1000  # noise takes 20 microseconds an entry
LARGEST = 1e15  # in a query's arrays, so that no product with a row can overflow
SUM_LIMIT = 2.0**60

BINS = 16
ONE_PATIENT = 2**20  # counts are scaled up, so that each site's share of noise spans many integers
RADIUS = 2**14  # of a clipped row, in integers
# An entry off the diagonal stands for two, so it may weigh up to sqrt(2) times more.
ON_DIAGONAL, OFF_DIAGONAL = 5, 7
OFFSET_SHARE = 0.15  # of a moments query's budget, for the site's own means
STEADY_ROWS = 8  # with lags, baselines are removed only from subjects with this many usable rows
CHUNK_CELLS = 2**21


def run_rho(spec: RunSpec) -> float:
    if spec.epsilon is None:
        raise Refusal("privacy", "the run sets no epsilon")
    return rho_of(spec.epsilon, spec.delta)


def check_kind(spec: RunSpec, query: Query) -> None:
    if isinstance(query, PrivateQuery) != (spec.epsilon is not None):
        raise Refusal("privacy", f"{type(query).__name__} does not go with the run's epsilon")


def rows_for_baselines(lags: int) -> int:
    return STEADY_ROWS if lags else 2


class PrivateQuery(Query):
    variables: tuple[Variable, ...] = Bounded(min_length=1, max_length=MAX_COLUMNS)
    """Those of one step."""
    parts: int = Bounded(ge=1, le=PARTS)

    @model_validator(mode="after")
    def _check_numbers(self) -> Self:
        for _, array in self:
            if isinstance(array, np.ndarray) and not (
                array.dtype == np.float64 and (np.abs(array) <= LARGEST).all()
            ):
                raise ValueError("an array must hold finite numbers of ordinary size")
        return self

    def rho(self, spec: RunSpec) -> float:
        return run_rho(spec) * self.parts / PARTS

    def noise(self, spec: RunSpec) -> float:
        """The SD of each entry of the sum."""
        raise NotImplementedError

    def term(self, site: SiteData) -> np.ndarray:
        """The site's integers, before its share of the noise."""
        raise NotImplementedError

    def answer(self, site: SiteData) -> Terms:
        spent = site.state.get(SPENT, np.zeros((), np.int64)) + self.parts
        if spent > PARTS:
            raise Refusal("privacy", "the run's queries would spend more than its epsilon")
        site.state[SPENT] = np.asarray(spent)
        share = self.noise(site.spec) / math.sqrt(len(site.consortium.sites))
        return {"noisy": Public(with_noise(self.term(site), share).clip(-SUM_LIMIT, SUM_LIMIT))}

    def cohort(self, site: SiteData) -> Cohort:
        return site.remember(
            "cohort", self.variables, lambda: Cohort.of(site.table, site.spec, self.variables)
        )


class Histograms(PrivateQuery):
    """Counts of each patient's first usable row. The last two count short and long series."""

    phase: ClassVar[str] = "private scale"

    low: np.ndarray
    width: np.ndarray
    """Per variable, where its bins begin and how wide each is. The outer bins have no end."""

    @model_validator(mode="after")
    def _check_bins(self) -> Self:
        if {self.low.shape, self.width.shape} != {(len(self.variables),)}:
            raise ValueError("each variable needs its bins")
        if (self.width < 1 / LARGEST).any():
            raise ValueError("a bin has a positive width")
        return self

    @property
    def sizes(self) -> list[int]:
        return [*(len(variable.levels) or BINS for variable in self.variables), 2]

    @property
    def sensitivity(self) -> float:
        """In each histogram, a patient leaves one bin and enters another."""
        return ONE_PATIENT * math.sqrt(2 * len(self.sizes))

    def noise(self, spec: RunSpec) -> float:
        return noise_scale(self.sensitivity, self.rho(spec))

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        return {"noisy": Field((sum(self.sizes),), SUM_LIMIT)}

    def term(self, site: SiteData) -> np.ndarray:
        cohort = self.cohort(site)
        _, first, lengths = np.unique(cohort.owners, return_index=True, return_counts=True)
        places = (cohort.values[0][:, first] - self.low[:, None]) / self.width[:, None]
        places = np.vstack([places, lengths >= rows_for_baselines(site.spec.lags)])
        counts = [
            np.bincount(place.clip(0, size - 1).astype(np.int64), minlength=size)
            for place, size in zip(places, self.sizes, strict=True)
        ]
        return ONE_PATIENT * np.concatenate(counts)


class ClippedMoments(PrivateQuery):
    """The Gram matrix of whitened rows, each with a leading constant and clipped to length 1.

    A patient with several rows gives their mean, clipped in the same way.
    """

    phase: ClassVar[str] = "private moments"

    centre: np.ndarray
    whitening: np.ndarray
    constant: float = Bounded(ge=0.01, le=1)
    levelled: bool
    """Whether each subject's baseline is removed."""

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        size = self.centre.size
        if (self.centre.shape, self.whitening.shape) != ((size,), (size, size)):
            raise ValueError("the whitening does not fit the centre")
        if size > MAX_COLUMNS:
            raise ValueError(f"a private sum has at most {MAX_COLUMNS} columns")
        return self

    @property
    def weights(self) -> np.ndarray:
        """Of each entry of the upper triangle."""
        return np.where(np.equal(*np.triu_indices(self.centre.size + 1)), ON_DIAGONAL, OFF_DIAGONAL)

    @property
    def sensitivity(self) -> float:
        """Two positive semidefinite matrices of norm r are at most r sqrt(2) apart."""
        return math.sqrt(2) * ON_DIAGONAL * RADIUS**2

    def noise(self, spec: RunSpec) -> float:
        return noise_scale(self.sensitivity, self.rho(spec) * (1 - self._offset_share))

    def offset_noise(self, spec: RunSpec) -> float:
        """The SD that a site adds to its own sum of rows, which is never sent."""
        return noise_scale(2 * RADIUS, self.rho(spec) * OFFSET_SHARE)

    @property
    def _offset_share(self) -> float:
        return 0.0 if self.levelled else OFFSET_SHARE

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        offsets = Field(self.centre.shape, 2 * consortium.rows)
        return {"noisy": Field(self.weights.shape, SUM_LIMIT), "offsets": offsets}

    def answer(self, site: SiteData) -> Terms:
        reply = super().answer(site)
        offset = np.zeros(self.centre.size) if self.levelled else site.state[OFFSET]
        return reply | {"offsets": Public(offset * count_patients(site.table, site.spec))}

    def term(self, site: SiteData) -> np.ndarray:
        offset = np.zeros(self.centre.size)
        if not self.levelled:
            offset = site.state[OFFSET] = self._own_offset(site)
        return self.gram(site, offset)

    def gram(self, site: SiteData, offset: np.ndarray) -> np.ndarray:
        total = np.zeros((self.centre.size + 1,) * 2, np.int64)
        for rows in self._whitened(site, offset):
            whole = _clipped(rows / math.sqrt(rows.shape[1])).reshape(-1, len(total))
            total += (whole.T @ whole).astype(np.int64)  # exact: whole numbers below 2 ** 53
        return total[np.triu_indices(len(total))] * self.weights

    def row_sum(self, site: SiteData, offset: np.ndarray) -> np.ndarray:
        total = np.zeros(self.centre.size + 1, np.int64)
        for rows in self._whitened(site, offset):
            total += _clipped(rows.mean(axis=1, keepdims=True)).sum(axis=(0, 1)).astype(np.int64)
        return total

    def _own_offset(self, site: SiteData) -> np.ndarray:
        """Estimate how far this site's means lie from the centre, or sites would act as a cause.

        It moves every row, so it must be private in its own right, with all of its noise.
        """
        offset = site.state.get(OFFSET, np.zeros(self.centre.size))
        noise = self.offset_noise(site.spec)
        weight, *total = with_noise(self.row_sum(site, offset), noise).astype(float)
        least = self.constant * RADIUS * count_patients(site.table, site.spec) / 10
        mean = np.array(total) * self.constant / max(weight, least, 3 * noise)
        # James-Stein shrinkage: where noise explains the whole offset, none is taken.
        trust = max(0.0, 1 - (len(total) + 2) * noise**2 / max(np.square(total).sum(), 1))
        return np.nan_to_num(offset + np.linalg.lstsq(self.whitening, trust * mean)[0]).clip(-2, 2)

    def _whitened(self, site: SiteData, offset: np.ndarray) -> Iterator[np.ndarray]:
        """Yield [patient, row, column] for patients with the same number of rows."""
        cohort, lags = self.cohort(site), site.spec.lags
        if (lags + 1) * sum(model_width(v) for v in self.variables) != self.centre.size:
            raise Refusal("protocol", "the centre does not fit the variables")
        columns = cohort.columns(self.variables)
        for group in by_length(cohort.owners):
            length = group.shape[1]
            if self.levelled and length < rows_for_baselines(lags):
                continue
            for rows in np.array_split(group, 1 + group.size * len(columns) // CHUNK_CELLS):
                values = columns[:, rows]
                if self.levelled:
                    values -= values.mean(axis=2, keepdims=True)
                    values = filter_for(length, lags > 0).apply(values)
                flat = values.reshape(len(columns), -1).T - (self.centre + offset)
                flat = np.insert(flat @ self.whitening.T, 0, self.constant, axis=1)
                yield flat.reshape(*rows.shape, len(columns) + 1)


def _clipped(rows: np.ndarray) -> np.ndarray:
    """Scale each patient's rows Z to whole numbers with |Z'Z| <= RADIUS^2, in Frobenius norm."""
    _, length, size = rows.shape
    products = rows @ rows.mT if length <= size else rows.mT @ rows
    norm = np.square(products).sum(axis=(1, 2), keepdims=True) ** 0.25
    # That fourth root is a norm of Z, and rounding moves Z by less than this margin in it.
    room = max(RADIUS - 1 - math.sqrt(length * size) / 2, 0)
    return np.rint(rows * (room / np.maximum(norm, 1)))
