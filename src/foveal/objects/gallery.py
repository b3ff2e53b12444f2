"""All that a recognizer has learned, and its verdicts on sets of vectors."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from foveal.foreground.benches import Benches
from foveal.foreground.search import Basis
from foveal.numerics.stages import stage
from foveal.numerics.threads import thread_map
from foveal.objects.calibration import Calibration
from foveal.objects.classifiers import Classifier, ClassSubspaces, trained
from foveal.objects.embedder import Embedder
from foveal.objects.evidence import measure
from foveal.objects.folds import N_FOLDS, deal
from foveal.objects.match import Label, Match
from foveal.objects.samples import Kind, Samples
from foveal.objects.strangers import Strangers
from foveal.objects.trials import Trials, better, joined, try_out

_STALE_SHARE = 1 / 3  # of the vectors may be newer than the whitening
_N_NEAREST = 6
_CUT_OUT_SHARE = 1 / 3
_HELD_SCORE, _HELD_RATE = 0.9, 0.25  # of the best score and of the rate, for a name that is already given


class Verdicts(NamedTuple):
    scores: np.ndarray  # (queries, classes)
    fits: np.ndarray
    best: np.ndarray
    known: np.ndarray
    confidence: np.ndarray


@stage("gallery")
@dataclass(frozen=True)
class Gallery:
    """There are `samples` for each of the sorted `classes`.

    calibrated: which classes there were when all was last fitted. Only they count as rivals.
    cuts_out: enough classes were freed of their backgrounds for queries to be freed too.
    turns: the classifier learned from the turned copies too.
    n_new: the vectors added since all was last fitted.
    """

    classes: np.ndarray
    samples: list[Samples]
    strangers: Strangers
    classifier: Classifier
    calibration: Calibration
    calibrated: np.ndarray
    cuts_out: bool = False
    turns: bool = False
    n_new: int = 0

    @classmethod
    def fit(
        cls, template: Any, classes: np.ndarray, samples: list[Samples], strangers: Strangers
    ) -> "Gallery":
        """Without a `template`, the classifier is the default one."""
        n, everything = len(samples), [*samples, *strangers.kinds(samples)]
        folds = deal(everything)
        n_folds = min(_n_folds(samples), max(one.n_folds for one in folds[:n]))

        def teach(turns: bool, parts: list[Samples]) -> Classifier:
            taught = [one.taught(turns) for one in parts]
            return trained(template, taught[:n], taught[n:])

        def job(turns: bool, fold: int) -> Callable[[], Trials | None]:
            return partial(try_out, partial(teach, turns), folds, n_folds, fold)

        turns, done = False, list[Trials | None]()
        if any(Kind.turned in one.kinds for one in samples):
            tried = range(min(n_folds, _n_folds(samples) // 2 or 1))
            both = list(
                thread_map(operator.call, [job(turns, fold) for turns in (True, False) for fold in tried])
            )
            turns = better(joined(both[: len(tried)]), joined(both[len(tried) :]), n)
            done = both[: len(tried)] if turns else both[len(tried) :]
        rest: list[Callable[[], Any]] = [job(turns, fold) for fold in range(len(done), n_folds)]
        rest.insert(0, partial(teach, turns, everything))  # It shares the threads too.
        classifier, *others = thread_map(operator.call, rest)
        calibration = Calibration.of(joined([*done, *others]), [one.n_occasions for one in folds[:n]])
        return cls(
            classes,
            samples,
            strangers,
            classifier,
            calibration,
            np.ones(n, bool),
            _worth_cutting_out(samples),
            turns,
        )

    def refitted(
        self, template: Any, classes: np.ndarray, samples: list[Samples], strangers: Strangers | None = None
    ) -> "Gallery":
        """All learned afresh. Queries that were cut out still are, while any class was."""
        fresh = Gallery.fit(template, classes, samples, strangers or self.strangers)
        return replace(
            fresh, cuts_out=fresh.cuts_out or (self.cuts_out and any(one.cut_out for one in samples))
        )

    def updated(
        self, template: Any, classes: np.ndarray, index: int, changed: Samples, n_added: int
    ) -> "Gallery":
        """The gallery after class `index` of `classes` was added, or grew by `n_added` vectors.

        While little is new, no other class changes: its scores and its threshold stay as they are.
        """
        is_new = len(classes) > len(self.classes)
        place = slice(index, index + (not is_new))
        samples, n_new = _with(self.samples, place, changed), self.n_new + n_added
        stale = n_new > _STALE_SHARE * sum(one.n_vectors for one in samples) or not self.calibration.bands
        classifier = self.classifier
        if stale or not isinstance(classifier, ClassSubspaces) or (is_new and self._may_be_turned(changed)):
            return self.refitted(template, classes, samples)
        bases = _with(classifier.bases, place, classifier.basis(changed.taught(self.turns)))
        lifts = _with(self.calibration.lifts, place, self._lift(classifier, changed, place))
        return replace(
            self,
            calibration=self.calibration._replace(lifts=np.array(lifts)),
            classes=classes,
            samples=samples,
            classifier=replace(classifier, bases=bases),
            calibrated=np.insert(self.calibrated, index, False) if is_new else self.calibrated,
            n_new=n_new,
        )

    def renamed(self, template: Any, labels: np.ndarray) -> "Gallery":
        """The same classes under other `labels`, in their new order."""
        order = np.argsort(labels, kind="stable")
        samples, classifier = [self.samples[i] for i in order], self.classifier
        if not isinstance(classifier, ClassSubspaces):
            return self.refitted(template, labels[order], samples)
        classifier = replace(
            classifier, bases=[classifier.bases[i] for i in order] + classifier.bases[len(order) :]
        )
        return replace(
            self,
            classes=labels[order],
            samples=samples,
            classifier=classifier,
            calibrated=self.calibrated[order],
            calibration=self.calibration._replace(lifts=self.calibration.lifts[order]),
        )

    @property
    def n_features(self) -> int:
        return self.samples[0].vectors.length

    @cached_property
    def least_extent(self) -> float:
        """The size in its picture of the smallest object that stood on a bench, or 0."""
        records = [record for one in self.samples for record in one.records.values()]
        return min(
            (one.extent for one in records if one.extent and one.basis != Basis.backdrop.name), default=0.0
        )

    def suited(self, embedder: Embedder) -> Embedder:
        """The embedder for queries. It knows the benches, and cuts objects out only if training did."""
        return replace(embedder, isolate=embedder.isolate and self.cuts_out, benches=self.benches)

    @cached_property
    def benches(self) -> Benches | None:
        return _benches_of(self.samples)

    def scores(self, queries: Sequence[np.ndarray]) -> np.ndarray:
        """A query that shows nothing scores 0."""
        scores, (asked, sets) = np.zeros((len(queries), len(self.classes))), self._shown(queries)
        if asked:
            distinct = [views[self.classifier.distinct(views)] for views in sets]
            scores[asked] = self.classifier.scores(distinct)[:, : len(self.classes)]
        return scores

    def judge(
        self, queries: Sequence[np.ndarray], false_reject_rate: float, held: np.ndarray | None = None
    ) -> Verdicts:
        """`held` has the class that each query was last given, or −1. It is kept through a near thing."""
        n, n_classes, (asked, sets) = len(queries), len(self.classes), self._shown(queries)
        verdicts = Verdicts(
            np.zeros((n, n_classes)),
            np.zeros((n, n_classes)),
            np.zeros(n, int),
            np.zeros(n, bool),
            np.zeros(n),
        )
        if not asked:
            return verdicts
        measures = measure(self.classifier, sets, [(i, 0, len(views)) for i, views in enumerate(sets)])
        scores, held = (
            measures.scores[:, :n_classes],
            np.full(len(asked), -1) if held is None else held[asked],
        )
        kept = (held >= 0) & (scores[np.arange(len(asked)), held] >= _HELD_SCORE * scores.max(axis=1))
        evidence = measures.evidence(self.calibrated, np.where(kept, held, scores.argmax(axis=1)))
        known = self.calibration.known(evidence, false_reject_rate)
        if kept.any():
            known |= kept & self.calibration.known(evidence, _HELD_RATE * false_reject_rate)
        parts = (
            scores,
            measures.fits[:, :n_classes],
            evidence.best,
            known,
            self.calibration.confidence(evidence),
        )
        for whole, part in zip(verdicts, parts, strict=True):
            whole[asked] = part
        return verdicts

    def matches(
        self, queries: Sequence[np.ndarray], false_reject_rate: float, held: Sequence[Label | None] = ()
    ) -> list[Match]:
        labels, matches = self.classes.tolist(), []
        codes = np.array([labels.index(label) if label in labels else -1 for label in held]) if held else None
        for vectors, scores, _, best, known, confidence in zip(
            queries, *self.judge(queries, false_reject_rate, codes), strict=True
        ):
            order = np.argsort(-scores, kind="stable")
            ranking = list(zip(self.classes[order].tolist(), scores[order].tolist(), strict=True))
            n_views = int(vectors.any(axis=1).sum())
            matches.append(Match(labels[best] if known else None, float(confidence), ranking, n_views))
        return matches

    def repeats(self, view: np.ndarray, other: np.ndarray) -> bool:
        """Whether two vectors are so alike that the second tells nothing new."""
        if np.array_equal(view, other) or not (view.any() and other.any()):
            return np.array_equal(view, other)
        return len(self.classifier.distinct(self.classifier.transform([np.array([view, other])])[0])) == 1

    def _shown(self, queries: Sequence[np.ndarray]) -> tuple[list[int], list[np.ndarray]]:
        """The queries that show something, and their transformed views."""
        shown = {i: kept for i, vectors in enumerate(queries) if len(kept := vectors[vectors.any(axis=1)])}
        return list(shown), self.classifier.transform(list(shown.values())) if shown else []

    def _lift(self, classifier: ClassSubspaces, changed: Samples, place: slice) -> float:
        """The calibration's lift for a class, which is tried among its nearest rivals alone."""
        scores = self.scores([changed.views()])[0] * self.calibrated
        scores[place] = 0
        rivals = [classifier.bases[i] for i in np.argsort(-scores)[:_N_NEAREST] if scores[i]]

        def teach(parts: list[Samples]) -> Classifier:
            return replace(classifier, bases=[classifier.basis(parts[0].taught(self.turns)), *rivals])

        (folds,) = deal([changed])
        trials = list(thread_map(partial(try_out, teach, [folds], folds.n_folds), range(folds.n_folds)))
        return self.calibration.lift_of(joined(trials), len(rivals), folds.n_occasions)

    def _may_be_turned(self, new: Samples) -> bool:
        """Whether a new class may be a known one at another angle, which turned copies would hide."""
        return self.turns and bool(self.judge(new.by_set(copies=False), 0.2).known.any())


def suited(embedder: Embedder, samples: Sequence[Samples]) -> Embedder:
    """As `Gallery.suited`, before there is a gallery."""
    return replace(
        embedder, isolate=embedder.isolate and _worth_cutting_out(samples), benches=_benches_of(samples)
    )


def _n_folds(samples: Sequence[Samples]) -> int:
    """A large model gets enough held-out queries from fewer."""
    n_views = sum(one.n_views for one in samples)
    return 1 if n_views > 10_000 else 2 if n_views > 3000 or len(samples) > 20 else N_FOLDS


def _benches_of(samples: Sequence[Samples]) -> Benches | None:
    seen = [bench for one in samples for record in one.records.values() for bench in record.benches]
    return Benches(seen) if seen else None


def _worth_cutting_out(samples: Sequence[Samples]) -> bool:
    """A few cut-out classes would attract every cut-out query, whereas all classes know whole views."""
    return sum(one.cut_out for one in samples) >= _CUT_OUT_SHARE * len(samples)


def _with(items: Any, place: slice, item: Any) -> list[Any]:
    return [*items[: place.start], item, *items[place.stop :]]
