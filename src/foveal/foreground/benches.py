"""The benches that training has seen, so that a single view on one of them can be freed of it too.

A bench is a uint8 array `(4, GRID²)`: a thumbnail's red, green and blue, and how often each cell showed.
"""

import numpy as np

from foveal.foreground.backgrounds import RIM, against_scene
from foveal.foreground.differences import difference
from foveal.foreground.silhouettes import GRID


def as_bench(scene: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """`shown` is each cell's share of views without the object. A rare one may be a hole in its outline."""
    planes = np.vstack([np.broadcast_to(scene, (3, GRID * GRID)), (255 * shown).astype(np.uint8)])
    return planes * (shown >= 0.3)


class Benches:
    def __init__(self, benches: np.ndarray) -> None:
        self._benches, self._rims = benches, benches[:, :3].take(RIM, axis=2)

    def changes(self, small: np.ndarray) -> np.ndarray | None:
        """The cells of thumbnails that are not the bench, or None if it is none of these."""
        small = np.broadcast_to(small, (len(small), 3, GRID * GRID))
        distances = difference(self._rims, small[len(small) // 2][None].take(RIM, axis=2)).mean(axis=1)
        nearest = np.argsort(distances, kind="stable")[:16]
        # Each object that stood on this bench let other parts of it show.
        same = self._benches[nearest[distances[nearest] <= distances[nearest[0]] + 1.5]]
        bench = np.take_along_axis(same, same[:, 3].argmax(axis=0)[None, None], axis=0)[0]
        if (changed := against_scene(small, bench[:3])) is None:
            return None
        hidden = bench[3] == 0
        changed &= ~hidden
        # What never showed is taken for part of the object where the object reaches it.
        edge = np.logical_or.reduce([np.roll(hidden, step) for step in (-2 * GRID, -2, 2, 2 * GRID)])
        reaches = (changed & edge).sum(axis=1) > 0.1 * (edge & ~hidden).sum()
        return changed | (hidden & reaches[:, None])
