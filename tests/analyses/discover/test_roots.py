import pytest

import feddag
from feddag.errors import InputError
from tests.analyses.discover.confidence.test_verdicts import linear, marks

FRAMES = linear("dose>Age")


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, "Age o-> dose"),
        ({"no_causes": []}, "Age-dose"),
        ({"no_causes": ["DO*"]}, "dose o-> Age"),
        ({"tiers": [["*"], ["age"]]}, "dose o-> Age"),
        ({"tiers": [["age", "dose"], []]}, "Age o-> dose"),
        ({"required": [["dose", "age"]]}, "dose -> Age"),
        ({"randomised": ["dose"], "no_causes": []}, "dose -> Age"),
    ],
)
def test_inborn_columns_have_no_causes_unless_the_user_says_so(keys, expected):
    result = feddag.discover(FRAMES, **keys)
    assert marks(result) == {expected}
    told = any("no other column causes 'Age'" in notice for notice in result.summary.notices)
    assert told == expected.startswith("Age o->") == (result.summary.spec["no-causes"] == ["Age"])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"tiers": [["age"]]}, r'lone tier says nothing. Add .*\["\*"\]'),
        ({"randomised": ["dosage"]}, "randomised: there is no variable 'dosage'. Did you mean"),
        ({"no_causes": ["age"], "required": [["dose", "age"]]}, "goes against key 'no-causes'"),
        ({"no_causes": ["ag*"], "required": [["dose", "age"]]}, "goes against key 'no-causes'"),
        ({"randomised": ["age"], "required": [["dose", "ag*"]]}, "goes against key 'randomised'"),
        ({"randomised": ["age"], "required": [["dose", "age"]]}, "goes against key 'randomised'"),
    ],
)
def test_knowledge_that_cannot_hold_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        feddag.discover(FRAMES, **keys)
