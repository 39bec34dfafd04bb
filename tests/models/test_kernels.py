"""The compiled parts, against plain NumPy and exhaustive enumeration."""

import math
from itertools import combinations, permutations

import numpy as np
import pytest
from scipy.special import gammaln

from feddag.analyses.discover.search.orders import OrderSearch
from feddag.cohort.marginals import QUANTILE_SCORES
from feddag.graph.knowledge import resolve_knowledge
from feddag.models.curves import WAVES, knots, smooth_blocks, tails
from feddag.models.families import to_matrix
from feddag.models.gaps import fill_gaps, mean_shift
from feddag.models.priors import BASES, TABLE_PRIOR_ROWS
from feddag.models.shape import DEGREES, shape_of
from feddag.models.table_queries import table_figures
from tests.studies import moments_of, simulated, study_of


def score_of(width, **keys):
    study = study_of(simulated(num_nodes=5, **keys)[0], exact=True)
    return moments_of(study, width).score


def all_families(size):
    return [
        (child, parents)
        for child in range(size)
        for count in range(size)
        for parents in combinations([v for v in range(size) if v != child], count)
    ]


def oracle(score, child, parents):
    """-2 log evidence by determinants: ridged columns are integrated out, the others priced."""
    scorer, options = score.scorer, []
    own = score.columns([child], scorer.width[0, [child]])
    for basis in range(scorer.bases[child] if parents else 1):
        widths = scorer.width[basis * scorer.curved[child, list(parents)], list(parents)]
        columns = score.columns(parents, widths)
        ridge = scorer.ridge[basis, columns]
        moments = scorer.gram[np.ix_(columns, columns)] + np.diag(ridge)
        cross, alone = scorer.gram[np.ix_(columns, own)], scorer.gram[np.ix_(own, own)]
        left = alone - cross.T @ np.linalg.solve(moments, cross)
        pivots = np.diag(np.linalg.cholesky(moments)) ** 2
        occam = np.log(pivots[ridge > 0] / ridge[ridge > 0]).sum()
        price = occam + (ridge == 0).sum() * math.log(scorer.rows)
        fit = scorer.rows * math.log(np.linalg.det(left) / np.linalg.det(alone))
        options.append(
            fit
            + len(own) * price
            + len(parents) * scorer.edge_price
            + scorer.curve_price * bool(basis)
        )
    return min(options)


@pytest.mark.parametrize("keys", [{"sem_type": "gp"}, {"discrete_share": 0.6}])
def test_scores_equal_those_by_determinants(keys):
    score, families = score_of(BASES[-1][0], **keys), all_families(5)
    expected = [oracle(score, *family) for family in families]
    np.testing.assert_allclose(score.scores(families), expected, atol=1e-5)


@pytest.mark.parametrize("keys", [{"sem_type": "gp"}, {"discrete_share": 0.6}])
def test_fits_solve_the_penalised_normal_equations(keys):
    score, families = score_of(10, **keys).with_curves(True), all_families(5)
    gram, rows = score.scorer.gram, score.scorer.rows
    for (child, parents), fit, basis in zip(
        families, score.fit(families), score.bases(families), strict=True
    ):
        columns, own = score.columns(parents, fit.widths), score.scorer.start[child]
        moments = gram[np.ix_(columns, columns)] + np.diag(score.scorer.ridge[basis, columns])
        np.testing.assert_allclose(moments @ fit.coefficients, gram[columns, own], atol=1e-6)
        noise = gram[own, own] / rows * np.exp(fit.deviance / rows)
        np.testing.assert_allclose(
            fit.covariance @ moments, noise * np.eye(len(columns)), atol=1e-6
        )
        assert len(parents) - 1e-6 <= fit.parameters <= len(columns)


def test_gains_are_differences_of_scores():
    score = score_of(9, sem_type="gp")
    gains = score.gains([(0, (3,))])[0]
    base, *grown = score.scores([(0, (3,)), (0, (1, 3)), (0, (2, 3)), (0, (3, 4))])
    np.testing.assert_allclose(gains[[1, 2, 4]], base - np.array(grown), atol=0.5)
    assert gains[0] == gains[3] == -np.inf


@pytest.mark.parametrize("seed", range(1000, 1004))
@pytest.mark.parametrize(("width", "form"), [(1, "linear"), (9, "gp"), (9, "mlp")])
def test_search_finds_the_score_of_exhaustive_enumeration(width, form, seed):
    score, families = score_of(width, seed=seed, sem_type=form, graph_degree=2), all_families(5)
    table = dict(zip(families, score.scores(families), strict=True))
    best = min(
        sum(
            min(
                s
                for (c, parents), s in table.items()
                if c == child and set(parents) <= {*order[:at]}
            )
            for at, child in enumerate(order)
        )
        for order in permutations(range(5))
    )
    knowledge, empty = resolve_knowledge("abcde"), [()] * 5
    free = OrderSearch(score, knowledge, 0).over_all(empty, np.zeros((5, 5), bool))
    listed = OrderSearch(score, knowledge, 0).over_listed(empty, table)
    assert score.total(free) == pytest.approx(best, abs=0.01)
    assert score.total(listed) == pytest.approx(best, abs=0.01)


def test_search_keeps_required_and_avoids_forbidden_edges():
    score = score_of(1, graph_degree=2)
    knowledge = resolve_knowledge("abcde", [["c"], ["a", "b"]], [["d", "e"]], [["b", "d"]])
    start = [(), (), (), (1,), ()]
    edges = to_matrix(OrderSearch(score, knowledge, 0).over_all(start, np.ones((5, 5), bool)))
    assert edges.sum() > 5
    assert edges[1, 3]
    assert not (edges & knowledge.forbidden).any()


def test_table_figures_follow_the_bdeu_formula():
    table = np.array([[12, 0, 3], [5, 9, 1], [0, 0, 0], [2, 2, 20]])

    def bdeu(counts):
        prior = TABLE_PRIOR_ROWS / counts.size
        lines = gammaln(3 * prior) - gammaln(3 * prior + counts.sum(axis=1))
        return lines.sum() + (gammaln(prior + counts) - gammaln(prior)).sum()

    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    g_squared = 2 * (table[table > 0] * np.log(table[table > 0] / expected[table > 0])).sum()
    figures = table_figures(table.ravel(), np.array([12]), np.array([3]))[:, 0]
    gain = 2 * (bdeu(table) - bdeu(table.sum(axis=0, keepdims=True)))
    np.testing.assert_allclose(figures, [-gain, -g_squared, 4])


@pytest.mark.parametrize("size", [1, 4, 90])
def test_gaps_get_their_conditional_mean_and_covariance(size):
    random = np.random.default_rng(0)
    covariance = np.atleast_2d(np.cov(random.normal(size=(size, 3 * size + 9))))
    missing = np.tile(random.random((size, 12)) < np.linspace(0, 1, 12), 2)
    columns = np.where(missing, np.nan, random.normal(size=missing.shape))
    expected, left = columns.copy(), np.ones((size, size))
    for row, gap in zip(expected.T, missing.T, strict=True):
        slopes = covariance[np.ix_(gap, ~gap)] @ np.linalg.inv(covariance[np.ix_(~gap, ~gap)])
        row[gap] = slopes @ row[~gap]
        left[np.ix_(gap, gap)] += (covariance[gap] - slopes @ covariance[~gap])[:, gap]
    alone, spread = columns.copy(), np.ones((size, size))
    fill_gaps(alone, np.linalg.inv(covariance))
    fill_gaps(columns, np.linalg.inv(covariance), spread)
    np.testing.assert_allclose([alone, columns], [expected] * 2, atol=1e-10)
    np.testing.assert_allclose(spread, left, atol=1e-10)


def test_rows_that_are_filled_about_the_shifted_means_have_those_means():
    random = np.random.default_rng(0)
    columns = np.cumsum(random.normal(size=(5, 400)), axis=0)
    precision, spread = np.linalg.inv(np.cov(columns)), np.zeros((5, 5))
    columns[1, columns[0] > 0] = columns[2, ::3] = columns[4] = np.nan
    held = np.arange(5) < 4
    columns[held] -= np.nanmean(columns[held], axis=1, keepdims=True)
    fill_gaps(filled := columns.copy(), precision, spread)
    shift = mean_shift(precision, spread, filled.sum(axis=1), 400, held)
    fill_gaps(filled := columns - shift[:, None], precision)
    assert shift[1] > 0.5
    assert shift[4] == 0
    np.testing.assert_allclose(filled.mean(axis=1), 0, atol=1e-8)


@pytest.mark.parametrize("width", [1, 4, 10])
def test_curves_are_cosines_of_the_normal_score_and_a_capped_square(width):
    values = np.append(np.linspace(-30, 30, 299), np.nan)
    marks = knots(np.sinh(QUANTILE_SCORES[None] / 2))
    ((low, high, cap, *slopes),) = ends = tails(
        marks, np.linspace(-4, 4, 99)[None], np.array([99]), 10**6
    )
    score, bounded = np.interp(values, marks[0], [-3, *QUANTILE_SCORES, 3]), values.clip(low, high)
    square = values.clip(-cap, cap) ** 2
    beyond = np.reshape(slopes, (-1, 2)) @ [values - bounded, square - bounded**2]
    waves = np.cos(np.outer(WAVES, np.pi * (score + 3) / 6)) + beyond
    block = smooth_blocks(values[None], marks, np.array([width]), np.array([True]), 10**6, ends)
    np.testing.assert_allclose(block, [values, *waves, square][:width], atol=1e-4)


def test_shape_is_chance_for_normal_samples_even_if_rounded():
    random = np.random.default_rng(0)
    samples = random.normal(size=(200, 600))
    shapes = [shape_of(sample).departure for sample in samples]
    assert abs(np.mean(shapes)) < 1.5
    assert np.var(shapes) == pytest.approx(2 * DEGREES, rel=0.4)
    assert np.mean([shape_of((2 * sample).round()).departure for sample in samples]) < 2
    assert shape_of(random.exponential(size=600)).departure > 200
