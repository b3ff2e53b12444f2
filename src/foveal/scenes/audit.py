"""Finding labels that the rest of the data does not bear out."""

from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from foveal.io.scenes import Scene
from foveal.numerics.calibration import sigmoid
from foveal.numerics.threads import serial_blas
from foveal.scenes.learned import Study
from foveal.scenes.placement import placement_odds
from foveal.scenes.sample import boxes_of


class Finding(NamedTuple):
    """One box, or one image without the class. `index` is the scene's position among those audited."""

    index: int  # type: ignore[assignment]
    scene: Scene
    label: str
    box: tuple[float, float, float, float] | None
    probability: float


class Audit(NamedTuple):
    """Every box and every absence, the most doubtful first.

    misplaced: `probability` is that of the box being rightly placed and not at random, from even odds.
    missing: `probability` is that of the class being present, though it has no label.
    """

    misplaced: list[Finding]
    missing: list[Finding]


def audit(study: Study, model: Any, random_state: Any, n_jobs: int | None) -> Audit:
    sample, present, rng = study.sample, study.targets.present, np.random.default_rng(random_state)

    def finding(row: int, label: int, box: Any, probability: float) -> Finding:
        return Finding(int(sample.positions[row]), sample.scenes[row], study.classes[label], box, probability)

    missing = [
        finding(rows[at], label, None, float(prediction.presence[at, label]))
        for rows, prediction in study.held_out(model, ~present.all(axis=1), n_jobs)
        for at, label in np.argwhere(~present[rows]).tolist()
    ]
    misplaced: list[Finding] = []
    having = [np.flatnonzero(has) for has in present.T]
    for label, held_out in enumerate(study.held_out_maps(model, having, n_jobs)):
        name, rows = study.classes[label], having[label]
        boxes, owners = sample.boxes(rows, name)
        with serial_blas():
            chances = sigmoid(placement_odds(held_out, boxes, owners, study.folds[rows[owners]], rng))
        pixels = (tuple(box) for row in rows for box in boxes_of(sample.scenes[row], name).tolist())
        misplaced += map(finding, rows[owners], repeat(label), pixels, chances.tolist())
    misplaced.sort(key=lambda finding: (finding.probability, finding.index))
    missing.sort(key=lambda finding: (-finding.probability, finding.index))
    return Audit(misplaced, missing)
