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
from foveal.gating.evidence import TINY, Evidence, Scores, frame_scores
from foveal.gating.leeway import Leeway
from foveal.numerics.calibration import fit_linear
from foveal.numerics.estimator import require_count
from foveal.numerics.grids import mean_under, regridded
from foveal.numerics.sampling import evenly
from foveal.numerics.stages import stage
from foveal.numerics.threads import serial_blas, thread_map
from foveal.scenes.describer import Description
from foveal.scenes.sample import Example, Sample, targets_of
from foveal.scenes.sites import original_of

_LEAST_PLACE = np.array([0, 0, 1e-3, 1e-3])
_LIKENESS_COMPONENTS = 96
_EVIDENCE_SCENES = 2000  # of each class


def likenesses(sample: Sample) -> tuple[Projection, np.ndarray, np.ndarray]:
    """The space in which near copies are sought, and each scene's vector and residual in it."""
    raw = np.array([example.identity.likeness for example in sample])
    with serial_blas():
        projection = Projection.fit(raw, _LIKENESS_COMPONENTS)
        return projection, *projection(raw)


def _original(example: Example) -> tuple[Any, str] | None:
    """With its site, as cameras may number their files alike."""
    return None if (name := original_of(example.scene)) is None else (example.site, name)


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
        sites, originals = [one.site for one in sample], [_original(one) for one in sample]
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
    leeway: Leeway


def _calibrated(
    held_out: dict[int, Prediction],
    boxes: list[np.ndarray],
    presence: np.ndarray,
    levels: np.ndarray,
    study: Study,
    label: int,
) -> tuple[Evidence, Usual]:
    """For one class. `presence` and `levels` are `(versions, scenes, ...)`; `held_out` has flat rows."""
    rows, n_versions = np.array(list(held_out), int), len(levels)
    scenes = rows[: len(rows) // n_versions]
    under = [
        np.log(mean_under(one.heat, own) + TINY) for one, own in zip(held_out.values(), boxes, strict=True)
    ]
    scores = np.column_stack([np.log(presence.flat[rows] + TINY), list(map(np.mean, under))])

    def leeway(without: int) -> Leeway:
        known = study.folds[scenes] != without
        return Leeway.fit(levels[:, scenes[known]], scores.reshape(n_versions, len(scenes), 2)[:, known])

    added = np.empty((*presence.shape, 2))
    for fold in range(study.folds.max() + 1):
        added[:, study.folds == fold] = leeway(fold)(levels[:, study.folds == fold])
    evidence = Evidence.of(
        [
            Scores.of(float(one.presence), one.heat, added.reshape(-1, 2)[row])
            for row, one in held_out.items()
        ],
        np.tile(study.groups[scenes], n_versions),
        rows < len(study.sample),
        boxes,
        (frame_scores(presence) + added[..., 0])[:, ~study.targets.present[:, label]].ravel(),
    )
    if not held_out:  # A fold of a cross-validation may hold all of a class.
        return evidence, Usual(np.zeros((2, 6)), 0.0, leeway(-1))
    low, high, places = (
        evidence.boxes[:, :2],
        evidence.boxes[:, 2:],
        np.array([one.places for one in held_out.values()]),
    )
    told = size_scores((low + high) / 2, places[evidence.owners])
    sizes = [fit_linear(told, side, rising=False) for side in np.log(np.maximum(high - low, 1e-3)).T]
    return evidence, Usual(np.array(sizes), float(np.concatenate(under).mean()), leeway(-1))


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
            levels = np.array([one.levels for one in descriptions])
            familiarity = Familiarity.fit(vectors, residuals, levels, groups, folds)

        wanted = np.zeros_like(study.targets.present)
        for label, present in enumerate(study.targets.present.T):
            wanted[np.flatnonzero(present)[evenly(present.sum(), _EVIDENCE_SCENES)], label] = True

        def held_out(row: int) -> tuple[np.ndarray, dict[int, Prediction]]:
            found = model.predict(vectors[row], inputs.cells[row], folds[row])
            return found.presence, {
                label: found._replace(density=None).of(label)
                for label in np.flatnonzero(wanted[owners[row]]).tolist()
            }

        found, kept = zip(*thread_map(held_out, range(len(folds)), n_jobs), strict=True)
        shape, evidence, usual = (len(folds) // len(wanted), len(wanted)), [], []
        for label, presence in enumerate(np.transpose(found)):
            own = {row: kept[row][label] for row in np.flatnonzero(wanted[owners, label]).tolist()}
            boxes = [targets.marks[row][label].boxes for row in own]
            with serial_blas():
                calibrated = _calibrated(
                    own, boxes, presence.reshape(shape), levels.reshape(*shape, levels.shape[1]), study, label
                )
            evidence.append(calibrated[0])
            usual.append(calibrated[1])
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
