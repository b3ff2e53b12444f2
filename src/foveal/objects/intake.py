"""A recognizer's way in: view sets or precomputed arrays, as vectors."""

import copy
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from foveal.embedding.background import empty_scene
from foveal.embedding.looks import Looks, Need
from foveal.embedding.sets import embed_sets, name_of
from foveal.embedding.views import Embedder
from foveal.embedding.workers import Progress
from foveal.errors import FovealError, OnError, report
from foveal.features import Pixels
from foveal.features.benches import Benches
from foveal.objects.match import Label
from foveal.subspace.sets import as_set, encode_labels


class Intake:
    """Made from a recognizer's settings. With precomputed features it has no `embedder`."""

    def __init__(self, features: Any, crop: Any, background: Any, isolate: bool | None) -> None:
        self.settings = features, crop, background, isolate
        self.scene = None if background is None else empty_scene(background)
        self.embedder = None
        if isinstance(features, str) and features == "precomputed":
            return
        if isinstance(features, type) or not hasattr(features, "transform"):
            raise FovealError(
                f"features must be such as Pixels() or Backbone(), or 'precomputed'; got {features!r}."
            )
        if isolate is None:
            isolate = background is not None or not isinstance(features, Pixels)
        self.embedder = Embedder(features, crop, isolate)
        if self.scene:
            self.embedder = replace(self.embedder, empty=self.embedder.prepare(self.scene))

    def knowing(self, benches: Benches | None) -> "Intake":
        """The same, for queries to a model that has seen these benches."""
        intake = copy.copy(self)
        intake.embedder = self.embedder and replace(self.embedder, benches=benches)
        return intake

    def image_embedder(self) -> Embedder:
        if self.embedder is None:
            raise FovealError("This recognizer takes precomputed vectors, so it cannot look at images.")
        return self.embedder

    def looks(
        self,
        sets: Iterable[Any],
        need: Need,
        n_features: int | None,
        channel_order: str,
        n_jobs: int | None,
        on_error: OnError | None = None,
        progress: Progress | None = None,
    ) -> Iterator[tuple[int, Looks]]:
        """The position and the vectors of each set that can be used."""
        _require_list(sets)
        if self.embedder:
            found = embed_sets(self.embedder, sets, need, channel_order, n_jobs, on_error)
        else:
            found = self._precomputed(sets, n_features, need is Need.ALL, on_error)
        for position, looks in enumerate(found):
            if progress:
                progress(1)
            if looks:
                yield position, looks

    def _precomputed(
        self, sets: Iterable[Any], n_features: int | None, keep: bool, on_error: OnError | None
    ) -> Iterator[Looks | None]:
        for index, views in enumerate(sets):
            try:
                if isinstance(views, str | os.PathLike):
                    self.image_embedder()
                if isinstance(views, Iterator) or getattr(views, "ndim", None) == 1:
                    views = np.atleast_2d(list(views))
                vectors = as_set(views, name_of(views, index), n_features)
                if vectors.dtype != np.float32:  # Checked again, since not every number fits.
                    with np.errstate(over="ignore"):
                        vectors = as_set(vectors.astype(np.float32), name_of(views, index))
            except FovealError as error:
                report(error, on_error)
                yield None
            else:
                n_features = vectors.shape[1]
                yield Looks(vectors.copy() if keep else vectors)


def labelled(sets: Iterable[Any], labels: Iterable[Label]) -> tuple[list[Any], np.ndarray, np.ndarray]:
    """The sets as a list, the sorted classes, and each set's index among them."""
    _require_list(sets)
    listed = [list(views) if isinstance(views, Iterator) else views for views in sets]
    return listed, *encode_labels(labels, len(listed))


def _require_list(sets: Any) -> None:
    if isinstance(sets, str | os.PathLike) or not isinstance(sets, Iterable):
        raise FovealError(
            f"Give a list of view sets, not {sets!r:.80}. `read_objects` finds a folder's sets and labels."
        )
