"""What keeps a condition or a formula from singling out a patient.

Two runs whose `where` differs by one patient are two versions of a table, and get fresh noise as
those do. But the number of rows, which every total may rely on, must then be blurred too. A
formula can be made to treat one patient unlike all others, so such values are mended.
"""

import hashlib
import hmac
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from feddag.disclosure.noise import COUNT
from feddag.disclosure.reading import Reading
from feddag.tables.series import Series
from feddag.tables.table import Table

# A site must seem to have this many patients more than a floor asks. The floor itself, which is
# exact, then decides in few runs, and so tells little of one patient.
MARGIN = 5
FINEST_STEP = 2e-3  # standard deviations: well above the least break that bounding can see
ODD_SHARE = 0.01  # of the rows, or `min-count` of them, cannot set the pattern of a formula
ODD_RATIO = 3.0  # to the misfit of the next rows. A ratio of two log-normals seldom exceeds it.
HARMLESS = 0.75  # standard deviations: a misfit that the noise hides as it does any other term
HARMLESS_LOG = 0.1
MOST_THINNED = 6
ROWS_PER_THINNED = 20
MOST_CROSSED = 6  # columns of a formula whose products help to predict it
ROWS_PER_TERM = 5


@dataclass(frozen=True, eq=False)
class CohortReading(Reading):
    """A table that a spec has defined. Its noise goes by the definition, never by the outcome.

    Else equal noise in two runs would show that no patient lies between their conditions.
    """

    stored: Reading
    definition: bytes

    @cached_property
    def digest(self) -> bytes:
        return defined_digest(self.stored, self.definition)

    def edition(self, secret: bytes, column: str = "") -> int:
        message = self.definition + self.stored.edition(secret, column).to_bytes(5)
        return int.from_bytes(hmac.digest(secret, message, "sha256")[:5])


def defined_digest(stored: Reading, definition: bytes) -> bytes:
    return hashlib.sha256(stored.digest + definition).digest()


def generator(secret: bytes, *purpose: bytes) -> np.random.Generator:
    message = b"".join(hashlib.sha256(part).digest() for part in purpose)
    return np.random.default_rng(int.from_bytes(hmac.digest(secret, message, "sha256")))


def resized(
    table: Table, lasting: np.random.Generator, fresh: np.random.Generator, floor: int
) -> Table:
    """The eligible rows, of which a few are left out or taken twice, so that their number has a
    count's noise. With too few patients, there is none."""

    def counts(hashes: np.ndarray) -> np.ndarray:
        """How often each is taken, whatever their order."""
        change = round(COUNT.lasting * lasting.normal() + COUNT.fresh * fresh.normal())
        taken = np.ones(len(hashes), np.intp)
        taken[fresh.permutation(np.argsort(hashes))[: abs(change)]] += np.sign(change)
        return taken

    hashes = table.rank_hashes()
    subjects = table.subjects if isinstance(table, Series) else np.arange(table.rows)
    totals = np.zeros(subjects.max(initial=-1) + 1, np.uint64)
    np.add.at(totals, subjects, hashes)
    taken = counts(totals)
    if len(taken) < floor or taken.sum() < floor + MARGIN:
        taken[:] = 0
    first, again = (np.flatnonzero(taken[subjects] > copy) for copy in (0, 1))
    rows = np.append(first, again)
    owners = np.append(2 * subjects[first], 2 * subjects[again] + 1)
    order = np.argsort(owners, kind="stable")
    if not isinstance(table, Series):
        return table.take(rows[order], table.name)
    if len(totals) < table.rows:  # a condition may also pick one of a patient's rows
        order = np.repeat(order, counts(hashes[rows[order]]))
    return table.of_rows(rows[order], owners[order])


def mended(
    values: np.ndarray, inputs: Sequence[np.ndarray], min_count: int, draws: np.ndarray
) -> np.ndarray:
    """A formula's values. One that breaks the others' pattern becomes what they lead to expect.

    Were it missing instead, the counts would tell of it. `draws` are uniform, one for each row.
    """
    values, held = values.copy(), np.flatnonzero(~np.isnan(values))
    if len(held) < 2 * min_count:
        return np.full_like(values, np.nan)
    # Rows in the order of their draws, so that ties do not go by the order of the file.
    held = held[np.argsort(draws[held])]
    own, terms = values[held], _terms([column[held] for column in inputs])
    scaled, _, spread = _bulk(own, apart := _apart(len(own), min_count))
    odd, fitted = _misfits(scaled, terms, apart, HARMLESS * spread)
    # A ratio or a power has a long tail, which is no oddity in logs.
    if odd.any() and (positive := own > 0).sum() > len(own) / 2 + apart:
        odd[positive] &= _misfits(np.log(own[positive]), terms[positive], apart, HARMLESS_LOG)[0]
    for at in np.flatnonzero(odd).tolist():
        values[held[at]] = own[~odd][np.abs(scaled[~odd] - fitted[at]).argmin()]
    return values


def rounded(values: np.ndarray, min_count: int, draws: np.ndarray) -> np.ndarray:
    """Up or down at random, to a step of no statistical weight.

    Else two formulas could differ by a trifle in just one patient.
    """
    if len(own := values[~np.isnan(values)]) < 2 * min_count:
        return values
    _, unit, spread = _bulk(own, _apart(len(own), min_count))
    if not 1e-300 < unit * spread < 1e300:
        return values
    step = 10.0 ** math.ceil(math.log10(FINEST_STEP * unit * spread))
    # The margin keeps what lies on a step, as a sum of whole numbers does.
    return np.asarray(np.floor(values / step + draws.clip(1e-6, 1 - 1e-6)) * step)


def thinned(values: np.ndarray, random: np.random.Generator, draws: np.ndarray) -> np.ndarray:
    """Without a few values, chosen at random, among which one that is undefined is lost."""
    most = min(MOST_THINNED, len(values) // ROWS_PER_THINNED)
    values = values.copy()
    values[np.argsort(draws)[: random.integers(most + 1)]] = np.nan
    return values


def _apart(rows: int, min_count: int) -> int:
    return max(min_count, int(ODD_SHARE * rows))


def _bulk(values: np.ndarray, apart: int) -> tuple[np.ndarray, float, float]:
    """The values about their median in a unit that the farthest do not set; that unit; the SD."""
    centred = values - np.quantile(values, 0.5, method="lower")
    bulk = centred[np.argsort(np.abs(centred), kind="stable")[:-apart]]
    unit = np.abs(bulk).max() or 1.0
    with np.errstate(over="ignore"):
        return (centred / unit).clip(-1e100, 1e100), unit, (bulk / unit).std()


def _misfits(
    values: np.ndarray, terms: np.ndarray, apart: int, harmless: float
) -> tuple[np.ndarray, np.ndarray]:
    """Marks, and the fit, by least trimmed squares (Rousseeuw and Van Driessen 2006)."""
    terms = terms[:, : len(values) // ROWS_PER_TERM + 1]
    fitted = np.full(len(values), np.median(values))
    for _ in range(3):
        usual = np.argsort(np.abs(values - fitted), kind="stable")[:-apart]
        fitted = terms @ np.linalg.lstsq(terms[usual], values[usual])[0]
    misfit = np.abs(values - fitted)
    return misfit > max(ODD_RATIO * np.sort(misfit)[-apart - 1], harmless), fitted


def _terms(inputs: Sequence[np.ndarray]) -> np.ndarray:
    """[row, term]: what usual formulas are made of, the likeliest first."""

    def standardised(column: np.ndarray) -> np.ndarray:
        column = column / (np.abs(column).max() or 1)
        return np.asarray((column - column.mean()) / (column.std() or 1))

    lines, sizes = list(map(standardised, inputs)), list(map(np.abs, inputs))
    logs = [standardised(np.log(size, where=size > 0, out=np.zeros(len(size)))) for size in sizes]
    products = [
        first * second
        for columns in (lines, logs)
        for first, second in combinations_with_replacement(columns[:MOST_CROSSED], 2)
    ]
    curves = [standardised(curve(size)) for curve in (np.log1p, np.sqrt) for size in sizes]
    return np.column_stack([np.ones(len(lines[0])), *lines, *logs, *curves, *products])
