"""The benches that training has seen, so that a single view on one of them can be freed of it too.

A bench is a uint8 array `(4, side, side)`: a thumbnail's red, green and blue, and how often each cell showed.
"""

from collections.abc import Sequence

import numpy as np

from foveal.foreground.alignment import rim, thumbnails
from foveal.foreground.backgrounds import Changes, against_scene
from foveal.foreground.differences import difference
from foveal.numerics.linalg import unit_rows

_COARSE = 21  # cells along a side, to find the likeliest benches
_N_TRIED = 2
_N_MERGED = 16


def as_bench(scene: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """`shown` is each cell's share of views without the object. A rare one may be a hole in its outline."""
    return np.concatenate([scene, (255 * shown[None]).astype(np.uint8)]) * (shown >= 0.3)


def as_picture(bench: np.ndarray) -> np.ndarray:
    return bench[:3].transpose(1, 2, 0)


class Benches:
    def __init__(self, benches: Sequence[np.ndarray]) -> None:
        self._benches, self._rims = benches, _rims(list(map(as_picture, benches)))
        self._merged: dict[int, np.ndarray] = {}

    def likeliest(self, view: np.ndarray) -> list[np.ndarray]:
        distances = np.abs(self._rims - _rims([view])).sum(axis=1)
        return [self._completed(i) for i in np.argsort(distances, kind="stable")[:_N_TRIED].tolist()]

    def _completed(self, index: int) -> np.ndarray:
        """Each object that stood on this bench let other parts of it show."""
        if index not in self._merged:
            bench, distances = self._benches[index], np.abs(self._rims - self._rims[index]).sum(axis=1)
            near = [self._benches[i] for i in np.argsort(distances, kind="stable")[:_N_MERGED]]
            band = rim(bench.shape[1])
            same = np.array(
                [bench]
                + [
                    one
                    for one in near
                    if one.shape == bench.shape
                    and np.quantile(difference(one[:3], bench[:3])[band], 0.8) <= 4
                ]
            )
            self._merged[index] = np.take_along_axis(same, same[:, 3].argmax(axis=0)[None, None], axis=0)[0]
        return self._merged[index]


def against_bench(views: Sequence[np.ndarray], small: np.ndarray, bench: np.ndarray) -> Changes | None:
    if bench.shape[1:] != small.shape[2:]:
        small = thumbnails(views, bench.shape[1])
    return against_scene(views, small, bench[:3], bench[3] > 0)


def _rims(pictures: Sequence[np.ndarray]) -> np.ndarray:
    """Each channel is scaled alike, since the light may have changed."""
    return unit_rows(thumbnails(pictures, _COARSE)[..., rim(_COARSE)] + np.float32(4)).reshape(
        len(pictures), -1
    )
