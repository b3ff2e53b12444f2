"""The Gabor engine: a bank of complex filters, as sums of separable ones, averaged over cells.

A filter of `s` px is `g(x) g(y) (exp(2πj f·(x, y)) − m)`, with `g(t) ∝ exp(−t²/σ²)` summing to 1, `σ = s/4`,
`|f| = 2/s`, and `m` the constant that removes its mean. The orientations θ and 180° − θ differ only in
signs, so they share their four real passes: cosine or sine along x, then along y.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from foveal.numerics.jit import inlined, kernel
from foveal.numerics.lanes import WIDTH, load, splat, sqrt, store

_BATCH_VALUES = 1 << 17  # Half a megabyte of unpooled bands, which the second-level cache holds.


class _Bank(NamedTuple):
    radii: np.ndarray  # (sizes,)
    envelopes: np.ndarray  # (sizes, taps), from the centre outwards
    waves: np.ndarray  # (sizes, orientations up to 90°, taps, 4): cos and sin along x, then along y
    means: np.ndarray  # (sizes, orientations up to 90°)


@lru_cache
def _bank(sizes: tuple[int, ...], n_orientations: int) -> _Bank:
    size = np.array(sizes)[:, None]
    radii = size // 2
    t = np.arange(radii.max() + 1)
    envelopes = np.exp(-((4 * t / size) ** 2)) * (t <= radii)
    envelopes[:, 0] /= 2  # Taps are applied to pairs of pixels, and the centre pairs with itself.
    envelopes /= 2 * envelopes.sum(axis=1, keepdims=True)
    angles = np.pi * np.arange(n_orientations // 2 + 1)[:, None] / n_orientations
    x, y = (4 * np.pi / size[:, None] * part(angles) * t for part in (np.cos, np.sin))
    waves = np.stack([np.cos(x), np.sin(x), np.cos(y), np.sin(y)], axis=-1) * envelopes[:, None, :, None]
    means = 4 * waves[..., 0].sum(axis=-1) * waves[..., 2].sum(axis=-1)
    return _Bank(radii.ravel(), *(part.astype(np.float32) for part in (envelopes, waves, means)))


@inlined
def _smooth(source: np.ndarray, at: int, step: int, taps: np.ndarray, s: int, radius: int) -> np.ndarray:
    total = splat(0)
    for t in range(radius + 1):
        total += taps[s, t] * (load(source, at + t * step) + load(source, at - t * step))
    return total


@kernel
def _filter(
    planes: np.ndarray,
    mirror: np.ndarray,
    radii: np.ndarray,
    envelopes: np.ndarray,
    waves: np.ndarray,
    means: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    """Work down strips of `WIDTH` columns, whose intermediate results stay in the first-level cache."""
    size, grid, n_orientations = planes.shape[1], out.shape[3], out.shape[2]
    cell, margin, stride = size // grid, envelopes.shape[1] - 1, scratch.shape[1]
    padded = np.empty((size + 2 * margin, len(mirror)), np.float32)
    evens, odds, smooth = 0, stride, 2 * stride
    for p in range(len(planes)):
        for y in range(len(padded)):
            row, target = planes[p, mirror[y]], padded[y]
            for x in range(size):
                target[margin + x] = row[x]
            for x in range(margin):
                target[x] = row[mirror[x]]
            for x in range(margin + size, len(mirror)):
                target[x] = row[mirror[x]]
        for strip in range(0, size, WIDTH):
            for s in range(len(radii)):
                radius = radii[s]
                corner = (margin - radius) * len(mirror) + margin + strip
                for y in range(size + 2 * radius):
                    store(
                        scratch, y * WIDTH, _smooth(padded, corner + y * len(mirror), 1, envelopes, s, radius)
                    )
                for y in range(size):
                    blurred = _smooth(scratch, (y + radius) * WIDTH, WIDTH, envelopes, s, radius)
                    store(scratch, smooth + y * WIDTH, blurred)
                for o in range(waves.shape[1]):
                    taps = waves[s, o]
                    for y in range(size + 2 * radius):
                        even, odd, at = splat(0), splat(0), corner + y * len(mirror)
                        for t in range(radius + 1):
                            right, left = load(padded, at + t), load(padded, at - t)
                            even += taps[t, 0] * (right + left)
                            odd += taps[t, 1] * (right - left)
                        store(scratch, evens + y * WIDTH, even)
                        store(scratch, odds + y * WIDTH, odd)
                    for band in range(grid):
                        forward, backward = splat(0), splat(0)
                        for y in range(band * cell, (band + 1) * cell):
                            cc = load(scratch, smooth + y * WIDTH) * -means[s, o]
                            cs, sc, ss, at = splat(0), splat(0), splat(0), (y + radius) * WIDTH
                            for t in range(radius + 1):
                                below, above = at + t * WIDTH, at - t * WIDTH
                                a, b = load(scratch, evens + below), load(scratch, evens + above)
                                c, d = load(scratch, odds + below), load(scratch, odds + above)
                                cc += taps[t, 2] * (a + b)
                                cs += taps[t, 3] * (a - b)
                                sc += taps[t, 2] * (c + d)
                                ss += taps[t, 3] * (c - d)
                            forward += sqrt((cc - ss) * (cc - ss) + (sc + cs) * (sc + cs))
                            backward += sqrt((cc + ss) * (cc + ss) + (sc - cs) * (sc - cs))
                        first = (p * len(radii) + s) * n_orientations
                        column = band * out.shape[4] + strip
                        store(out, (first + -o % n_orientations) * grid * out.shape[4] + column, backward)
                        store(out, (first + o) * grid * out.shape[4] + column, forward)


def _aligned(rows: int, columns: int) -> np.ndarray:
    """float32 scratch space that starts on a cache line, so that no vector straddles two."""
    space = np.empty(rows * columns + WIDTH, np.float32)
    start = -space.ctypes.data // 4 % WIDTH
    return space[start : start + rows * columns].reshape(rows, columns)


@lru_cache
def _geometry(size: int, grid: int, margin: int) -> tuple[np.ndarray, np.ndarray]:
    """The source of each mirrored row or column, and the matrix that averages columns over cells."""
    overhang, cell = -size % WIDTH, size // grid
    mirror = np.pad(np.arange(size), (margin, margin + overhang), mode="reflect")
    averaging = (np.arange(size + overhang)[:, None] // cell == np.arange(grid)) / cell**2
    return mirror, averaging.astype(np.float32)


def gabor_energy(planes: np.ndarray, sizes: tuple[int, ...], n_orientations: int, grid: int) -> np.ndarray:
    """Mean response magnitudes of square float32 planes `(..., size, size)`, with mirrored borders.

    Returns `(..., sizes, orientations, grid, grid)`. `grid` must divide `size`. An orientation is the
    angle of `f` from +x, with y down.
    """
    *lead, size, _ = planes.shape
    bank, margin = _bank(sizes, n_orientations), max(sizes) // 2
    mirror, averaging = _geometry(size, grid, margin)
    planes = np.ascontiguousarray(planes, np.float32).reshape(-1, size, size)
    scratch = _aligned(3, (size + 2 * margin) * WIDTH)
    shape = (len(sizes), n_orientations, grid)
    batch = max(1, _BATCH_VALUES // (len(sizes) * n_orientations * grid * len(averaging)))
    bands = np.empty((min(batch, len(planes)), *shape, len(averaging)), np.float32)
    energy = np.empty((len(planes), *shape, grid), np.float32)
    for start in range(0, len(planes), batch):
        part = planes[start : start + batch]
        _filter(part, mirror, *bank, scratch, bands)
        cells = energy[start : start + batch].reshape(-1, grid)
        np.matmul(bands[: len(part)].reshape(-1, len(averaging)), averaging, out=cells)
    return energy.reshape(*lead, *shape, grid)
