"""A bounded store of examples for a model that learns as it runs."""

from dataclasses import dataclass

import numpy as np

from foveal.numerics.stages import stage


@stage("replay")
@dataclass
class Replay:
    """Once it is full, new rows replace random ones, so that old ones fade and none is cut off by age."""

    capacity: int
    rows: np.ndarray | None = None

    def __len__(self) -> int:
        return 0 if self.rows is None else len(self.rows)

    def add(self, new: np.ndarray, rng: np.random.Generator) -> None:
        room = self.capacity - len(self)
        if room > 0 or self.rows is None:
            self.rows = new[:room].copy() if self.rows is None else np.concatenate([self.rows, new[:room]])
        elif not self.rows.flags.writeable:  # As loaded from a file.
            self.rows = self.rows.copy()
        self.rows[rng.integers(max(len(self), 1), size=len(new[room:]))] = new[room:]

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        assert self.rows is not None
        return self.rows[rng.integers(len(self.rows), size=n)]
