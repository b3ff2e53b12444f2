"""The averaged learning subspace method (ALSM), which turns local subspaces away from their mistakes."""

from typing import NamedTuple

import numpy as np

from foveal.numerics.linalg import numerical_rank, spectrum
from foveal.numerics.threads import thread_map
from foveal.subspace.engine import Bases, Dictionary

_BATCH = 512


class Correction(NamedTuple):
    """`S ← S + α Σ_C xxᵀ − β Σ_D xxᵀ`, repeated; a view counts as a mistake unless it wins by `margin`."""

    rounds: int
    alpha: float
    beta: float
    margin: float

    def apply(
        self, bases: list[np.ndarray], owners: np.ndarray, views: np.ndarray, clusters: np.ndarray
    ) -> list[np.ndarray]:
        """Correct `bases`, of the classes `owners`. `clusters` holds the basis of each unit view."""
        bases, classes = list(bases), owners[clusters]
        # Each scatter matrix is kept as a weight for each view in it, which is far smaller.
        scatters = [dict.fromkeys(np.flatnonzero(clusters == i).tolist(), 1.0) for i in range(len(bases))]
        rounded = views.astype(np.float32)

        def turned(i: int) -> np.ndarray:
            weights = np.array(list(scatters[i].values()))
            axes = _signed_axes(views[list(scatters[i])], weights, len(bases[i]))
            return (
                axes * np.linalg.norm(bases[i][: len(axes)], axis=1, keepdims=True) if len(axes) else bases[i]
            )

        for _ in range(self.rounds):
            changed = set()
            for view, own, rival in self._mistakes(Dictionary(Bases.join(bases)), owners, rounded, classes):
                for subspace, step in ((own, self.alpha), (rival, -self.beta)):
                    scatters[subspace][view] = scatters[subspace].get(view, 0.0) + step
                    changed.add(subspace)
            if not changed:
                break
            for i, basis in zip(changed, thread_map(turned, changed), strict=True):
                bases[i] = basis
        return bases

    def _mistakes(
        self, dictionary: Dictionary, owners: np.ndarray, views: np.ndarray, classes: np.ndarray
    ) -> list[list[int]]:
        """Each mistaken view, with the nearest subspace of its own class and the nearest of any other."""

        def find(start: int) -> np.ndarray:
            batch = views[start : start + _BATCH]
            scores = dictionary.sums(dictionary.products(batch), np.ones(len(batch), np.int64), 1)
            is_own = owners == classes[start : start + _BATCH, None]
            own, rival = np.where(is_own, scores, -1), np.where(is_own, -1, scores)
            wrong = np.flatnonzero(rival.max(axis=1) > (1 - self.margin) * own.max(axis=1))
            return np.column_stack([start + wrong, own[wrong].argmax(axis=1), rival[wrong].argmax(axis=1)])

        return np.concatenate(list(thread_map(find, range(0, len(views), _BATCH)))).tolist()


def _signed_axes(views: np.ndarray, weights: np.ndarray, n: int) -> np.ndarray:
    """The leading eigenvectors of `Σ w xxᵀ`, by value: negative weights can make it indefinite."""
    if len(views) >= views.shape[1]:
        energies, axes = spectrum(views.T * weights @ views)
        return axes[: min(n, int(numerical_rank(energies)))]
    span, coordinates = np.linalg.qr(views.T)
    return _signed_axes(coordinates.T, weights, n) @ span.T
