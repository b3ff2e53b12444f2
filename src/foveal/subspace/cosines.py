"""From inner products of basis vectors to squared cosines, for sixteen subspaces at once.

With `P` the products of a query basis and a dictionary basis, the squared cosines of their canonical
angles are the eigenvalues of `P Pᵀ`. Their total is its trace. The largest few come from cyclic Jacobi
rotations, which, unlike power iteration, do not slow down when eigenvalues nearly coincide.
"""

import numpy as np

from foveal.numerics.jit import inlined, kernel
from foveal.numerics.lanes import WIDTH, absolute, largest, load, maximum, minimum, splat, sqrt, store

# No eigenvalue is further from a diagonal entry than the norm of what is left off the diagonal.
_SETTLED = 2e-5**2 / 2
_MAX_SWEEPS = 30
_TINY = 1e-20


@inlined
def _within(dims: np.ndarray, j: int) -> np.ndarray:
    """1 in the lanes that have more than `j` dimensions, and 0 in the others."""
    return minimum(maximum(dims - j, 0), 1)


@inlined
def _at(i: int, j: int, n: int) -> int:
    """Where a symmetric matrix, of which the upper triangle is kept, has an entry."""
    return (min(i, j) * n + max(i, j)) * WIDTH


@kernel
def _diagonalise(matrix: np.ndarray, n: int) -> None:
    for _ in range(_MAX_SWEEPS):
        rest = splat(0)
        for p in range(n):
            for q in range(p + 1, n):
                entry = load(matrix, (p * n + q) * WIDTH)
                rest += entry * entry
        if not largest(rest) > _SETTLED:
            return
        # Neighbouring rotations share no row, so the processor overlaps their roots and divisions.
        for total in range(n):
            for p in range(n):
                q = total - p if total >= p else total - p + n
                if p >= q:
                    continue
                pp, pq, qq = (p * n + p) * WIDTH, (p * n + q) * WIDTH, (q * n + q) * WIDTH
                off = load(matrix, pq) + 1e-9  # Keeps settled entries from dwindling into slow subnormals.
                gap = 0.5 * (load(matrix, qq) - load(matrix, pp))
                sign = 2 * _within(gap * 1e30, 0) - 1
                tangent = sign * off / (absolute(gap) + sqrt(gap * gap + off * off) + _TINY)
                cosine = 1 / sqrt(1 + tangent * tangent)
                sine = tangent * cosine
                store(matrix, pp, load(matrix, pp) - tangent * off)
                store(matrix, qq, load(matrix, qq) + tangent * off)
                store(matrix, pq, splat(0))
                for k in range(n):
                    if k != p and k != q:
                        kp, kq = _at(k, p, n), _at(k, q, n)
                        a, b = load(matrix, kp), load(matrix, kq)
                        store(matrix, kp, cosine * a - sine * b)
                        store(matrix, kq, sine * a + cosine * b)


@kernel
def sum_of_largest(
    products: np.ndarray,
    rows: np.ndarray,
    starts: np.ndarray,
    widths: np.ndarray,
    dims: np.ndarray,
    drop: int,
    n_angles: int,
    out: np.ndarray,
) -> None:
    """Fill `out` `(queries, lanes)` with the sum of the `n_angles` largest squared cosines.

    Query `i` has the rows `rows[i]:rows[i + 1]` of the flat `products`, each `starts[-1]` long. Both
    sides leave out their last `drop` dimensions, down to one. `Layout` explains the other arguments.
    """
    longest = 1
    for i in range(len(out)):
        longest = max(longest, rows[i + 1] - rows[i])
    gram = np.empty(longest * longest * WIDTH, np.float32)
    for i in range(len(out)):
        n = max(rows[i + 1] - rows[i] - drop, 1)
        count = min(n_angles, n)
        for group in range(len(widths)):
            width, corner = widths[group], rows[i] * starts[-1] + starts[group]
            kept = maximum(load(dims, group * WIDTH) - drop, 1)
            depth = int(largest(kept))
            for p in range(n):
                for q in range(p, n if count < n else p + 1):
                    total = splat(0)
                    for j in range(depth):
                        at = corner + j * width
                        pair = load(products, at + p * starts[-1]) * load(products, at + q * starts[-1])
                        total += pair * _within(kept, j)
                    store(gram, (p * n + q) * WIDTH, total)
            if count < n:
                _diagonalise(gram, n)
            total = splat(0)
            for p in range(count):
                top = load(gram, p * (n + 1) * WIDTH)
                for q in range(p + 1, n):
                    other = load(gram, q * (n + 1) * WIDTH)
                    store(gram, q * (n + 1) * WIDTH, minimum(top, other))
                    top = maximum(top, other)
                total += top
            store(out, (i * len(widths) + group) * WIDTH, total)
