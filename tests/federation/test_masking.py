import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feddag.federation.codec import WIDE_BITS, Codec, Field
from feddag.federation.masking import Keys, Masker, derive, public_key


def maskers(sites, run=b"run"):
    pairs = [(derive(bytes([n]), b"identity"), derive(bytes([n]), run)) for n in range(sites)]
    members = [Keys(identity=public_key(a), run=public_key(b)) for a, b in pairs]
    return [Masker(identity, key, members) for identity, key in pairs]


@given(st.integers(1, 6), st.sampled_from([8, 16, 32, 64, WIDE_BITS]), st.integers(0, 999))
def test_masks_cancel_exactly_even_at_the_limit_of_the_range(sites, bits, seed):
    codec = Codec({"x": Field((7,), 1e6, bits), "votes": Field((3,), 1, 16)}, sites)
    rng = np.random.default_rng(seed)
    answers = [
        codec.encode({"x": np.r_[1e6, -1e6, rng.uniform(-1e6, 1e6, 5)], "votes": np.ones(3)})
        for _ in range(sites)
    ]
    masked = [m.mask(a, codec, b"q") for m, a in zip(maskers(sites), answers, strict=True)]
    assert codec.total(masked) == codec.total(answers)
    assert sites == 1 or not set(masked) & set(answers)


def test_a_sum_that_lacks_one_site_is_noise():
    codec = Codec({"x": Field((4000,), 1.0)}, 3)
    zeros = codec.encode({"x": np.zeros(4000)})
    partial = codec.total(masker.mask(zeros, codec, b"q") for masker in maskers(3)[:2])
    bits = np.unpackbits(np.frombuffer(partial, np.uint8)).reshape(4000, 64)
    assert bits.mean(axis=0) == pytest.approx(0.5, abs=0.04)


def test_each_question_and_each_run_has_its_own_mask():
    codec = Codec({"x": Field((4,), 1.0)}, 2)
    zeros = codec.encode({"x": np.zeros(4)})
    runs, questions = (b"one", b"two"), (b"1", b"2")
    masks = {maskers(2, run)[0].mask(zeros, codec, q) for run in runs for q in questions}
    assert len(masks) == 4
