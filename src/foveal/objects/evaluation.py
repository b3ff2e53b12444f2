"""How well a recognizer does, on new sets or by cross-validation."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from PIL import Image

from foveal.numerics.calibration import calibration_error
from foveal.numerics.metrics import share_interval
from foveal.objects.match import Label


class Outcome(NamedTuple):
    """`predicted` is the best class, and `known` whether `identify` would have named it."""

    source: str
    truth: Label
    predicted: Label
    confidence: float
    known: bool


class Mistake(NamedTuple):
    """Some of the query's views, some of the class that it was taken for, and what `explain` shows of it.

    With precomputed features there are no pictures.
    """

    outcome: Outcome
    views: list[np.ndarray]
    lookalike: list[np.ndarray]
    explanation: Image.Image | None = None


class Share(NamedTuple):
    """A share of `n` queries, with a 95% interval that allows for the likeness of one set's queries."""

    value: float
    low: float
    high: float
    n: int

    @classmethod
    def of(cls, outcomes: np.ndarray, sets: np.ndarray) -> "Share":
        return cls(float(outcomes.mean()), *share_interval(outcomes, sets), len(outcomes))

    def __str__(self) -> str:
        return f"{self.value:.1%} ({100 * self.low:.0f}-{100 * self.high:.0f})"


class Figures(NamedTuple):
    """For queries of one length.

    accuracy: of the best class, over queries of known classes, with "unknown" not allowed.
    lost: the share of those that `identify` calls unknown. stopped: the same, of strangers.
    calibration_error: the mean gap between confidence and accuracy, over five equal bins.
    wrong: the queries of known classes whose best class is another, the most confident first.
    """

    accuracy: Share
    lost: Share
    stopped: Share | None
    calibration_error: float
    wrong: list[Outcome]

    @classmethod
    def of(
        cls, outcomes: Sequence[Outcome], sets: Sequence[int], classes: Collection[Label]
    ) -> "Figures | None":
        taught = np.array([one.truth in classes for one in outcomes], bool)
        if not taught.any():
            return None
        right, refused = np.array([(one.truth == one.predicted, not one.known) for one in outcomes]).T
        confidence, groups = np.array([one.confidence for one in outcomes]), np.array(sets)
        return cls(
            Share.of(right[taught], groups[taught]),
            Share.of(refused[taught], groups[taught]),
            None if taught.all() else Share.of(refused[~taught], groups[~taught]),
            calibration_error(confidence[taught], right[taught], 5),
            sorted(
                (outcomes[i] for i in np.flatnonzero(taught & ~right).tolist()),
                key=lambda one: -one.confidence,
            ),
        )


@dataclass(frozen=True)
class Evaluation:
    """Shares run from 0 to 1, and are None where there is nothing to measure them on.

    method: "test sets" or "cross-validation".
    figures: for "one view", for runs such as "3 views" if they were asked for, and for "whole sets".
    false_reject_rate: the rate that was asked for, to compare with what is `lost`.
    single_set_classes: classes that were tested on the occasion that trained them.
    equal_error_rate, baselines, outcomes: for whole sets. The baselines are the accuracy of mean pooling and
        of nearest neighbour, on the same vectors.
    by_views: accuracy on runs of each number of neighbouring views.
    confusions: `(truth, predicted, count)` of the whole sets that were wrong, most frequent first.
    mistakes: the most confident ones, of whole sets and then of single views, with pictures.
    """

    method: str
    figures: dict[str, Figures]
    false_reject_rate: float
    classes: list[Label] = field(repr=False)
    single_set_classes: list[Label] = field(repr=False)
    equal_error_rate: float | None
    by_views: dict[int, float]
    baselines: dict[str, float]
    confusions: list[tuple[Label, Label, int]] = field(repr=False)
    outcomes: list[Outcome] = field(repr=False)
    mistakes: list[Mistake] = field(repr=False)

    @property
    def one_view(self) -> Figures:
        return self.figures["one view"]

    @property
    def whole_sets(self) -> Figures:
        return self.figures["whole sets"]

    @property
    def accuracy(self) -> float:
        return self.whole_sets.accuracy.value

    @property
    def lost(self) -> float:
        return self.whole_sets.lost.value

    @property
    def stopped(self) -> float | None:
        return self.whole_sets.stopped and self.whole_sets.stopped.value

    @property
    def optimistic(self) -> bool:
        return bool(self.single_set_classes)

    @property
    def caveat(self) -> str | None:
        if not self.optimistic:
            return None
        return (
            f"These figures are optimistic: {len(self.single_set_classes)} of {len(self.classes)} classes "
            "have one occasion, and were tested on other views of it. Record a second for a true test."
        )
