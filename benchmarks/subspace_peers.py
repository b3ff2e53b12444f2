"""The subspace methods as one would write them with NumPy and scikit-learn, in float32 like Foveal."""

from collections.abc import Callable

import numpy as np
from sklearn.cluster import KMeans

Scorer = Callable[[list[np.ndarray]], np.ndarray]
ENERGY, NESTED, GAMMA = 0.98, 3, 2.0


def unit(views: np.ndarray) -> np.ndarray:
    return views / np.linalg.norm(views, axis=-1, keepdims=True)


def by_class(sets: list[np.ndarray], labels: np.ndarray) -> list[np.ndarray]:
    return [np.concatenate([sets[i] for i in np.flatnonzero(labels == label)]) for label in np.unique(labels)]


def dimension(energies: np.ndarray) -> np.ndarray:
    return 1 + (energies.cumsum(axis=-1) < ENERGY * energies.sum(axis=-1, keepdims=True)).sum(axis=-1)


def basis(views: np.ndarray, n: int | None = None) -> np.ndarray:
    _, singular, axes = np.linalg.svd(unit(views), full_matrices=False)
    return axes[: n or dimension(singular**2)]


def top_cos2(products: np.ndarray) -> np.ndarray:
    return np.linalg.svd(products, compute_uv=False)[..., 0] ** 2


def msm(classes: list[np.ndarray]) -> Scorer:
    bases = np.array([basis(views, 3) for views in classes])
    return lambda queries: np.array([top_cos2(bases @ basis(views, 3).T) for views in queries])


def cmsm(classes: list[np.ndarray]) -> Scorer:
    bases = np.array([basis(views, 10) for views in classes])
    difference = np.linalg.svd(np.concatenate(bases), full_matrices=False)[2][3:]
    bases = np.linalg.qr(difference @ bases.mT)[0].mT.copy()
    return lambda queries: np.array(
        [top_cos2(bases @ np.linalg.qr(difference @ basis(views, 3).T)[0]) for views in queries]
    )


def kmsm(classes: list[np.ndarray]) -> Scorer:
    def kernel(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.exp(2 * GAMMA * (left @ right.T - 1))

    def mixtures(views: np.ndarray, n: int) -> np.ndarray:
        values, vectors = np.linalg.eigh(kernel(views, views))
        return (vectors[:, -n:] / np.sqrt(values[-n:])).T

    def score(views: np.ndarray) -> np.ndarray:
        products = kernel(stored.reshape(-1, views.shape[1]), views) @ mixtures(views, 3).T
        return top_cos2(learned @ products.reshape(len(stored), -1, 3))

    stored = unit(np.array(classes))
    learned = np.array([mixtures(views, 30) for views in stored])
    return lambda queries: np.array([score(unit(views)) for views in queries])


def vote(counts: np.ndarray) -> np.ndarray:
    """The matrix that takes scores by subspace to scores by class; `counts` is by k and class."""
    owners = np.repeat(np.arange(counts.size) % counts.shape[1], counts.ravel())
    return np.eye(counts.shape[1])[owners] / np.repeat(counts, counts.ravel())[:, None] / len(counts) / NESTED


def looped_ensemble(bases: list[np.ndarray], counts: np.ndarray) -> Scorer:
    """One SVD for each query, subspace and dimension."""

    def score(v: np.ndarray) -> list:
        return [
            sum(top_cos2(u[: max(len(u) - drop, 1)] @ v[: max(len(v) - drop, 1)].T) for drop in range(NESTED))
            for u in bases
        ]

    weights = vote(counts)
    return lambda queries: np.array([score(basis(views)) for views in queries]) @ weights


def batched_ensemble(bases: list[np.ndarray], counts: np.ndarray) -> Scorer:
    """One matrix product for all queries of a dimension, then LAPACK on stacks of the smallest matrices."""
    dims, weights = np.array([len(u) for u in bases]), vote(counts)
    packed = np.concatenate([np.pad(u, ((0, dims.max() - len(u)), (0, 0))) for u in bases])
    masks = [np.arange(dims.max()) < np.maximum(dims - drop, 1)[:, None, None] for drop in range(NESTED)]

    def score(queries: list[np.ndarray]) -> np.ndarray:
        stack = unit(np.array(queries))
        energies, mixtures = np.linalg.eigh(stack @ stack.mT)
        energies, mixtures = energies[:, ::-1], mixtures.mT[:, ::-1]
        query_dims, scores = dimension(energies), np.zeros((len(stack), len(bases)))
        for n in np.unique(query_dims):
            chosen = query_dims == n
            axes = mixtures[chosen, :n] @ stack[chosen] / np.sqrt(energies[chosen, :n, None])
            products = (axes.reshape(-1, axes.shape[2]) @ packed.T).reshape(len(axes), n, len(bases), -1)
            for drop, mask in enumerate(masks):
                block = products.swapaxes(1, 2)[:, :, : max(n - drop, 1)] * mask
                scores[chosen] += np.linalg.eigvalsh(block @ block.mT)[..., -1]
        return scores @ weights

    return score


def train_ensemble(classes: list[np.ndarray]) -> list[np.ndarray]:
    bases = []
    for views in map(unit, classes):
        for k in (2, 3, 4, 5):
            labels = KMeans(k, n_init=1, random_state=0).fit_predict(views)
            for cluster in (views[labels == i] for i in range(k)):
                energies, axes = np.linalg.eigh(cluster.T @ cluster)
                bases.append(axes.T[::-1][: dimension(energies[::-1])])
    return bases
