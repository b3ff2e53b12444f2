"""How far thumbnails differ from a scene, beside what noise and shake explain."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foveal.foreground.alignment import aligned, apart, quantile, relit, rim
from foveal.numerics.jit import kernel

_MOST_NOISE = 10  # levels
_AGREEING = 0.75  # of a view's rim
_LEAST_TOLERANCE = 3


class Comparison(NamedTuple):
    """Thumbnails that lie on a reference, with their shifts.

    steady: which of them have the reference's rim.
    noise: the median difference where the rim is plain, in levels.
    slip: the difference that a tenth of its edges exceed, as a share of their contrast.
    mismatch: the median difference on its edges, as such a share. It is about 1 between unrelated pictures.
    """

    small: np.ndarray
    shifts: np.ndarray
    steady: np.ndarray
    noise: float
    slip: float
    mismatch: float

    def tolerances(self, contrasts: np.ndarray | int) -> np.ndarray:
        """How far a cell of some contrast may differ, and still be the same thing."""
        table = _LEAST_TOLERANCE + 3 * self.noise + 1.5 * self.slip * np.arange(256)
        return np.minimum(table, 255).astype(np.uint8).take(contrasts)

    def changes(self, scene: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cells that differ from the scene, and those that look like nothing near them in it."""
        contrasts = greatest(np.minimum(contrast(self.small), contrast(scene))) if self.slip else 0
        changed = (difference(self.small, scene) > self.tolerances(contrasts)) & self.steady[:, None, None]
        usual = np.minimum(np.maximum(self.small, least(least(scene))), greatest(greatest(scene)))
        return changed, changed & (difference(self.small, usual) > int(1.5 * self.tolerances(0)))


def compare(
    views: Sequence[np.ndarray], small: np.ndarray, reference: np.ndarray, shown: np.ndarray | None = None
) -> Comparison:
    """Align and relight the thumbnails, as far as they need it. The reference is known where `shown`."""
    shown = np.ones(reference.shape[1:], bool) if shown is None else shown
    band, shifts = np.flatnonzero(rim(len(shown)) & shown), np.zeros((len(small), 2), np.float32)

    def on_rim(small: np.ndarray) -> np.ndarray:
        return difference(small, reference).reshape(len(small), -1).take(band, axis=1)

    if quantile(differences := on_rim(small), 0.8).max() > 1:
        small, shifts = aligned(views, small, reference)
        if quantile(differences := on_rim(small), 0.5).max() > 1:
            differences = on_rim(small := relit(small, reference, shown))
    contrasts = contrast(reference).take(band)
    plain, busy = contrasts <= quantile(contrasts, 0.4), contrasts >= quantile(contrasts, 0.8)
    noise = quantile(differences[:, plain], 0.5)
    slip = quantile((differences[:, busy] - 2 * noise) / (contrasts[busy] + np.float32(8)), 0.9)
    mismatch = (quantile(differences[:, busy], 0.5) - 1) / np.maximum(quantile(contrasts[busy], 0.5), 4)
    slip = slip.clip(0, np.maximum(5 * mismatch, 0))  # An object that reaches the rim is no slip.
    found = Comparison(
        small, shifts, noise, *(quantile(part[:, 0], 0.7).item() for part in (noise, slip, mismatch))
    )
    agreeing = (differences <= found.tolerances(contrasts)).mean(axis=1) >= _AGREEING
    return found._replace(steady=agreeing & (found.noise <= _MOST_NOISE))


def difference(small: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The largest in any channel."""
    return (np.maximum(small, other) - np.minimum(small, other)).max(axis=-3)


def greatest(levels: np.ndarray, pick: np.ufunc = np.maximum) -> np.ndarray:
    """Of each cell and its eight neighbours. SciPy's filters take ten times as long."""
    for before, after in (np.s_[..., :-1], np.s_[..., 1:]), (np.s_[..., :-1, :], np.s_[..., 1:, :]):
        pairs, levels = pick(levels[before], levels[after]), levels.copy()
        levels[before] = pairs
        pick(levels[after], pairs, out=levels[after])
    return levels


def least(levels: np.ndarray) -> np.ndarray:
    return greatest(levels, np.minimum)


def contrast(small: np.ndarray) -> np.ndarray:
    """The range of green round each cell."""
    return greatest(small[..., 1, :, :]) - least(small[..., 1, :, :])


def most_repeated(small: np.ndarray, tolerances: np.ndarray) -> np.ndarray:
    """Each cell's colour that is nearest to its others, where none counts as further than its tolerance."""
    costs = np.zeros((len(small), tolerances.size), np.uint16)
    _sum_distances(small.reshape(len(small), 3, -1), tolerances.ravel(), costs)
    return np.take_along_axis(small, costs.argmin(axis=0).reshape(1, 1, *tolerances.shape), axis=0)[0]


@kernel
def _sum_distances(small: np.ndarray, tolerances: np.ndarray, costs: np.ndarray) -> None:
    for i in range(len(small)):
        red, green, blue, total = small[i, 0], small[i, 1], small[i, 2], costs[i]
        for j in range(len(small)):
            r, g, b = small[j, 0], small[j, 1], small[j, 2]
            for p in range(len(total)):
                distance = max(apart(red[p], r[p]), apart(green[p], g[p]), apart(blue[p], b[p]))
                total[p] += min(distance, tolerances[p])
