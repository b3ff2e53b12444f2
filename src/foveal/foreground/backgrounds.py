"""Which cells of a set's thumbnails are not background, for each way of knowing the background.

The rim of the picture decides whether a way applies: each function gives None where it does not.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foveal.foreground.alignment import quantile, rim
from foveal.foreground.differences import (
    Comparison,
    compare,
    contrast,
    difference,
    greatest,
    least,
    most_repeated,
)
from foveal.numerics.sampling import evenly

_SAME_DAY, OTHER_DAY = 0.25, 0.45  # the most mismatch of one scene
_N_VOTERS = 12
_FEW_CELLS = 0.003  # of the picture
# Pairs of a difference in levels and the share of the rim within it: noise must be borne out by more of it.
_PLAIN = ((1, 0.6), (5, 0.9))


class Changes(NamedTuple):
    """Masks `(views, side, side)` in the reference's frame, from which each view lies `shifts` cells away.

    changed: the cells that differ from the background.
    novel: those of them that no shake or flicker explains.
    steady: the views that show this background at all.
    """

    changed: np.ndarray
    novel: np.ndarray
    steady: np.ndarray
    shifts: np.ndarray


class Motion(NamedTuple):
    """What a still camera shows.

    scene: the background, as far as it showed.
    distinct: the views that are no pause.
    slight: the object has hardly moved, so the changes may hold only parts of it.
    """

    changes: Changes
    scene: np.ndarray
    distinct: np.ndarray
    slight: bool = False


def against_backdrop(small: np.ndarray) -> Changes | None:
    """The background is the one colour of the rim."""
    side = small.shape[-1]
    edge = np.pad(np.zeros((side - 4, side - 4), bool), 2, constant_values=True)
    on_edge = small[..., edge]
    colours = quantile(on_edge, 0.5).astype(np.uint8)[..., None]
    apart = difference(on_edge[..., None], colours)[..., 0]
    for noise, share in _PLAIN:
        if (quantile(apart, share) <= noise).mean() >= 0.7:
            differences = difference(small, colours)
            # An even sky fills much of a rim too, but not all four corners.
            if (differences[:, :: side - 1, :: side - 1] <= noise + 2).mean() >= 0.85:
                changed = differences > 2 * noise + 6
                return Changes(changed, changed, np.ones(len(small), bool), np.zeros((len(small), 2)))
    return None


def against_scene(
    views: Sequence[np.ndarray],
    small: np.ndarray,
    scene: np.ndarray,
    shown: np.ndarray | None = None,
    most_mismatch: float = OTHER_DAY,
) -> Changes | None:
    """The background is the thumbnail `scene`, where that has `shown` it."""
    found = compare(views, small, scene, shown)
    if found.mismatch > most_mismatch or found.steady.mean() < 0.5:
        return None
    changed, novel = found.changes(scene)
    depths = difference(found.small, scene)
    novel &= least(depths) < greatest(depths) // 2  # An object has an edge, and a shadow fades in.
    if shown is not None:
        changed, novel = changed & shown, novel & shown
        changed |= ~shown & _reaches(changed, ~shown)
    return Changes(changed, novel, found.steady, found.shifts)


def against_each_other(views: Sequence[np.ndarray], small: np.ndarray) -> Motion | None:
    """The camera is still, or shakes, and the background is each cell's most repeated colour."""
    coarse = small[evenly(len(small), _N_VOTERS), :, 2::6, 2::6]
    typical = difference(coarse[:, None], coarse).sum(axis=(1, 2, 3)).argmin()
    found = compare(views, small, small[evenly(len(small), _N_VOTERS)[typical]])
    if found.mismatch > _SAME_DAY or found.steady.sum() < max(0.7 * len(small), 2):
        return None
    # A pause votes once: an object that rests for most of a clip would otherwise be taken for the scene.
    distinct = _distinct(found)
    voters = distinct[evenly(len(distinct), _N_VOTERS)]
    usual = np.minimum.reduce(contrast(found.small[voters[:: 1 + len(voters) // 4]]))
    scene = most_repeated(found.small[voters], found.tolerances(usual))
    changed, novel = found.changes(scene)
    if len(distinct) < 2:
        return Motion(Changes(changed, novel, found.steady, found.shifts), scene, distinct)
    hidden = (~changed[voters]).sum(axis=0) < max(2, -(-len(voters) // 4))
    changed &= ~hidden
    # Where the scene never showed, the object is; but not in a view that has lost it everywhere else.
    bare = changed.mean(axis=(1, 2)) < _FEW_CELLS
    occupied = found.steady & (~bare if bare[distinct].mean() < 0.25 else True)
    changed = (changed | hidden) & occupied[:, None, None]
    small, moved = found.small[distinct], changed[distinct]
    changed |= _still_body(small, moved) & occupied[:, None, None]
    changes = Changes(changed, changed & (novel | hidden), found.steady, found.shifts)
    return Motion(changes, scene, distinct, _hardly_moves(small, moved.any(axis=0)))


def _reaches(changed: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """Whether each view's changes border on what never showed, which is then taken for part of the object."""
    border = greatest(greatest(hidden)) & ~hidden
    return (changed & border).sum(axis=(1, 2), keepdims=True) > 0.1 * border.sum()


def _distinct(found: Comparison) -> np.ndarray:
    sample = found.small[..., ::2, ::2].copy()
    tolerances = 1.5 * found.tolerances(contrast(found.small)[..., ::2, ::2]).astype(np.float32)
    kept: list[int] = []
    for index in np.flatnonzero(found.steady).tolist():
        if not kept or (difference(sample[index], sample[kept[-1]]) > tolerances[index]).mean() >= _FEW_CELLS:
            kept.append(index)
    return np.array(kept)


def _still_body(small: np.ndarray, changed: np.ndarray) -> np.ndarray:
    """More of the object: of a turning mug only the handle moves, and sweeps over its own hues."""
    swept, sample = changed.any(axis=0), evenly(len(small), 5)
    if np.count_nonzero(changed) >= 0.5 * len(changed) * np.count_nonzero(swept):
        return np.zeros_like(swept)
    colours = small[sample] + np.float32(8)
    shares = (16 * colours / colours.sum(axis=1, keepdims=True)).astype(np.uint16)
    hues, moved = 17 * shares[:, 0] + shares[:, -1], changed[sample]  # Shading leaves these as they are.
    middle = hues[len(sample) // 2]
    moving = np.bincount(hues[moved], minlength=17 * 17) / max(moved.sum(), 1)
    still = np.bincount(middle[~swept], minlength=17 * 17) / max((~swept).sum(), 1)
    on_rim = np.bincount(middle[rim(len(middle))], minlength=17 * 17) / rim(len(middle)).sum()
    own = (moving > np.maximum(4 * still, 0.02)) & (on_rim < 0.01)
    body, passed = own[hues].mean(axis=0) >= 0.8, swept & ~changed
    return body & ((body & passed).sum() > 0.3 * passed.sum())


def _hardly_moves(small: np.ndarray, region: np.ndarray) -> bool:
    """Whether the views differ little more than one of them differs from itself, a little way along."""
    middle, step = small[len(small) // 2], round(np.count_nonzero(region) ** 0.5 / 16) or 1
    in_time = difference(small.max(axis=0), small.min(axis=0))
    in_space = difference(middle, np.roll(middle, (step, step), axis=(1, 2)))
    return bool(in_time[region].sum() < 1.2 * in_space[region].sum())
