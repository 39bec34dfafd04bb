import numpy as np
import pytest
from scipy import stats

from feddag.errors import InputError
from feddag.graph.dag import is_dag
from feddag.lab.mechanisms import NOISES, NONLINEAR, WeightLaw
from feddag.lab.simulate import simulate
from feddag.lab.simulation import hidden_effects
from feddag.spec.data import DataKeys
from feddag.spec.run import parse_spec


def draw(**keys):
    return simulate(parse_spec({"num_samples": 2000} | keys))


def regress(rows, parents, node):
    design = np.column_stack([rows[:, parents], np.ones(len(rows))])
    fit = np.linalg.lstsq(design, rows[:, node])[0]
    return fit[:-1], rows[:, node] - design @ fit


@pytest.mark.parametrize("kind", ["ER", "SF"])
def test_graphs_have_the_asked_density_and_hide_their_order(kind):
    truth = draw(graph_type=kind, num_nodes=300, num_samples=5).truth
    assert is_dag(truth) and 595 <= truth.sum() <= 600
    assert 0.4 < np.triu(truth).sum() / truth.sum() < 0.6
    assert ((truth | truth.T).sum(axis=0).max() > 20) == (kind == "SF")


@pytest.mark.parametrize("units", ["raw", "rescaled", "iscm"])
def test_least_squares_recovers_the_weights_in_the_datas_units(units):
    data = draw(units=units, num_samples=20000)
    rows = np.concatenate(data.sites)
    for node, parents in enumerate(data.truth.T):
        assert regress(rows, parents, node)[0] == pytest.approx(data.weights[parents, node], 0.05)
    assert np.allclose(rows.std(axis=0), 1) == (units == "iscm")


@pytest.mark.parametrize(
    ("noise", "law"),
    list(
        zip(
            NOISES,
            [stats.norm, stats.expon, stats.gumbel_r, stats.uniform, stats.logistic, stats.t(3)],
            strict=True,
        )
    ),
)
def test_noise_has_its_law_and_sd(noise, law):
    column = draw(graph_degree=0, noise_type=noise, noise_scale=3).sites[0][:, 0]
    assert stats.kstest(column / 3 * law.std() + law.mean(), law.cdf).pvalue > 0.01


def test_gp_draws_have_the_rbf_kernel():
    points = np.array([[0.0, 0], [1, 0], [1, 1], [3, 0]])
    law = WeightLaw(0.5, 2, np.random.default_rng(0))
    draws = np.array([NONLINEAR["gp"](points, law) for _ in range(3000)])
    assert np.cov(draws.T)[0] == pytest.approx(np.exp(-(points**2).sum(axis=1) / 2), abs=0.07)


@pytest.mark.parametrize("form", NONLINEAR)
def test_a_nonlinear_effect_is_a_function_of_its_parent_plus_noise(form):
    data = draw(sem_type=form, num_nodes=2, graph_seed=1)
    ((cause, effect),) = np.argwhere(data.truth)
    rows = np.concatenate(data.sites)
    by_cause = rows[rows[:, cause].argsort(), effect]
    # Neighbours in the cause differ by noise alone.
    assert stats.iqr(np.diff(by_cause), scale="normal") / np.sqrt(2) == pytest.approx(1, abs=0.07)
    assert by_cause.var() > 1.1
    assert np.abs(np.concatenate(draw(sem_type=form, num_nodes=20).sites)).max() < 1e3


def test_one_seed_fixes_the_model_and_the_other_the_sample():
    first, again, resampled = draw(), draw(), draw(data_seed=1, num_samples=2001)
    assert (first.sites[1] == again.sites[1]).all()
    assert (first.weights == resampled.weights).all()
    assert (first.sites[0][0] != resampled.sites[0][0]).all()
    assert (first.truth != draw(graph_seed=1).truth).any()


@pytest.mark.parametrize("key", ["noniid", "per_client_w"])
def test_sites_can_differ_in_mechanism_and_never_share_noise(key):
    data = draw(**{key: 1})
    root, child = data.truth.sum(axis=0).argsort()[[0, -1]]
    assert abs(np.corrcoef(data.sites[0][:, root], data.sites[1][:, root])[0, 1]) < 0.1
    first, second = (regress(site, data.truth[:, child], child)[0] for site in data.sites)
    assert np.abs(first - second).max() > 0.5


def test_a_smaller_dirichlet_alpha_spreads_the_sites_noise():
    def spread(alpha):
        data = draw(noniid=1, dirichlet_alpha=alpha, num_clients=12, graph_degree=0)
        return np.std([site.std() for site in data.sites])

    assert spread(0.1) > 3 * spread(50)


def test_noise_spread_and_site_shift():
    data = draw(graph_degree=0, num_nodes=100, noise_spread=1, site_shift=2)
    sds = data.sites[0].std(axis=0)
    assert 0.47 < sds.min() < 0.6 and 1.7 < sds.max() < 2.1
    gaps = (data.sites[0].mean(axis=0) - data.sites[1].mean(axis=0)) / sds
    assert gaps.std() == pytest.approx(2 * np.sqrt(2), rel=0.2)


def test_site_shift_moves_prevalence():
    data = draw(graph_degree=0, discrete_share=1, site_shift=1)
    assert np.abs(data.sites[0].mean(axis=0) - data.sites[1].mean(axis=0)).mean() > 0.15


def test_nearly_every_edge_of_mixed_data_is_strong_given_the_other_parents():
    data = draw(num_nodes=30, discrete_share=0.5, num_samples=3000)
    rows = np.concatenate(data.sites)
    blocks = [
        column[:, None] == np.arange(1, len(labels)) if labels else column[:, None]
        for column, labels in zip(rows.T, data.levels, strict=True)
    ]

    def deviance(node, parents):
        design = np.column_stack([np.ones(len(rows)), *(blocks[p] for p in parents)])
        residual = blocks[node] - design @ np.linalg.lstsq(design, blocks[node] * 1.0)[0]
        return len(rows) * np.linalg.slogdet(residual.T @ residual)[1]

    gains = []
    for cause, effect in np.argwhere(data.truth):
        parents = set(np.flatnonzero(data.truth[:, effect]))
        gains.append(deviance(effect, parents - {cause}) - deviance(effect, parents))
    # A parent that its fellow parents almost determine adds little, whatever its weight.
    assert np.quantile(gains, 0.05) > 100
    assert data.frames()[0].select_dtypes("category").shape[1] == 15


def test_flaws_blank_cells_and_change_nothing_else():
    keys = {"num_clients": 4, "partition_scheme": "unequal", "discrete_share": 0.3}
    whole, flawed = draw(**keys), draw(**keys, missing_share=0.2, absent_share=0.7)
    sizes = [len(site) for site in flawed.sites]
    assert sum(sizes) == 8000 and (np.diff(sizes) > 0).all()
    frames = flawed.frames()
    assert frames[0].shape[1] == 3 and set().union(*frames) == set(flawed.variables)
    assert frames[3].isna().to_numpy().mean() == pytest.approx(0.2, abs=0.02)
    assert ((whole.sites[2] == flawed.sites[2]) | np.isnan(flawed.sites[2])).all()


def test_declaring_levels_and_truth_leaves_the_users_own():
    data = draw(num_nodes=2, discrete_share=1)
    own = {"columns": {"X0": {"kind": "ordinal"}}, "true_edges": []}
    spec = data.declare(parse_spec(own))
    assert set(spec.columns) == {"X0", "x1"} and spec.columns["X0"].kind == "ordinal"
    assert spec.columns["x1"].levels == data.levels[1] and spec.true_edges == ()


def test_nonlinear_type_alone_selects_the_mechanism():
    assert (draw(nonlinear_type="mim").sites[0] == draw(sem_type="mim").sites[0]).all()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"w_min": 3}, "'w-min'"),
        ({"dirichlet_alpha": 1}, "needs noniid"),
        ({"sem_type": "linear", "nonlinear_type": "gp"}, "contradicts"),
        ({"dataset": "asia", "noniid": 1}, "needs dataset=simulation"),
        ({"num_samples": 10**9}, "at most 200,000,000"),
        ({"w_max": 1e200}, "overflow"),
    ],
)
def test_impossible_keys_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        draw(**keys)


def test_hidden_causes_add_to_their_childrens_noise():
    spec = DataKeys(hidden_nodes=2, graph_degree=0, num_nodes=6)
    acting, rows = hidden_effects(spec), np.vstack(simulate(spec).sites)
    assert (acting != 0).sum() >= 4
    np.testing.assert_allclose(np.cov(rows.T), acting.T @ acting + np.eye(6), atol=0.2)
