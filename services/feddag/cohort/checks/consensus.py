"""The sums against which each site then compares itself: typical sizes, and associations."""

from functools import cached_property
from itertools import combinations
from typing import ClassVar, NamedTuple

import numpy as np
from pydantic import Field as Bounded

from feddag.cohort.cleaning import Cleaned, clean
from feddag.cohort.fields import OverVariables, counts
from feddag.disclosure.labels import label, level_labels, numbered
from feddag.disclosure.noise import MARGINAL, Amount
from feddag.disclosure.terms import Computed, Sums, Terms, Votes
from feddag.federation.codec import Field
from feddag.federation.interface import Consortium, SiteData
from feddag.tables.parts import chunks
from feddag.tables.table import scrambled

FEWEST_VALUES = 10  # with which a site compares a number
FULL_VOICE = 100  # rows, beyond which a site counts no more in a typical size
MOST_LEVELS = 4  # of a variable whose levels may have been swapped
MOST_COMPARED = 300  # variables, and pairs of levels
REACH = 3.0  # standard deviations
LOG_TERM = 0.03  # at most, what a patient adds to the log of a size or a spread
# In patients' terms. The moments hold the same products, to which this reading must add little.
PRODUCT_TERM = 5.5
# These products repeat the moments, twice for two flags, so refreshes must not average them out.
PRODUCT_NOISE = Amount(3.2, 1.6)


class Sizes(NamedTuple):
    """Per variable, from the middle of its values, so that a stray code moves nothing."""

    held: np.ndarray
    """[figure, variable], like `logs`: whether the site has a spread, and a positive size."""
    logs: np.ndarray


class Swap(NamedTuple):
    variable: int
    first: int
    second: int


class Associations(NamedTuple):
    products: np.ndarray
    """[swap, partner]: the sum of a partner's products with 1 and -1 for two levels, centred."""
    variances: np.ndarray
    """Of each product, were the two unrelated."""
    partners: np.ndarray
    """Their correlations."""


class Compared(OverVariables):
    voice: int = Bounded(ge=1)
    """Rows, beyond which a site counts no more in an association."""

    @cached_property
    def swaps(self) -> list[Swap]:
        found = (
            Swap(at, *pair)
            for at, variable in enumerate(self.variables[:MOST_COMPARED])
            if len(variable.levels) <= MOST_LEVELS
            for pair in combinations(range(len(variable.levels)), 2)
        )
        return list(found)[:MOST_COMPARED]

    @property
    def partner_count(self) -> int:
        return min(len(self.variables), MOST_COMPARED) if self.swaps else 0

    def sizes(self, cleaned: Cleaned) -> Sizes:
        own = cleaned.marginals
        usable = self.continuous & (own.rows >= FEWEST_VALUES)
        with np.errstate(all="ignore"):
            spread = (own.sample[:, 53] - own.sample[:, 10]) / 2  # the 16th and 84th percentiles
            figures = np.array(
                [np.where(spread > 0, spread, own.spread), own.sample[:, 8:-8].mean(1)]
            )
            held = usable & (figures > 0) & [usable, own.sample[:, 8] > 0]
        return Sizes(held, np.log(figures, where=held, out=np.zeros(figures.shape)))

    def associations(self, site: SiteData) -> Associations:
        key = self.variables
        return site.remember("associations", key, lambda: self._associations(site))

    def _associations(self, site: SiteData) -> Associations:
        cleaned, size = clean(site, self.variables), self.partner_count
        own, swaps = cleaned.marginals, np.array(self.swaps, int).reshape(-1, 3)
        # A step between levels counts 1, however rare, as it does in the noise.
        spreads = np.where(self.continuous, np.fmax(own.spread, 1e-300), 1)
        centre, spread = own.mean[:size, None], spreads[:size, None]
        pairs = [cleaned.level_counts(v, b + 1)[[a, b]] for v, a, b in swaps.tolist()]
        first, second = np.reshape(pairs, (-1, 2, 1)).transpose(1, 0, 2)
        means = (first - second) / (first + second).clip(1)
        products, variances = np.zeros((2, len(swaps), size))
        gram = np.zeros((size, size))
        for part in chunks(site.table.rows, 1 << 13) if size else ():
            values = cleaned.values[:size, part]
            partners = np.nan_to_num((values - centre) / spread).clip(-REACH, REACH)
            codes = values[swaps[:, 0]]
            signs = 1.0 * (codes == swaps[:, 1:2]) - (codes == swaps[:, 2:])
            contrasts = (signs - means * np.abs(signs)) * site.protection.weights[part]
            products += contrasts @ partners.T
            variances += contrasts**2 @ partners.T**2
            gram += partners @ partners.T
        products[np.arange(len(swaps)), swaps[:, 0]] = 0
        scales = np.sqrt(gram.diagonal().clip(1e-12))
        return Associations(products, variances, gram / np.outer(scales, scales))


class Consensus(Compared):
    phase: ClassVar[str] = "scale"

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        size = len(self.variables)
        return {
            "voices": Field((2, size), 1, 32),
            "logs": Field((2, size), 1024, 32),
            "products": Field(
                (len(self.swaps), self.partner_count), 8 * counts(consortium).limit, 32
            ),
        }

    def answer(self, site: SiteData) -> Terms:
        cleaned, rows, protection = clean(site, self.variables), site.table.rows, site.protection
        sizes, voice = self.sizes(cleaned), min(rows / FULL_VOICE, 1)
        terms = (protection.repeats / cleaned.observed.clip(1)).clip(max=LOG_TERM) * sizes.held
        # A patient moves the log of a size by the spread's share of it.
        terms[1] *= np.exp(np.subtract(*sizes.logs).clip(max=0))
        named = numbered(scrambled(self.labels + label("typical")), 2).T
        levels = {at: level_labels(self.variables[at]) for at, *_ in self.swaps}
        pairs = [label("swap", *sorted((levels[v][a], levels[v][b]))) for v, a, b in self.swaps]
        partners = slice(self.partner_count)
        swapped = np.array([each.variable for each in self.swaps], int)
        editions = self.editions[swapped, None] + self.editions[partners]
        return {
            "voices": Computed(lambda held: voice * held, Votes(sizes.held)),
            "logs": Sums(voice * sizes.logs, named, voice * terms, MARGINAL, None, self.editions),
            "products": Sums(
                min(self.voice / rows, 1) * self.associations(site).products,
                np.add.outer(np.array(pairs, np.uint64), self.labels[partners]),
                PRODUCT_TERM * protection.repeats,
                PRODUCT_NOISE,
                editions=editions,
            ),
        }
