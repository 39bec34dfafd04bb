"""The site half of the round that finds each variable's scale."""

from fractions import Fraction
from functools import partial
from operator import itemgetter
from typing import ClassVar

import numpy as np

from feddag.cohort.cleaning import clean
from feddag.cohort.fields import OverVariables, counts, room_for, votes
from feddag.cohort.marginals import QUANTILE_SCORES, Marginals
from feddag.cohort.presence import Presence
from feddag.cohort.traits import SITE_TRAITS, same_patient_pairs, same_patient_products, site_traits
from feddag.disclosure.labels import label, level_labels, numbered
from feddag.disclosure.noise import COUNT, MARGINAL
from feddag.disclosure.protection import Protection
from feddag.disclosure.terms import Computed, Public, Sums, Tally, Term, Terms, Votes
from feddag.disclosure.twins import DISTINCT_FROM, distinctness
from feddag.errors import Refusal
from feddag.federation.codec import Field
from feddag.federation.interface import Consortium, SiteData
from feddag.names import name_key
from feddag.tables.table import scrambled

LARGEST = 1e70  # the summed squares of such values still fit a wide field
MAX_RESOLUTION = 32  # distinct values beyond this allow no larger basis

# What one patient adds, in standard deviations: to the sum and the squares, and to each quantile.
# Together the quantiles would give nine readings of one value, so theirs is doubled.
MOMENT_TERMS = (1.0, 2.0)
QUANTILE_TERMS = 2 * np.array([2.8, 1.9, 1.5, 1.3, 1.25, 1.3, 1.5, 1.9, 2.8])
SPREAD_TERM = 0.03  # at most, to the log of a site's spread: a small site's must still be of use
DISTINCT_TERM = 0.2  # of a distinct value, which most patients do not bring


class Scale(OverVariables):
    """Counts, means, spreads and the quantiles and traits of each distribution."""

    phase: ClassVar[str] = "scale"

    gappy: tuple[int, ...]
    """The variables that have missing cells: their pairs get a vote too."""
    holders: np.ndarray
    """Per variable, the sites that hold it. Only they know its unit, and so share its noise."""
    recounted: tuple[int, ...] = ()
    """The variables whose levels have gained rows that `Support` could not place."""

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        size, rows = len(self.variables), room_for(consortium)
        return {
            "rows": Field((size,), rows),
            "levels": counts(
                consortium, sum(len(self.variables[v].levels) for v in self.recounted)
            ),
            "distinct": counts(consortium, size),
            "bounded": votes(size),
            "slipped": votes(size),
            "pairs": votes(len(self.gappy), len(self.gappy)),
            "whole": Field((2,), rows),
            "sum": Field.wide(size),
            "squares": Field.wide(size),
            "log_spread": Field((size,), 1024),
            "quantiles": Field((size, len(QUANTILE_SCORES)), rows * 256),
            "resolution": Field((size,), rows * 2 * MAX_RESOLUTION),
            "traits": Field((size, SITE_TRAITS), rows, 32),
            "mate_products": Field((size,), rows**2),
            "mates": Field((), rows**2),
        }

    def answer(self, site: SiteData) -> Terms:
        cleaned, protection = clean(site, self.variables), site.protection
        presence = Presence(site, self.variables, cleaned.values)
        frank = not presence.is_disguised
        again = [(index, self.variables[index]) for index in self.recounted]
        tallies = [n for at, each in again for n in cleaned.level_counts(at, len(each.levels))]
        named = np.array([own for _, each in again for own in level_labels(each)], np.uint64)
        whole = Votes([cleaned.observed.all()] * 2)
        products = same_patient_products(cleaned.values, site.patients)
        mates = protection.repeats**2 * (site.consortium.subjects is not None)
        return self._distributions(cleaned.marginals, protection, presence) | {
            "levels": Tally(tallies, scrambled(named)),
            "distinct": self._distinctness(site, cleaned.values),
            "bounded": Votes(cleaned.bounded & frank),
            "slipped": Votes(
                [frank and name_key(v.name) in protection.bounds.slipped for v in self.variables]
            ),
            "pairs": Votes(presence.together(list(self.gappy))),
            "whole": Computed(lambda vote: vote * [1, site.table.rows], whole),
            "mate_products": Sums(products, scrambled(self.labels + label("mates")), mates),
            "mates": Public(same_patient_pairs(site.patients)),
        }

    def _distinctness(self, site: SiteData, values: np.ndarray) -> Term:
        """A column that the spec has made can have a twin in another run, and so counts as 0."""
        found, discrete = np.zeros(len(self.variables)), np.flatnonzero(~self.continuous)
        if not site.protection.exact and len(discrete):
            keys = [name_key(self.variables[at].name) for at in discrete]
            levels = {key: values[at] for key, at in zip(keys, discrete, strict=True)}
            sizes = [len(self.variables[at].levels) for at in discrete]
            stored = [key not in site.origins.derived | site.origins.classed for key in keys]
            found[discrete] = distinctness(site.protection.reading, levels, sizes) * stored
        labels = scrambled(self.labels + label("distinct"))
        return Sums(found.clip(max=2 * DISTINCT_FROM), labels, 1.0 * ~self.continuous, COUNT)

    def _distributions(self, own: Marginals, protection: Protection, presence: Presence) -> Terms:
        measured, size = self.continuous & (own.rows > 0), len(self.variables)
        for index in np.flatnonzero(measured & (np.maximum(-own.low, own.high) > LARGEST)):
            name = self.variables[index].name
            raise Refusal("range", f"column {name!r} has values beyond {LARGEST:g}")
        share = (own.rows > 0) * np.sqrt(protection.sites / self.holders.clip(1))
        counted = Tally(
            own.rows, self.labels * np.isin(range(size), self.gappy), share, self.editions
        )
        # In steps that a field holds exactly, or a large origin would drown the variance.
        rows = Computed(lambda noisy: np.rint(noisy * 256) / 256, counted)
        labels = numbered(self.labels, 4 + len(QUANTILE_SCORES))
        in_sum = share * measured * protection.repeats
        in_mean = in_sum / own.rows.clip(1)

        def marginal(values: np.ndarray, labels: np.ndarray, terms: np.ndarray) -> Term:
            editions = self.editions.reshape(-1, *[1] * (labels.ndim - 1))
            return Sums(values, labels, terms, MARGINAL, None, editions)

        def by_rows(term: Term) -> Term:
            return Computed(lambda n, each: (n * measured * np.nan_to_num(each).T).T, rows, term)

        shifts = marginal(np.zeros((size, 2)), labels[:, :2], np.outer(in_sum, MOMENT_TERMS))
        moments = Computed(partial(_exact_sums, own, measured), rows, shifts)
        log_spread = np.log(own.spread, where=measured, out=np.zeros(size))
        quantiles = marginal(own.quantiles, labels[:, 4:], np.outer(in_mean, QUANTILE_TERMS))
        distinct = own.distinct.clip(max=MAX_RESOLUTION)
        return {
            "rows": rows,
            "sum": Computed(itemgetter(0), moments),
            "squares": Computed(itemgetter(1), moments),
            "log_spread": marginal(log_spread, labels[:, 2], in_mean.clip(max=SPREAD_TERM)),
            "quantiles": by_rows(quantiles),
            "resolution": by_rows(Sums(distinct, labels[:, 3], DISTINCT_TERM * measured)),
            "traits": by_rows(Votes(site_traits(own, presence.positive(own)))),
        }


def _exact_sums(
    own: Marginals, measured: np.ndarray, rows: np.ndarray, shifts: np.ndarray
) -> np.ndarray:
    """The sums and the sums of squares, in which a large origin would drown the variance's digits.

    The noise on `rows` counts as patients at the site's mean, and `shifts` are in its spread.
    """
    sums = np.zeros((2, len(measured)), object)
    deviations = own.spread * shifts[:, 0]
    squares = own.spread**2 * (rows + shifts[:, 1])
    for index in np.flatnonzero(measured).tolist():
        count, mean, deviation = (Fraction(x[index]) for x in (rows, own.mean, deviations))
        total = count * mean + deviation
        sums[:, index] = total, (total + deviation) * mean + Fraction(squares[index])
    return sums
