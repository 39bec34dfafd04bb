import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, rankdata, skew, zscore

import feddag
from feddag.errors import InputError
from feddag.lab.datasets import generate
from feddag.lab.site_files import write_sites
from feddag.spec.run import parse_spec


def clinical(*traits, **keys):
    data = generate(parse_spec({"dataset": "clinical", "traits": traits, **keys}))
    return data, np.concatenate(data.sites)


def regress(causes, effect):
    design = np.column_stack([causes, np.ones(len(effect))])
    slopes = np.linalg.lstsq(design, effect)[0]
    return slopes[:-1], effect - design @ slopes


def test_plain_tables_have_the_stated_sizes_weights_and_offsets():
    data, rows = clinical()
    assert [site.shape for site in data.sites] == [(1000, 20)] * 6 and data.truth.sum() == 30
    spread = rows.std(axis=0)
    roots = ~data.truth.any(axis=0)
    offsets = (np.array([site.mean(axis=0) for site in data.sites]) / spread)[:, roots]
    assert offsets.std(axis=0, ddof=1).mean() == pytest.approx(0.15, abs=0.05)
    within = np.concatenate([site - site.mean(axis=0) for site in data.sites])
    for node in np.flatnonzero(~roots):
        parents = data.truth[:, node]
        slopes, noise = regress(within[:, parents], within[:, node])
        assert slopes == pytest.approx(data.weights[parents, node], rel=0.2)
        effects = slopes * spread[parents] / noise.std() * 0.8
        assert effects == pytest.approx(data.model.effects[parents, node], abs=0.05)


def test_hidden_causes_correlate_just_their_childrens_noise_and_leave_the_graph():
    data, rows = clinical(hidden_nodes=3, graph_degree=0, site_shift=0)
    children = data.model.hidden_effects != 0
    assert len(children) == 3 and set(children.sum(axis=1)) <= {2, 3, 4}
    covariance = data.model.hidden_effects.T @ data.model.hidden_effects + 0.64 * np.eye(20)
    spread = np.sqrt(covariance.diagonal())
    assert np.corrcoef(rows.T) == pytest.approx(covariance / np.outer(spread, spread), abs=0.05)
    assert (clinical("all", hidden_nodes=3)[0].truth == clinical()[0].truth).all()


def test_all_traits_show_in_the_table_and_nothing_is_declared():
    data, _ = clinical("all")
    table = data.frames()[0]
    codes = table.select_dtypes("Int64")
    assert codes.shape[1] == 8 and codes.nunique().between(2, 5).all()
    values = table.drop(columns=codes.columns)
    assert (values.skew() > 1.2).sum() >= 5 and (values.nunique() < 400).all()
    empty = table.isna().mean()
    assert list(empty[empty > 0]) == pytest.approx([0.25] * 7, abs=0.05)
    assert data.declare(parse_spec({})).columns == {}


def test_the_record_does_not_act_downstream_but_the_kind_does():
    data, plain = clinical(units="raw")
    skewed, rows = clinical("log-normal", units="raw")
    assert (rankdata(rows, axis=0) == rankdata(plain, axis=0)).all()
    assert ((skew(rows) > 1) == skewed.model.log_normal).all()
    _, rows = clinical("measurement-error", units="raw")
    assert np.sort((rows - plain).std(axis=0)) == pytest.approx([0] * 14 + [0.4] * 6, abs=0.02)

    data, rows = clinical("discrete", "counts", "caps", site_shift=0)
    for node in np.flatnonzero(data.model.kinds == "continuous"):
        parents = data.truth[:, node]
        slopes, noise = regress(rows[:, parents], rows[:, node])
        effects = slopes * rows[:, parents].std(axis=0) / noise.std() * 0.8
        assert effects == pytest.approx(data.model.effects[parents, node], abs=0.05)


def test_bends_and_uneven_noise_are_where_the_model_says():
    data, rows = clinical("bends", "uneven-noise", units="raw", site_shift=0, num_samples=4000)
    assert len(data.model.bends) == 9
    for node in np.flatnonzero(data.truth.any(axis=0)):
        parents = np.flatnonzero(data.truth[:, node])
        causes = rows[:, parents]
        terms = np.hstack([causes, abs(causes), causes.clip(-4, 4) ** 2])
        slopes, noise = regress(terms, rows[:, node])
        curved = [
            regress(x, np.hstack([abs(x), x.clip(-4, 4) ** 2]) @ curve)[1].std() > 0.04
            for x, curve in zip(causes.T[..., None], slopes.reshape(3, -1)[1:].T, strict=True)
        ]
        assert curved == [(parent, node) in data.model.bends for parent in parents]
        uneven = np.corrcoef(abs(noise), rows[:, node] - noise)[0, 1] > 0.2
        assert uneven == data.model.uneven[node]


@pytest.mark.parametrize(
    ("trait", "end", "low", "high"),
    [
        ("caps", np.max, 0.1, 0.4),
        ("detection-limits", np.min, 0.1, 0.4),
        ("zero-inflation", lambda _: 0, 0.25, 0.65),
    ],
)
def test_a_point_mass_survives_the_record(trait, end, low, high):
    data, rows = clinical(trait, "log-normal", "measurement-error")
    shares = np.array([(column == end(column)).mean() for column in rows.T])
    assert ((low < shares) & (shares < high)).tolist() == (data.model.kinds == trait).tolist()
    assert (shares > low).sum() == 2


def test_a_censored_time_is_two_declared_columns_with_proportional_hazards():
    data, _ = clinical("censored-times", site_shift=0)
    table, columns = pd.concat(data.frames()), data.declare(parse_spec({})).columns
    assert len(columns) == 2 and table.shape == (6000, 22)
    for name, column in columns.items():
        node, event = data.variables.index(name), table[column.event].to_numpy(float)
        assert column.kind == "time-to-event" and 0.25 < 1 - event.mean() < 0.45
        causes = zscore(table[data.variables].to_numpy()[:, data.truth[:, node]])
        hazards = np.exp(causes @ data.model.effects[data.truth[:, node], node])
        exposure = table[name].to_numpy() * hazards
        # The martingale residuals of the true model are unrelated to each cause.
        residuals = event - exposure * event.sum() / exposure.sum()
        assert abs(residuals @ causes).max() < 3.5 * np.sqrt(event.sum())
        assert not data.truth[node].any()


def test_a_rounded_time_is_positive_and_shares_its_gaps_with_its_event(tmp_path):
    keys = {"missing_share": 0.1, "absent_share": 0.3}
    data, _ = clinical("censored-times", "rounding", **keys)
    table = pd.concat(data.frames())
    for name in data.events:
        assert table[name].min() > 0
        assert table[name].isna().equals(table[f"{name}_event"].isna())
    with pytest.raises(InputError, match="use CSV"):
        write_sites(
            data,
            parse_spec({"dataset": "clinical", "traits": "censored-times"}),
            tmp_path,
            npy=True,
        )


def test_a_count_without_causes_is_poisson():
    data, rows = clinical("counts", "rounding", graph_degree=0, site_shift=0)
    counts = rows[:, data.model.kinds == "counts"]
    assert counts.shape[1] == 2 and (counts == counts.round()).all()
    assert counts.var(axis=0) == pytest.approx(counts.mean(axis=0), rel=0.08)


@pytest.mark.parametrize(("trait", "dependent"), [("gaps", False), ("dependent-gaps", True)])
def test_gaps_follow_a_complete_column_only_on_request(trait, dependent):
    _, rows = clinical(trait)
    gaps = np.isnan(rows)
    complete = rows[:, ~gaps.any(axis=0)]
    assert complete.shape[1] == 13
    for empty in gaps.T[gaps.any(axis=0)]:
        z = np.corrcoef(empty, complete.T)[0, 1:] * np.sqrt(len(empty))
        assert (abs(z).max() > norm.isf(1e-5)) == dependent
        assert empty.mean() == pytest.approx(0.25, abs=0.03)


def test_a_run_scores_itself_and_records_the_keys_that_made_its_data():
    result = feddag.discover(dataset="clinical", traits="rounding", num_nodes=6, num_clients=3)
    assert result.metrics.skeleton_f1 > 0.9
    spec = result.summary.spec
    assert (spec["traits"], spec["num-samples"], spec["num-nodes"]) == (["rounding"], 1000, 6)
    assert parse_spec(spec).resolved() == spec and "sem-type" not in spec


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"traits": ["all"]}, "'traits' needs dataset=clinical"),
        ({"dataset": "asia", "hidden-nodes": 1}, "'hidden-nodes' needs dataset=simulation"),
        ({"dataset": "clinical", "sem-type": "gp"}, "'sem-type' needs dataset=simulation"),
        ({"dataset": "clinical", "lags": 1, "time-column": "t"}, "'lags' needs"),
        ({"dataset": "clinical", "traits": ["cap"]}, "traits.*'caps'"),
    ],
)
def test_keys_that_would_do_nothing_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        generate(parse_spec(keys))
