"""A trained prior, from descriptions to predictions. It knows nothing of images."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone

from foveal.context.arrays import Inputs, Prediction, Targets, fixed_prediction
from foveal.context.encoders import Encoder
from foveal.context.familiarity import Familiarity
from foveal.context.folds import assign_folds, find_groups, named_groups
from foveal.context.projection import Projection
from foveal.errors import FovealError
from foveal.gating.evidence import Evidence
from foveal.gating.tiles import TINY
from foveal.numerics.calibration import fit_linear
from foveal.numerics.estimator import require_count
from foveal.numerics.grids import mean_under, regridded
from foveal.numerics.sampling import evenly
from foveal.numerics.stages import stage
from foveal.numerics.threads import serial_blas, thread_map
from foveal.scenes.describer import Description
from foveal.scenes.sample import Sample, targets_of
from foveal.scenes.sites import original_of

_LEAST_PLACE = np.array([0, 0, 1e-3, 1e-3])
_LIKENESS_COMPONENTS = 96
_EVIDENCE_SCENES = 4000  # of each class, with their copies


def likenesses(sample: Sample) -> tuple[Projection, np.ndarray, np.ndarray]:
    """The space in which near copies are sought, and each scene's vector and residual in it."""
    raw = np.array([example.identity.likeness for example in sample])
    with serial_blas():
        projection = Projection.fit(raw, _LIKENESS_COMPONENTS)
        return projection, *projection(raw)


class Study(NamedTuple):
    """A sample, with its labels and the folds that will calibrate it. Arrays have a row for each scene."""

    sample: Sample
    classes: list[str]
    targets: Targets
    groups: np.ndarray
    folds: np.ndarray

    @classmethod
    def prepare(cls, sample: Sample, classes: list[str], n_folds: int, by_site: bool = True) -> "Study":
        """Unless `by_site`, only the copies of one original stay together."""
        if len(sample) < 2:
            raise FovealError("There are too few separate images to hold any out. Give more, or more groups.")
        sites, originals = [one.site for one in sample], [original_of(one.scene) for one in sample]
        with serial_blas():
            groups = (
                find_groups(likenesses(sample)[1], sites, originals) if by_site else named_groups(originals)
            )
        targets = targets_of(sample, classes)
        return cls(sample, classes, targets, groups, assign_folds(groups, targets.present, n_folds))


def size_scores(points: np.ndarray, places: np.ndarray) -> np.ndarray:
    """What an object's size is told from: its point `(n, 2)`, and the scene's centre height and spread."""
    return np.column_stack([points, np.broadcast_to(places[..., 1:], (len(points), 3))])


@stage("usual-object")
class Usual(NamedTuple):
    """What a class's objects are like, by held-out predictions."""

    size_weights: np.ndarray  # (2, scores + 1): for the logarithms of width and height
    log_heat: float  # under an object

    @classmethod
    def of(cls, held_out: list[Prediction], evidence: Evidence) -> "Usual":
        if not held_out:  # A fold of a cross-validation may hold all of a class.
            return cls(np.zeros((2, 6)), 0.0)
        boxes, owners = evidence.boxes, evidence.owners
        scores = size_scores(
            (boxes[:, :2] + boxes[:, 2:]) / 2, np.array([one.places for one in held_out])[owners]
        )
        sides = np.log(np.maximum(boxes[:, 2:] - boxes[:, :2], 1e-3))
        own = np.split(boxes, owners.searchsorted(np.arange(1, len(held_out))))
        heat = np.concatenate([mean_under(one.heat, part) for one, part in zip(held_out, own, strict=True)])
        return cls(
            np.array([fit_linear(scores, side, rising=False) for side in sides.T]),
            float(np.log(heat + TINY).mean()),
        )


@stage("learned-prior")
@dataclass(frozen=True)
class Learned:
    projection: Projection
    model: Any
    familiarity: Familiarity
    fixed: Prediction
    evidence: list[Evidence]
    usual: list[Usual]

    @classmethod
    def fit(
        cls, study: Study, model: Any, encoder: type[Encoder], random_state: Any, n_jobs: int | None
    ) -> Self:
        require_count("n_components", model.n_components)
        # An altered copy is one more scene, in its original's group and fold.
        versions = zip(*(example.descriptions for example in study.sample), strict=True)
        descriptions = [one for version in versions for one in version]
        owners = np.arange(len(descriptions)) % len(study.sample)
        targets, groups, folds = study.targets.take(owners), study.groups[owners], study.folds[owners]
        with serial_blas():  # The result must not depend on the number of threads.
            features = np.array([one.features for one in descriptions])
            projection = Projection.fit(features, model.n_components)
            vectors, residuals = projection(features)
            inputs = Inputs(vectors, [one.cells for one in descriptions], int(groups.max()) + 1)
            model = clone(model).fit(inputs, targets, folds, encoder, random_state, n_jobs)
            familiarity = Familiarity.fit(
                vectors, residuals, np.array([one.levels for one in descriptions]), groups, folds
            )

        wanted = np.zeros_like(targets.present)
        for label, present in enumerate(targets.present.T):
            wanted[np.flatnonzero(present)[evenly(present.sum(), _EVIDENCE_SCENES)], label] = True

        def held_out(row: int) -> tuple[np.ndarray, dict[int, Prediction]]:
            found = model.predict(vectors[row], inputs.cells[row], folds[row])
            return found.presence, {
                label: found._replace(density=None).of(label)
                for label in np.flatnonzero(wanted[row]).tolist()
            }

        found, kept = zip(*thread_map(held_out, range(len(folds)), n_jobs), strict=True)
        evidence, usual = [], []
        for label, presence in enumerate(np.transpose(found)):
            rows = np.flatnonzero(wanted[:, label]).tolist()
            own, boxes = [kept[row][label] for row in rows], [targets.marks[row][label].boxes for row in rows]
            absences = presence[~targets.present[:, label]]
            evidence.append(
                Evidence.of(presence[rows], groups[rows], [one.heat for one in own], boxes, absences)
            )
            usual.append(Usual.of(own, evidence[-1]))
        return cls(projection, model, familiarity, fixed_prediction(study.targets), evidence, usual)

    def novelty(self, description: Description) -> float:
        """One figure to compare descriptions by."""
        vector, residual = self.projection(description.features)
        return float(self.familiarity.novelty(vector, residual, description.levels).sum())

    def predict(self, description: Description) -> tuple[Prediction, bool]:
        """The prediction, and whether the scene is familiar. If not, it leans towards the fixed one."""
        vector, residual = self.projection(description.features)
        doubt = np.clip(self.familiarity.novelty(vector, residual, description.levels).max() - 1, 0, 1)
        prediction = self.model.predict(vector, description.cells)
        np.clip(prediction.places, _LEAST_PLACE, 1, out=prediction.places)
        if doubt:
            fixed = self.fixed._replace(heat=regridded(self.fixed.heat, prediction.heat.shape[1:]))
            blended = (
                own + float(doubt) * (other - own)
                for own, other in zip(prediction[:4], fixed[:4], strict=True)
            )
            prediction = Prediction._make([*blended, prediction.density])
        return prediction, not doubt
