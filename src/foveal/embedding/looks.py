"""A view set's vectors."""

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np

_MAX_BENCHES = 8  # of one class


class Need(Enum):
    """Which vectors to compute."""

    WHOLE = "whole"
    BEST = "isolated; whole where that fails or is doubtful"
    BOTH = "whole and isolated"
    ALL = "all that training uses"


class Looks(NamedTuple):
    """A row for each view, in up to three framings. A row of zeros shows nothing.

    whole: the middle of the picture.
    isolated: the object alone, where its background is known.
    boxed: the object as a detector would crop it, where it is far smaller than the picture.
    doubtful: the object hardly moves, so `isolated` may hold only parts of it.
    benches: a stack of what still cameras saw behind it.
    """

    whole: np.ndarray | None
    isolated: np.ndarray | None = None
    boxed: np.ndarray | None = None
    doubtful: bool = False
    benches: np.ndarray | None = None

    @property
    def best(self) -> np.ndarray:
        return next(vectors for vectors in (self.isolated, self.whole) if vectors is not None)

    def shows(self, framing: str) -> bool:
        vectors = getattr(self, framing)
        return vectors is not None and bool(vectors.any())

    def take(self, rows: np.ndarray) -> "Looks":
        whole, isolated, boxed = (None if vectors is None else vectors[rows] for vectors in self[:3])
        return self._replace(whole=whole, isolated=isolated, boxed=boxed)


def join_looks(parts: Sequence[Looks]) -> Looks:
    """All rows of the parts, and the latest benches. A framing that only some have is zero in the rest."""
    if len(parts) == 1:
        return parts[0]

    def rows(framing: str) -> np.ndarray | None:
        pairs = [(part, getattr(part, framing)) for part in parts]
        if all(vectors is None for _, vectors in pairs):
            return None
        return np.concatenate([np.zeros_like(part.best) if own is None else own for part, own in pairs])

    benches = [bench for part in parts if part.benches is not None for bench in part.benches]
    latest = np.array(benches[-_MAX_BENCHES:]) if benches else None
    return Looks(rows("whole"), rows("isolated"), rows("boxed"), parts[0].doubtful, latest)
