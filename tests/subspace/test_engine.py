import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveal.subspace.clustering import k_means
from foveal.subspace.engine import Bases, Dictionary


def rotation(rng, n):
    return np.linalg.qr(rng.standard_normal((n, n)))[0]


def means(queries, bases, n_angles, drop=0):
    dictionary, queries = Dictionary(Bases.join(bases)), Bases.join(queries)
    return dictionary.means(dictionary.products(queries.vectors), queries.dims, n_angles, drop)


@given(
    dims=st.lists(st.integers(1, 9), min_size=1, max_size=40),
    query_dims=st.lists(st.integers(1, 9), min_size=1, max_size=3),
    n_angles=st.integers(1, 10),
    drop=st.integers(0, 3),
)
def test_any_mix_of_dimensions_agrees_with_singular_values(dims, query_dims, n_angles, drop):
    rng = np.random.default_rng(0)
    bases, queries = ([rotation(rng, 14)[:n] for n in side] for side in (dims, query_dims))
    cut_bases, cut_queries = ([u[: max(len(u) - drop, 1)] for u in side] for side in (bases, queries))
    expected = [
        [np.mean(np.linalg.svd(v @ u.T, compute_uv=False)[:n_angles] ** 2) for u in cut_bases]
        for v in cut_queries
    ]
    np.testing.assert_allclose(means(queries, bases, n_angles, drop), expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize("n", [2, 3, 5, 12])
@pytest.mark.parametrize("top", [1.0, 0.6, 1e-3])
def test_eigenvalues_that_nearly_coincide(rng, n, top):
    bases = []
    for gap in (0, 1e-7, 1e-5, 3e-4, 1e-3, 1e-2):
        for close in (2, n):
            cos2 = top * np.concatenate([1 - gap * np.arange(close), rng.uniform(0, 0.8, n - close)])
            sides = [np.sqrt(part)[:, None] * rotation(rng, n) for part in (cos2, 1 - cos2)]
            bases.append(rotation(rng, n) @ np.hstack(sides))
    np.testing.assert_allclose(means([np.eye(n, 2 * n)], bases, 1), top, rtol=0, atol=3e-5)


def test_equal_and_orthogonal_subspaces():
    axes = np.eye(8)
    np.testing.assert_allclose(
        means([axes[:4]], [axes[:4], axes[4:], axes[3:7]], 2), [[1, 0, 0.5]], atol=1e-6
    )


def test_k_means_ends_with_every_view_at_its_nearest_centre(rng):
    views = rng.standard_normal((200, 8))
    views /= np.linalg.norm(views, axis=1, keepdims=True)
    for k, labels in zip((1, 2, 5), k_means(views, (1, 2, 5), seed=0), strict=True):
        centres = np.array([views[labels == i].mean(axis=0) for i in range(k)])
        assert (np.linalg.norm(views[:, None] - centres, axis=2).argmin(axis=1) == labels).all()


def test_k_means_makes_no_more_clusters_than_distinct_views(rng):
    (labels,) = k_means(np.repeat(rng.random((3, 8)), 4, axis=0), [5], seed=0)
    assert sorted(labels.reshape(3, 4).tolist()) == [[0] * 4, [1] * 4, [2] * 4]
