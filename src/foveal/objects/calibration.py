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
from foveal.numerics.stages import stage
from foveal.objects.samples import Samples

_SHRINKAGE = 0.8  # A level rests on few sets, so it counts a little less than in full.
_STRANGER_EVERY = 29
_N_BANDS = 3
_LOWEST_LEVEL = 0.05
# For a model with nothing to hold out: only what fits very poorly is unknown.
_GUESSED_RATIO, _GUESSED_WEIGHTS = 0.15, (6.0, 2.0, -2.5)


class Trials(NamedTuple):
    """Held-out queries: the class of each, and the three best classes for it, with their scores and fits."""

    truth: np.ndarray
    own_fit: np.ndarray
    spreads: np.ndarray
    leaders: np.ndarray  # (queries, 3)
    scores: np.ndarray
    fits: np.ndarray

    @property
    def rivals(self) -> np.ndarray:
        """Which two of the leaders are not the query's own class."""
        return np.argsort(self.leaders == self.truth[:, None], axis=1, kind="stable")[:, :2]

    @property
    def rival_fit(self) -> np.ndarray:
        return np.take_along_axis(self.fits, self.rivals[:, :1], axis=1)[:, 0]


@stage("calibration")
class Calibration(NamedTuple):
    """`ratios` holds the held-out queries' fits against their levels, so any rate can be asked for later."""

    levels: np.ndarray
    ceiling: float
    ratios: np.ndarray  # (narrow to wide, ascending)
    spreads: np.ndarray  # of each row
    weights: np.ndarray
    n_groups: int  # the sets, or parts of single sets, that the queries came from

    @classmethod
    def of(cls, trials: Trials | None, samples: Sequence[Samples]) -> "Calibration":
        if trials is None:
            return cls(
                np.ones(len(samples)),
                1.0,
                np.full((1, 1), _GUESSED_RATIO),
                np.zeros(1),
                np.array(_GUESSED_WEIGHTS),
                0,
            )
        counts = np.bincount(trials.truth, minlength=len(samples))
        means = np.bincount(trials.truth, trials.own_fit, len(counts)) / np.maximum(counts, 1)
        levels = np.maximum(np.where(counts > 0, means, means[counts > 0].min()), _LOWEST_LEVEL)
        ratios = trials.fits / levels[trials.leaders] ** _SHRINKAGE
        # A new clip differs from the old one more than its own parts do, however alike those are.
        ceiling = float(1 - 0.2 * (1 - trials.rival_fit.mean()))
        capped = np.where([one.n_sets == 1 for one in samples], np.minimum(levels, ceiling), levels)
        n_bands = int(np.clip(len(ratios) // 20, 1, _N_BANDS))
        bands = np.argsort(trials.spreads, kind="stable")[len(ratios) % n_bands :].reshape(n_bands, -1)
        return cls(
            capped,
            ceiling,
            np.sort(ratios[bands, 0]),
            trials.spreads[bands].mean(axis=1),
            _confidence_weights(trials, ratios, len(samples)),
            sum(max(one.n_sets, one.n_parts) for one in samples),
        )

    def level_of(self, trials: Trials | None, single_set: bool) -> float:
        """The level of one more class, from trials of that class alone."""
        level = self.levels.min() if trials is None else max(trials.own_fit.mean(), _LOWEST_LEVEL)
        return float(min(level, self.ceiling) if single_set else level)

    def ratio(self, fits: np.ndarray, classes: np.ndarray) -> np.ndarray:
        return fits / self.levels[classes] ** _SHRINKAGE

    def thresholds(self, spreads: np.ndarray, false_reject_rate: float) -> np.ndarray:
        if not false_reject_rate:
            return np.full(len(spreads), -np.inf)
        # A new set is the worst so far once in `n_groups + 1` times; a lower rate needs room below them all.
        room = max(1 / (self.n_groups + 1) - false_reject_rate, 0) if self.n_groups else 0
        quantiles = self.ratios[:, int(false_reject_rate * (self.ratios.shape[1] - 1))]
        return np.interp(spreads, self.spreads, quantiles) * (1 - room)

    def confidence(self, ratios: np.ndarray, scores: np.ndarray) -> np.ndarray:
        best_two = -np.partition(-scores, min(1, scores.shape[1] - 1), axis=1)[:, :2]
        fitted = sigmoid(apply_linear(np.column_stack([ratios, _margins(best_two)]), self.weights))
        # Below nearly all held-out queries it has no data, and a clear lead only means the lesser misfit.
        low = max(self.ratios[:, self.ratios.shape[1] // 40].mean(), 1e-9)
        return fitted * np.minimum(ratios / low, 1) ** 5


def _confidence_weights(trials: Trials, ratios: np.ndarray, n_classes: int) -> np.ndarray:
    """Logistic regression on ratio and lead. Without its own class, a query stands for a stranger."""
    known = np.column_stack([ratios[:, 0], _margins(trials.scores)])
    strangers = known.copy()  # With too few rivals to measure it, a stranger leads as a known object does.
    strangers[:, 0] = (
        np.take_along_axis(ratios, trials.rivals, axis=1)[:, 0] if n_classes > 1 else ratios[:, 0].min() / 2
    )
    if n_classes > 2:
        strangers[:, 1] = _margins(np.take_along_axis(trials.scores, trials.rivals, axis=1))
    strangers = strangers[::_STRANGER_EVERY]
    right = np.append(trials.leaders[:, 0] == trials.truth, [False] * len(strangers))
    return fit_logistic(np.vstack([known, strangers]), right)


def _margins(descending: np.ndarray) -> np.ndarray:
    """How far the best score leads, as a share of it; 0 where there is no second."""
    if descending.shape[1] < 2:
        return np.zeros(len(descending))
    first, second = descending[:, 0], descending[:, 1]
    return np.where(second > 0, 1 - second / np.maximum(first, 1e-12), 0)
