"""The default scene model: the context of the whole image, joined with what each cell shows."""

from collections import defaultdict
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from foveal.context.arrays import GRID, Inputs, Prediction, Targets, blur, fixed_prediction, fold_batches
from foveal.context.cells import CellNetworks
from foveal.context.ridge import KernelRidge
from foveal.numerics.calibration import apply_linear, fit_linear, fit_logistic, logit, sigmoid
from foveal.numerics.estimator import require_count
from foveal.numerics.sampling import evenly
from foveal.numerics.stages import stage
from foveal.numerics.threads import thread_map

_LEAST_FOR_SLOPES = 10
_CALIBRATION_SCENES = 600  # of each class, for its map and its place
_Y, _X = (np.mgrid[:GRID, :GRID].reshape(2, -1) + 0.5) / GRID
_POWERS = np.column_stack([_X, _Y, _X**2, _Y**2, np.ones_like(_X)]).astype(np.float32)


def _place_scores(occupancy: np.ndarray) -> np.ndarray:
    """`(..., 4, 2)`: the centre and spread of each map, and of its square, which stresses the peaks."""
    sums = np.stack([occupancy, occupancy * occupancy], axis=-2) @ _POWERS + 1e-30
    moments = sums[..., :4] / sums[..., 4:]
    moments[..., 2:] = np.sqrt(np.abs(moments[..., 2:] - moments[..., :2] ** 2))
    return moments.mT


def _cell_scores(logits: np.ndarray, peaks: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    """`(..., cells, 4)`: a cell's logit, that less the scene's peak, its neighbours', and the fixed map."""
    scores = np.empty((4, *logits.shape), np.float32)
    scores[0], scores[1], scores[3] = logits, logits - peaks[..., None], fixed
    scores[2] = blur(scores[1])
    return np.moveaxis(scores, 0, -1)


@stage(
    "joint-model",
    "n_units_",
    "n_steps_",
    "ridge_",
    "networks_",
    "fixed_logits_",
    "presence_weights_",
    "place_weights_",
    "cell_weights_",
)
class JointModel(BaseEstimator):
    """Kernel ridge regression on the context vector, and a small network on each cell, calibrated together.

    Both are trained once for each fold. Their held-out scores fit the calibration, and new scenes get
    the mean of the folds' scores. Whatever does not help on held-out scenes gets no weight, which leaves
    the fixed map and the base rate.

    n_components: dimensions of the context vector.
    n_landmarks: scenes that the kernel compares each scene with.
    n_units, n_steps: the network's width and its training steps. `None` suits them to the data.
    """

    uses_cells = True

    def __init__(
        self,
        n_components: int = 96,
        n_landmarks: int = 1024,
        n_units: int | None = None,
        n_steps: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_landmarks = n_landmarks
        self.n_units = n_units
        self.n_steps = n_steps

    def fit(
        self,
        inputs: Inputs,
        targets: Targets,
        folds: np.ndarray,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> Self:
        n_scenes, n_classes = targets.present.shape
        self.n_units_ = min(16 * int(2 * n_classes**0.5), 128) if self.n_units is None else self.n_units
        suited = int(np.clip(0.75 * n_scenes, 300, 6000) * n_classes**0.25)
        self.n_steps_ = suited if self.n_steps is None else self.n_steps
        for name in ("n_units", "n_steps"):
            require_count(name, getattr(self, f"{name}_"))
        require_count("n_landmarks", self.n_landmarks)
        rng = np.random.default_rng(random_state)
        landmarks = inputs.vectors[rng.permutation(n_scenes)[: self.n_landmarks]]
        self.ridge_ = KernelRidge.fit(inputs.vectors, targets.present, folds, landmarks)
        self.networks_ = CellNetworks.fit(inputs, targets, folds, self.n_units_, self.n_steps_, rng, n_jobs)
        # One fixed map without each fold, or it would earn its weight by having seen the answers; then all.
        seen = (targets.take(folds != fold) for fold in range(folds.max() + 2))
        self.fixed_logits_ = logit(np.concatenate([fixed_prediction(part).occupancy for part in seen]))
        self._calibrate(inputs, targets, folds, n_jobs)
        return self

    def predict(self, inputs: Inputs, fold: int | None = None) -> Prediction:
        """With `fold`, only the parts that never saw that fold have a say."""
        scores, logits = self._score(inputs, fold)
        presence = sigmoid(apply_linear(scores, self.presence_weights_))
        cell_scores = _cell_scores(logits, scores[..., 1], self.fixed_logits_[-1 if fold is None else fold])
        occupancy = sigmoid(apply_linear(cell_scores, self.cell_weights_[:, None]))
        return Prediction(presence, apply_linear(_place_scores(occupancy), self.place_weights_), occupancy)

    def _score(self, inputs: Inputs, fold: int | None) -> tuple[np.ndarray, np.ndarray]:
        """Three scores of presence (the context, the cells' peak and their sum), and the cells' logits."""
        logits = np.clip(self.networks_(inputs, fold), -40, 40)
        odds = np.exp(logits)
        # Pooled before the networks are averaged, so that held-out and new scenes score alike on the whole.
        pooled = np.log([odds.sum(axis=-1), (odds / (1 + odds)).sum(axis=-1)]).mean(axis=2)
        return np.stack([self.ridge_(inputs.vectors, fold), *pooled], axis=-1), logits.mean(axis=1)

    def _calibrate(self, inputs: Inputs, targets: Targets, folds: np.ndarray, n_jobs: int | None) -> None:
        wanted = np.zeros_like(targets.present)
        for label, present in enumerate(targets.present.T):
            wanted[np.flatnonzero(present)[evenly(present.sum(), _CALIBRATION_SCENES)], label] = True
        scores = np.empty((*wanted.shape, 3), np.float32)
        maps: dict[int, dict[int, np.ndarray]] = defaultdict(dict)
        batches = list(fold_batches(folds))
        results = thread_map(lambda batch: self._score(inputs.take(batch[1]), batch[0]), batches, n_jobs)
        for (_, rows), (scores[rows], logits) in zip(batches, results, strict=True):
            for index, label in np.argwhere(wanted[rows]).tolist():
                maps[label][rows[index]] = logits[index, label].copy()

        def calibrate(label: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            present, rows = targets.present[:, label], np.array(list(maps[label]), int)
            # With nothing to tell apart, only the intercept is left.
            presence = fit_logistic(scores[:, label] * (present.any() and not present.all()), present)
            if not len(rows):
                return presence, np.array([0, 0, 0, 1.0, 0]), np.tile([0, 0, 0.5], (4, 1))
            logits = np.array(list(maps[label].values()))
            cell_scores = _cell_scores(logits, scores[rows, label, 1], self.fixed_logits_[folds[rows], label])
            cells = fit_logistic(cell_scores.reshape(-1, 4), targets.cells(rows, label).ravel())
            place_scores = _place_scores(sigmoid(apply_linear(cell_scores, cells)))
            place_scores *= len(rows) >= _LEAST_FOR_SLOPES  # Fewer would be extrapolated to the border.
            places = [fit_linear(place_scores[:, k], targets.places[rows, label, k]) for k in range(4)]
            return presence, cells, np.array(places)

        presence, cells, places = zip(*thread_map(calibrate, range(wanted.shape[1]), n_jobs), strict=True)
        self.presence_weights_, self.place_weights_ = np.array(presence), np.array(places)
        self.cell_weights_ = np.array(cells, np.float32)
