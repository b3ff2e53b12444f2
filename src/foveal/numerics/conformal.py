"""Thresholds that keep a promise on data not yet seen, from held-out scores that come in groups."""

from typing import NamedTuple

import numpy as np

from foveal.numerics.stages import stage


@stage("conformal")
class Conformal(NamedTuple):
    """Held-out scores, ascending, with the share of their weight up to each.

    Scores of one group, such as the frames of a clip, are worth less than as many independent ones. All
    together are worth `worth` of those.
    """

    scores: np.ndarray
    shares: np.ndarray
    worth: float

    @classmethod
    def of(cls, scores: np.ndarray, groups: np.ndarray, weights: np.ndarray | None = None) -> "Conformal":
        order = np.argsort(scores, kind="stable")
        weights = np.ones(len(scores)) if weights is None else weights
        return cls(scores[order], weights[order].cumsum() / weights.sum(), effective_count(scores, groups))

    def threshold(self, miss_rate: float, caution: float = 0.0) -> float:
        """The highest score that a new one falls below at that rate at most; −∞ if too few support the rate.

        This is the split-conformal quantile. It keeps the promise on average, and so falls short for every
        other set of held-out scores; `caution` lowers it by so many standard errors.
        """
        steps = self.worth + 1
        allowed = miss_rate * steps + 1e-9
        misses = min(
            max(int(allowed - caution * np.sqrt(allowed * max(1 - miss_rate, 0)) + 0.5), 1), int(allowed)
        )
        n = len(self.scores)
        rank = np.searchsorted(self.shares * n, misses / steps * (n + 1) + 1e-6) if misses else 0
        return float(self.scores[max(rank - 1, 0)]) if misses and n else -np.inf

    def widened(self, miss_rate: float, caution: float = 0.0) -> float:
        """As `threshold` where the scores are worth enough, and otherwise by a normal prediction interval.

        That widens the rate's quantile of the normal law, as they are worth so few. The threshold is the
        lower of the scores' own quantile there, and their mean less so many deviations.
        """
        from scipy.special import ndtr, stdtrit

        if (found := self.threshold(miss_rate, caution)) > -np.inf:
            return found
        n = max(self.worth, 2)
        z = stdtrit(n - 1, miss_rate) * np.sqrt(1 + 1 / n)
        z -= caution * np.sqrt((1 + z**2 / 2) / n)
        return float(min(np.quantile(self.scores, ndtr(z)), self.scores.mean() + z * self.scores.std()))

    def extrapolated(self, miss_rate: float) -> float:
        """As `threshold`, with an exponential tail below the lowest supported rate in place of −∞."""
        if not miss_rate:
            return -np.inf
        supported = max(miss_rate, 1 / (max(self.worth, 1) + 1))
        weights = np.diff(self.shares, prepend=0)
        deviation = np.sqrt(weights @ (self.scores - weights @ self.scores) ** 2)
        lowest = self._replace(worth=max(self.worth, 1)).threshold(supported)
        return float(lowest + deviation / 2 * np.log(miss_rate / supported))


def effective_count(scores: np.ndarray, groups: np.ndarray) -> float:
    """How many independent scores these are worth, given how alike the ranks within each group are."""
    ordered = np.sort(scores)
    ranks = (np.searchsorted(ordered, scores) + np.searchsorted(ordered, scores, "right") - len(scores)) / 2
    n_groups = len(np.unique(groups))
    if n_groups < 2 or not ranks.any():
        return 0.0
    inflation = (np.bincount(groups, ranks) ** 2).sum() / (ranks @ ranks) * n_groups / (n_groups - 1)
    return float(np.clip(len(scores) / max(inflation, 1), n_groups, None))
