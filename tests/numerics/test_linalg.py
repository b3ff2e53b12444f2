import numpy as np
import pytest
from sklearn.metrics import pairwise

from foveal.numerics.linalg import principal_axes, rbf_kernel, unit_rows


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(12, 50), (50, 12), (450, 400), (400, 450)])
def test_principal_axes_match_the_svd(rng, shape, dtype):
    vectors = (rng.standard_normal(shape) * 0.8 ** np.arange(shape[1]).clip(max=30)).astype(dtype)
    _, singular, expected = np.linalg.svd(vectors.astype(float), full_matrices=False)
    axes, energies = principal_axes(vectors, 6)
    assert axes.dtype == dtype
    np.testing.assert_allclose(energies, singular[:6] ** 2, rtol=1e-4)
    np.testing.assert_allclose(np.abs(axes @ expected[:6].T), np.eye(6), atol=1e-3)


@pytest.mark.parametrize("shape", [(8, 30), (30, 8), (400, 400)])
@pytest.mark.parametrize("rank", [0, 3])
def test_there_are_no_more_axes_than_the_rank(rng, shape, rank):
    vectors = rng.standard_normal((shape[0], rank)) @ rng.standard_normal((rank, shape[1]))
    axes, energies = principal_axes(vectors.astype(np.float32), 6)
    assert axes.shape == (rank, shape[1]) and len(energies) == rank


def test_unit_rows_leave_zero_vectors_alone():
    np.testing.assert_allclose(unit_rows(np.array([[3.0, -4], [0, 0]])), [[0.6, -0.8], [0, 0]])


def test_the_kernel_matches_scikit_learn_on_stacks(rng):
    left, right = rng.random((2, 5, 7)), rng.random((2, 4, 7))
    expected = [pairwise.rbf_kernel(a, b, gamma=0.7) for a, b in zip(left, right, strict=True)]
    np.testing.assert_allclose(rbf_kernel(left, right, 0.7), expected)
