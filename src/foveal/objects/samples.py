"""What a recognizer remembers of a class, and how part of that is held out."""

from typing import NamedTuple

import numpy as np

from foveal.numerics.linalg import unit_rows
from foveal.numerics.quantized import Quantized
from foveal.numerics.stages import stage
from foveal.objects.duplicates import alike

N_FOLDS = 4
_GAP = 0.06  # of a clip, on each side of a held-out run
_BITS_A_VECTOR = 21_000  # The default 224 vectors then take about 0.6 MB


def stored(vectors: np.ndarray) -> Quantized:
    """A class's first vectors, with as much precision as its share of a model file allows."""
    return Quantized.of(vectors, precision(vectors.shape[1], 4), vectors.mean(axis=0))


def precision(length: int, least: int) -> int:
    return next((bits for bits in (32, 8) if bits * length <= _BITS_A_VECTOR), least)


@stage("samples")
class Samples(NamedTuple):
    """One class: its views, and copies of them in other framings or altered.

    vectors: a row for each view, and then one for each copy.
    sets: each view's set, in ascending order.
    fingerprints: each view's.
    originals: each copy's view.
    turned: which copies are turned far.
    cut_out: some of the views show the object told from its background.
    benches: a stack of what still cameras saw behind it.
    complete: no view has been left out for want of room.
    """

    vectors: Quantized
    sets: np.ndarray
    fingerprints: np.ndarray
    originals: np.ndarray
    turned: np.ndarray
    cut_out: bool = False
    benches: np.ndarray | None = None
    complete: bool = True

    @property
    def n_views(self) -> int:
        return len(self.sets)

    @property
    def n_vectors(self) -> int:
        return len(self.sets) + len(self.originals)

    @property
    def n_sets(self) -> int:
        return 1 + int(np.count_nonzero(np.diff(self.sets)))

    @property
    def n_parts(self) -> int:
        """How many different folds there are."""
        return min(self.n_sets if self.n_sets > 1 else self.n_views, N_FOLDS)

    def views(self) -> np.ndarray:
        return self.vectors.take(slice(self.n_views)).decoded()

    def by_set(self, copies: bool = True) -> list[np.ndarray]:
        """The vectors of each set."""
        sets = np.append(self.sets, self.sets[self.originals]) if copies else self.sets
        order = np.argsort(sets, kind="stable")
        return np.split(self.vectors.take(order).decoded(), np.flatnonzero(np.diff(sets[order])) + 1)

    def take(self, chosen: np.ndarray | None = None, turned: bool = True) -> "Samples":
        """The views that the mask `chosen` picks, with their copies; the `turned` ones too, or not."""
        chosen = np.ones(self.n_views, bool) if chosen is None else chosen
        copies = chosen[self.originals] & (turned | ~self.turned)
        return self._replace(
            vectors=self.vectors.take(np.append(chosen, copies)),
            sets=self.sets[chosen],
            fingerprints=self.fingerprints[chosen],
            originals=(chosen.cumsum() - 1)[self.originals[copies]],
            turned=self.turned[copies],
        )

    def twins(self, vectors: np.ndarray, fingerprints: np.ndarray) -> np.ndarray:
        """Which of these views are which of the class's own, `(views, own views)`."""
        same = alike(fingerprints, self.fingerprints)
        if self.vectors.codes.dtype == np.uint8:  # Four bits are too coarse to tell near views apart.
            return same
        # Views from a model of format 1 have no thumbnail, and are known by their vectors alone.
        own = self.views().astype(np.float64)
        rounding = np.square(self.vectors.like(vectors).decoded() - vectors).sum(axis=1, keepdims=True)
        squares = np.square(vectors, dtype=np.float64).sum(axis=1, keepdims=True)
        distances = squares + np.square(own).sum(axis=1) - 2 * vectors @ own.T
        return same | (distances <= 2 * rounding + 1e-9 * squares)

    def fold(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """Which views train and which are held out: whole sets or, of a single set, a run with gaps round it.

        The gaps wrap round, since a turn ends where it began. A class of one view holds nothing out.
        """
        n, parts = self.n_views, self.n_parts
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
        n = self.n_views
        if self.n_sets > 1 or n == 1:
            return self.fold(number)
        views = unit_rows(self.views())
        views -= views.mean(axis=0)  # Close views differ by less than float32 resolves in their cosine.
        squares = np.einsum("ij,ij->i", views, views)
        seed = int((number % self.n_parts + 0.5) * n / self.n_parts)
        held = np.argsort(squares - 2 * views @ views[seed], kind="stable")[: round(n / self.n_parts)]
        distances = (squares[held, None] + squares - 2 * views[held] @ views.T).min(axis=0)
        distances[held] = -np.inf
        ranks = np.argsort(np.argsort(distances, kind="stable"))
        return ranks >= len(held) + int(2 * _GAP * n), ranks < len(held)
