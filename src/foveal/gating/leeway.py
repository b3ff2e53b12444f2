"""How far a gate opens for a picture that is blurred, glaring or otherwise harder to read than usual."""

from typing import NamedTuple

import numpy as np

from foveal.numerics.stages import stage

_PENALTY = 400  # squared levels, for each pair of pictures
_TAIL = 2  # The faintest objects, which decide the recall, lose about twice what the usual one does.


@stage("leeway")
class Leeway(NamedTuple):
    """A ridge regression from a picture's mean features to what the log scores of its objects lose.

    It has two outputs: for the frame's score, and for the tiles'.
    """

    usual: np.ndarray  # (levels,)
    weights: np.ndarray  # (levels, 2)

    @classmethod
    def fit(cls, levels: np.ndarray, scores: np.ndarray) -> "Leeway":
        """Both are `(versions, scenes, ...)`: each scene as it is, and then altered if there are copies."""
        changes, losses = (levels[-1] - levels[0]).astype(float), scores[0] - scores[-1]
        gram = changes.T @ changes + _PENALTY * max(len(changes), 1) * np.eye(changes.shape[1])
        usual = levels[0].sum(axis=0) / max(len(changes), 1)
        return cls(usual, _TAIL * np.linalg.solve(gram, changes.T @ losses))

    def __call__(self, levels: np.ndarray) -> np.ndarray:
        """What to add to the scores. It never closes the gate further."""
        return np.maximum((levels - self.usual) @ self.weights, 0)
