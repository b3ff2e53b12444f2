"""Finding labels that the rest of the data does not bear out."""

from typing import Any, NamedTuple

import numpy as np

from foveal.io.scenes import Scene
from foveal.scenes.learned import Study
from foveal.scenes.sample import boxes_of
from foveal.scenes.tiles import cell_weights


class Finding(NamedTuple):
    """One box, or one image without the class. `index` is the scene's position among those audited."""

    index: int  # type: ignore[assignment]
    scene: Scene
    label: str
    box: tuple[float, float, float, float] | None
    probability: float


class Audit(NamedTuple):
    """Every box and every absence, the most doubtful first.

    misplaced: `probability` is the mean of the heatmap under the box.
    missing: `probability` is that of the class being present, though it has no label.
    """

    misplaced: list[Finding]
    missing: list[Finding]


def audit(study: Study, model: Any, n_jobs: int | None) -> Audit:
    sample, misplaced, missing = study.sample, [], []
    for rows, prediction in study.held_out(model, np.ones(len(study.folds), bool), n_jobs):
        for row, presence, heat in zip(rows, prediction.presence.tolist(), prediction.heat, strict=True):
            scene, index = sample.scenes[row], int(sample.positions[row])
            for label, name in enumerate(study.classes):
                if not study.targets.present[row, label]:
                    missing.append(Finding(index, scene, name, None, presence[label]))
                    continue
                boxes = boxes_of(scene, name)
                chances = cell_weights(boxes / (*scene.size, *scene.size)) @ heat[label]
                misplaced += [
                    Finding(index, scene, name, tuple(box), chance)
                    for box, chance in zip(boxes.tolist(), chances.tolist(), strict=True)
                ]
    misplaced.sort(key=lambda finding: (finding.probability, finding.index))
    missing.sort(key=lambda finding: (-finding.probability, finding.index))
    return Audit(misplaced, missing)
