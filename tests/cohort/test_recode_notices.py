"""A recode that does nothing is pointed out, and one that works is not."""

import pytest

import feddag
from tests.cohort.test_definition import FRAMES


def notices(**keys):
    found = feddag.describe(FRAMES, include=["age", "sex", "ward", "stage"], **keys).summary.notices
    return [notice for notice in found if notice.startswith(("`map`", "`factor`"))]


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"sex": {"map": {"femal": "f", "male": "m"}}}, "'femal' in 'sex', and leaves 'female'"),
        ({"ward": {"map": {"icu": "high", "genral": "high"}}}, "leaves 'general' unchanged"),
        ({"sex": {"map": {"1": "m", "2": "f"}}}, "'1', '2' in 'sex', which no site"),
        ({"ward": {"factor": 2}}, "does nothing to 'ward'"),
    ],
)
def test_an_idle_recode_is_noticed(columns, words):
    (notice,) = notices(columns=columns)
    assert words in notice


def test_recodes_that_work_are_not_noticed():
    columns = {
        "age": {"factor": 12, "map": {">90": 92}},
        "stage": {"map": {"II": "middle", "I": "NA", "(blank)": "none"}},
        "ward": {"map": {"hdu": "other"}},
        "sex": {"map": {"male": "m", "man": "m", "female": "f"}},
    }
    assert notices(columns=columns, where="ward != 'other'") == []
