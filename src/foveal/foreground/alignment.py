"""Thumbnails of views, moved and relit to lie on a reference.

Thumbnails are uint8 `(views, 3, side, side)`, whatever the views' proportions. Shifts are `(views, 2)`: how
many cells to the right and down a view shows what the reference has.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from foveal.numerics.jit import inlined, kernel
from foveal.numerics.resize import resize

_REACH = 0.05  # of the side: the most that a camera may shake
_STILL = 0.03  # cells
_MOST_GAIN = 2  # that automatic exposure explains
_MOST_MISMATCH = 24  # levels
_N_ROUNDS = 3


def thumbnails(views: Sequence[np.ndarray], side: int, shifts: np.ndarray | None = None) -> np.ndarray:
    """Each is made from its view's own pixels, since moving a thumbnail would blur it."""
    small = np.empty((len(views), 3, side, side), np.uint8)
    for i, view in enumerate(views):
        (height, width), (x, y) = view.shape[:2], (0, 0) if shifts is None else shifts[i] / side
        box = x * width, y * height, (1 + x) * width, (1 + y) * height
        small[i] = np.atleast_3d(resize(view, side, side, box)).transpose(2, 0, 1)
    return small


@cache
def rim(side: int) -> np.ndarray:
    """The band round a picture that an object mostly leaves free."""
    inner = np.zeros((side - 2 * (side // 7),) * 2, bool)
    return np.pad(inner, side // 7, constant_values=True)


def aligned(
    views: Sequence[np.ndarray], small: np.ndarray, reference: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The thumbnails as they lie on the reference, and their shifts. The rim decides."""
    side, target = small.shape[-1], reference[1].astype(np.float32)
    reach = round(_REACH * side)
    band = rim(side) & np.pad(np.ones((side - 2 * reach,) * 2, bool), reach)
    gains = target[band].mean() / (small[:, 1, band].mean(axis=1, dtype=np.float32) + 1e-3)
    costs = np.empty((len(small), 2 * reach + 1, 2 * reach + 1), np.float32)
    caps = np.tile(np.uint8(_MOST_MISMATCH) * band.ravel(), 2)
    _mismatches(_edges(small[:, 1] * gains[:, None, None]), _edges(target), caps, side, costs)
    costs[:, reach, reach] -= 0.1 * costs[:, reach, reach] + 1  # A plain rim fits everywhere.
    best = np.unravel_index(costs.reshape(len(small), -1).argmin(axis=1), costs.shape[1:])
    shifts = steps = np.column_stack(best[::-1]) - np.float32(reach)
    slopes, small = np.column_stack([slope[band] for slope in np.gradient(target)[::-1]]), small.copy()
    for last in (False, False, True):
        if len(moved := np.flatnonzero(np.abs(steps).max(axis=1) > _STILL)):
            small[moved] = thumbnails([views[i] for i in moved.tolist()], side, shifts[moved])
        if not last:
            steps = _steps(small[:, 1, band], target[band], slopes)
            shifts = shifts + steps * (np.abs(steps).max(axis=1, keepdims=True) > _STILL)
    return small, shifts


def relit(small: np.ndarray, reference: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """The thumbnails in the reference's light, where that has `shown` the background.

    Each channel's gain varies smoothly with place and brightness, as under a lamp that drifts, or in a
    camera that sets its own exposure and white balance. Cells that disagree lose their say.
    """
    n, _, side, _ = small.shape
    cells = np.flatnonzero(shown & (np.indices((side, side)) % (side // 20) == 2).all(axis=0))
    on_rim, places = rim(side).ravel()[cells], _quadratic(side)
    levels = small.reshape(n, 3, -1).astype(np.float32)
    seen, wanted = levels[..., cells] + 1, reference.reshape(3, -1)[:, cells] + np.float32(1)
    terms = np.empty((n, 3, len(places) + 1, len(cells)), np.float32)
    terms[:, :, :-1], terms[:, :, -1] = places[:, cells] * seen[:, :, None], seen * (seen / 255 - 0.5)
    errors = wanted - seen * quantile((wanted / seen)[..., on_rim], 0.5)
    stiffness = np.diag(np.array([1e-3] + [2e3] * len(places), np.float32))
    for _ in range(_N_ROUNDS):
        sizes = np.abs(errors).max(axis=1, keepdims=True)
        weighted = terms * _robust(sizes / (1 + 3 * quantile(sizes[..., on_rim], 0.5)))[:, :, None]
        factors = np.linalg.solve(weighted @ terms.mT + stiffness, weighted @ wanted[..., None])[..., 0]
        errors = wanted - (factors[:, :, None] @ terms)[:, :, 0]
    gains = factors[..., :-1] @ places + factors[..., -1:] * (levels / 255 - 0.5)
    levels *= gains.clip(1 / _MOST_GAIN, _MOST_GAIN, out=gains)
    return np.minimum(levels + 0.5, 255).astype(np.uint8).reshape(small.shape)


def _edges(grey: np.ndarray) -> np.ndarray:
    """Slopes along both diagonals, which uneven light leaves nearly as they are. A row for each diagonal."""
    edges = np.zeros((*grey.shape[:-2], 2, *grey.shape[-2:]), np.uint8)
    edges[..., 0, 1:, 1:] = (grey[..., 1:, 1:] - grey[..., :-1, :-1] + 128).clip(0, 255)
    edges[..., 1, 1:, 1:] = (grey[..., 1:, :-1] - grey[..., :-1, 1:] + 128).clip(0, 255)
    return edges.reshape(*grey.shape[:-2], -1)


@kernel
def _mismatches(
    edges: np.ndarray, target: np.ndarray, caps: np.ndarray, side: int, costs: np.ndarray
) -> None:
    """For each whole shift. A cell's cost is capped, so that an object in the band counts little."""
    reach = costs.shape[1] // 2
    start = reach * (side + 1)
    wanted, most = target[start:-start], caps[start:-start]
    for i in range(len(edges)):
        for dy in range(2 * reach + 1):
            for dx in range(2 * reach + 1):
                seen, total = edges[i, dy * side + dx :], np.uint32(0)
                for p in range(len(wanted)):
                    total = np.uint32(total + min(apart(seen[p], wanted[p]), most[p]))
                costs[i, dy, dx] = total


@inlined
def apart(a: np.uint8, b: np.uint8) -> np.uint8:
    return np.uint8(max(a, b) - min(a, b))


def _steps(seen: np.ndarray, wanted: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """Lucas and Kanade's step for each view, with robust weights."""
    errors = wanted - seen * quantile((wanted + 1) / (seen + np.float32(1)), 0.5)
    scales = 2 + 2 * quantile(np.abs(errors), 0.5) + np.abs(slopes).sum(axis=1) / 2
    weighted = _robust(errors / scales)[:, None] * slopes.T
    damping = len(slopes) * np.eye(2, dtype=np.float32) / 4
    return np.linalg.solve(weighted @ slopes + damping, weighted @ errors[..., None])[..., 0].clip(-1, 1)


def _robust(errors: np.ndarray) -> np.ndarray:
    """Geman and McClure's weights."""
    return 1 / (1 + errors**2) ** 2


@cache
def _quadratic(side: int) -> np.ndarray:
    y, x = np.indices((side, side), np.float32).reshape(2, -1) / side - 0.5
    return np.array([np.ones_like(x), x, y, 2 * x * x, 2 * y * y, 2 * x * y])


def quantile(values: np.ndarray, share: float) -> np.ndarray:
    """Along the last axis, which it keeps. On such short rows, NumPy's own takes ten times as long."""
    return np.sort(values.astype(np.float32, copy=False))[..., int(share * values.shape[-1]), None]
