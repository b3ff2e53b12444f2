import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveal.numerics.quantized import Quantized
from foveal.numerics.sampling import fairly


@given(st.sampled_from([4, 8]), st.integers(1, 200), st.sampled_from([1e-12, 1, 1e12]))
def test_the_error_is_half_a_step_at_any_scale(bits, length, scale):
    rows = (scale * (5 + np.random.default_rng(length).normal(size=(3, length)))).astype(np.float32)
    origin = np.full(length, 5 * scale)
    step = np.abs(rows - origin).max(axis=1, keepdims=True) / (2 ** (bits - 1) - 1)
    assert (np.abs(Quantized.of(rows, bits, origin).decoded() - rows) <= 0.53 * step).all()


@pytest.mark.parametrize("bits", [4, 8, 32])
def test_rows_are_coded_each_by_itself(bits, rng):
    rows = rng.normal(size=(5, 100)).astype(np.float32)
    whole = Quantized.of(rows, bits, rows[0])
    joined = Quantized.join([whole.take(slice(2)), whole.like(rows[2:]), whole.like(rows[:0])])
    assert np.array_equal(joined.decoded(), whole.decoded())
    assert np.array_equal(whole.decoded()[0], rows[0])


def test_a_fair_sample_thins_large_groups_first():
    groups = np.repeat([0, 1, 2], [2, 10, 30])
    assert np.bincount(groups[fairly(groups, 12)]).tolist() == [2, 5, 5]
    assert [len(set(fairly(groups, most))) for most in (0, 1, 13, 99)] == [0, 1, 13, 42]
