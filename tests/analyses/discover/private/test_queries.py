import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

from feddag.cohort.private import noise, queries
from feddag.cohort.private.queries import RADIUS, ClippedMoments, Histograms
from feddag.cohort.support_query import Support
from feddag.errors import Refusal
from feddag.federation.interface import Consortium, Floors
from feddag.site.answering import SiteRun
from feddag.spec.run import parse_spec
from feddag.tables.read import read_table
from feddag.tables.schema import Variable

VARIABLES = (
    Variable(name="x", kind="continuous"),
    Variable(name="y", kind="continuous"),
    Variable(name="z", kind="categorical", levels=("a", "b", "c")),
)
COLUMNS = {"x": {"bounds": [-3, 10]}, "y": {"bounds": [0, 1], "missing": [-9]}}
COLUMNS["z"] = {"levels": ["a", "b", "c"]}
SERIES = {"subject-column": "id", "time-column": "t", "time-step": 1}
CONSORTIUM = Consortium(sites=tuple("abcd"), rows=1000, floors=Floors())

number = st.one_of(st.floats(-4, 11), st.sampled_from([-1e300, 1e300, math.inf, -9, "NA", "high"]))
row = st.tuples(number, number, st.sampled_from(["a", "b", "c", "c", "other", 7]))
wild_time = st.one_of(st.floats(0, 4), st.sampled_from(["2024-01-02", "1/2/24", 1e308, math.nan]))
patient = st.one_of(
    st.lists(st.tuples(wild_time, row), min_size=1, max_size=4),
    st.lists(st.tuples(st.floats(-3, 10), st.floats(0, 1), st.just("a")), min_size=9, max_size=12)
    .map(enumerate)
    .map(list),
)


def site_with(last, keys, others=6):
    """A site of ordinary patients, and one more whose visits are `last`."""
    rng, steps = np.random.default_rng(0), 10 if keys else 1
    rows = [
        (subject, time, rng.normal(), rng.random(), "abc"[rng.integers(3)])
        for subject in range(others)
        for time in range(steps)
    ]
    rows += [("last", time, *cells) for time, cells in (last if keys else last[:1])]
    frame = pd.DataFrame(rows, columns=["id", "t", "x", "y", "z"], dtype=object)
    spec = parse_spec({"epsilon": 1, "columns": COLUMNS, **(keys or {"exclude": ["id", "t"]})})
    return SiteRun("a", read_table(frame, "a"), spec, Floors(), b"")


def moments(size=4, seed=0, stretch=1.0, **changes):
    rng = np.random.default_rng(seed)
    whitening, centre = stretch * rng.normal(size=(size, size)), rng.uniform(-1, 1, size)
    keys = {"parts": 100, "constant": 0.3, "levelled": False} | changes
    return ClippedMoments(variables=VARIABLES, centre=centre, whitening=whitening, **keys)


def histograms(parts=100):
    low, width = np.array([-1.0, -0.5, 0]), np.array([1 / 8, 1 / 16, 1])
    return Histograms(variables=VARIABLES, parts=parts, low=low, width=width)


def distance(first, second):
    return math.hypot(*(first - second).tolist())


@pytest.mark.parametrize("keys", [{}, SERIES | {"lags": 1}, {"subject-column": "id"}])
@settings(max_examples=40)
@given(patient, patient, st.integers(0, 99), st.sampled_from([0.1, 1, 1e3, 1e14]), st.booleans())
def test_one_patient_moves_no_sum_by_more_than_its_sensitivity(
    keys, one, other, seed, stretch, levelled
):
    sites = [site_with(last, keys) for last in (one, other)]
    assert sites[0].describe() == sites[1].describe()
    data = [site.data(CONSORTIUM) for site in sites]
    assert distance(*map(histograms().term, data)) <= histograms().sensitivity
    size = 4 * (1 + keys.get("lags", 0))
    query = moments(size, seed, stretch, levelled=levelled)
    offset = np.full(size, 0.1)
    assert distance(*(query.gram(site, offset) for site in data)) <= query.sensitivity
    assert distance(*(query.row_sum(site, offset) for site in data)) <= 2 * RADIUS


def test_the_sensitivities_are_nearly_reached():
    def pair(one, other):
        return [site_with([(0, cells)], {}).data(CONSORTIUM) for cells in (one, other)]

    query = moments().model_copy(update={"centre": np.zeros(4), "whitening": 100 * np.eye(4)})
    across, opposite = pair((10, 1, "a"), (10, 0, "a")), pair((10, 1, "a"), (-3, 0, "a"))
    assert distance(*(query.gram(s, np.zeros(4)) for s in across)) > 0.98 * query.sensitivity
    assert distance(*(query.row_sum(s, np.zeros(4)) for s in opposite)) > 0.98 * 2 * RADIUS
    apart = pair((10, 1, "a"), (-3, 0, "b"))
    assert distance(*map(histograms().term, apart)) > 0.85 * histograms().sensitivity


def test_the_sites_shares_add_up_to_the_noise_that_is_paid_for():
    query, errors = histograms(parts=10), []
    sites = [site_with([(0, (1, 1, "a"))], {}) for _ in CONSORTIUM.sites]
    exact, codec = 4 * query.term(sites[0].data(CONSORTIUM)), query.codec(CONSORTIUM)
    for _ in range(100):
        terms = [codec.decode(site.answer(1, query, CONSORTIUM))["noisy"] for site in sites]
        errors.append(sum(terms) - exact)
    paid = noise.gaussian(np.std(errors)).map(query.sensitivity)
    assert paid == pytest.approx(noise.rho_of(1, 1e-6) / 100, rel=0.15)  # 6 standard errors
    with pytest.raises(Refusal, match="more than its epsilon"):
        sites[0].answer(1, query, CONSORTIUM)


@pytest.mark.parametrize("levelled", [False, True])
def test_all_noise_of_a_moments_query_costs_what_it_is_charged(monkeypatch, levelled):
    site, query, scales = site_with([(0, (1, 1, "a"))], {}), moments(levelled=levelled), []
    monkeypatch.setattr(queries, "with_noise", lambda values, sd: scales.append(sd) or values)
    site.answer(1, query, CONSORTIUM)
    *own, share = scales
    cost = noise.gaussian(2 * share).map(query.sensitivity)
    cost += sum(noise.gaussian(scale).map(2.0 * RADIUS) for scale in own)
    assert cost == pytest.approx(query.rho(site.spec))


@pytest.mark.parametrize("epsilon", [0.1, 1, 8])
def test_the_accounting_is_safe_and_close_to_the_exact_gaussian_curve(epsilon):
    def delta(rho):
        shift = math.sqrt(2 * rho)
        low, high = (norm.cdf(sign * shift / 2 - epsilon / shift) for sign in (-1, 1))
        return high - math.exp(epsilon) * low

    rho = noise.rho_of(epsilon, 1e-6)
    assert delta(rho) < 1e-6 < delta(1.3 * rho)


def test_a_site_with_no_usable_row_answers_like_any_other():
    site = site_with([(0, ("high", 1, "a"))], SERIES | {"lags": 1}, others=0)
    for query in (histograms(), moments(8), moments(8, levelled=True)):
        assert len(site.answer(1, query, CONSORTIUM)) == query.codec(CONSORTIUM).size


def test_exact_queries_are_refused_under_epsilon():
    with pytest.raises(Refusal, match="Support does not go with"):
        site_with([(0, (1, 1, "a"))], {}).answer(1, Support(variables=VARIABLES), CONSORTIUM)


@pytest.mark.parametrize("stretch", [math.nan, math.inf, 1e200])
def test_a_query_that_could_overflow_is_not_a_query(stretch):
    with pytest.raises(ValueError, match="finite numbers"):
        moments(stretch=stretch)


@pytest.mark.parametrize("epsilon", [1e-3, 1e4, 1e5, 1e6])
def test_every_epsilon_that_a_spec_allows_has_its_rho(epsilon):
    assert noise.epsilon_of(noise.rho_of(epsilon, 1e-6), 1e-6) == pytest.approx(epsilon, rel=1e-4)
