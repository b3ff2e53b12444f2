"""The score below which a gate skips, or the reason why it will skip nothing."""

from math import ceil, floor
from typing import NamedTuple

import numpy as np

from foveal.numerics.conformal import Conformal

_CAUTION = 0.5  # standard errors
_REACH = 5  # Sites support a miss rate this many times lower than their number alone would.
_NOTHING = 0.005


class Threshold(NamedTuple):
    """`idle` says why nothing will be skipped and what would help. In it, "{}" stands for the class."""

    least: float
    idle: str | None = None

    @classmethod
    def of(
        cls, scores: np.ndarray, groups: np.ndarray, recall: float, others: np.ndarray | None
    ) -> "Threshold":
        """From the held-out log scores of what must pass, and of `others` that could be skipped."""
        if recall == 1:
            return cls(-np.inf)
        if others is not None and not len(others):
            return cls(-np.inf, "every training image has {}. Skip tiles instead, or add images without it.")
        n_groups, held_out = len(np.unique(groups)), Conformal.of(scores, groups)
        # A few sites may agree by chance, so it takes many to show that their examples are independent.
        held_out = held_out._replace(worth=min(held_out.worth, max(n_groups, n_groups**2 / 4)))
        by_sites, by_examples = 1 / (_REACH * (held_out.worth + 1)), 2 / (len(scores) + 2)
        if (lowest_rate := max(by_sites, by_examples) if held_out.worth else 1) > 1 - recall + 1e-9:
            return cls(-np.inf, _too_few(recall, lowest_rate, n_groups, len(scores)))
        least = held_out.widened(1 - recall, _CAUTION)
        if others is None or (others < least).mean() >= _NOTHING:
            return cls(least)
        return cls(
            least,
            "on sites that it was not trained on, some examples of {} score as low as anything else. "
            + _remedy(held_out, others),
        )


def _too_few(recall: float, lowest_rate: float, n_groups: int, n_scores: int) -> str:
    """Half of the scores are of altered copies."""
    each = max(n_scores / max(n_groups, 1), 2)
    needed = max(1 / (_REACH * (1 - recall)) - 1, (2 / (1 - recall) - 2) / each, n_groups + 1, 2)
    best = floor(100 * (1 - lowest_rate)) / 100
    return (
        f"its examples of {{}} come from {n_groups} site(s) or separate picture(s), too few for a recall of "
        f"{recall:g}. {f'Ask for {best:g}, or train' if best >= 0.5 else 'Train'} on about "
        f"{ceil(needed - 1e-6)} sites."
    )


def _remedy(held_out: Conformal, others: np.ndarray) -> str:
    for recall in (0.99, 0.95, 0.9, 0.8, 0.7):
        if (others < held_out.widened(1 - recall, _CAUTION)).mean() >= 0.1:
            return f"Ask for {recall:g}, or train on more sites."
    return "Check the labels with the audit, or train on more sites."
