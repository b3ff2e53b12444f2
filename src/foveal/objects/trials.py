"""Asking a classifier about views that it was not taught."""

from collections.abc import Callable, Sequence

import numpy as np

from foveal.numerics.linalg import unit_rows
from foveal.numerics.sampling import evenly
from foveal.objects.calibration import Trials
from foveal.objects.classifiers import Classifier
from foveal.objects.samples import Samples

_FIT_VIEWS = 8
_QUERY_LENGTHS = (1, 6, 1_000_000)
_N_TRIALS = 480
_BLOCK = 64  # Trials compare with this many classes at most, which keeps training linear.

Run = tuple[int, int, int]  # A set, and where some of its views start and stop.


def try_out(
    prepare: Callable[[Sequence[Samples]], Classifier], classes: Sequence[Samples], fold: int, n_folds: int
) -> Trials | None:
    """Train without one fold and its copies, and ask with runs of its views."""
    splits = [one.trial(fold) for one in classes]
    if not any(held.any() for _, held in splits):
        return None
    taught = [one.take(train) for one, (train, _) in zip(classes, splits, strict=True)]
    classifier, blocks = prepare(taught), []
    per_class = int(np.clip(_N_TRIALS / n_folds / len(classes), 3, 24))
    for block in np.array_split(np.arange(len(classes)), -(-len(classes) // _BLOCK)):
        sets, runs, truth = list[np.ndarray](), list[Run](), list[int]()
        for code in block:
            if (held := splits[code][1]).any():
                own = classes[code].take(held).by_set(copies=False)
                runs += [(len(sets) + i, start, stop) for i, start, stop in _runs(own, per_class)]
                truth += [code] * (len(runs) - len(truth))
                sets += own
        if runs:
            model = classifier.taught([taught[code] for code in block])
            blocks.append(_trials(block, np.array(truth), *measure(model, model.transform(sets), runs)))
    return joined(blocks)


def measure(
    classifier: Classifier, sets: list[np.ndarray], runs: list[Run]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The scores, fits and spread of each run of transformed views. What runs share is scored once."""
    sampled = [
        [(i, at, at + 1) for at in (start + evenly(stop - start, _FIT_VIEWS)).tolist()]
        for i, start, stop in runs
    ]
    singles = [run for views in sampled for run in views]
    places = {run: place for place, run in enumerate(dict.fromkeys(runs + singles))}
    scores = classifier.scores([sets[i][start:stop] for i, start, stop in places])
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


def joined(parts: Sequence[Trials | None]) -> Trials | None:
    present = [part for part in parts if part]
    return Trials(*map(np.concatenate, zip(*present, strict=True))) if present else None


def better(trials: Trials | None, others: Trials | None) -> bool:
    """Whether the same queries fared better in `trials`: by their accuracy or, where luck may explain that,
    by how far their own class leads."""
    if trials is None or others is None:
        return False
    right, others_right = (one.leaders[:, 0] == one.truth for one in (trials, others))
    won, lost = np.count_nonzero(right > others_right), np.count_nonzero(right < others_right)
    if (won - lost) ** 2 > 4 * (won + lost):  # McNemar's test
        return bool(won > lost)
    return bool((trials.own_fit - trials.rival_fit).mean() > (others.own_fit - others.rival_fit).mean())


def _runs(sets: list[np.ndarray], count: int) -> list[Run]:
    """At most `count` runs of several lengths, which start evenly over the sets."""
    starts = [(i, start) for i, views in enumerate(sets) for start in range(len(views))]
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
