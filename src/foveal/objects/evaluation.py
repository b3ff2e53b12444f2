"""How well a recognizer does, on new sets or by cross-validation."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from foveal.errors import FovealError
from foveal.foreground.framing import central_square
from foveal.numerics.metrics import equal_error_rate
from foveal.numerics.sampling import evenly
from foveal.numerics.threads import thread_map
from foveal.objects.baselines import BASELINES
from foveal.objects.embedder import Embedder, Memo
from foveal.objects.gallery import Gallery
from foveal.objects.match import Label
from foveal.objects.rounds import Case, Round

_VIEW_COUNTS = (1, 2, 3, 5, 10, 20)
_RUNS_A_SET = 3
_N_MISTAKES, _N_PICTURES, _PICTURE_SIZE = 12, 6, 112


class Outcome(NamedTuple):
    """`predicted` is the best class, and `known` whether `identify` would have named it."""

    source: str
    truth: Label
    predicted: Label
    confidence: float
    known: bool


class Mistake(NamedTuple):
    """Some of the query's views, and of a set of the class that it was taken for. Either may be empty."""

    outcome: Outcome
    views: list[np.ndarray]
    lookalike: list[np.ndarray]


@dataclass(frozen=True)
class Evaluation:
    """Shares run from 0 to 1, and are None where there is nothing to measure them on.

    method: "test sets" or "cross-validation".
    single_set_classes: classes that were tested on runs of the clip that trained them.
    accuracy, equal_error_rate: over queries of known classes, with "unknown" not allowed.
    lost: the share of those that `identify` calls unknown. stopped: the same, of strangers.
    by_views: accuracy on runs of each number of neighbouring views.
    baselines: the accuracy of mean pooling and of nearest neighbour, on the same vectors.
    confusions: `(truth, predicted, count)` of the mistakes, most frequent first.
    mistakes: the most confident ones, with pictures.
    """

    method: str
    classes: list[Label] = field(repr=False)
    single_set_classes: list[Label] = field(repr=False)
    accuracy: float
    equal_error_rate: float | None
    lost: float
    stopped: float | None
    by_views: dict[int, float]
    baselines: dict[str, float]
    confusions: list[tuple[Label, Label, int]] = field(repr=False)
    outcomes: list[Outcome] = field(repr=False)
    mistakes: list[Mistake] = field(repr=False)

    @property
    def optimistic(self) -> bool:
        return bool(self.single_set_classes)

    @property
    def caveat(self) -> str | None:
        if not self.optimistic:
            return None
        return (
            f"These figures are optimistic: {len(self.single_set_classes)} of {len(self.classes)} classes "
            "have one set, and were tested on separate runs of it. Record a second set for a true test."
        )


@dataclass(frozen=True)
class Examiner:
    """Asks a gallery as `identify` would. With precomputed features there is no `embedder`."""

    false_reject_rate: float
    embedder: Embedder | None
    channel_order: str
    cross_validated: bool

    def evaluate(self, rounds: Iterable[Round]) -> Evaluation:
        asked: list[tuple[Case, Outcome]] = []
        genuine, impostor, hits, classes = [], [], defaultdict(list), []
        for gallery, queries in rounds:
            classes = gallery.classes.tolist()
            posed = list(thread_map(partial(self._pose, gallery), queries))
            verdicts = gallery.judge([whole for whole, _ in posed], self.false_reject_rate)
            for case, scores, known, confidence in zip(queries, *verdicts, strict=True):
                predicted = classes[scores.argmax()]
                asked.append(
                    (case, Outcome(case.source, case.label, predicted, float(confidence), bool(known)))
                )
                if case.label in classes:
                    genuine.append(scores[classes.index(case.label)])
                    impostor.append(np.delete(scores, classes.index(case.label)))
            taught = [
                (case.label, *pose)
                for case, pose in zip(queries, posed, strict=True)
                if case.label in classes
            ]
            for test, right in _side_tests(gallery, taught):
                hits[test].append(right)
        if not genuine:
            raise FovealError(
                "There is nothing to test on: no class has views to hold out."
                if self.cross_validated
                else f"There is nothing to test on: no set has a taught label, such as {classes[0]!r}."
            )
        outcomes = [outcome for _, outcome in asked]
        strangers = [outcome.known for outcome in outcomes if outcome.truth not in classes]
        wrong = [pair for pair in asked if pair[1].truth in classes and pair[1].predicted != pair[1].truth]
        confusions = Counter((outcome.truth, outcome.predicted) for _, outcome in wrong)
        examples = {case.label: case for case, _ in asked[::-1]}
        return Evaluation(
            method="cross-validation" if self.cross_validated else "test sets",
            classes=classes,
            single_set_classes=sorted({case.label for case, _ in asked if case.is_run}),
            accuracy=1 - len(wrong) / len(genuine),
            equal_error_rate=equal_error_rate(np.array(genuine), np.ravel(impostor)) if classes[1:] else None,
            lost=float(np.mean([not outcome.known for outcome in outcomes if outcome.truth in classes])),
            stopped=1 - sum(strangers) / len(strangers) if strangers else None,
            by_views={count: float(np.mean(hits[count])) for count in _VIEW_COUNTS if count in hits},
            baselines={name: float(np.mean(hits[name])) for name in BASELINES if name in hits},
            confusions=[(*pair, count) for pair, count in confusions.most_common()],
            outcomes=outcomes,
            mistakes=[
                Mistake(outcome, self._pictures(case), self._pictures(examples.get(outcome.predicted)))
                for case, outcome in sorted(wrong, key=lambda pair: -pair[1].confidence)[:_N_MISTAKES]
            ],
        )

    def _pose(self, gallery: Gallery, case: Case) -> tuple[np.ndarray, list[np.ndarray]]:
        """The case as a query, and runs of its views, which show less of the background than it does."""
        embedder = self.embedder and gallery.suited(self.embedder)
        any_cut_out = any(one.cut_out for one in gallery.samples)
        if not embedder or not any_cut_out or not (views := self._views(case)):
            return case.vectors, [case.vectors[run] for run in _runs(len(case.vectors))]
        wholes: list[Memo] = [{} for _ in views]

        def describe(run: np.ndarray) -> np.ndarray:
            memos = [wholes[i] for i in run]
            vectors = embedder.describe([views[i] for i in run], memos=memos).vectors
            for memo in memos:
                memo.pop(True, None)  # Another run finds another outline.
            return vectors

        # Training did not know the other classes' benches, and found a run's outlines from its whole set.
        whole = describe(np.arange(len(views))) if self.cross_validated else case.vectors
        return whole, list(map(describe, _runs(len(views))))

    def _views(self, case: Case | None) -> list[np.ndarray]:
        """The case's pixels; of a long set, an even sample."""
        if case is None or self.embedder is None:
            return []
        blocks = (read(1) for read in self.embedder.reader.blocks(case.views, self.channel_order, []))
        found = (
            [view for place, view in zip(*block, strict=True) if place in case.places] for block in blocks
        )
        return next(filter(None, found), [])

    def _pictures(self, case: Case | None) -> list[np.ndarray]:
        views = self._views(case)
        return [np.array(central_square(views[i], _PICTURE_SIZE)) for i in evenly(len(views), _N_PICTURES)]


def _runs(n_views: int) -> list[np.ndarray]:
    """A few runs of each length; of longer ones, fewer."""
    counts = [count for count in _VIEW_COUNTS if count <= n_views]
    return [
        start + np.arange(n) for n in counts for start in evenly(n_views - n + 1, _RUNS_A_SET if n < 5 else 1)
    ]


def _side_tests(
    gallery: Gallery, taught: list[tuple[Label, np.ndarray, list[np.ndarray]]]
) -> Iterator[tuple[str | int, bool]]:
    """Whether each baseline, and each run by its number of views, names the class."""
    runs = [(run, label) for label, _, own in taught for run in own if run.any()]
    for (run, label), scores in zip(runs, gallery.scores([run for run, _ in runs]), strict=True):
        yield len(run), gallery.classes[scores.argmax()] == label
    shown = [(vectors, label) for label, vectors, _ in taught if vectors.any()]
    views = [samples.by_set(copies=False) for samples in gallery.samples]
    for name, baseline in BASELINES.items():
        for (_, label), index in zip(shown, baseline(views, [vectors for vectors, _ in shown]), strict=True):
            yield name, gallery.classes[index] == label
