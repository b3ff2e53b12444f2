"""One trained classifier with its calibration."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from foveal.errors import FovealError
from foveal.numerics.linalg import unit_rows
from foveal.numerics.sampling import evenly
from foveal.numerics.threads import thread_map
from foveal.objects.defaults import default_classifier
from foveal.objects.rejection import Calibration, Trials
from foveal.objects.specimens import N_FOLDS, Specimen

_FIT_VIEWS = 8
_QUERY_LENGTHS = (1, 6, 1_000_000)
_N_TRIALS = 480
_BLOCK = 64  # Trials compare with this many classes at most, which keeps training linear.


Run = tuple[int, int, int]  # A set, and where some of its views start and stop.


class Verdicts(NamedTuple):
    scores: np.ndarray  # (queries, classes)
    ratios: np.ndarray
    known: np.ndarray
    confidence: np.ndarray


@dataclass(frozen=True)
class Gallery:
    """`framings` names the vectors of each specimen that it learns from. Classes are their positions."""

    framings: tuple[str, ...]
    classifier: Any
    calibration: Calibration

    @classmethod
    def fit_each(
        cls, template: Any, plans: Sequence[tuple[Sequence[Specimen], tuple[str, ...]]]
    ) -> list["Gallery"]:
        """A gallery for each pair of specimens and framings. Their fits and folds share the threads."""
        jobs = [_jobs(template, *plan) for plan in plans]
        results = iter(list(thread_map(operator.call, chain(*jobs))))
        galleries = []
        for (specimens, framings), own in zip(plans, jobs, strict=True):
            classifier, *folds = islice(results, len(own))
            galleries.append(cls(framings, classifier, Calibration.of(_joined(folds), specimens)))
        return galleries

    def updated(self, specimens: Sequence[Specimen], index: int) -> "Gallery":
        """The gallery after class `index` was added or grew. The whitening stays as it is."""
        steps, last = _parts(self.classifier)
        specimen = specimens[index]
        folds = [_try_out(last, [specimen], self.framings, fold, N_FOLDS, steps) for fold in range(N_FOLDS)]
        level = self.calibration.level_of(_joined(folds), specimen.n_sets == 1)
        levels = self.calibration.levels
        others = levels if len(levels) < len(specimens) else np.delete(levels, index)
        sets, codes = _training_sets(specimens, self.framings)
        last = clone(last).fit(_through(steps, sets), codes)
        return replace(
            self,
            classifier=Pipeline([*self.classifier.steps[:-1], (self.classifier.steps[-1][0], last)]),
            calibration=self.calibration._replace(levels=np.insert(others, index, level)),
        )

    def scores(self, sets: list[np.ndarray]) -> np.ndarray:
        steps, last = _parts(self.classifier)
        return last.decision_function(_through(steps, sets))

    def judge(self, sets: list[np.ndarray], false_reject_rate: float) -> Verdicts:
        steps, last = _parts(self.classifier)
        sets = _through(steps, sets)
        scores, fits, spreads = _measure(last, sets, [(i, 0, len(views)) for i, views in enumerate(sets)])
        best = scores.argmax(axis=1)
        ratios = self.calibration.ratio(fits[np.arange(len(best)), best], best)
        known = ratios >= self.calibration.thresholds(spreads, false_reject_rate)
        return Verdicts(scores, ratios, known, self.calibration.confidence(ratios, scores))


def require_set_classifier(classifier: Any) -> None:
    if classifier is None:
        return
    last = _parts(classifier)[1]
    of_vectors = type(last).__module__.startswith("sklearn.") and not hasattr(last, "cv")
    if isinstance(last, type) or of_vectors or not hasattr(last, "decision_function"):
        raise FovealError(
            f"classifier must be one of sets, such as MutualSubspaceClassifier(); got {last!r}."
        )


def _jobs(template: Any, specimens: Sequence[Specimen], framings: Sequence[str]) -> list[Callable[[], Any]]:
    """Fitting the classifier, which without a `template` is the default, and then each fold of trials."""
    if template is None:
        template = default_classifier(len(specimens), specimens[0].looks.best.shape[1])
    n_views = sum(len(specimen.sets) for specimen in specimens)
    n_folds = N_FOLDS if n_views <= 3000 else 2 if n_views <= 10_000 else 1
    folds = [partial(_try_out, template, specimens, framings, fold, n_folds) for fold in range(n_folds)]
    return [lambda: clone(template).fit(*_training_sets(specimens, framings)), *folds]


def _parts(classifier: Any) -> tuple[list[Any], Any]:
    """The transformers, and the classifier proper."""
    *steps, last = (
        [step for _, step in classifier.steps] if isinstance(classifier, Pipeline) else [classifier]
    )
    return [step for step in steps if step not in (None, "passthrough")], last


def _through(steps: Sequence[Any], sets: list[np.ndarray]) -> list[np.ndarray]:
    for step in steps:
        sets = step.transform(sets)
    return sets


def _training_sets(
    specimens: Sequence[Specimen], framings: Sequence[str], chosen: Sequence[np.ndarray] | None = None
) -> tuple[list[np.ndarray], np.ndarray]:
    strands = [list(one.strands(framings, chosen[i] if chosen else None)) for i, one in enumerate(specimens)]
    codes = np.repeat(np.arange(len(strands)), [len(parts) for parts in strands])
    return [strand for parts in strands for strand in parts], codes


def _measure(
    classifier: Any, sets: list[np.ndarray], runs: list[Run]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each run's scores, fits and spread. What several runs share is scored once."""
    sampled = [
        [(i, at, at + 1) for at in (start + evenly(stop - start, _FIT_VIEWS)).tolist()]
        for i, start, stop in runs
    ]
    singles = [run for views in sampled for run in views]
    places = {run: place for place, run in enumerate(dict.fromkeys(runs + singles))}
    scores = classifier.decision_function([sets[i][start:stop] for i, start, stop in places])
    rows, counts = np.array([places[run] for run in singles]), np.array([len(views) for views in sampled])
    fits = np.add.reduceat(scores[rows], counts.cumsum() - counts) / counts[:, None]
    centres = np.array(
        [
            unit_rows(sets[run[0]][[at for _, at, _ in views]]).sum(axis=0)
            for run, views in zip(runs, sampled, strict=True)
        ]
    )
    spreads = np.maximum(1 - np.vecdot(centres, centres) / counts**2, 0)
    return scores[[places[run] for run in runs]], fits, spreads


def _try_out(
    template: Any,
    specimens: Sequence[Specimen],
    framings: Sequence[str],
    fold: int,
    n_folds: int,
    fixed_steps: Sequence[Any] = (),
) -> Trials | None:
    """Train without one fold, and ask with runs of its views."""
    trains, helds = zip(*(one.trial(fold + i) for i, one in enumerate(specimens)), strict=True)
    sets, codes = _training_sets(specimens, framings, trains)
    held, held_codes = _training_sets(specimens, framings, helds)
    least = 1 if fixed_steps else 2  # One view has no variation for the steps to learn.
    if not held or sum(map(len, sets)) < least:
        return None
    steps, last = _parts(clone(template))
    sets = _through(fixed_steps, sets)
    for step in steps:
        sets = step.fit_transform(sets, codes)
    held = _through([*fixed_steps, *steps], held)
    per_class = int(np.clip(_N_TRIALS / n_folds / len(specimens), 3, 24))
    blocks, trained = [], np.unique(codes)
    for classes in np.array_split(trained, -(-len(trained) // _BLOCK)):
        runs = [run for code in classes for run in _runs(held, np.flatnonzero(held_codes == code), per_class)]
        if runs:
            chosen = np.flatnonzero(np.isin(codes, classes))
            model = clone(last).fit([sets[i] for i in chosen], codes[chosen])
            truth = held_codes[[i for i, _, _ in runs]]
            blocks.append(_trials(classes, truth, *_measure(model, held, runs)))
    return _joined(blocks)


def _runs(sets: list[np.ndarray], chosen: np.ndarray, count: int) -> list[Run]:
    """At most `count` runs of several lengths, which start evenly over the `chosen` sets."""
    starts = [(i, start) for i in chosen.tolist() for start in range(len(sets[i]))]
    runs = []
    for number, index in enumerate(evenly(len(starts), count)):
        i, start = starts[index]
        length = min(_QUERY_LENGTHS[number % len(_QUERY_LENGTHS)], len(sets[i]))
        start = min(start, len(sets[i]) - length)
        runs.append((i, start, start + length))
    return runs


def _trials(
    classes: np.ndarray, truth: np.ndarray, scores: np.ndarray, fits: np.ndarray, spreads: np.ndarray
) -> Trials:
    own_fit = fits[np.arange(len(truth)), np.searchsorted(classes, truth)]
    scores, fits = (np.pad(part, ((0, 0), (0, 2))) for part in (scores, fits))  # There may be no rivals.
    order = np.argsort(-scores, axis=1, kind="stable")[:, :3]
    leaders = np.append(classes, [-1, -1])[order]
    return Trials(
        truth,
        own_fit,
        spreads,
        leaders,
        *(np.take_along_axis(part, order, axis=1) for part in (scores, fits)),
    )


def _joined(parts: Sequence[Trials | None]) -> Trials | None:
    present = [part for part in parts if part]
    return Trials(*map(np.concatenate, zip(*present, strict=True))) if present else None
