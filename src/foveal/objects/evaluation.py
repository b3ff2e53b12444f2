"""How well a recognizer does, on new sets or by cross-validation."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from foveal.embedding.views import Embedder, Looks
from foveal.errors import FovealError
from foveal.features.framing import framed
from foveal.numerics.linalg import unit_rows
from foveal.numerics.metrics import equal_error_rate
from foveal.numerics.sampling import evenly
from foveal.objects.baselines import BASELINES
from foveal.objects.catalogue import Catalogue
from foveal.objects.match import Label
from foveal.objects.specimens import N_FOLDS, Specimen

_VIEW_COUNTS = (1, 2, 3, 5, 10, 20)
_RUNS_A_SET = 4
_N_MISTAKES, _N_PICTURES, _PICTURE_SIZE = 12, 6, 112


class Case(NamedTuple):
    """A labelled set; `rows` picks the views that are asked about, if not all."""

    source: str
    views: Any
    label: Label
    looks: Looks
    rows: np.ndarray | None = None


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
    by_views: accuracy on runs of each number of neighbouring views, with the background judged from the
        whole set.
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


class Round(NamedTuple):
    catalogue: Catalogue
    queries: list[Case]


def unseen(catalogue: Catalogue, classes: list[Label], cases: list[Case]) -> list[Case] | None:
    """The cases that the catalogue was not trained on, or None if it was trained on most."""
    specimens = dict(zip(classes, catalogue.specimens, strict=True))
    new = [
        case for case in cases if case.label not in specimens or not _holds(specimens[case.label], case.looks)
    ]
    log = logging.getLogger("foveal")
    if len(new) < len(cases) / 2:
        log.warning("The recognizer was trained on these sets, so its settings are cross-validated on them.")
        return None
    if len(new) < len(cases):
        log.warning(f"Left out {len(cases) - len(new)} sets that the recognizer was trained on.")
    return new


def _holds(specimen: Specimen, looks: Looks) -> bool:
    """Whether every kept view of one of the specimen's sets is among these."""
    views = unit_rows(np.asarray(looks.whole, np.float64))
    return any(
        (unit_rows(strand.astype(np.float64)) @ views.T).max(axis=1).min() > 1 - 1e-9
        for strand in specimen.strands(["whole"])
    )


def cross_validation(
    template: Any, classes: list[Label], cases: list[Case], max_views: int
) -> Iterator[Round]:
    members: dict[Label, list[Case]] = {label: [] for label in classes}
    for case in cases:
        members[case.label].append(case)
    specimens = [Specimen.of([case.looks for case in parts], 2**62) for parts in members.values()]
    for fold in range(min(max(one.n_parts for one in specimens), N_FOLDS)):
        trained, queries = [], []
        for specimen, parts in zip(specimens, members.values(), strict=True):
            train, held = specimen.fold(fold)
            trained.append(specimen.take(np.flatnonzero(train)).thinned(max_views))
            if fold >= specimen.n_parts or not held.any():
                continue
            if len(parts) > 1:
                queries += [parts[i] for i in np.unique(specimen.sets[held])]
            else:
                rows = np.flatnonzero(held)
                source = f"{parts[0].source}, views {rows[0] + 1}-{rows[-1] + 1}"
                queries.append(parts[0]._replace(source=source, looks=parts[0].looks.take(rows), rows=rows))
        if queries:
            yield Round(Catalogue.fit(template, trained), queries)


def evaluate(
    rounds: Iterator[Round] | Round,
    classes: list[Label],
    cases: list[Case],
    false_reject_rate: float,
    embedder: Embedder | None,
    channel_order: str,
) -> Evaluation:
    """One round is a test, and several are a cross-validation over `cases`."""
    index = {label: i for i, label in enumerate(classes)}
    asked: list[Case] = []
    outcomes: list[Outcome] = []
    pools, hits = [], dict[Any, list[bool]]()
    for catalogue, queries in [rounds] if isinstance(rounds, Round) else rounds:
        verdicts = catalogue.judge([case.looks for case in queries], false_reject_rate)
        best = verdicts.scores.argmax(axis=1)
        asked += queries
        for case, i, confidence, known in zip(
            queries, best, verdicts.confidence, verdicts.known, strict=True
        ):
            outcomes.append(Outcome(case.source, case.label, classes[i], float(confidence), bool(known)))
        truth = np.array([index.get(case.label, -1) for case in queries])
        if not (truth >= 0).any():
            continue
        looks, scores, truth = (
            [queries[i].looks for i in np.flatnonzero(truth >= 0)],
            verdicts.scores[truth >= 0],
            truth[truth >= 0],
        )
        pools.append((scores, truth[:, None] == np.arange(len(classes))))
        for name, predicted, wanted in _side_tests(catalogue, looks, truth):
            hits.setdefault(name, []).extend(predicted == wanted)
    if not pools:
        raise FovealError(
            "There is nothing to test on. Give sets of the model's classes, of two views or more."
        )
    scores, genuine = map(np.concatenate, zip(*pools, strict=True))
    familiar = [outcome for outcome in outcomes if outcome.truth in index]
    strangers = [outcome for outcome in outcomes if outcome.truth not in index]
    wrong = [
        i
        for i, outcome in enumerate(outcomes)
        if outcome.truth in index and outcome.predicted != outcome.truth
    ]
    confusions = Counter((outcomes[i].truth, outcomes[i].predicted) for i in wrong)
    examples = {case.label: case for case in reversed(cases)}
    n_sets = Counter(case.label for case in cases)
    return Evaluation(
        method="test sets" if isinstance(rounds, Round) else "cross-validation",
        classes=classes,
        single_set_classes=[] if isinstance(rounds, Round) else [c for c in classes if n_sets[c] == 1],
        accuracy=1 - len(wrong) / len(familiar),
        equal_error_rate=equal_error_rate(scores[genuine], scores[~genuine]) if len(classes) > 1 else None,
        lost=float(np.mean([not outcome.known for outcome in familiar])),
        stopped=float(np.mean([not outcome.known for outcome in strangers])) if strangers else None,
        by_views={count: float(np.mean(hits[count])) for count in _VIEW_COUNTS if count in hits},
        baselines={name: float(np.mean(hits[name])) for name in BASELINES},
        confusions=[(*pair, count) for pair, count in confusions.most_common()],
        outcomes=outcomes,
        mistakes=[
            Mistake(
                outcomes[i],
                _pictures(asked[i], embedder, channel_order),
                _pictures(examples.get(outcomes[i].predicted), embedder, channel_order),
            )
            for i in sorted(wrong, key=lambda i: -outcomes[i].confidence)[:_N_MISTAKES]
        ],
    )


def _side_tests(
    catalogue: Catalogue, queries: Sequence[Looks], truth: np.ndarray
) -> Iterator[tuple[str | int, np.ndarray, np.ndarray]]:
    """The predictions and the truth for each baseline, and for each number of views."""
    cut = len(catalogue.members) == len(catalogue.specimens) and all(q.shows("isolated") for q in queries)
    framing = "isolated" if cut else "whole"
    gallery = [list(specimen.strands([framing])) for specimen in catalogue.specimens]
    for name, baseline in BASELINES.items():
        yield name, baseline(gallery, [getattr(looks, framing) for looks in queries]), truth
    for count in _VIEW_COUNTS:
        runs = [
            (looks.take(np.arange(start, start + count)), label)
            for looks, label in zip(queries, truth, strict=True)
            for start in evenly(max(len(looks.best) - count + 1, 0), _RUNS_A_SET)
        ]
        if runs := [(run, label) for run, label in runs if run.shows("whole")]:
            yield (
                count,
                catalogue.scores([run for run, _ in runs]).argmax(axis=1),
                np.array([label for _, label in runs]),
            )


def _pictures(case: Case | None, embedder: Embedder | None, channel_order: str) -> list[np.ndarray]:
    if case is None or embedder is None or isinstance(case.views, Iterator):
        return []
    places, views = next(embedder.read(case.views, channel_order, 1, []))
    if case.rows is not None:
        views = [view for place, view in zip(places, views, strict=True) if place in case.rows]
    return [np.array(framed(views[i], _PICTURE_SIZE)) for i in evenly(len(views), _N_PICTURES)]
