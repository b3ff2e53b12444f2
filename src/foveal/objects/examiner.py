"""Asking galleries about labelled sets, as a user would."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from foveal.errors import FovealError
from foveal.foreground.framing import central_square
from foveal.numerics.metrics import equal_error_rate
from foveal.numerics.sampling import evenly
from foveal.numerics.threads import thread_map
from foveal.objects.baselines import BASELINES
from foveal.objects.embedder import Embedder
from foveal.objects.evaluation import Evaluation, Figures, Mistake, Outcome
from foveal.objects.gallery import Gallery
from foveal.objects.match import Label
from foveal.objects.rounds import Case, Round
from foveal.objects.sets import view_name

_VIEW_COUNTS = (2, 3, 5, 10, 20)
_RUNS_A_SET = 3
_N_MISTAKES, _N_PICTURES, _PICTURE_SIZE = 12, 6, 112
_MOST_VIEWS = 256  # of a set are read again, to be cut out as short queries
_WHOLE = 0  # as a length


class _Query(NamedTuple):
    """Some of a case's views. A `length` of 0 is the whole case."""

    length: int
    places: np.ndarray
    vectors: np.ndarray


class _Answer(NamedTuple):
    case: Case
    gallery: Gallery
    places: np.ndarray
    outcome: Outcome


@dataclass(frozen=True)
class Examiner:
    """With precomputed features there is no `embedder`. `n_views` is one more length to give figures for."""

    false_reject_rate: float
    embedder: Embedder | None
    channel_order: str
    cross_validated: bool
    n_views: int | None = None

    def evaluate(self, rounds: Iterable[Round]) -> Evaluation:
        answers: dict[int, list[_Answer]] = defaultdict(list)
        genuine, impostor, baselines, classes = [], [], defaultdict(list), []
        for gallery, cases in rounds:
            classes, wholes = gallery.classes.tolist(), []
            for case, queries in zip(cases, thread_map(partial(self._queries, gallery), cases), strict=True):
                verdicts = gallery.judge([query.vectors for query in queries], self.false_reject_rate)
                for query, _, _, best, known, confidence in zip(queries, *verdicts, strict=True):
                    outcome = Outcome(
                        _name(case, query), case.label, classes[best], float(confidence), bool(known)
                    )
                    answers[query.length].append(_Answer(case, gallery, query.places, outcome))
                if case.label in classes:
                    genuine.append(verdicts.fits[0, classes.index(case.label)])
                    impostor.append(np.delete(verdicts.fits[0], classes.index(case.label)))
                    wholes.append((case.label, queries[0].vectors))
            for name, right in _baselines(gallery, wholes):
                baselines[name].append(right)
        if not genuine:
            raise FovealError(
                "There is nothing to test on: no class has views to hold out."
                if self.cross_validated
                else f"There is nothing to test on: no set has a taught label, such as {classes[0]!r}."
            )
        figures = {
            length: found
            for length, asked in sorted(answers.items())
            if (
                found := Figures.of(
                    [one.outcome for one in asked], [one.case.position for one in asked], set(classes)
                )
            )
        }
        if self.n_views and self.n_views not in figures:
            raise FovealError(f"No set that is tested has {self.n_views} views. Ask for fewer.")
        names = (
            {1: "one view"}
            | {n: f"{n} views" for n in [self.n_views] if n and n > 1}
            | {_WHOLE: "whole sets"}
        )
        return Evaluation(
            method="cross-validation" if self.cross_validated else "test sets",
            figures={name: figures[length] for length, name in names.items()},
            false_reject_rate=self.false_reject_rate,
            classes=classes,
            single_set_classes=sorted({one.case.label for one in answers[_WHOLE] if one.case.same_occasion}),
            equal_error_rate=equal_error_rate(np.array(genuine), np.ravel(impostor)) if classes[1:] else None,
            by_views={length: found.accuracy.value for length, found in figures.items() if length},
            baselines={name: float(np.mean(hits)) for name, hits in baselines.items()},
            confusions=[
                (*pair, n) for pair, n in Counter(one[1:3] for one in figures[_WHOLE].wrong).most_common()
            ],
            outcomes=[one.outcome for one in answers[_WHOLE]],
            mistakes=self._mistakes(answers, set(classes)),
        )

    def _queries(self, gallery: Gallery, case: Case) -> list[_Query]:
        """The whole case, and then runs of its views. Each finds its background from its own pixels alone."""
        embedder = self.embedder and gallery.suited(self.embedder)
        places, views = (
            self._views(case) if any(one.cut_out for one in gallery.samples) else (case.places, [])
        )
        if not embedder or not views:
            runs = self._runs(len(case.places))
            queries = [_Query(len(run), case.places[run], case.vectors[run]) for run in runs]
            return [_Query(_WHOLE, case.places, case.vectors), *queries]
        # Training did not know the other classes' benches, and found a run's outlines from its whole set.
        whole = embedder.describe(views).vectors if self.cross_validated else case.vectors
        queries = [
            _Query(len(run), places[run], embedder.describe([views[i] for i in run]).vectors)
            for run in self._runs(len(views))
        ]
        return [_Query(_WHOLE, case.places, whole), *queries]

    def _runs(self, n_views: int) -> Iterator[np.ndarray]:
        """Every view, every run of the length that was asked for, and a few of the other lengths."""
        for length in {1, self.n_views or 1, *_VIEW_COUNTS}:
            if length in (1, self.n_views):
                starts = np.arange(0, n_views - length + 1, length)
            else:
                starts = evenly(max(n_views - length + 1, 0), _RUNS_A_SET if length < 5 else 1)
            yield from (start + np.arange(length) for start in starts)

    def _mistakes(self, answers: dict[int, list[_Answer]], classes: set[Label]) -> list[Mistake]:
        """Of a set that is wrong as a whole, the single views are not shown too."""
        wholes, singles = (
            sorted(
                (
                    one
                    for one in answers[length]
                    if one.case.label in classes and one.outcome.predicted != one.case.label
                ),
                key=lambda one: -one.outcome.confidence,
            )
            for length in (_WHOLE, 1)
        )
        shown = {id(one.case) for one in wholes}
        examples = {one.case.label: one.case for one in answers[_WHOLE][::-1]}
        wrong = [*wholes, *(one for one in singles if id(one.case) not in shown)][:_N_MISTAKES]
        return [self._mistake(one, examples.get(one.outcome.predicted)) for one in wrong]

    def _mistake(self, answer: _Answer, example: Case | None) -> Mistake:
        from foveal.objects.explaining import explanation

        views = self._views(answer.case._replace(places=answer.places))[1]
        if not self.embedder or not views:
            return Mistake(answer.outcome, [], [])
        embedder = answer.gallery.suited(self.embedder)
        (match,) = answer.gallery.matches([embedder.describe(views).vectors], self.false_reject_rate)
        picture = explanation(embedder, answer.gallery, views, match, n_shown=1)
        return Mistake(
            answer.outcome, _pictures(views), _pictures(self._views(example)[1]) if example else [], picture
        )

    def _views(self, case: Case) -> tuple[np.ndarray, list[np.ndarray]]:
        """The places and the pixels of the case's first views."""
        wanted, found = set(case.places[:_MOST_VIEWS].tolist()), dict[int, np.ndarray]()
        for read in self.embedder.reader.blocks(case.views, self.channel_order, []) if self.embedder else ():
            found |= {place: view for place, view in zip(*read(1), strict=True) if place in wanted}
            if len(found) == len(wanted):
                break
        return np.array(sorted(found), int), [found[place] for place in sorted(found)]


def _name(case: Case, query: _Query) -> str:
    if query.length == _WHOLE:
        return case.source
    first = view_name(case.views, case.position, int(query.places[0]))
    return first if query.length == 1 else f"{first} and the next {query.length - 1}"


def _pictures(views: list[np.ndarray]) -> list[np.ndarray]:
    return [np.array(central_square(views[i], _PICTURE_SIZE)) for i in evenly(len(views), _N_PICTURES)]


def _baselines(gallery: Gallery, wholes: list[tuple[Label, np.ndarray]]) -> Iterator[tuple[str, bool]]:
    """Whether each plain method names each set's class."""
    shown = [(label, vectors) for label, vectors in wholes if vectors.any()]
    views = [samples.by_set(copies=False) for samples in gallery.samples]
    for name, baseline in BASELINES.items():
        for (label, _), index in zip(shown, baseline(views, [vectors for _, vectors in shown]), strict=True):
            yield name, gallery.classes[index] == label
