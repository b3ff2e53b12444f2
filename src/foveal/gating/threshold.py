"""The score below which a gate skips, or the reason why it will skip nothing."""

from math import ceil, floor
from typing import NamedTuple

import numpy as np

from foveal.numerics.conformal import Conformal

_CAUTION = 0.5  # standard errors
_REACH = 5  # The quantile needs 1 / rate sites. A prediction interval is trusted with a fifth as many.
_SURE = 6  # in log scores
_NOTHING, _SOMETHING = 0.005, 0.1  # shares skipped


class Threshold(NamedTuple):
    """`idle` says why nothing will be skipped and what would help. In it, "{}" stands for the class."""

    least: float
    idle: str | None = None
    examples: np.ndarray = np.zeros(0)  # the scores that it was set by

    def margins(self, scores: np.ndarray) -> np.ndarray:
        """Over the threshold, and bounded, so that a prior that is very sure leaves room for other clues."""
        return np.clip(scores - self.least, -_SURE, _SURE)

    @classmethod
    def of(
        cls,
        scores: np.ndarray,
        groups: np.ndarray,
        plain: np.ndarray,
        recall: float,
        others: np.ndarray | None,
    ) -> "Threshold":
        """From the held-out log scores of what must pass, and of `others` that could be skipped.

        The recall holds on the `plain` pictures alone, and on those with their altered copies.
        """
        if recall == 1:
            return cls(-np.inf)
        if others is not None and not len(others):
            return cls(-np.inf, "every training image has {}. Skip tiles instead, or add images without it.")
        pools = _pool(scores[plain], groups[plain]), _pool(scores, groups)
        worth, n_examples = min(pool.worth for pool in pools), int(plain.sum())
        lowest_rate = max(1 / (_REACH * (worth + 1)), 1 / (n_examples + 1)) if worth else 1
        if lowest_rate > 1 - recall + 1e-9:
            return cls(-np.inf, _too_few(recall, lowest_rate, len(np.unique(groups)), n_examples))

        def least(asked: float) -> float:
            return min(pool.widened(1 - asked, _CAUTION) for pool in pools)

        if others is None or (others < least(recall)).mean() >= _NOTHING:
            return cls(least(recall), None, scores)
        paying = (one for one in (0.99, 0.95, 0.9, 0.8, 0.7) if (others < least(one)).mean() >= _SOMETHING)
        why = "on sites that it was not trained on, some examples of {} score as low as anything else."
        return cls(least(recall), f"{why} {_advice(next(paying, 0), 'more')}", scores)


def _pool(scores: np.ndarray, groups: np.ndarray) -> Conformal:
    """A few sites may agree by chance, so what each may be worth grows with their number."""
    pool, n_groups = Conformal.of(scores, groups), len(np.unique(groups))
    return pool._replace(worth=min(pool.worth, max(n_groups, n_groups**2 / 4)))


def _too_few(recall: float, lowest_rate: float, n_groups: int, n_examples: int) -> str:
    each, rarity = max(n_examples / max(n_groups, 1), 1), 1 / (1 - recall) - 1e-6
    needed = ceil(max(rarity / _REACH - 1, (rarity - 1) / each, n_groups + 1, 2))
    return (
        f"{n_examples} example(s) of {{}} from {n_groups} site(s) are too few for a recall of {recall:g}. "
        + _advice(floor(100 * (1 - lowest_rate)) / 100, f"about {needed}")
    )


def _advice(recall: float, n_sites: str) -> str:
    return (
        f"Ask for {recall:g}, or train on {n_sites} sites." if recall >= 0.5 else f"Train on {n_sites} sites."
    )
