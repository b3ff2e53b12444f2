"""Asking a classifier about views that it was not taught, as they are and as another day might show them."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from foveal.numerics.linalg import unit_rows
from foveal.numerics.sampling import evenly
from foveal.objects.classifiers import Classifier
from foveal.objects.evidence import Measures, Run, measure
from foveal.objects.folds import Folds
from foveal.objects.samples import Samples

QUERY_LENGTHS = (1, 3, 1_000_000)
_N_TRIALS, _MOST_ASKED = 1000, 128  # queries in all; classes in a fold
_DRIFT = 0.15  # of the way to another class, and of the distance to it in a random direction


class Trials(NamedTuple):
    """Held-out queries. A `truth` beyond the classes is a kind of strangers.

    band: the query's place in `QUERY_LENGTHS`.
    altered: it is made of probes.
    group: the same for queries from one set, or from one held-out part of a single set.
    """

    truth: np.ndarray
    band: np.ndarray
    altered: np.ndarray
    group: np.ndarray
    scores: np.ndarray
    fits: np.ndarray
    spreads: np.ndarray

    @property
    def measures(self) -> Measures:
        return Measures(self.scores, self.fits, self.spreads)

    def take(self, rows: np.ndarray) -> "Trials":
        return Trials(*(part[rows] for part in self))


def try_out(
    teach: Callable[[list[Samples]], Classifier], folds: Sequence[Folds], n_folds: int, fold: int
) -> Trials | None:
    """Train without one fold and its copies, and ask with runs of its views and of its probes."""
    splits = [one.split_by_looks(fold) for one in folds]
    asked = [code for code, (_, held) in enumerate(splits) if held.any()]
    if not asked:
        return None
    taught = [one.samples.take(train) for one, (train, _) in zip(folds, splits, strict=True)]
    # A sample of the classes is asked about, which keeps training linear. The strangers come last.
    asked = sorted({*(asked[i] for i in evenly(len(asked), _MOST_ASKED)), *asked[-2:]})
    count = int(np.clip(_N_TRIALS / n_folds / len(asked) / 2, 3, 24))
    sets, runs, facts = list[np.ndarray](), list[Run](), []
    for code in asked:
        held = folds[code].samples.take(splits[code][1])
        probes, probed = _probes(held, folds[code].samples, taught[code - 1])
        for altered, vectors, numbers in (False, held.views(), held.sets), (True, probes, probed):
            for band, start, stop in _runs(numbers, count):
                runs.append((len(sets), start, stop))
                facts.append((code, band, altered, hash((code, fold, int(numbers[start])))))
            sets += [vectors] if len(vectors) else []
    classifier = teach(taught)
    truth, band, altered, group = np.array(facts).T
    return Trials(truth, band, altered > 0, group, *measure(classifier, classifier.transform(sets), runs))


def joined(parts: Sequence[Trials | None]) -> Trials | None:
    present = [part for part in parts if part]
    return Trials(*map(np.concatenate, zip(*present, strict=True))) if present else None


def better(trials: Trials | None, others: Trials | None, n_classes: int) -> bool:
    """Whether the same views fared better in `trials`: by their accuracy or, where luck may explain that,
    by how far their own class leads."""
    if trials is None or others is None or not (real := ~trials.altered & (trials.truth < n_classes)).any():
        return False
    (right, lead), (others_right, others_lead) = (
        _outcomes(one.take(real), n_classes) for one in (trials, others)
    )
    won, lost = np.count_nonzero(right > others_right), np.count_nonzero(right < others_right)
    if (won - lost) ** 2 > 4 * (won + lost):  # McNemar's test
        return bool(won > lost)
    return lead > others_lead


def _outcomes(trials: Trials, n_classes: int) -> tuple[np.ndarray, float]:
    own = np.arange(n_classes) == trials.truth[:, None]
    fits = trials.fits[:, :n_classes]
    leads = fits[own] - np.where(own, 0, fits).max(axis=1)
    return trials.scores[:, :n_classes].argmax(axis=1) == trials.truth, float(leads.mean())


def _probes(held: Samples, whole: Samples, other: Samples) -> tuple[np.ndarray, np.ndarray]:
    """Where a class has no probes, as without pictures, its vectors are made to drift instead."""
    if len(whole.probes()[1]):
        return held.probes()
    views, rng = unit_rows(held.views()), np.random.default_rng(held.n_views)
    towards = unit_rows(other.views()[rng.integers(other.n_views, size=len(views))]) - views
    aside = unit_rows(rng.standard_normal(views.shape, np.float32)) * np.linalg.norm(towards, axis=1)[:, None]
    return views + np.float32(_DRIFT) * (towards + aside), held.sets


def _runs(sets: np.ndarray, count: int) -> Iterator[tuple[int, int, int]]:
    """The band, start and stop of about `count` runs of views, each within one of the ascending `sets`."""
    for band, length in enumerate(QUERY_LENGTHS):
        firsts, lasts = np.searchsorted(sets, sets), np.searchsorted(sets, sets, "right")
        starts = np.unique(np.maximum(np.minimum(np.arange(len(sets)), lasts - length), firsts))
        for start in starts[evenly(len(starts), max(count // 2, 1))].tolist():
            yield band, start, min(start + length, int(lasts[start]))
