"""A trained prior, from descriptions to predictions. It knows nothing of images."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone

from foveal.context.arrays import N_CELLS, Inputs, Prediction, Targets, fixed_prediction, fold_batches
from foveal.context.familiarity import Familiarity
from foveal.context.folds import assign_folds, find_groups
from foveal.context.projection import Projection
from foveal.numerics.estimator import require_count
from foveal.numerics.sampling import evenly
from foveal.numerics.stages import stage
from foveal.numerics.threads import serial_blas, thread_map
from foveal.scenes.evidence import MAX_SCENES, Evidence
from foveal.scenes.sample import Description, Sample

_LEAST_PLACE = np.array([0, 0, 1e-3, 1e-3])


class Study(NamedTuple):
    """A sample, made ready for learning."""

    sample: Sample
    classes: list[str]
    projection: Projection
    inputs: Inputs
    residuals: np.ndarray
    targets: Targets
    groups: np.ndarray
    folds: np.ndarray

    @classmethod
    def prepare(cls, sample: Sample, classes: list[str], n_components: int, n_folds: int) -> "Study":
        require_count("n_components", n_components)
        require_count("n_folds", n_folds, 2)
        features, cells, _ = sample.description
        projection = Projection.fit(features, n_components)
        parts = [projection(features[start : start + 1024]) for start in range(0, len(features), 1024)]
        vectors, residuals = map(np.concatenate, zip(*parts, strict=True))
        targets, groups = sample.targets(classes), find_groups(vectors, sample.names)
        folds = assign_folds(groups, targets.present, n_folds)
        inputs = Inputs(vectors, cells, sample.mirror)
        return cls(sample, classes, projection, inputs, residuals, targets, groups, folds)

    def held_out(
        self, model: Any, wanted: np.ndarray | np.bool, n_jobs: int | None
    ) -> Iterator[tuple[np.ndarray, Prediction]]:
        """Batches of the wanted rows, each predicted by the part of the model that never saw it."""

        def predict(batch: tuple[int, np.ndarray]) -> tuple[np.ndarray, Prediction]:
            fold, rows = batch
            return rows, model.predict(self.inputs.take(rows), fold)

        return thread_map(predict, fold_batches(np.where(wanted, self.folds, -1)), n_jobs)

    def held_out_maps(self, model: Any, rows: list[np.ndarray], n_jobs: int | None) -> list[Prediction]:
        """For each class, the held-out predictions of that class in its own ascending `rows`."""
        found = [
            Prediction(np.empty(len(own)), np.empty((len(own), 4)), np.empty((len(own), N_CELLS), np.float32))
            for own in rows
        ]
        wanted = np.zeros_like(self.targets.present)
        for label, own in enumerate(rows):
            wanted[own, label] = True
        for batch, prediction in self.held_out(model, wanted.any(axis=1), n_jobs):
            for label, own in enumerate(rows):
                chosen = wanted[batch, label]
                for target, part in zip(found[label][:3], prediction[:3], strict=True):
                    target[np.searchsorted(own, batch[chosen])] = part[chosen, label]  # type: ignore[index]
        return found


@stage("learned-prior")
@dataclass(frozen=True)
class Learned:
    projection: Projection
    model: Any
    familiarity: Familiarity
    fixed: Prediction
    evidence: list[Evidence]

    @classmethod
    def fit(cls, study: Study, model: Any, random_state: Any, n_jobs: int | None) -> Self:
        with serial_blas():  # The result must not depend on the number of threads.
            model = clone(model).fit(study.inputs, study.targets, study.folds, random_state, n_jobs)
            levels = study.sample.description.levels
            familiarity = Familiarity.fit(study.inputs.vectors, study.residuals, levels, study.folds)
        rows = [np.flatnonzero(has)[evenly(has.sum(), MAX_SCENES)] for has in study.targets.present.T]
        evidence = [
            Evidence.collect(held_out, study.groups[own], *study.sample.boxes(own, name))
            for name, own, held_out in zip(
                study.classes, rows, study.held_out_maps(model, rows, n_jobs), strict=True
            )
        ]
        return cls(study.projection, model, familiarity, fixed_prediction(study.targets), evidence)

    def predict(self, description: Description) -> tuple[Prediction, np.ndarray]:
        """The prediction, which leans towards the fixed one as trust in it falls from 1; and that trust."""
        vectors, residuals = self.projection(description.features)
        trust = self.familiarity(vectors, residuals, description.levels)
        prediction = self.model.predict(Inputs(vectors, description.cells))
        np.minimum(np.maximum(prediction.places, _LEAST_PLACE), 1, out=prediction.places)
        for row in np.flatnonzero(trust < 1):
            for part, fixed in zip(prediction[:3], self.fixed[:3], strict=True):
                part[row] = trust[row] * part[row] + (1 - trust[row]) * fixed[0]  # type: ignore[index]
        return prediction, trust
