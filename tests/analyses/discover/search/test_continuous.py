import numba
import numpy as np
import pandas as pd
import pytest

import feddag
from feddag.graph.dag import is_dag
from tests.studies import arrows, simulated, skeleton


def chain(noise, sites=3, rows=800):
    """a -> b -> c, which no normal linear data can orient."""
    frames = []
    for site in range(sites):
        a, b, c = noise(np.random.default_rng(site), (3, rows))
        frames.append(pd.DataFrame({"a": a, "b": a + b, "c": 0.8 * (a + b) + c}))
    return frames


def normal(random, size):
    return random.normal(size=size)


def test_weights_equal_pooled_least_squares_with_site_intercepts():
    frames, truth = simulated(site_shift=1.0, units="rescaled")
    result = feddag.discover(frames, true_edges=truth, exact=True)
    assert result.metrics.class_shd == 0
    rows = pd.concat(frames)[result.variables].to_numpy()
    intercepts = np.repeat(np.eye(len(frames)), [len(frame) for frame in frames], axis=0)
    for child, weights in enumerate(result.weights.T):
        parents = np.flatnonzero(weights)
        fit = np.linalg.lstsq(np.hstack([rows[:, parents], intercepts]), rows[:, child])[0]
        np.testing.assert_allclose(weights[parents], fit[: len(parents)], rtol=1e-7)


def test_skewed_noise_shows_an_edge_that_another_path_cancels():
    frames = []
    for site in range(3):
        a, b, c = np.random.default_rng(site).exponential(size=(3, 800))
        frames.append(pd.DataFrame({"a": a, "b": a + b, "c": (a + b) - a + c}))
    assert arrows(feddag.discover(frames)) == {
        ("a", "b", False),
        ("b", "c", False),
        ("a", "c", False),
    }


def test_a_product_of_skewed_causes_draws_no_edge_from_their_relatives():
    frames = []
    for site in range(3):
        random = np.random.default_rng(site)
        (a, b), (c, d) = random.gamma(3, size=(2, 1500)), random.normal(size=(2, 1500))
        frames.append(pd.DataFrame({"a": a, "b": b, "c": a * b + c, "d": a**2 + b**2 + d}))
    assert skeleton(feddag.discover(frames)) == set(map(frozenset, ["ac", "bc", "ad", "bd"]))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("unrelated", [0, 4])
def test_a_lone_curved_effect_with_skewed_noise_points_the_right_way(seed, unrelated):
    frames = []
    for rows in np.random.default_rng(seed).gumbel(size=(3, 800, 2 + unrelated)) / 1.3:
        frame = pd.DataFrame(rows).add_prefix("x")
        frames.append(frame.assign(x1=frame.x0 + 0.3 * frame.x0**2 + frame.x1))
    # With nothing else to show that the noise is additive, that is a guess and no finding.
    for exact in (True, False):
        assert arrows(feddag.discover(frames, exact=exact)) == {("x0", "x1", False)}


@pytest.mark.parametrize("instruments_differ", [True, False])
def test_a_curve_is_shared_whether_instruments_or_patients_differ_by_site(instruments_differ):
    frames = []
    for offset, (x, noise) in zip(
        [-1, 0, 1], normal(np.random.default_rng(0), (3, 2, 800)), strict=True
    ):
        acting = x if instruments_differ else x + offset
        frames.append(pd.DataFrame({"x": x + offset, "y": np.sin(2 * acting) + acting / 2 + noise}))
    result = feddag.discover(frames)
    assert arrows(result) == {("x", "y", True)}
    assert result.summary.model["mechanisms"] == "shared"
    assert (
        any("own site's mean" in text for text in result.summary.assumptions) == instruments_differ
    )


def test_noise_that_grows_with_the_effect_draws_few_false_edges():
    random, size = np.random.default_rng(0), 15
    weights = np.triu(random.random((size, size)) < 0.25, 1) * random.uniform(0.4, 1, (size, size))
    weights *= random.choice([-1, 1], (size, size))
    rows = random.normal(size=(3000, size))
    for child in range(size):
        effect = rows @ weights[:, child]
        rows[:, child] = effect + rows[:, child] * np.exp(0.4 * effect / (effect.std() or 1))
    truth = [(f"x{cause}", f"x{effect}") for cause, effect in np.argwhere(weights)]
    frames = [pd.DataFrame(part).add_prefix("x") for part in np.split(rows, 5)]
    metrics = feddag.discover(frames, true_edges=truth).metrics
    assert metrics.skeleton_f1 > 0.9


def test_normal_linear_data_orient_a_collider_but_not_a_chain():
    frames = chain(normal)
    assert [edge.oriented for edge in feddag.discover(frames).edges] == [False, False]
    colliders = [frame.assign(c=frame.c - 0.8 * frame.b) for frame in frames]
    colliders = [frame.assign(b=frame.b + frame.c) for frame in colliders]
    assert arrows(feddag.discover(colliders)) == {("a", "b", True), ("c", "b", True)}


@pytest.mark.parametrize(
    "keys",
    [
        {"equal_variance": True},
        {"tiers": [["a"], ["b", "c"]]},
        {"forbidden": [["B", "A"]]},
    ],
)
def test_assumptions_and_knowledge_orient_a_chain(keys):
    result = feddag.discover(chain(normal), **keys)
    assert arrows(result) == {("a", "b", True), ("b", "c", True)}


@pytest.mark.parametrize("law", ["exponential", "uniform", "laplace"])
def test_noise_that_is_not_normal_orients_a_chain_that_is_long_enough_to_test(law):
    def draw(random, size):
        return getattr(random, law)(size=size)

    result = feddag.discover(chain(draw))
    assert arrows(result) == {("a", "b", False), ("b", "c", False)}
    assert result.summary.model["form"] == "linear"
    rows = draw(np.random.default_rng(100), (3, 800, 8))
    for step in range(1, 8):
        rows[..., step] += 0.7 * rows[..., step - 1]
    result = feddag.discover([pd.DataFrame(part).add_prefix("x") for part in rows])
    assert arrows(result) == {(f"x{step}", f"x{step + 1}", True) for step in range(7)}


def test_a_required_edge_is_there_even_without_evidence():
    result = feddag.discover(chain(normal), required=[["c", "a"]])
    assert result.weights[2, 0] != 0
    assert is_dag(result.weights)


@pytest.mark.parametrize("form", ["gp", "gp-add", "mim"])
def test_curves_are_found_and_oriented(form):
    frames, truth = simulated(sem_type=form, num_samples=1500, units="rescaled")
    result = feddag.discover(frames, true_edges=truth)
    assert result.metrics.shd <= 1
    assert result.summary.model["form"] == "nonlinear"
    assert feddag.discover(frames, form="linear").summary.model["form"] == "linear"


def test_a_cause_that_acts_mainly_through_a_product_is_found():
    x, z, w, noise = np.random.default_rng(0).normal(size=(4, 3000))
    table = pd.DataFrame({"x": x, "z": z, "w": w, "y": np.cos(2 * x) + np.tanh(x) * z + noise})
    result = feddag.discover([table[:1500], table[1500:]])
    assert {edge[:2] for edge in result.edges} == {("x", "y"), ("z", "y")}


def test_effects_of_opposite_sign_do_not_cancel():
    frames = [f.assign(c=f.c - 1.6 * f.b * (site % 2)) for site, f in enumerate(chain(normal, 4))]
    result = feddag.discover(frames)
    assert skeleton(result) == {frozenset("ab"), frozenset("bc")}
    assert result.summary.model["mechanisms"] == "per-site"
    assert frozenset("bc") not in skeleton(
        feddag.discover(frames, mechanisms="shared", form="linear")
    )


def test_each_site_may_have_its_own_mechanisms():
    frames, truth = simulated(noniid=True, num_clients=6, units="rescaled")
    assert feddag.discover(frames, true_edges=truth).metrics.shd <= 1


def test_log_normal_values_are_related_by_rank():
    frames, truth = simulated(units="iscm", num_samples=1000)
    result = feddag.discover([np.exp(frame) for frame in frames], true_edges=truth)
    assert result.metrics.class_shd == 0
    assert result.summary.model["scale"] == "ranks"


def test_site_offsets_make_no_edge():
    random = np.random.default_rng(1000)
    sites = [random.normal(size=(300, 10)) + 3 * random.normal(size=10) for _ in range(5)]
    assert feddag.discover(sites).edges == []


@pytest.mark.parametrize(
    "keys",
    [{}, {"sem_type": "gp"}, {"noniid": True}, {"discrete_share": 0.5, "missing_share": 0.1}],
)
def test_units_and_the_order_of_rows_columns_and_files_do_not_matter(keys):
    frames, _ = simulated(**keys)
    random, numbers = np.random.default_rng(0), frames[0].select_dtypes(float).columns
    scale, origin = 10 ** random.uniform(-4, 4, len(numbers)), random.normal(size=len(numbers))
    changed = []
    for site, frame in enumerate(reversed(frames)):
        frame = frame.copy()
        frame[numbers] = (frame[numbers] + 100 * origin) * scale
        changed.append(
            frame.sample(frac=1, random_state=site).sample(frac=1, axis=1, random_state=1)
        )
    assert arrows(feddag.discover(changed)) == arrows(feddag.discover(frames))


def test_the_number_of_threads_does_not_matter(monkeypatch):
    frames, _ = simulated(num_nodes=15, sem_type="mlp", num_samples=200)
    weights = []
    for threads in (1, 5):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        weights.append(feddag.discover(frames).weights)
    np.testing.assert_array_equal(*weights)


def test_sachs_beats_the_empty_graph(shared_data):
    files = sorted((shared_data / "sachs").glob("*.csv"))
    result = feddag.discover(files, true_dag_path=shared_data / "sachs/truth/edges.csv")
    assert result.metrics.shd < 17
    assert result.summary.rounds <= 20
