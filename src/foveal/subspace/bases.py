"""From sets of views to their leading subspaces."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from foveal.numerics.linalg import RANK_TOLERANCE, numerical_rank, spectrum, unit_rows
from foveal.subspace.engine import Bases
from foveal.subspace.sets import by_length


class Truncation(NamedTuple):
    """Which principal axes a subspace keeps, and how much each counts.

    n_components: at most this many; `None` for no limit.
    energy: no more than it takes to hold this share of the energy; `None` for no limit.
    softness: an axis of energy λ counts λ / (λ + softness · mean λ), against the first axis.
    """

    n_components: int | None
    energy: float | None = None
    softness: float = 0.0

    def weights(self, energies: np.ndarray) -> np.ndarray:
        """A weight for each of the descending `energies` along the last axis; 0 leaves the axis out."""
        rank = numerical_rank(energies)[..., None]
        order = np.arange(energies.shape[-1])
        energies = np.where(order < rank, energies, 0)
        total = energies.sum(axis=-1, keepdims=True)
        kept = order < np.minimum(rank, self.n_components or len(order))
        if self.energy is not None:
            kept &= np.cumsum(energies, axis=-1) - energies < self.energy * total
        if not self.softness:
            return kept.astype(np.float64)
        weights = kept * energies / (energies + self.softness * total / rank)
        return weights / weights[..., :1]


def coefficients(gram: np.ndarray, truncation: Truncation) -> tuple[np.ndarray, np.ndarray]:
    """PCA from a stack of Gram matrices: how views combine into each weighted axis, and the weights."""
    energies, mixtures = spectrum(gram)
    weights = truncation.weights(energies)
    weights = weights[..., : np.count_nonzero(weights, axis=-1).max()]
    n = weights.shape[-1]
    scales = np.sqrt(weights / np.where(weights > 0, energies[..., :n], 1))
    return mixtures[..., :n, :] * scales[..., None], weights


def gather(
    sets: Sequence[np.ndarray], solve: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
) -> tuple[Bases, np.ndarray]:
    """Run `solve` on each stack of equally long sets of unit views, for their weighted axes and weights.

    Returns the axes that count, in the order of `sets`, and each set's total weight.
    """
    parts, owners = [], []
    totals = np.empty(len(sets), np.float32)
    for indices, stack in by_length(sets):
        axes, weights = solve(unit_rows(stack.astype(np.float64, copy=False)))
        parts.append(axes.astype(np.float32, copy=False)[weights > 0])
        owners.append(np.repeat(indices, np.count_nonzero(weights, axis=1)))
        totals[indices] = weights.sum(axis=1)
    owner = np.concatenate(owners)
    vectors = parts[0] if len(parts) == 1 else np.concatenate(parts)[np.argsort(owner, kind="stable")]
    return Bases(vectors, np.bincount(owner)), totals


def leading_bases(sets: Sequence[np.ndarray], truncation: Truncation) -> tuple[Bases, np.ndarray]:
    """Uncentred PCA of each set's unit views, and each set's total weight."""

    def solve(stack: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if stack.shape[1] <= stack.shape[2]:
            mixtures, weights = coefficients(stack @ stack.mT, truncation)
            return mixtures @ stack, weights
        energies, axes = spectrum(stack.mT @ stack)
        weights = truncation.weights(energies)
        return axes * np.sqrt(weights)[..., None], weights

    return gather(sets, solve)


def reorthonormalised(bases: Bases) -> Bases:
    """Orthonormal bases of the same spans. One that has vanished becomes zero, and matches nothing."""
    stack = np.zeros((len(bases.dims), bases.dims.max(), bases.vectors.shape[1]))
    stack[np.arange(stack.shape[1]) < bases.dims[:, None]] = bases.vectors
    energies, mixtures = spectrum(stack @ stack.mT)
    kept = energies > RANK_TOLERANCE * np.maximum(energies[:, :1], 1)
    axes = mixtures / np.sqrt(np.where(kept, energies, np.inf))[..., None] @ stack
    kept[:, 0] = True
    return Bases(axes[kept].astype(np.float32), kept.sum(axis=1))
