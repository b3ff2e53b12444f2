"""Every method against its definition, written out slowly in float64."""

import numpy as np
import pytest
from scipy.linalg import orth
from scipy.spatial.distance import cdist

from foveal.subspace import (
    ConstrainedMutualSubspaceClassifier,
    KernelConstrainedMutualSubspaceClassifier,
    KernelMutualSubspaceClassifier,
    LocalSubspaceClassifier,
    MutualSubspaceClassifier,
    OrthogonalMutualSubspaceClassifier,
    SubspaceClassifier,
)
from foveal.subspace.clustering import k_means

ANGLES = [1, 2, "all"]


def agree(scores, expected):
    np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-4)


def unit(views):
    return views / np.linalg.norm(views, axis=1, keepdims=True)


def classes_of(train):
    sets, labels = train
    return [unit(np.concatenate([sets[i] for i in np.flatnonzero(labels == c)])) for c in np.unique(labels)]


def basis(views, n=None, energy=None):
    _, singular, axes = np.linalg.svd(unit(views), full_matrices=False)
    if energy is not None:
        n = 1 + np.argmax(np.cumsum(singular**2) >= energy * np.sum(singular**2))
    return axes[:n]


def mean_cos2(products, n_angles=1):
    return np.mean(np.linalg.svd(products, compute_uv=False)[: None if n_angles == "all" else n_angles] ** 2)


def msm(query_bases, class_bases, n_angles):
    return [[mean_cos2(v @ u.T, n_angles) for u in class_bases] for v in query_bases]


def test_subspace_method(train, queries):
    rows, labels = np.concatenate(train[0]), np.repeat(train[1], [len(views) for views in train[0]])
    asked = queries[0][0]
    expected = [np.sum((asked @ basis(c, 4).T) ** 2, 1) / np.sum(asked**2, 1) for c in classes_of(train)]
    agree(SubspaceClassifier(4).fit(rows, labels).similarity(asked), np.transpose(expected))


@pytest.mark.parametrize("n_angles", ANGLES)
@pytest.mark.parametrize(("n", "n_query"), [(3, 3), (8, 5), (2, 6), (20, None)])
def test_mutual_subspace_method(train, queries, n, n_query, n_angles):
    model = MutualSubspaceClassifier(n, n_query, n_angles).fit(*train)
    expected = msm(
        [basis(q, n_query) for q in queries[0]], [basis(c, n) for c in classes_of(train)], n_angles
    )
    agree(model.similarity(queries[0]), expected)


def test_a_class_scores_as_its_best_set(train, queries):
    by_set = np.array(msm([basis(q, 3) for q in queries[0]], [basis(s, 3) for s in train[0]], 1))
    expected = np.transpose([by_set[:, train[1] == c].max(axis=1) for c in range(3)])
    agree(MutualSubspaceClassifier(pool="set").fit(*train).similarity(queries[0]), expected)


@pytest.mark.parametrize("n_angles", ANGLES)
@pytest.mark.parametrize("method", ["constrained", "orthogonal", "exactly orthogonal"])
def test_projected_methods(train, queries, method, n_angles):
    bases = [basis(c, 6) for c in classes_of(train)]
    values, vectors = np.linalg.eigh(sum(u.T @ u for u in bases))
    values, vectors = values[-18:], vectors[:, -18:]
    model, projection = {
        "constrained": (ConstrainedMutualSubspaceClassifier(n_shared=2), vectors[:, :-2]),
        "orthogonal": (OrthogonalMutualSubspaceClassifier(floor=0.5), vectors / np.sqrt(values + 0.5)),
        "exactly orthogonal": (OrthogonalMutualSubspaceClassifier(floor=0), vectors / np.sqrt(values)),
    }[method]
    expected = msm(
        [orth((basis(q, 3) @ projection).T).T for q in queries[0]],
        [orth((u @ projection).T).T for u in bases],
        n_angles,
    )
    model.set_params(n_components=6, n_angles=n_angles)
    agree(model.fit(*train).similarity(queries[0]), expected)


def test_without_a_floor_the_orthogonal_method_makes_classes_orthogonal(train):
    vectors = OrthogonalMutualSubspaceClassifier(floor=0).fit(*train).bases_.vectors
    agree(vectors @ vectors.T, np.eye(30))


def kernel_space(sets, gamma):
    """Explicit coordinates for all views, whose inner products are the kernel's values."""
    views = unit(np.concatenate(sets))
    values, vectors = np.linalg.eigh(np.exp(-gamma * cdist(views, views, "sqeuclidean")))
    return np.split(vectors * np.sqrt(values.clip(0)), np.cumsum([len(s) for s in sets])[:-1])


@pytest.mark.parametrize("n_angles", ANGLES)
@pytest.mark.parametrize("gamma", [0.05, 2.0, 20.0])
def test_kernel_methods(train, queries, gamma, n_angles):
    # Views that hardly differ have large coefficients, which float32 cannot carry.
    asked = [*queries[0], queries[0][0][0] + 2e-3 * queries[0][4]]
    mapped = kernel_space(classes_of(train) + asked, gamma)
    bases, query_bases = [basis(c, 12) for c in mapped[:3]], [basis(q, 3) for q in mapped[3:]]
    model = KernelMutualSubspaceClassifier(12, 3, n_angles, gamma=gamma)
    agree(model.fit(*train).similarity(asked), msm(query_bases, bases, n_angles))

    difference = np.linalg.svd(np.vstack(bases), full_matrices=False)[2][2:]
    sides = ([orth(difference @ u.T).T for u in side] for side in (query_bases, bases))
    model = KernelConstrainedMutualSubspaceClassifier(12, 3, n_angles, gamma=gamma, n_shared=2)
    agree(model.fit(*train).similarity(asked), msm(*sides, n_angles))


def clusters_of(train, ks):
    """For each k, the `(class, views)` of the clusters that a classifier with `random_state=0` finds."""
    seed = np.random.RandomState(0).randint(2**31)
    found = [(c, views, k_means(views, ks, seed)) for c, views in enumerate(classes_of(train))]
    return [
        [(c, views[labels[j] == i]) for c, views, labels in found for i in range(labels[j].max() + 1)]
        for j in range(len(ks))
    ]


def corrected(clusters, bases, rounds, alpha, beta, margin):
    owners = np.array([c for c, _ in clusters])
    scatters = [views.T @ views for _, views in clusters]
    for _ in range(rounds):
        for c, views in clusters:
            for x in views:
                scores = np.array([np.sum((u @ x) ** 2) for u in bases])
                own, rival = np.where(owners == c, scores, -1), np.where(owners == c, -1, scores)
                if rival.max() > (1 - margin) * own.max():
                    scatters[own.argmax()] += alpha * np.outer(x, x)
                    scatters[rival.argmax()] -= beta * np.outer(x, x)
        bases = [np.linalg.eigh(s)[1].T[::-1][: len(u)] for s, u in zip(scatters, bases, strict=True)]
    return bases


def weak_classifier(query, owners, bases, drop, n_angles):
    v = basis(query, energy=0.98)
    scores = [mean_cos2(v[: max(len(v) - drop, 1)] @ u[: max(len(u) - drop, 1)].T, n_angles) for u in bases]
    return np.bincount(owners, scores) / np.bincount(owners)


@pytest.mark.parametrize("n_angles", ANGLES)
def test_the_ensemble_and_its_twelve_weak_classifiers(train, queries, n_angles):
    expected = np.empty((9, 4, 3, 3))
    for j, clusters in enumerate(clusters_of(train, [2, 3, 4, 5])):
        owners, bases = [c for c, _ in clusters], [basis(views, energy=0.98) for _, views in clusters]
        for i, drop in np.ndindex(9, 3):
            expected[i, j, drop] = weak_classifier(queries[0][i], owners, bases, drop, n_angles)
    model = LocalSubspaceClassifier(n_corrections=0, n_angles=n_angles).fit(*train)
    agree(model.weak_similarities(queries[0]), expected)
    agree(model.similarity(queries[0]), expected.mean(axis=(1, 2)))


@pytest.mark.parametrize(("alpha", "beta", "margin"), [(3, 1, 0), (1, 0.5, 0.1)])
def test_the_correction(make_sets, queries, alpha, beta, margin):
    train = make_sets([60, 25, 90], noise=2.5 if margin == 0 else 1.5)
    (clusters,) = clusters_of(train, [2])
    owners, plain = [c for c, _ in clusters], [basis(views, 2) for _, views in clusters]
    bases = corrected(clusters, plain, 3, alpha, beta, margin)
    assert min(mean_cos2(u @ v.T, "all") for u, v in zip(plain, bases, strict=True)) < 0.99
    model = LocalSubspaceClassifier(2, 0.98, 3, alpha, beta, margin, n_nested=1, n_components=2).fit(*train)
    agree(model.similarity(queries[0]), [weak_classifier(q, owners, bases, 0, 1) for q in queries[0]])


def test_soft_subspaces(train, queries):
    def projector(views):
        _, singular, axes = np.linalg.svd(unit(views), full_matrices=False)
        weights = singular**2 / (singular**2 + 0.3 * np.mean(singular**2))
        return axes.T * (weights / weights[0]) @ axes

    classes = [projector(c) for c in classes_of(train)]
    expected = [[np.trace(q @ c) / np.trace(q) for c in classes] for q in map(projector, queries[0])]
    model = LocalSubspaceClassifier(1, None, 0, n_nested=1, softness=0.3, n_angles="all")
    agree(model.fit(*train).similarity(queries[0]), expected)
