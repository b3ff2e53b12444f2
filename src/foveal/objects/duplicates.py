"""Telling that two views are one picture, also after it was saved again or scaled."""

import hashlib
from collections.abc import Iterator, Sequence

import numpy as np

from foveal.numerics.resize import resize

_FINE, _GREY, _COLOUR, _SPOTS = 64, 16, 4, 8  # cells along a side
_LENGTH = _GREY**2 + 3 * _COLOUR**2 + _SPOTS**2
_TOLERANCE = 4  # levels; compression moves a cell by less, and another pose by more


def fingerprint(pixels: np.ndarray) -> np.ndarray:
    """A grey thumbnail, a coarser coloured one, and some fine spots, as bytes.

    The spots tell textures apart that thumbnails average away. Compression moves them more, so they
    count less.
    """
    fine = resize(pixels, _FINE, _FINE).reshape(_FINE, _FINE, -1)
    colours = np.broadcast_to(resize(fine, _COLOUR, _COLOUR), (_COLOUR, _COLOUR, 3))
    rows, columns = np.indices((_SPOTS, _SPOTS))
    spots = fine[_SPOTS * rows + columns, _SPOTS * columns + rows]  # No two share a row or a column.
    parts = resize(fine, _GREY, _GREY).mean(axis=2), colours, spots.mean(axis=2) / 3
    return np.rint(np.concatenate(parts, axis=None)).astype(np.uint8)


def hashed(vectors: np.ndarray) -> np.ndarray:
    """Fingerprints for views that have no picture. Only equal vectors share one."""
    digests = [hashlib.shake_128(vector.tobytes()).digest(_LENGTH) for vector in vectors]
    return np.frombuffer(b"".join(digests), np.uint8).reshape(-1, _LENGTH)


def alike(prints: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Whether each of `prints` is of the same picture as each of `others`."""
    from scipy.spatial.distance import cdist

    return cdist(prints, others.reshape(-1, _LENGTH), "chebyshev") <= _TOLERANCE


def shared(classes: Sequence[np.ndarray], asked: Sequence[int]) -> Iterator[tuple[int, int, int, int]]:
    """Each picture of an `asked` class that another class has too, once: both classes and places."""
    from scipy.spatial import KDTree

    owners = np.repeat(np.arange(len(classes)), [len(prints) for prints in classes])
    starts = np.searchsorted(owners, np.arange(len(classes)))
    tree, both_ways = KDTree(np.concatenate(classes), balanced_tree=False), set(asked)
    for index in asked:
        _, nearest = tree.query(classes[index], k=2, p=np.inf, distance_upper_bound=_TOLERANCE + 0.5)
        for place, row in zip(*np.nonzero(nearest < len(owners)), strict=True):
            other = int(owners[twin := nearest[place, row]])
            if other < index or other not in both_ways:
                yield index, int(place), other, int(twin - starts[other])
