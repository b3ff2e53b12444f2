"""All that a recognizer has learned, and its verdicts on sets of vectors."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from foveal.foreground.benches import Benches
from foveal.numerics.stages import stage
from foveal.numerics.threads import thread_map
from foveal.objects.calibration import Calibration, Trials
from foveal.objects.classifiers import Classifier, ClassSubspaces, prepared
from foveal.objects.embedder import Embedder
from foveal.objects.match import Match
from foveal.objects.samples import N_FOLDS, Samples
from foveal.objects.trials import better, joined, measure, try_out

_STALE_SHARE = 1 / 3  # of the vectors may be newer than the whitening
_CUT_OUT_SHARE = 1 / 3


class Verdicts(NamedTuple):
    scores: np.ndarray  # (queries, classes)
    known: np.ndarray
    confidence: np.ndarray


@stage("gallery")
@dataclass(frozen=True)
class Gallery:
    """There are `samples` for each of the sorted `classes`.

    cuts_out: enough classes were freed of their backgrounds for queries to be freed too.
    turns: the classifier learned from the turned copies too.
    n_new: the vectors added since all was last fitted.
    """

    classes: np.ndarray
    samples: list[Samples]
    classifier: Classifier
    calibration: Calibration
    cuts_out: bool = False
    turns: bool = False
    n_new: int = 0

    @classmethod
    def fit(cls, template: Any, classes: np.ndarray, samples: list[Samples]) -> "Gallery":
        """Without a `template`, the classifier is the default one."""
        n_views = sum(one.n_views for one in samples)
        n_folds = N_FOLDS if n_views <= 3000 else 2 if n_views <= 10_000 else 1
        n_folds = min(n_folds, max(one.n_parts for one in samples))
        fold = partial(try_out, partial(prepared, template), n_folds=n_folds)
        taught, turns, done = [one.take(turned=False) for one in samples], False, list[Trials | None]()
        if any(one.turned.any() for one in samples):
            jobs = [partial(fold, option, i) for option in (samples, taught) for i in range(min(n_folds, 2))]
            both = list(thread_map(operator.call, jobs))
            with_turns, without = both[: len(both) // 2], both[len(both) // 2 :]
            turns = better(joined(with_turns), joined(without))
            taught, done = (samples, with_turns) if turns else (taught, without)
        rest: list[Callable[[], Any]] = [partial(fold, taught, i) for i in range(len(done), n_folds)]
        rest.insert(0, lambda: prepared(template, taught).taught(taught))  # It shares the threads too.
        classifier, *others = thread_map(operator.call, rest)
        calibration = Calibration.of(joined([*done, *others]), samples)
        return cls(classes, samples, classifier, calibration, _worth_cutting_out(samples), turns)

    def updated(
        self, template: Any, classes: np.ndarray, index: int, changed: Samples, n_added: int
    ) -> "Gallery":
        """The gallery after class `index` of `classes` was added, or grew by `n_added` vectors.

        While little is new, no other class changes: its scores and its threshold stay as they are.
        """
        place = slice(index, index + (len(classes) == len(self.classes)))
        samples, n_new = _with(self.samples, place, changed), self.n_new + n_added
        stale = n_new > _STALE_SHARE * sum(one.n_vectors for one in samples) or not self.calibration.n_groups
        classifier = self.classifier
        if stale or not isinstance(classifier, ClassSubspaces) or self._may_be_turned(changed, place):
            fresh = Gallery.fit(template, classes, samples)
            return replace(fresh, cuts_out=fresh.cuts_out or self.cuts_out)
        taught = changed.take(turned=self.turns)
        trials = joined(
            list(
                thread_map(
                    partial(try_out, lambda _: classifier, [taught], n_folds=changed.n_parts),
                    range(changed.n_parts),
                )
            )
        )
        levels = _with(self.calibration.levels, place, self.calibration.level_of(trials, changed.n_sets == 1))
        return Gallery(
            classes,
            samples,
            replace(classifier, bases=_with(classifier.bases, place, classifier.basis(taught))),
            self.calibration._replace(levels=np.array(levels)),
            self.cuts_out,
            self.turns,
            n_new,
        )

    @property
    def n_features(self) -> int:
        return self.samples[0].vectors.length

    def suited(self, embedder: Embedder) -> Embedder:
        """The embedder for queries. It knows the benches, and cuts objects out only if training did."""
        return replace(embedder, isolate=embedder.isolate and self.cuts_out, benches=self._benches)

    @cached_property
    def _benches(self) -> Benches | None:
        seen = [one.benches for one in self.samples if one.benches is not None]
        return Benches(np.concatenate(seen)) if seen else None

    def scores(self, queries: Sequence[np.ndarray]) -> np.ndarray:
        """A query that shows nothing scores 0."""
        scores, (asked, sets) = np.zeros((len(queries), len(self.classes))), self._shown(queries)
        if asked:
            scores[asked] = self.classifier.scores(sets)
        return scores

    def judge(self, queries: Sequence[np.ndarray], false_reject_rate: float) -> Verdicts:
        n, (asked, sets) = len(queries), self._shown(queries)
        verdicts = Verdicts(np.zeros((n, len(self.classes))), np.zeros(n, bool), np.zeros(n))
        if asked:
            runs = [(i, 0, len(views)) for i, views in enumerate(sets)]
            scores, fits, spreads = measure(self.classifier, sets, runs)
            best = scores.argmax(axis=1)
            ratios = self.calibration.ratio(fits[np.arange(len(best)), best], best)
            verdicts.scores[asked] = scores
            verdicts.known[asked] = ratios >= self.calibration.thresholds(spreads, false_reject_rate)
            verdicts.confidence[asked] = self.calibration.confidence(ratios, scores)
        return verdicts

    def matches(self, queries: Sequence[np.ndarray], false_reject_rate: float) -> list[Match]:
        matches = []
        for vectors, scores, known, confidence in zip(
            queries, *self.judge(queries, false_reject_rate), strict=True
        ):
            order = np.argsort(-scores, kind="stable")
            ranking = list(zip(self.classes[order].tolist(), scores[order].tolist(), strict=True))
            n_views = int(vectors.any(axis=1).sum())
            matches.append(Match(ranking[0][0] if known else None, float(confidence), ranking, n_views))
        return matches

    def _shown(self, queries: Sequence[np.ndarray]) -> tuple[list[int], list[np.ndarray]]:
        """The queries that show something, and their transformed views."""
        shown = {i: kept for i, vectors in enumerate(queries) if len(kept := vectors[vectors.any(axis=1)])}
        return list(shown), self.classifier.transform(list(shown.values())) if shown else []

    def _may_be_turned(self, changed: Samples, place: slice) -> bool:
        """Whether a new class may be a known one at another angle, which turned copies would hide."""
        if not self.turns or place.stop > place.start:
            return False
        return bool(self.judge(changed.by_set(copies=False), 0.5).known.any())


def _worth_cutting_out(samples: Sequence[Samples]) -> bool:
    """A few cut-out classes would attract every cut-out query, whereas all classes know whole views."""
    return sum(one.cut_out for one in samples) >= _CUT_OUT_SHARE * len(samples)


def _with(items: Any, place: slice, item: Any) -> list[Any]:
    return [*items[: place.start], item, *items[place.stop :]]
