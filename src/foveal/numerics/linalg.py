"""Principal axes and kernels."""

import numpy as np

# Energies below this share of the largest are rounding noise: float32 input leaves about 1e-13.
RANK_TOLERANCE = 1e-10
# Up to this size an exact eigendecomposition is quicker than iterating.
_EXACT_SIZE = 384


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Each vector along the last axis scaled to length 1; zero vectors stay zero."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    return vectors / np.maximum(lengths, np.finfo(vectors.dtype).tiny)


def spectrum(symmetric: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues in descending order, and eigenvectors as rows, of one matrix or a stack."""
    values, vectors = np.linalg.eigh(symmetric)
    return values[..., ::-1], vectors.mT[..., ::-1, :]


def numerical_rank(energies: np.ndarray) -> np.ndarray:
    """How many of the descending eigenvalues along the last axis are more than rounding noise."""
    return (energies > np.maximum(RANK_TOLERANCE * energies[..., :1], 0)).sum(axis=-1)


def principal_axes(
    vectors: np.ndarray, n: int | None = None, rounds: int = 3
) -> tuple[np.ndarray, np.ndarray]:
    """Uncentred PCA: at most `n` axes as rows, in the type of `vectors`, and the sum of squares along each.

    There are never more axes than the numerical rank. A few axes of a large matrix
    are found by `rounds` of seeded subspace iteration, in time linear in both of its sides.
    """
    if n is not None and min(vectors.shape) > max(_EXACT_SIZE, 3 * n):
        span = _leading_span(vectors, n + n // 8 + 10, rounds)
        axes, energies = principal_axes(vectors @ span.T)
        return axes[:n] @ span, energies[:n]
    precise = vectors.astype(np.float64, copy=False)
    wide = len(precise) < precise.shape[1]
    energies, axes = spectrum(precise @ precise.T if wide else precise.T @ precise)
    kept = slice(int(numerical_rank(energies)))
    energies, axes = energies[kept][:n], axes[kept][:n]
    if wide:
        axes = (axes / np.sqrt(energies)[:, None]) @ precise
    return np.ascontiguousarray(axes, vectors.dtype), energies


def _leading_span(vectors: np.ndarray, n: int, rounds: int) -> np.ndarray:
    span = np.random.default_rng(0).standard_normal((n, len(vectors)), np.float32) @ vectors
    for _ in range(rounds):
        span = principal_axes(span)[0] @ vectors.T @ vectors
    return principal_axes(span)[0]


def rbf_kernel(left: np.ndarray, right: np.ndarray, gamma: float) -> np.ndarray:
    """`exp(−γ‖u − v‖²)` between the rows of two matrices, or of two stacks of them."""
    exponent = left @ right.mT
    exponent *= 2 * gamma
    exponent -= gamma * np.einsum("...i,...i->...", left, left)[..., :, None]
    exponent -= gamma * np.einsum("...i,...i->...", right, right)[..., None, :]
    return np.exp(exponent, out=exponent)
