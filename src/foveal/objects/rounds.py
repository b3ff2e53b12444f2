"""What an evaluation trains on and asks: one round on test sets, or several of cross-validation."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from foveal.errors import FovealError
from foveal.objects.collecting import Collected
from foveal.objects.embedder import Views
from foveal.objects.folds import deal
from foveal.objects.gallery import Gallery
from foveal.objects.match import Label
from foveal.objects.samples import Samples
from foveal.objects.sets import name_of
from foveal.objects.strangers import Strangers

NOTHING_READ = "There is nothing to test on: no set could be read."

_log = logging.getLogger("foveal")


class Case(NamedTuple):
    """A labelled set, with the `vectors` and the `places` of the views that are asked about.

    `position` is the set's among the caller's. With `same_occasion`, other views of its occasion were taught.
    """

    source: str
    position: int
    views: Any
    label: Label
    vectors: np.ndarray
    places: np.ndarray
    same_occasion: bool = False


class Round(NamedTuple):
    gallery: Gallery
    queries: list[Case]


def unseen(
    gallery: Gallery, sets: Sequence[Any], labels: Sequence[Label], described: Iterable[tuple[int, Views]]
) -> list[Case] | None:
    """The sets without what the gallery was trained on, or None if that is most of them."""
    taught, cases, n_sets = dict(zip(gallery.classes.tolist(), gallery.samples, strict=True)), [], 0
    for i, views in described:
        n_sets += 1
        if (new := _new_views(views, taught.get(labels[i]))).any():
            cases.append(
                Case(name_of(sets[i], i), i, sets[i], labels[i], views.vectors[new], views.places[new])
            )
    if not n_sets:
        raise FovealError(NOTHING_READ)
    if len(cases) < n_sets / 2:
        _log.warning("The recognizer was trained on these sets, so its settings are cross-validated on them.")
        return None
    if len(cases) < n_sets:
        _log.warning(f"Left out {n_sets - len(cases)} sets that the recognizer was trained on.")
    return cases


def _new_views(views: Views, samples: Samples | None) -> np.ndarray:
    if samples is None:
        return np.ones(len(views.vectors), bool)
    seen = samples.twins(views.vectors, np.array(views.fingerprints)).any(axis=1)
    # Of a large class only a sample is kept, and the views between those were training's neighbours.
    sampled = not samples.complete and seen.any()
    return np.logical_and(~seen, not sampled and seen.sum() <= views.vectors.any(axis=1).sum() / 2)


def cross_validation(
    template: Any,
    classes: np.ndarray,
    collected: Sequence[Collected],
    strangers: Strangers,
    sets: Sequence[Any],
) -> Iterator[Round]:
    """Each picture is asked about once, of a gallery that lacks its occasion or else its neighbours."""
    folds = deal([one.samples for one in collected])
    for fold in range(max(one.n_folds for one in folds)):
        taught, queries = [], list[Case]()
        for label, one, own in zip(classes.tolist(), collected, folds, strict=True):
            train, held = own.split(fold)
            taught.append(one.samples.take(train))
            queries += (
                case._replace(same_occasion=own.n_occasions < 2) for case in _cases(label, one, held, sets)
            )
        if queries:
            yield Round(Gallery.fit(template, classes, taught, strangers), queries)


def _cases(label: Label, collected: Collected, held: np.ndarray, sets: Sequence[Any]) -> Iterator[Case]:
    vectors, is_run = collected.samples.views(), collected.samples.n_sets == 1
    views = [(*source, row) for row, source in enumerate(collected.sources) if source and held[row]]
    for position, members in groupby(views, lambda view: view[0]):
        _, places, rows = np.array(list(members)).T
        run = f", views {places[0] + 1}-{places[-1] + 1}" if is_run else ""
        yield Case(
            name_of(sets[position], position) + run, position, sets[position], label, vectors[rows], places
        )
