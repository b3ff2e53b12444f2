"""When to say "unknown", and how sure a verdict is.

A query's *fit* to a class is the mean score of its views, each taken alone. Unlike the score of the set,
it does not drift with the number of views. It is read against the class's *level*: what the class's own
held-out views reach. Views that differ average out each other's luck, so the threshold depends on the
query's *spread*, the variance of its unit views; copies and near copies add none.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foveal.numerics.calibration import apply_linear, fit_logistic, sigmoid
from foveal.objects.specimens import Specimen

_SHRINKAGE = 0.8  # A level rests on few sets, so it counts a little less than in full.
_STRANGER_EVERY = 29
_N_BANDS = 3


class Trials(NamedTuple):
    """Held-out queries: the class of each, and the three best classes for it, with their scores and fits."""

    truth: np.ndarray
    own_fit: np.ndarray
    spreads: np.ndarray
    leaders: np.ndarray  # (queries, 3)
    scores: np.ndarray
    fits: np.ndarray


class Calibration(NamedTuple):
    """`ratios` holds the held-out queries' fits against their levels, so any rate can be asked for later."""

    levels: np.ndarray
    ceiling: float
    ratios: np.ndarray  # (narrow to wide, ascending)
    spreads: np.ndarray  # of each row
    weights: np.ndarray
    n_groups: int  # the sets, or parts of single sets, that the queries came from

    @classmethod
    def of(cls, trials: Trials | None, specimens: Sequence[Specimen]) -> "Calibration":
        single_set = np.array([specimen.n_sets == 1 for specimen in specimens])
        if trials is None:
            return cls(np.ones(len(single_set)), 1.0, np.zeros(0), np.zeros(0), np.zeros(3), 0)
        counts = np.bincount(trials.truth, minlength=len(single_set))
        levels = np.bincount(trials.truth, trials.own_fit, len(counts)) / np.maximum(counts, 1)
        levels = np.maximum(np.where(counts > 0, levels, levels[counts > 0].min()), 1e-3)
        ratios = trials.fits / levels[trials.leaders] ** _SHRINKAGE
        right = trials.leaders[:, 0] == trials.truth
        # Without its own class, a query stands in for a stranger.
        rivals = np.argsort(trials.leaders == trials.truth[:, None], axis=1, kind="stable")[:, :2]
        strange_ratios = np.take_along_axis(ratios, rivals, axis=1)[:, 0]
        strange_margins = _margins(np.take_along_axis(trials.scores, rivals, axis=1))
        if len(levels) == 1:
            strange_ratios = np.full(len(right), ratios[:, 0].min() / 2)
        evidence = np.column_stack([ratios[:, 0], _margins(trials.scores)])
        strangers = np.column_stack([strange_ratios, strange_margins])[::_STRANGER_EVERY]
        weights = fit_logistic(np.vstack([evidence, strangers]), np.append(right, [False] * len(strangers)))
        # A new clip differs from the old one more than its own runs do, however alike those are.
        rival_fit = np.take_along_axis(trials.fits, rivals[:, :1], axis=1).mean()
        ceiling = float(1 - 0.2 * (1 - rival_fit))
        levels = np.where(single_set, np.minimum(levels, ceiling), levels)
        n_groups = sum(max(specimen.n_sets, specimen.n_parts) for specimen in specimens)
        n_bands = min(_N_BANDS, max(len(right) // 20, 1))
        bands = np.argsort(trials.spreads, kind="stable")[: len(right) // n_bands * n_bands].reshape(
            n_bands, -1
        )
        return cls(
            levels, ceiling, np.sort(ratios[bands, 0]), trials.spreads[bands].mean(axis=1), weights, n_groups
        )

    def level_of(self, trials: Trials | None, single_set: bool) -> float:
        """The level of one more class, from trials of that class alone."""
        level = self.levels.min() if trials is None else max(trials.own_fit.mean(), 1e-3)
        return float(min(level, self.ceiling) if single_set else level)

    def ratio(self, fits: np.ndarray, classes: np.ndarray) -> np.ndarray:
        return fits / self.levels[classes] ** _SHRINKAGE

    def thresholds(self, spreads: np.ndarray, false_reject_rate: float) -> np.ndarray:
        if not len(self.ratios) or not false_reject_rate:
            return np.full(len(spreads), -np.inf)
        # A new set is the worst so far once in `n_groups + 1` times; a lower rate needs room below them all.
        room = max(1 / (self.n_groups + 1) - false_reject_rate, 0)
        quantiles = self.ratios[:, int(false_reject_rate * (self.ratios.shape[1] - 1))]
        return np.interp(spreads, self.spreads, quantiles) * (1 - room)

    def confidence(self, ratios: np.ndarray, scores: np.ndarray) -> np.ndarray:
        best_two = -np.partition(-scores, min(1, scores.shape[1] - 1), axis=1)[:, :2]
        return sigmoid(apply_linear(np.column_stack([ratios, _margins(best_two)]), self.weights))


def _margins(descending: np.ndarray) -> np.ndarray:
    """How far the best score leads, as a share of it; 0 where there is no second."""
    if descending.shape[1] < 2:
        return np.zeros(len(descending))
    first, second = descending[:, 0], descending[:, 1]
    return np.where(second > 0, 1 - second / np.maximum(first, 1e-12), 0)
