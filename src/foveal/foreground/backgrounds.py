"""Which cells of a set's thumbnails differ from the background, for each way of knowing the background.

Thumbnails are uint8 `(views, channels, GRID²)`. The rim of the picture decides whether a way applies: each
function gives None where it does not.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foveal.foreground.differences import difference, most_repeated
from foveal.foreground.silhouettes import GRID
from foveal.numerics.sampling import evenly

RIM = np.flatnonzero(np.pad(np.zeros((GRID - 4, GRID - 4), bool), 2, constant_values=True))
_CORNERS = np.array([0, GRID - 1, GRID * (GRID - 1), GRID * GRID - 1])
_N_VOTERS = 12
_FEW_CELLS = 12
# Pairs of a difference in levels and the share of the rim within it: noise must be borne out by more of it.
_PLAIN = ((1, 0.6), (5, 0.9))
_STILL = ((2, 0.75), (4, 0.92), (8, 0.98))


class Motion(NamedTuple):
    """`scene` is the background as far as it showed; `distinct` lists the views that are no pause."""

    changed: np.ndarray
    scene: np.ndarray
    distinct: np.ndarray


def against_backdrop(small: np.ndarray) -> np.ndarray | None:
    """The background is the one colour of the rim."""
    rim = small.take(RIM, axis=2)
    colour = _median(rim.astype(np.uint16)).astype(np.uint8)
    noise = _noise(difference(rim, colour.repeat(len(RIM), axis=2)), _PLAIN)
    if noise is None:
        return None
    differences = difference(small, colour.repeat(GRID * GRID, axis=2))
    # An even sky fills much of a rim too, but not all four corners.
    return differences > 2 * noise + 6 if (differences[:, _CORNERS] <= noise + 2).mean() >= 0.85 else None


def against_scene(small: np.ndarray, scene: np.ndarray) -> np.ndarray | None:
    """The background is the thumbnail `scene`."""
    if (steadied := _steadied(small, scene[None].take(RIM, axis=2))) is None:
        return None
    small, noise, steady = steadied
    return (difference(small, scene[None]) > 2 * noise + 6) & steady[:, None]


def against_each_other(small: np.ndarray) -> Motion | None:
    """The camera is still, and the background is each cell's most repeated colour."""
    usual, _ = most_repeated(small[evenly(len(small), _N_VOTERS)].take(RIM, axis=2), 4)
    steadied = _steadied(small, usual) or _steadied(small, small[len(small) // 2][None].take(RIM, axis=2))
    if steadied is None:
        return None
    small, noise, steady = steadied
    # A pause votes once: an object that rests for most of a clip would otherwise be taken for the scene.
    distinct = np.flatnonzero(steady)[_distinct(small[steady], 2 * noise + 6)]
    if len(distinct) < 2:
        return None
    voters = distinct[evenly(len(distinct), _N_VOTERS)]
    scene, support = most_repeated(small[voters], noise)
    hidden = support < max(2, -(-len(voters) // 4))
    changed = (difference(small, scene) > 2 * noise + 1) & ~hidden
    # Where the scene never showed, the object is; but not in a view that has lost it everywhere else.
    bare = np.count_nonzero(changed, axis=1) < _FEW_CELLS
    occupied = ~bare if bare[distinct].mean() < 0.25 else np.ones_like(bare)
    return Motion((changed | hidden) & (steady & occupied)[:, None], scene[0], distinct)


def with_still_body(small: np.ndarray, changed: np.ndarray, area: float) -> np.ndarray:
    """The cells to add to `changed`: of a turning mug only the handle moves, and sweeps over its own hues.

    `area` is the share of the picture that the thumbnails cover.
    """
    swept, sample = changed.any(axis=0), evenly(len(small), 5)
    if np.count_nonzero(changed) >= 0.5 * len(changed) * np.count_nonzero(swept):
        return np.zeros_like(swept)
    colours = small[sample] + np.float32(8)
    shares = (16 * colours / colours.sum(axis=1, keepdims=True)).astype(np.uint16)
    hues, moved = 17 * shares[:, 0] + shares[:, -1], changed[sample]  # Shading leaves these as they are.
    middle = hues[len(sample) // 2]
    moving = np.bincount(hues[moved], minlength=17 * 17) / max(moved.sum(), 1)
    still = np.bincount(middle[~swept], minlength=17 * 17) / max((~swept).sum(), 1)
    own = (moving > np.maximum(4 * area * still, 0.02)) & (np.bincount(middle[RIM], minlength=17 * 17) < 4)
    body, passed = own[hues].mean(axis=0) >= 0.8, swept & ~changed
    return body & ((body & passed).sum() > 0.3 * passed.sum())


def hardly_moves(small: np.ndarray, region: np.ndarray) -> bool:
    """Whether the views differ little more than one of them differs from itself, three cells along."""
    middle = small[len(small) // 2][None]
    in_time = difference(small.max(axis=0)[None], small.min(axis=0)[None])[0]
    in_space = difference(middle, np.roll(middle, 3 * (GRID + 1), axis=2))[0]
    return bool(in_time[region].sum() < 1.2 * in_space[region].sum())


def _steadied(small: np.ndarray, usual_rim: np.ndarray) -> tuple[np.ndarray, int, np.ndarray] | None:
    """The views at the exposure of that rim, their noise, and which of them have the rim at all."""
    rim = small.take(RIM, axis=2)
    if (noise := _noise(differences := difference(rim, usual_rim), _STILL)) is None:
        gains = _median((usual_rim + np.float32(1)) / (rim + np.float32(1)))
        if gains.max() > 2 or gains.min() < 0.5:  # More than automatic exposure explains.
            return None
        if (noise := _noise(differences := difference(_scaled(rim, gains), usual_rim), _STILL)) is None:
            return None
        small = _scaled(small, gains)
    return small, noise, (differences <= 2 * noise + 1).mean(axis=1) >= 0.6


def _distinct(small: np.ndarray, levels: int) -> list[int]:
    steps = np.count_nonzero(difference(small[1:], small[:-1]) > levels, axis=1) if len(small) > 1 else []
    kept = [0]
    for index, step in enumerate(steps, 1):
        if step < _FEW_CELLS and kept[-1] < index - 1:  # Slow motion adds up.
            step = np.count_nonzero(difference(small[index][None], small[kept[-1]][None]) > levels)
        if step >= _FEW_CELLS:
            kept.append(index)
    return kept


def _noise(rim_differences: np.ndarray, tests: Sequence[tuple[int, float]]) -> int | None:
    """The least difference that most views keep enough of their rim within."""
    ascending = np.sort(rim_differences.astype(np.uint16))  # NumPy sorts 16 bits far faster than 8.
    for levels, share in tests:
        if np.count_nonzero(ascending[:, int(share * len(RIM))] <= levels) >= 0.7 * len(ascending):
            return levels
    return None


def _median(values: np.ndarray) -> np.ndarray:
    return np.sort(values)[..., values.shape[-1] // 2, None]


def _scaled(levels: np.ndarray, gains: np.ndarray) -> np.ndarray:
    return np.minimum(levels * gains + np.float32(0.5), 255).astype(np.uint8)
