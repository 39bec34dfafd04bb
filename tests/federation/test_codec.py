from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feddag.errors import Refusal
from feddag.federation.codec import Codec, Field


def summed(field, terms):
    codec = Codec({"x": field}, len(terms))
    replies = [codec.encode({"x": np.array([term])}) for term in terms]
    return codec.decode(codec.total(replies))["x"][0]


@given(st.lists(st.floats(-1, 1), min_size=1, max_size=12), st.sampled_from([8, 16, 32, 64]))
def test_a_sum_is_right_to_half_a_step_a_site(shares, bits):
    field, terms = Field((1,), 1000.0, bits), [1000 * share for share in shares]
    bound = len(terms) * max(field.step(len(terms)) / 2, 1e-12)
    assert abs(summed(field, terms) - sum(terms)) <= bound


@pytest.mark.parametrize("bits", [8, 16, 32, 64])
@pytest.mark.parametrize("sites", [1, 2, 3, 8])
@pytest.mark.parametrize("limit", [1, -1, 1000.0])
def test_entries_at_the_limit_do_not_wrap_around(bits, sites, limit):
    total = summed(Field((1,), abs(limit), bits), [limit] * sites)
    assert total == pytest.approx(limit * sites, rel=0.1)


def test_wide_fields_lose_nothing_between_units():
    assert summed(Field.wide(1), [1e140, 3e-100, -1e140]) == Fraction(3e-100)


@pytest.mark.parametrize("value", [np.nan, np.inf, 2.1])
def test_what_does_not_fit_is_refused(value):
    with pytest.raises(Refusal, match="range"):
        summed(Field((1,), 2.0), [value])
