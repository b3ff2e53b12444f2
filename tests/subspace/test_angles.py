import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import subspace_angles

from foveal.errors import FovealError
from foveal.subspace import canonical_angles


def test_a_tiny_angle_and_a_right_angle_in_one_call(rng):
    angles = np.array([1e-10, 0.7, np.pi / 2])
    axes = np.linalg.qr(rng.standard_normal((9, 6)))[0]
    turned = axes[:, :3] * np.cos(angles) + axes[:, 3:] * np.sin(angles)
    found = canonical_angles(axes[:, :3] @ rng.standard_normal((3, 3)), turned)
    np.testing.assert_allclose(found, angles, rtol=0, atol=1e-13)


@given(st.integers(1, 6), st.integers(1, 6), st.integers(0, 1000))
def test_scipy_agrees_in_either_order(m, n, seed):
    rng = np.random.default_rng(seed)
    a, b = rng.standard_normal((13, m)), rng.standard_normal((13, n))
    for pair in ((a, b), (b, a)):
        np.testing.assert_allclose(canonical_angles(*pair), subspace_angles(a, b)[::-1], atol=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_dependent_columns_add_no_angles(rng, dtype):
    plane, other = rng.standard_normal((10, 2)), rng.standard_normal((10, 4))
    dependent = (plane @ rng.standard_normal((2, 5))).astype(dtype)
    np.testing.assert_allclose(canonical_angles(dependent, other), canonical_angles(plane, other), atol=1e-5)


def test_vectors_and_whole_numbers():
    assert canonical_angles([1, 0], np.array([200, 200], np.uint8)) == pytest.approx([np.pi / 4])


def test_only_two_whole_spaces_are_taken_for_transposed(rng):
    wide = rng.standard_normal((4, 30))
    with pytest.raises(FovealError, match=r"whole space.*transpose"):
        canonical_angles(wide, rng.standard_normal((4, 30)))
    assert canonical_angles(wide, np.ones(4)) == pytest.approx([0])


@pytest.mark.parametrize(
    ("b", "message"),
    [
        (np.ones((4, 1)), "same number of rows"),
        (np.zeros((3, 1)), "B is empty or all zero"),
        (np.ones((3, 0)), "B is empty"),
        ([1, np.nan, 0], "B contains NaN"),
        (np.ones((3, 1, 1)), "B must be a matrix"),
        (["a", "b", "c"], "B must be a matrix"),
    ],
)
def test_bad_input_is_explained(b, message):
    with pytest.raises(FovealError, match=message):
        canonical_angles(np.eye(3, 2), b)
