"""How part of each class is held out: whole occasions, or else whole sets, or else some views."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foveal.numerics.linalg import unit_rows
from foveal.objects.samples import Samples

N_FOLDS = 4
_GAP = 0.06  # of a clip, on each side of a held-out run


class Folds(NamedTuple):
    """For one class. `numbers` has each view's fold, or is None if there is only one set.

    `n_occasions` is 1 unless the folds part different occasions.
    """

    samples: Samples
    numbers: np.ndarray | None
    n_occasions: int

    @property
    def n_folds(self) -> int:
        if self.numbers is not None:
            return int(self.numbers.max()) + 1
        return min(self.samples.n_views, N_FOLDS) if self.samples.n_views > 1 else 0

    def split(self, fold: int) -> tuple[np.ndarray, np.ndarray]:
        """Which views train and which are held out. Of a single set that is a run, with gaps round it.

        The gaps wrap round, since a turn ends where it began.
        """
        n = self.samples.n_views
        if self.numbers is not None or fold >= self.n_folds:
            held = np.zeros(n, bool) if self.numbers is None else self.numbers == fold
            return ~held, held
        place = ((np.arange(n) + 0.5) / n - fold / self.n_folds) % 1
        return (place >= 1 / self.n_folds + _GAP) & (place <= 1 - _GAP), place < 1 / self.n_folds

    def split_by_looks(self, fold: int) -> tuple[np.ndarray, np.ndarray]:
        """As `split`, but a single set gives up views that look alike, wherever they stand in it.

        A clip of several turns, or a shuffled folder, has a view's neighbours outside any run.
        """
        if self.numbers is not None or fold >= self.n_folds:
            return self.split(fold)
        n, views = self.samples.n_views, unit_rows(self.samples.views())
        views -= views.mean(axis=0)  # Close views differ by less than float32 resolves in their cosine.
        squares = np.einsum("ij,ij->i", views, views)
        seed = int((fold + 0.5) * n / self.n_folds)
        held = np.argsort(squares - 2 * views @ views[seed], kind="stable")[: round(n / self.n_folds)]
        distances = (squares[held, None] + squares - 2 * views[held] @ views.T).min(axis=0)
        distances[held] = -np.inf
        ranks = np.argsort(np.argsort(distances, kind="stable"))
        return ranks >= len(held) + int(2 * _GAP * n), ranks < len(held)


def deal(classes: Sequence[Samples]) -> list[Folds]:
    """An occasion has one fold for all classes: the one that its first class has used least."""
    dealt: dict[object, int] = {}
    return [_dealt(samples, code, dealt) for code, samples in enumerate(classes)]


def _dealt(samples: Samples, code: int, dealt: dict[object, int]) -> Folds:
    sets = np.unique(samples.sets, return_inverse=True)[1]
    members = np.array([record.member for record in samples.records.values()])[sets]
    if members.min() < members.max():  # Each former class of a merged one must stay in every fold's training.
        parts = {
            member: _dealt(samples.take(members == member), code, dealt) for member in np.unique(members)
        }
        numbers = np.empty(samples.n_views, int)
        for member, (part, own, _) in parts.items():
            numbers[members == member] = (
                np.arange(part.n_views) * N_FOLDS // part.n_views if own is None else own
            )
        return Folds(
            samples,
            numbers if numbers.min() < numbers.max() else None,
            min(part.n_occasions for part in parts.values()),
        )
    occasions = [record.occasion or (code, number) for number, record in samples.records.items()]
    distinct = list(dict.fromkeys(occasions))
    loads = np.bincount([dealt[name] for name in distinct if name in dealt], minlength=N_FOLDS)
    for name in distinct:
        if name not in dealt:
            dealt[name] = int(loads.argmin())
            loads[dealt[name]] += 1
    if np.count_nonzero(loads) > 1:
        return Folds(samples, np.array([dealt[name] for name in occasions])[sets], len(distinct))
    return Folds(samples, sets % N_FOLDS if samples.n_sets > 1 else None, 1)
