"""What a recognizer remembers of a class, and how part of that is held out."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from foveal.embedding.looks import Looks, join_looks
from foveal.numerics.linalg import unit_rows
from foveal.numerics.sampling import evenly

N_FOLDS = 4
_GAP = 0.06  # of a clip, on each side of a held-out run


class Specimen(NamedTuple):
    """The vectors of one class. `sets` ascends, and numbers the set that each row is from.

    It is `complete` until it has been thinned.
    """

    looks: Looks
    sets: np.ndarray
    complete: bool = True

    @classmethod
    def of(cls, parts: Sequence[Looks], max_views: int) -> "Specimen":
        sets = np.repeat(np.arange(len(parts)), [len(part.best) for part in parts])
        return cls(join_looks(parts), sets).thinned(max_views)

    def plus(self, parts: Sequence[Looks], max_views: int) -> "Specimen":
        looks, sets, complete = Specimen.of(parts, max_views)
        sets = np.append(self.sets, self.sets[-1] + 1 + sets)
        return Specimen(join_looks([self.looks, looks]), sets, self.complete and complete).thinned(max_views)

    def thinned(self, max_views: int) -> "Specimen":
        """At most `max_views` rows. Long sets give way first, so that new sets do not wear old ones away."""
        if len(self.sets) <= max_views:
            return self
        _, starts, lengths = np.unique(self.sets, return_index=True, return_counts=True)
        longest = max(n for n in range(max_views + 1) if np.minimum(lengths, n).sum() <= max_views) or 1
        rows = np.concatenate([start + evenly(n, longest) for start, n in zip(starts, lengths, strict=True)])
        return self.take(rows[evenly(len(rows), max_views)])._replace(complete=False)

    def take(self, rows: np.ndarray) -> "Specimen":
        return Specimen(self.looks.take(rows), self.sets[rows], self.complete)

    @property
    def n_sets(self) -> int:
        return 1 + int(np.count_nonzero(np.diff(self.sets)))

    @property
    def n_parts(self) -> int:
        """How many different folds there are."""
        return min(self.n_sets if self.n_sets > 1 else len(self.sets), N_FOLDS)

    @property
    def is_isolated(self) -> bool:
        if self.looks.isolated is None or self.looks.whole is None:
            return False
        return bool(self.looks.isolated.any(axis=1).sum() >= max(0.4 * self.looks.whole.any(axis=1).sum(), 1))

    def strands(self, framings: Sequence[str], chosen: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """Of the `chosen` rows, those that show something: an array for each set and framing."""
        for framing in framings:
            if (vectors := getattr(self.looks, framing)) is None:
                continue
            shown = vectors.any(axis=1) if chosen is None else vectors.any(axis=1) & chosen
            if shown.any():
                stops = np.flatnonzero(np.diff(self.sets[shown])) + 1
                yield from np.split(vectors if shown.all() else vectors[shown], stops)

    def fold(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """Which rows train and which are held out: whole sets or, of a single set, a run with gaps round it.

        The gaps wrap round, since a turn ends where it began. A class of one view holds nothing out.
        """
        n, parts = len(self.sets), self.n_parts
        if self.n_sets > 1:
            held = np.unique(self.sets, return_inverse=True)[1] % parts == number % parts
            return ~held, held
        place = ((np.arange(n) + 0.5) / n - number / parts) % 1
        held = (place < 1 / parts) & (n > 1)
        return ((place >= 1 / parts + _GAP) & (place <= 1 - _GAP)) | (n == 1), held

    def trial(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """As `fold`, but a single set gives up views that look alike, wherever they stand in it.

        A clip of several turns, or a shuffled folder, has a view's neighbours outside any run.
        """
        n = len(self.sets)
        if self.n_sets > 1 or n == 1:
            return self.fold(number)
        shown = self.looks.best.any(axis=1)
        if not shown.all() and shown.any():
            train, held = np.zeros((2, n), bool)
            train[shown], held[shown] = self.take(np.flatnonzero(shown)).trial(number)
            return train, held
        views = unit_rows(self.looks.best)
        views = views - views.mean(
            axis=0
        )  # Close views differ by less than float32 resolves in their cosine.
        squares = np.einsum("ij,ij->i", views, views)
        seed = int((number % self.n_parts + 0.5) * n / self.n_parts)
        held = np.argsort(squares - 2 * views @ views[seed], kind="stable")[: round(n / self.n_parts)]
        distances = (squares[held, None] + squares - 2 * views[held] @ views.T).min(axis=0)
        distances[held] = -np.inf
        ranks = np.argsort(np.argsort(distances, kind="stable"))
        return ranks >= len(held) + int(2 * _GAP * n), ranks < len(held)
