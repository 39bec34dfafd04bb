"""However narrow a condition or a formula, it singles out no patient.

`python -m benchmarks cohort singling` has more seeds.
"""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.cohort import singling
from benchmarks.disclosure.trials import BOUNDS
from feddag.disclosure.cohorts import mended, rounded
from feddag.federation.interface import Floors
from feddag.site.answering import SiteRun
from feddag.spec.run import parse_spec
from feddag.tables.read import read_table

VOTES = ("variables", "gaps", "recording", "blanks", "levels", "bounded", "slipped", "pairs")
SPACIOUS = [name for name in singling.AIMS if "near the floor" not in name]


def without_noise(frames, keys):
    """What comes as a yes or a no: refusals, labels, and the votes of the preparing rounds."""
    found = singling.received(frames, keys | {"analysis": "describe"})
    return {
        label: value
        for label, value in found.items()
        if label.source == "refused"
        or label.source.endswith("labels")
        or (label.source[0] in "01" and label.source.split()[1:2] in [[v] for v in VOTES])
        if not label.source.startswith("1 levels")
    }


@settings(max_examples=16)
@given(st.sampled_from(SPACIOUS), st.integers(0, 2**32))
def test_no_yes_or_no_depends_on_the_patients_flag(aim, seed):
    worlds = [singling.tables(np.random.default_rng(seed), flag) for flag in (0, 1)]
    for keys in singling.AIMS[aim](np.random.default_rng(seed)):
        assert without_noise(worlds[0], keys) == without_noise(worlds[1], keys)


def described(frame, where, secret=0):
    spec = parse_spec({"where": where})
    return SiteRun("a", read_table(frame), spec, Floors(), secret.to_bytes(32)).describe()


def test_the_number_of_eligible_rows_has_a_counts_noise_and_editions_go_by_the_words():
    frame = singling.tables(np.random.default_rng(0), 1)[0]
    rows = np.array([described(frame, "flag == 1", secret).rows for secret in range(80)])
    assert abs(rows.mean() - frame.flag.sum()) < 1 and 2.3 < rows.std() < 3.8
    one, same_rows = described(frame, "age > 0"), described(frame, "age > 1")
    assert one.edition != same_rows.edition
    assert described(frame[::-1], "AGE>0") == one


@pytest.mark.parametrize("seed", range(3))
def test_usual_formulas_keep_their_values_to_a_trifle(seed):
    random = np.random.default_rng(seed)
    a, b, draws = *random.lognormal(0, [[0.8], [0.4]], (2, 1000)), random.random(1000)
    for values in (a / b, np.log(a), a * b**2, abs(a - b), 175 * b**-1.154 * a**-0.203):
        assert (mended(values, [a, b], 5, draws) != values).sum() <= 2
        assert np.abs(rounded(values, 5, draws) - values).max() < 0.02 * values.std()
    whole = (10 * a).round() + (5 * b).round()
    assert np.allclose(rounded(whole, 5, draws), whole)
    lifted = mended(a * b + 9 * (np.arange(1000) == 0), [a, b], 5, draws)
    assert np.allclose(lifted, a * b, atol=0.3)


@pytest.mark.trial
@pytest.mark.parametrize("aim", singling.AIMS)
def test_no_reader_gets_the_flag_that_exact_totals_give_away(aim):
    noised, exact = singling.reading(singling.AIMS[aim], range(100, 340))
    assert exact.score > 0.9
    assert noised.score <= BOUNDS["common"], noised.telling
