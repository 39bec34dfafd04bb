"""What must not change a graph."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import feddag
from tests.analyses.discover.search import recorded
from tests.analyses.discover.search.recorded import RECORDS, sites
from tests.studies import skeleton

DRAWS = [recorded.plain, recorded.ratings, *map(recorded.recorded_as, RECORDS.values())]
UNRELATED = {
    "gappy": lambda r, n: [np.where(r.random(n) < 0.3, np.nan, r.normal(size=n))],
    "skewed": lambda r, n: np.cumprod(r.lognormal(0, 0.9, (2, n)), axis=0),
    "curved": lambda r, n: [x := r.normal(size=n), np.cos(2 * x) + r.exponential(size=n)],
    "discrete": lambda r, n: [r.integers(0, 2, n), r.choice(list("uvw"), n)],
}
LAST_SEED = 10**6
tables = st.builds(sites, st.sampled_from(DRAWS), st.integers(0, LAST_SEED))


def assert_alike(others, frames):
    """A standard error of a partial correlation on 1,800 rows is 0.024."""
    # Other files get other noise, which can tip the shape of an edge whose average is near 0.
    assert skeleton(feddag.discover(others)) >= skeleton(feddag.discover(frames))
    changed, original = (feddag.discover(each, exact=True) for each in (others, frames))
    kept = {edge[:2]: edge for edge in changed.edges if edge.cause in original.variables}
    assert len(kept) == len(original.edges)
    for edge in original.edges:
        # A probability is estimated, so one on the verge of 95% may fall either side of it.
        assert kept[edge[:2]].confidence == pytest.approx(edge.confidence, abs=0.15)
        error = abs(edge.weight) * 0.024 / edge.strength
        assert kept[edge[:2]].weight == pytest.approx(edge.weight, abs=error)
        assert kept[edge[:2]].shape == edge.shape


@settings(max_examples=12)
@given(tables, st.sets(st.sampled_from(sorted(UNRELATED)), min_size=1))
def test_unrelated_columns_change_no_other_edge(frames, kinds):
    random, wider = np.random.default_rng(LAST_SEED + 1), [frame.copy() for frame in frames]
    for frame in wider:
        for kind in sorted(kinds):
            for at, column in enumerate(UNRELATED[kind](random, len(frame))):
                frame[f"{kind}{at}"] = column
    assert_alike(wider, frames)


@settings(max_examples=6)
@given(tables, st.integers(1, 4))
def test_a_site_too_small_to_count_changes_no_edge(frames, rows):
    assert_alike([*frames, frames[0][:rows]], frames)


@settings(max_examples=12)
@given(st.sampled_from(sorted(RECORDS)), st.integers(0, LAST_SEED), st.integers(1, 3))
def test_true_tiers_lose_no_strong_edge(record, seed, cut):
    frames, order = sites(recorded.recorded_as(RECORDS[record]), seed), ["a", "b", "m", "y"]
    result = feddag.discover(frames, tiers=[order[:cut], order[cut:]])
    assert skeleton(result) >= {frozenset("am"), frozenset("bm"), frozenset("my")}
