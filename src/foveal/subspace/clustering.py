"""k-means for the small problems of one class, where a library's set-up costs more than the work."""

from collections.abc import Sequence

import numpy as np

from foveal.numerics.linalg import unit_rows

_MAX_ROUNDS = 50
_SAME_VIEW = 1e-5  # Squared distances below this are float32's rounding.


def k_means(views: np.ndarray, ks: Sequence[int], seed: int) -> list[np.ndarray]:
    """For each `k`, every view's cluster, numbered from 0 without gaps. Views are scaled to unit length."""
    if max(ks) == 1:
        return [np.zeros(len(views), np.int64) for _ in ks]
    views, rng = unit_rows(views).astype(np.float32, copy=False), np.random.default_rng(seed)
    return [_lloyd(views, _spread_centres(views, k, rng)) for k in ks]


def _spread_centres(views: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """k-means++, which stops early when every view already is a centre."""
    chosen = [rng.integers(len(views))]
    distances = np.full(len(views), np.inf)
    while len(chosen) < k:
        distances = np.minimum(distances, 2 - 2 * (views @ views[chosen[-1]]))
        chances = np.where(distances > _SAME_VIEW, distances, 0).cumsum()
        if not chances[-1]:
            break
        chosen.append(np.searchsorted(chances, rng.random() * chances[-1], side="right"))
    return views[chosen]


def _lloyd(views: np.ndarray, centres: np.ndarray) -> np.ndarray:
    labels = np.full(len(views), -1)
    for _ in range(_MAX_ROUNDS):
        nearest = (views @ centres.T - (centres * centres).sum(axis=1) / 2).argmax(axis=1)
        if (nearest == labels).all():
            break
        labels = nearest
        members = (labels == np.flatnonzero(np.bincount(labels))[:, None]).astype(np.float32)
        centres = members @ views / members.sum(axis=1, keepdims=True)
    return np.unique(labels, return_inverse=True)[1]
