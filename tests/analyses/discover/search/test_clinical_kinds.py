"""What hospitals record, with default settings and names that give no hint."""

import numpy as np
import pytest
from scipy.special import expit

import feddag
from tests.analyses.discover.search import recorded
from tests.analyses.discover.search.recorded import RECORDS, THROUGH_M, TIMED, faults, sites

CASES = {
    **{name: (recorded.recorded_as(record), THROUGH_M) for name, record in RECORDS.items()},
    "the value beyond a cap acts": (recorded.recorded_as(RECORDS["cap"], False), THROUGH_M),
    "ratings": (recorded.ratings, "a>c b>c c>d"),
    "gaps by a cause": (recorded.selective_gaps("a"), "a>m m>y"),
    "gaps by an effect": (recorded.selective_gaps("y"), "a>m m>y"),
    "curved risk": (recorded.curved_risk, "a>y b>y"),
    "curved marker": (recorded.curved_marker, "a>m m>y"),
    "bent mediator": (recorded.bent_mediator, "m>a m>b"),
    "modified slope": (recorded.modified(main=1), "x>y arm>y"),
    "modified by one of three arms": (recorded.modified(main=0.5, levels=3), "x>y arm>y"),
    "uneven noise": (recorded.uneven_noise, "x>y flag>y"),
}


def model_of(result, name):
    return result.summary.model["variables"][name]


@pytest.mark.parametrize("case", CASES)
def test_the_graph_is_right(case):
    draw, truth = CASES[case]
    assert [faults(feddag.discover(sites(draw, seed)), truth) for seed in (100, 101)] == [[], []]


@pytest.mark.parametrize(
    ("record", "likelihood", "kind"),
    [
        ("cap", "censored", "continuous"),
        ("detection limit", "censored", "continuous"),
        ("mass at zero", "censored", "continuous"),
        ("count", "count", "count"),
        ("rating to 5", "ordinal", "ordinal"),
        ("rare flag", "logistic", "binary"),
    ],
)
def test_the_kind_is_inferred_and_recorded(record, likelihood, kind):
    result = feddag.discover(sites(recorded.recorded_as(RECORDS[record])))
    assert model_of(result, "m")["likelihood"] == likelihood
    assert model_of(result, "a")["likelihood"] == "gaussian"
    assert result.summary.columns[2].kind == kind


def test_codes_in_no_order_stay_categories_and_a_declaration_wins():
    def draw(random, rows):
        ward = random.integers(1, 6, rows)
        return {"ward": ward, "y": np.take([0, 0, 2, -1, 2, 0], ward) + random.normal(size=rows)}

    result = feddag.discover(sites(draw))
    assert (result.summary.columns[0].kind, result.edges[0].shape) == ("categorical", "levels")
    declared = feddag.discover(sites(recorded.ratings), columns={"a": {"kind": "categorical"}})
    assert [column.kind for column in declared.summary.columns[:2]] == ["categorical", "ordinal"]


@pytest.mark.parametrize("record", ["cap", "detection limit", "mass at zero", "count"])
def test_a_point_mass_settles_no_direction_and_true_tiers_keep_its_edge(record):
    frames = [frame[["a", "m"]] for frame in sites(recorded.recorded_as(RECORDS[record]))]
    assert [edge.oriented for edge in feddag.discover(frames).edges] == [False]
    assert not faults(feddag.discover(frames, tiers=[["a"], ["m"]]), "a>m")


def test_a_time_and_its_event_are_one_variable():
    frames = sites(recorded.censored_time)
    result = feddag.discover(frames, columns=TIMED, tiers=[["a", "b", "c"], ["seen"]])
    assert result.variables == ["a", "b", "c", "time"]
    assert not faults(result, "a>time b>time")
    assert model_of(result, "time")["likelihood"] == "survival"
    assert "false c-time" in faults(feddag.discover(frames, exclude=["seen"]), "a>time b>time")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"columns": {"time": {"kind": "time-to-event"}}}, "needs an `event`"),
        ({"columns": {"time": {"event": "died"}}}, "only with the kind"),
        ({"columns": {"time": {"kind": "time-to-event", "event": "sean"}}}, "'seen'"),
        ({"columns": {"time": {"kind": "time-to-event", "event": "a"}}}, "two levels"),
        ({"columns": TIMED, "lags": 1}, "does not go with 'lags'"),
    ],
)
def test_a_time_without_a_usable_event_is_refused(keys, message):
    with pytest.raises(feddag.InputError, match=message):
        feddag.discover(sites(recorded.censored_time, rows=100), **keys)


@pytest.mark.parametrize("gaps", [0, 0.03, 0.25])
def test_either_but_not_both_is_found_with_gaps(gaps):
    assert len(feddag.discover(sites(recorded.either_but_not_both(gaps), rows=1000)).edges) == 2


def test_a_product_that_any_of_its_terms_could_be_the_effect_of_stays_open():
    def xor(random, rows):
        a, b = random.integers(0, 2, (2, rows))
        return {"a": a, "b": b, "c": a ^ b ^ (random.random(rows) < 0.1)}

    for draw in (xor, recorded.modified(main=0), recorded.modified_risk):
        assert [edge.oriented for edge in feddag.discover(sites(draw, 1)).edges] == [False, False]


def test_an_arm_that_only_modifies_a_risk_is_its_cause():
    result = feddag.discover(sites(recorded.modified_risk), tiers=[["x", "arm"], ["y"]])
    assert not faults(result, "x>y arm>y")
    assert model_of(result, "y")["basis"] == "products"


def test_light_gaps_draw_no_edge_between_the_ends_of_a_chain_of_levels():
    def draw(random, rows):
        chain = np.cumsum(random.random((8, rows)) < [[0.5], *[[0.1]] * 7], axis=0) % 2
        return dict(
            zip("abcdefgh", np.where(random.random((8, rows)) < 0.07, np.nan, chain), strict=True)
        )

    truth = "a>b b>c c>d d>e e>f f>g g>h"
    found = [faults(feddag.discover(sites(draw, seed, rows=2000)), truth) for seed in range(3)]
    assert [[fault for fault in each if "reversed" not in fault] for each in found] == [[]] * 3


def with_visits(frames, seed=0):
    random = np.random.default_rng(seed)
    return [
        frame.assign(patient=frame.index).loc[frame.index.repeat(random.integers(1, 9, len(frame)))]
        for frame in frames
    ]


def test_a_patient_s_repeated_rows_count_once():
    def draw(random, rows):
        flags = dict(zip("ghijkl", random.integers(0, 3, (6, rows)).astype(str), strict=True))
        return recorded.plain(random, rows) | flags | {"count": random.poisson(2, rows)}

    frames = with_visits(sites(draw, rows=500))
    result = feddag.discover(frames, subject_column="patient", baselines="keep")
    assert not faults(result, recorded.PLAIN)
    assert result.summary.model["mechanisms"] == "shared"


def test_lasting_levels_link_no_columns_and_hide_no_effect_within_patients():
    def draw(random, rows):
        patient = np.arange(rows) // 15
        levels = random.normal(size=(6, 60))[:, patient] + 0.3 * random.normal(size=(6, rows))
        x, e = random.normal(size=(2, rows))
        return dict(zip("abcdef", levels, strict=True), patient=patient, x=x, y=0.15 * x + e)

    result = feddag.discover(sites(draw, rows=900), subject_column="patient", baselines="keep")
    assert not faults(result, "x>y")


@pytest.mark.parametrize("seed", [100, 101])
def test_a_clinical_table_with_all_traits_takes_15_rounds(seed):
    result = feddag.discover(dataset="clinical", traits=["all"], graph_seed=seed, data_seed=seed)
    assert result.metrics.skeleton_f1 >= 0.95
    assert result.summary.rounds <= 15


def test_copied_rows_need_only_the_subject_column():
    frames = with_visits(sites(recorded.plain, rows=500))
    assert not faults(feddag.discover(frames, subject_column="patient"), recorded.PLAIN)


@pytest.mark.parametrize(("patients", "noticed"), [(1, False), (6, True)])
def test_a_missing_code_is_one_that_several_patients_repeat(patients, noticed):
    frames = [f.assign(patient=f.index) for f in sites(recorded.plain, rows=200)]
    frames[0].loc[: patients - 1, "b"] = -6
    frames = [frame.loc[frame.index.repeat(6)] for frame in frames]
    notices = feddag.discover(frames, subject_column="patient", baselines="keep").summary.notices
    assert any("repeats one value" in notice for notice in notices) == noticed


@pytest.mark.parametrize("record", ["cap", "count"])
def test_a_point_mass_settles_no_direction_once_baselines_are_removed(record):
    frames = sites(recorded.recorded_as(RECORDS[record]), rows=1200)
    frames = [frame[["a", "m"]].assign(patient=frame.index // 12) for frame in frames]
    assert [e.oriented for e in feddag.discover(frames, subject_column="patient").edges] == [False]


def test_words_must_say_which_is_the_event_and_the_result_says_which_is_a_rise():
    frames = sites(recorded.censored_time)
    frames = [
        f.replace({"seen": {0: "living", 1: "dead"}, "b": {0: "low", 1: "high"}}) for f in frames
    ]
    with pytest.raises(feddag.InputError, match="Which of 'dead', 'living'"):
        feddag.discover(frames, columns=TIMED)
    columns = TIMED | {"seen": {"levels": ["living", "dead"]}}
    result = feddag.discover(frames, columns=columns, tiers=[["a", "b"], ["time"]])
    assert [edge.shape for edge in result.edges] == ["rising", "rising"]
    assert "b from high to low" in result.summary.assumptions[-1]


@pytest.mark.parametrize("seed", [1, 2])
def test_a_steep_effect_on_a_count_is_not_refuted(seed):
    def draw(random, rows):
        a = random.normal(size=rows)
        b, c = (recorded.flips(random, expit(2 * a - shift)) for shift in (0, 2))
        return {"a": a, "b": b, "c": c, "d": random.poisson(np.exp(0.8 * a))}

    assert not faults(feddag.discover(sites(draw, seed)), "a>b a>c a>d")
