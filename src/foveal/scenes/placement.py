"""How much more a box looks like a labelled one than like the same box dropped at random.

No fault is ever labelled, so the model makes its own: it learns to tell each box from displaced copies of
it (noise-contrastive estimation), by the map under the box and by how it lines up with its neighbours.
"""

from typing import NamedTuple

import numpy as np

from foveal.context.arrays import Prediction
from foveal.numerics.calibration import apply_linear, fit_logistic, logit
from foveal.numerics.grids import blur, mean_under
from foveal.numerics.sampling import evenly

_MATES = 16  # other boxes of its image that a box is compared with
_TRAINING = 3000  # boxes
_DECOYS = 9000
_BLOCK = 4096
_TRUSTED = 60  # With this many boxes, what was learned counts as much as the map alone.


class _Boxes(NamedTuple):
    """One class's boxes, in fractions of the image, with the held-out prediction for each owner."""

    boxes: np.ndarray
    owners: np.ndarray  # ascending
    held_out: list[Prediction]

    def clues(self, rows: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """What would be seen if the boxes in `rows` lay at `boxes`. The first is the map's own log odds."""
        owners, sides = self.owners[rows], np.maximum(boxes[:, 2:] - boxes[:, :2], 1e-3)
        by_map = np.empty((len(rows), 6))
        for owner in np.unique(owners):
            one, own = self.held_out[owner], owners == owner
            heat = one.heat + 1e-9
            mean, logs, around = mean_under(np.stack([heat, np.log(heat), blur(heat)]), boxes[own])
            level, presence = np.log(heat.mean()), logit(one.presence.clip(1e-4, 1 - 1e-4))
            by_map[own, :3] = np.column_stack([np.log(mean), logs, np.log(around)]) - level
            by_map[own, 3:] = level, presence, one.places[1]
        return np.column_stack(
            [
                by_map[:, :5],
                np.log(sides).mean(axis=1),
                (boxes[:, 1] + boxes[:, 3]) / 2 - by_map[:, 5],
                (np.minimum(boxes, 1 - boxes) < 0.004).any(axis=1),
                *self._company(rows, boxes, sides),
            ]
        )

    def _company(self, rows: np.ndarray, boxes: np.ndarray, sides: np.ndarray) -> list[np.ndarray]:
        """Objects of a kind stand on one ground, under one horizon, and seldom inside each other."""
        first, last = (np.searchsorted(self.owners, self.owners[rows], end) for end in ("left", "right"))
        steps, counts = np.arange(1, _MATES + 1), (last - first)[:, None]
        mates = self.boxes[first[:, None] + ((rows - first)[:, None] + steps) % counts]
        real = steps < counts

        def alignment(gaps: np.ndarray, usual: float) -> np.ndarray:
            density = (real * np.exp(-np.abs(gaps) / usual)).sum(axis=1) / (2 * usual)
            return np.log(0.1 + 0.9 * density / np.maximum(real.sum(axis=1), 1)) * real[:, 0]

        tops, bottoms = (mates[..., k] - boxes[:, k, None] for k in (1, 3))
        heights = sides[:, 1:] + mates[..., 3] - mates[..., 1]
        shared = np.minimum(mates[..., 2:], boxes[:, None, 2:]) - np.maximum(
            mates[..., :2], boxes[:, None, :2]
        )
        return [
            alignment(tops, 0.02),
            alignment((tops + bottoms) / 2, 0.04),
            alignment((tops + bottoms) / 2 / heights, 0.2),
            (real * shared.clip(0).prod(axis=-1)).max(axis=1) / sides.prod(axis=1),
        ]


def _quadratic(clues: np.ndarray) -> np.ndarray:
    left, right = np.triu_indices(clues.shape[1])
    return np.hstack([clues, clues[:, left] * clues[:, right]])


def placement_odds(
    held_out: list[Prediction],
    boxes: np.ndarray,
    owners: np.ndarray,
    folds: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """The log odds of each box against a random place, by a model that has not seen the box's fold."""
    known, rows = _Boxes(boxes, owners, held_out), np.arange(len(boxes))
    clues = np.vstack(
        [known.clues(part, boxes[part]) for part in np.array_split(rows, len(rows) // _BLOCK + 1)]
    )
    shown = evenly(len(rows), _TRAINING)
    copies = min(_DECOYS // len(shown), 32)
    copied = np.repeat(shown, copies)
    sides = boxes[copied, 2:] - boxes[copied, :2]
    corners = rng.random(sides.shape) * (1 - sides)
    examples = np.vstack([clues[shown], known.clues(copied, np.hstack([corners, corners + sides]))])
    genuine, sources = np.arange(len(examples)) < len(shown), folds[np.concatenate([shown, copied])]
    mean = examples.mean(axis=0)
    examples, odds = _quadratic(examples - mean), clues[:, 0].copy()
    for fold in np.unique(folds):
        if count := (genuine & (sources != fold)).sum():
            weights = fit_logistic(examples[sources != fold], genuine[sources != fold], rising=False)
            learned = apply_linear(_quadratic(clues[folds == fold] - mean), weights) + np.log(copies)
            odds[folds == fold] += count / (count + _TRUSTED) * (learned - odds[folds == fold])
    return odds
