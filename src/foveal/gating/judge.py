"""Weighing the clues of each region, and setting the threshold from the objects that were found."""

from dataclasses import dataclass, field

import numpy as np

from foveal.gating.ledger import threshold_for
from foveal.numerics.calibration import sigmoid
from foveal.numerics.replay import Replay
from foveal.numerics.stages import stage

# Each clue's weight before anything is learned.
CLUES = {
    "bias": -3.0,
    "looks": 0.7,
    "peak": 0.0,
    "change": 1.0,
    "held": 3.0,
    "beside": 0.0,
    "habit": 0.0,
    "prior": 1.0,
}
_START = np.array(list(CLUES.values()))
# In those weights. A prior has learned from many scenes, which the first few frames must not outweigh.
_TRUST = np.array([1000.0 if name == "prior" else 4 for name in CLUES])
_OBJECTS = 600  # that the threshold is set by
_HALF_LIFE = 60  # frames with objects


@stage("judge")
@dataclass
class Judge:
    """A logistic regression from a region's clues to whether it holds an object."""

    weights: np.ndarray = field(default_factory=_START.copy)
    holding: Replay = field(default_factory=lambda: Replay(512))
    empty: Replay = field(default_factory=lambda: Replay(2048))
    # Of the latest objects: the clues as they were before learning from them, and how many each stands for.
    clues: np.ndarray = field(default_factory=lambda: np.zeros((0, len(CLUES))))
    counts: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def __call__(self, clues: np.ndarray) -> np.ndarray:
        return clues @ self.weights

    def threshold(self, miss_rate: float) -> float:
        return threshold_for(self(self.clues), self.counts, miss_rate)

    def record(self, clues: np.ndarray, counts: np.ndarray) -> None:
        if len(counts):
            fading = 0.5 ** (1 / _HALF_LIFE) if self.counts.sum() > _OBJECTS / 4 else 1
            self.clues = np.vstack([self.clues, clues])[-_OBJECTS:]
            self.counts = np.append(fading * self.counts, counts)[-_OBJECTS:]

    def learn(self, clues: np.ndarray, held: np.ndarray, rng: np.random.Generator) -> None:
        """One of Newton's steps, from the regions that ran."""
        self.holding.add(clues[held], rng)
        self.empty.add(clues[~held], rng)
        if self.holding.rows is None or self.empty.rows is None or not len(self.holding):
            return
        rows = np.vstack([self.holding.rows, self.empty.rows])
        said = sigmoid(self(rows))
        slope = rows.T @ (said - (np.arange(len(rows)) < len(self.holding))) + _TRUST * (
            self.weights - _START
        )
        step = np.linalg.solve(rows.T * (said * (1 - said)) @ rows + np.diag(_TRUST), slope)
        self.weights = self.weights - step / max(np.abs(step).max() * 2, 1)  # A full step can overshoot.
