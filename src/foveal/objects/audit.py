"""Which training pictures are probably mislabelled."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from foveal.errors import FovealError
from foveal.numerics.threads import thread_map
from foveal.objects.classifiers import Classifier, trained
from foveal.objects.collecting import Collected
from foveal.objects.embedder import Views
from foveal.objects.folds import deal
from foveal.objects.gallery import Gallery
from foveal.objects.match import Label
from foveal.objects.sets import view_name


class Suspect(NamedTuple):
    """A picture, its `label`, and the other class that it is `likelier` to show.

    `suspicion` is that class's share of the two scores: above 0.5, the picture fits it better than its own.
    """

    source: str
    label: Label
    likelier: Label
    suspicion: float


def audit(
    template: Any,
    gallery: Gallery,
    collected: Sequence[Collected],
    sets: Sequence[Any],
    codes: np.ndarray,
    described: Iterable[tuple[int, Views]],
) -> list[Suspect]:
    """Each `described` view, asked of a classifier that lacks it and its neighbours; the worst first."""
    if len(gallery.classes) < 2:
        raise FovealError("An audit compares classes, and there is only one. Give two or more.")
    folds, labels = deal(gallery.samples), gallery.classes.tolist()

    def without(fold: int) -> Classifier:
        return trained(
            template, [one.samples.take(one.split(fold)[0]).taught(gallery.turns) for one in folds]
        )

    classifiers = list(thread_map(without, range(max(1, *(one.n_folds for one in folds)))))
    kept = defaultdict(list)  # The place and the fold of each view that training kept, by its set.
    for one, (_, sources, _) in zip(folds, collected, strict=True):
        numbers = np.argmax([one.split(fold)[1] for fold in range(len(classifiers))], axis=0)
        for (position, place), fold in zip(filter(None, sources), numbers, strict=True):
            kept[position].append((place, fold))
    suspects = []
    for position, views in described:
        if position not in kept:  # It repeats another set.
            continue
        (places, numbers), code = np.array(kept[position]).T, codes[position]
        nearest = numbers[np.abs(views.places[:, None] - places).argmin(axis=1)]
        for fold, classifier in enumerate(classifiers):
            if len(rows := np.flatnonzero((nearest == fold) & views.vectors.any(axis=1))):
                all_scores = classifier.scores(classifier.transform(list(views.vectors[rows, None])))
                for place, scores in zip(views.places[rows].tolist(), all_scores, strict=True):
                    rival = int(np.where(np.arange(len(labels)) == code, -1, scores).argmax())
                    suspicion = float(scores[rival] / max(scores[rival] + scores[code], 1e-12))
                    suspects.append(
                        Suspect(
                            view_name(sets[position], position, place), labels[code], labels[rival], suspicion
                        )
                    )
    return sorted(suspects, key=lambda suspect: -suspect.suspicion)
