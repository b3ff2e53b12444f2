"""Finding labels that the rest of the data does not bear out."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from foveal.context.arrays import Prediction
from foveal.gating.evidence import TINY
from foveal.io.scenes import Scene
from foveal.numerics.calibration import sigmoid
from foveal.numerics.grids import blur, coverage, middles
from foveal.numerics.threads import serial_blas
from foveal.scenes.estimate import Estimate
from foveal.scenes.learned import Learned
from foveal.scenes.placement import placement_odds
from foveal.scenes.sample import boxes_of, fractions_of

Box = tuple[float, float, float, float]


class Finding(NamedTuple):
    """`index` is the scene's position among those audited, and `region` the place to look at.

    `box` is the doubtful box or the missing one, and None for an image that has no label of the class.
    """

    index: int  # type: ignore[assignment]
    scene: Scene
    label: str
    box: Box | None
    probability: float
    region: Box


class Audit(NamedTuple):
    """The most doubtful first.

    misplaced: every box. `probability` is that of its being rightly placed and not at random, from even odds.
    missing: every image without the class and, in the others, as many unlabelled places as they have boxes.
        `probability` is that of the class being there.
    """

    misplaced: list[Finding]
    missing: list[Finding]


class Judged(NamedTuple):
    """A scene, with the prediction of a model that was trained without its fold."""

    index: int  # type: ignore[assignment]
    scene: Scene
    fold: int
    prediction: Prediction


def audit(judged: Iterable[Judged], learned: Learned, classes: list[str], random_state: Any) -> Audit:
    missing: list[Finding] = []
    having: list[list[Judged]] = [[] for _ in classes]
    for one in judged:
        for label, name in enumerate(classes):
            own = one._replace(prediction=one.prediction._replace(density=None).of(label))
            missing += _unlabelled(own, name, learned.usual[label].size_weights)
            if name in one.scene.labels:
                having[label].append(own)
    rng = np.random.default_rng(random_state)
    misplaced = [
        found for name, own in zip(classes, having, strict=True) for found in _placed(own, name, rng)
    ]
    misplaced.sort(key=lambda finding: (finding.probability, finding.index))
    missing.sort(key=lambda finding: (-finding.probability, finding.index))
    return Audit(misplaced, missing)


def _unlabelled(one: Judged, name: str, size_weights: np.ndarray) -> Iterator[Finding]:
    """The peaks of the map that no box explains, each with a box of the usual size."""
    from scipy.ndimage import maximum_filter

    estimate, boxes = Estimate.of(one.prediction, one.scene.size, size_weights), fractions_of(one.scene, name)
    heat, size = estimate.map + TINY, np.array(one.scene.size)
    free = heat * (coverage(boxes, heat.shape) == 0)
    smooth = (free + 2 * blur(free)) / 3  # An unlabelled object is wider than the rim of a labelled one.
    peaks = np.argwhere((smooth == maximum_filter(smooth, 3)) & (free > 0))
    pull, (y, x) = np.sqrt(free / (1.001 - free)), middles(heat.shape)
    points = size * np.dstack([blur(pull * x), blur(pull * y[:, None])]) / (blur(pull)[..., None] + TINY)
    for row, column in peaks[np.argsort(-smooth[*peaks.T], kind="stable")[: max(len(boxes), 1)]]:
        point = points[row, column]
        half = np.array(estimate.size_at(*point)) / 2
        x0, y0, x1, y1 = np.concatenate(
            [np.maximum(point - half, 0), np.minimum(point + half, size)]
        ).tolist()
        box, chance = (
            ((x0, y0, x1, y1), float(smooth[row, column])) if len(boxes) else (None, estimate.presence)
        )
        yield Finding(one.index, one.scene, name, box, chance, (x0, y0, x1, y1))


def _placed(having: list[Judged], name: str, rng: np.random.Generator) -> list[Finding]:
    if not having:
        return []
    fractions = [fractions_of(one.scene, name) for one in having]
    owners = np.arange(len(having)).repeat(list(map(len, fractions)))
    held_out, folds = [one.prediction for one in having], np.array([one.fold for one in having])
    with serial_blas():
        chances = sigmoid(placement_odds(held_out, np.concatenate(fractions), owners, folds[owners], rng))
    boxes = ((one, tuple(box)) for one in having for box in boxes_of(one.scene, name).tolist())
    return [
        Finding(one.index, one.scene, name, box, chance, box)
        for (one, box), chance in zip(boxes, chances.tolist(), strict=True)
    ]
