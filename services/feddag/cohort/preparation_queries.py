"""The site half of the preparing rounds: support, scale and the cross-site check."""

from fractions import Fraction
from typing import ClassVar

import numpy as np

from feddag.cohort.cleaning import clean, events_seen
from feddag.cohort.marginals import QUANTILE_SCORES, Marginals
from feddag.cohort.traits import SITE_TRAITS, same_patient_pairs, same_patient_products, site_traits
from feddag.disclosure.labels import column_label, label, level_labels, numbered
from feddag.disclosure.noise import COUNT, MARGINAL
from feddag.disclosure.terms import Computed, Public, Sums, Tally, Term, Terms, Votes
from feddag.errors import Refusal
from feddag.federation.codec import Field
from feddag.federation.interface import Consortium, Query, SiteData
from feddag.names import name_key
from feddag.tables.encode import encode
from feddag.tables.schema import Variable
from feddag.tables.table import scrambled

LARGEST = 1e70  # the summed squares of such values still fit a wide field
MAX_RESOLUTION = 32  # distinct values beyond this allow no larger basis
NOISE_ROOM = 200  # patients: far more than a site's noise on a count

# What one patient adds, in standard deviations: to the sum and the squares, and to each quantile.
# Together the quantiles would give nine readings of one value, so theirs is doubled.
MOMENT_TERMS = (1.0, 2.0)
QUANTILE_TERMS = 2 * np.array([2.8, 1.9, 1.5, 1.3, 1.25, 1.3, 1.5, 1.9, 2.8])
SPREAD_TERM = 0.03  # at most, to the log of a site's spread: a small site's must still be of use
DISTINCT_TERM = 0.2  # of a distinct value, which most patients do not bring

# mg/dL against mmol/L is a factor of 18 or more, which two sites split into 4.2 each.
SPREAD_RATIO = 3.5
LOCATION_SPREADS = 2.5
EXPECTED_LEVEL_ROWS = 10  # finding none of that many has a chance of 1 in 22,000
CODE_GAP = 1.2  # standard deviations between a repeated extreme value and nearly all others
FLAGS = ("constant", "spread", "location", "levels", "code")


def votes(*shape: int) -> Field:
    """A field to which each site gives 0 or 1."""
    return Field(shape, 1, 16)


class OverVariables(Query):
    variables: tuple[Variable, ...]

    @property
    def level_total(self) -> int:
        return sum(len(variable.levels) for variable in self.variables)

    @property
    def labels(self) -> np.ndarray:
        return np.array([column_label(variable.name) for variable in self.variables])

    @property
    def editions(self) -> np.ndarray:
        return np.array([variable.edition for variable in self.variables], np.uint64)

    @property
    def continuous(self) -> np.ndarray:
        return np.array([not variable.levels for variable in self.variables])


def counts(consortium: Consortium, *shape: int) -> Field:
    """A field for numbers of rows, with room for their noise."""
    return Field(shape, room_for(consortium), 32)


def room_for(consortium: Consortium) -> float:
    return 2 * consortium.rows + NOISE_ROOM * consortium.rows / consortium.patients


class Support(OverVariables):
    """Which sites hold each variable and each level, and how many rows and patients do."""

    phase: ClassVar[str] = "support"

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        size, levels = len(self.variables), self.level_total
        return {
            "variables": votes(size),
            "gaps": votes(size),
            "recorded": counts(consortium, size),
            "recording": votes(size),
            "blanks": votes(size),
            "levels": votes(levels),
            "rows": counts(consortium, levels),
            "patients": counts(consortium, levels if consortium.subjects else 0),
        }

    def answer(self, site: SiteData) -> Terms:
        cleaned = clean(site, self.variables)
        held, recorded = cleaned.observed > 0, cleaned.observed.copy()
        rows, patients, labels = [np.zeros(0)], [np.zeros(0)], []
        for index, variable in enumerate(self.variables):
            if variable.event:
                held[index] &= site.holds(
                    events_seen(site, variable) & ~np.isnan(cleaned.values[index])
                )
            if not cleaned.observed[index]:
                recorded[index] = (
                    ~np.isnan(encode(site.table, [variable], site.spec.columns))
                ).sum()
            if variable.levels:
                marks = cleaned.values[index] == np.arange(len(variable.levels))[:, None]
                rows.append(marks.sum(axis=1))
                patients.append(site.patients.count(marks))
                labels += level_labels(variable)
        named, counted = np.array(labels, np.uint64), np.concatenate(patients)
        wanted = slice(None if site.consortium.subjects else 0)
        return {
            "variables": Votes(held),
            "gaps": Votes(cleaned.observed < site.table.rows),
            "recorded": Tally(recorded, self.labels, 1, self.editions),
            "recording": Votes(recorded > 0),
            "blanks": Votes(recorded < site.table.rows),
            "levels": Votes(counted >= site.protection.least),
            "rows": Tally(
                np.concatenate(rows),
                named,
                1,
                np.repeat(self.editions, [len(v.levels) for v in self.variables]),
            ),
            "patients": Sums(counted[wanted], scrambled(named[wanted]), 1, COUNT),
        }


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
        own, held = cleaned.marginals, cleaned.observed > 0
        measured = self.continuous & held
        for index in np.flatnonzero(measured & (np.maximum(-own.low, own.high) > LARGEST)):
            name = self.variables[index].name
            raise Refusal("range", f"column {name!r} has values beyond {LARGEST:g}")
        share = held * np.sqrt(protection.sites / self.holders.clip(1))
        gappy = np.isin(np.arange(len(held)), self.gappy)
        # In steps that a field holds exactly, or a large origin would drown the variance.
        rows = Computed(
            lambda n: np.rint(n * 256) / 256,
            Tally(own.rows, self.labels * gappy, share, self.editions),
        )
        labels, size = (
            numbered(self.labels, 4 + len(QUANTILE_SCORES)),
            share * measured * protection.repeats,
        )
        each = size / own.rows.clip(1)

        def marginal(values: np.ndarray, labels: np.ndarray, size: np.ndarray) -> Term:
            editions = self.editions.reshape(-1, *[1] * (labels.ndim - 1))
            return Sums(values, labels, size, MARGINAL, None, editions)

        shifts = marginal(np.zeros((len(held), 2)), labels[:, :2], np.outer(size, MOMENT_TERMS))
        moments = Computed(lambda *noisy: _exact_sums(own, measured, *noisy), rows, shifts)

        def by_rows(term: Term) -> Term:
            return Computed(
                lambda n, figures: (n * measured * np.nan_to_num(figures).T).T, rows, term
            )

        present = np.array([~np.isnan(cleaned.values[index]) for index in self.gappy], bool)
        present = present.reshape(len(self.gappy), site.table.rows)
        log_spread = np.log(own.spread, where=measured, out=np.zeros(len(held)))
        again = [(index, self.variables[index]) for index in self.recounted]
        tallies = [n for at, each in again for n in cleaned.level_counts(at, len(each.levels))]
        named = [own for _, each in again for own in level_labels(each)]
        mates = protection.repeats**2 * (site.consortium.subjects is not None)
        return {
            "rows": rows,
            "levels": Tally(np.array(tallies), scrambled(np.array(named, np.uint64))),
            "bounded": Votes(cleaned.bounded),
            "slipped": Votes(
                [name_key(v.name) in protection.bounds.slipped for v in self.variables]
            ),
            "pairs": Votes(site.patients.together(present, present) >= protection.least),
            "whole": Computed(lambda vote: vote * [1, site.table.rows], Votes([held.all()] * 2)),
            "sum": Computed(lambda both: both[0], moments),
            "squares": Computed(lambda both: both[1], moments),
            "log_spread": marginal(log_spread, labels[:, 2], each.clip(max=SPREAD_TERM)),
            "quantiles": by_rows(
                marginal(own.quantiles, labels[:, 4:], np.outer(each, QUANTILE_TERMS))
            ),
            "resolution": by_rows(
                Sums(own.distinct.clip(max=MAX_RESOLUTION), labels[:, 3], DISTINCT_TERM * measured)
            ),
            "traits": by_rows(Votes(site_traits(own))),
            "mate_products": Sums(
                same_patient_products(cleaned.values, site.patients),
                scrambled(self.labels + label("mates")),
                mates,
            ),
            "mates": Public(same_patient_pairs(site.patients)),
        }


class Comparison(OverVariables):
    """Each site compares itself with the consortium, and raises flags in its own slot."""

    phase: ClassVar[str] = "check"

    centre: np.ndarray
    typical_spread: np.ndarray
    level_shares: np.ndarray

    def fields(self, consortium: Consortium) -> dict[str, Field]:
        shape = (len(consortium.sites), len(FLAGS), len(self.variables))
        return {"flags": votes(*shape)}

    def answer(self, site: SiteData) -> Terms:
        cleaned = clean(site, self.variables)
        flags = np.zeros(self.fields(site.consortium)["flags"].shape, bool)
        mine = dict(zip(FLAGS, flags[site.index], strict=True))
        mine["constant"][:] = cleaned.constant
        ends = np.cumsum([len(variable.levels) for variable in self.variables])
        for index in np.flatnonzero((cleaned.observed > 0) & ~self.continuous).tolist():
            span = slice(ends[index] - len(self.variables[index].levels), ends[index])
            expected = self.level_shares[span] * cleaned.observed[index]
            lacking = (cleaned.level_counts(index, len(expected)) == 0) & (
                expected >= EXPECTED_LEVEL_ROWS
            )
            mine["levels"][index] = lacking.any()
        own, measured = cleaned.marginals, (cleaned.observed > 0) & self.continuous
        spread, typical = own.spread[measured], self.typical_spread[measured]
        mine["spread"][measured] = np.maximum(spread / typical, typical / spread) > SPREAD_RATIO
        distance = np.abs(own.mean - self.centre)[measured] / np.maximum(spread, typical)
        mine["location"][measured] = distance > LOCATION_SPREADS
        for index in np.flatnonzero(measured & own.ends.any(axis=(1, 2))):
            column = cleaned.values[index, ~np.isnan(cleaned.values[index])]
            mine["code"][index] = _ends_in_code(column, site.consortium.floors.min_count)
        return {"flags": Votes(flags)}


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


def _ends_in_code(column: np.ndarray, min_count: int) -> bool:
    """Whether an extreme value is common yet far from all others, as 0 for "unknown" is."""
    for end in (column.min(), column.max()):
        others = column[column != end]
        common = min_count <= len(column) - len(others) <= len(others) and np.ptp(others) > 0
        if common and (np.abs(others - end) < CODE_GAP * others.std()).sum() < min_count:
            return True
    return False
