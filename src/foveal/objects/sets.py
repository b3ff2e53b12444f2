"""Many view sets as vectors: in order, a set to a thread or worker, and in flat memory."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from foveal.errors import FovealError, OnError, report
from foveal.io.files import UnreadableFile
from foveal.io.media import anchored
from foveal.numerics.workers import shared_out
from foveal.objects.duplicates import hashed
from foveal.objects.embedder import Embedder, Views
from foveal.objects.match import Label
from foveal.subspace.sets import as_set, encode_labels

NO_IMAGES = "This recognizer takes precomputed vectors, so it cannot look at images."

Numbered = Iterable[tuple[int, Any]]  # View sets, with their positions among the caller's.


def name_of(views: Any, position: int) -> str:
    return os.fspath(views) if isinstance(views, str | os.PathLike) else f"Set {position}"


def numbered(sets: Any) -> Numbered:
    if isinstance(sets, str | os.PathLike) or not isinstance(sets, Iterable):
        raise FovealError(
            f"Give a list of view sets, not {sets!r:.80}. `read_objects` finds a folder's sets and labels."
        )
    return enumerate(sets)


def labelled(sets: Iterable[Any], labels: Iterable[Label]) -> tuple[list[Any], np.ndarray, np.ndarray]:
    """The sets as a list, the sorted classes, and each set's index among them."""
    listed = [list(views) if isinstance(views, Iterator) else views for _, views in numbered(sets)]
    return listed, *encode_labels(labels, len(listed))


def embedded(
    embedder: Embedder, sets: Numbered, channel_order: str, n_jobs: int | None, on_error: OnError | None
) -> Iterator[tuple[int, Views | None]]:
    """With `on_error`, what cannot be used is passed to it and left out; a set with nothing left is None."""
    work = partial(_embed, embedder, channel_order, on_error is not None)
    for position, views, errors in shared_out(work, ((i, anchored(views)) for i, views in sets), n_jobs):
        for error in errors:
            report(error, on_error)
        yield position, views


def precomputed(
    sets: Numbered, n_features: int | None, fingerprints: bool, on_error: OnError | None
) -> Iterator[tuple[int, Views | None]]:
    """As `embedded`, for sets that already are vectors."""
    for position, views in sets:
        try:
            vectors = _checked(views, name_of(views, position), n_features)
        except FovealError as error:
            report(error, on_error)
            yield position, None
        else:
            n_features, prints = vectors.shape[1], tuple(hashed(vectors)) if fingerprints else ()
            yield position, Views(vectors, np.arange(len(vectors)), fingerprints=prints)


def _checked(views: Any, name: str, n_features: int | None) -> np.ndarray:
    if isinstance(views, str | os.PathLike):
        raise FovealError(NO_IMAGES)
    if isinstance(views, Iterator) or getattr(views, "ndim", None) == 1:
        views = np.atleast_2d(list(views))
    vectors = as_set(views, name, n_features)
    if vectors.dtype == np.float32:
        return vectors
    with np.errstate(over="ignore"):
        return as_set(vectors.astype(np.float32), name)  # Checked again, since not every number fits.


def _embed(
    embedder: Embedder, channel_order: str, skip: bool, threads: int, job: tuple[int, Any]
) -> tuple[int, Views | None, list[Any]]:
    position, source = job
    name, errors = name_of(source, position), list[Any]()
    try:
        views = embedder.embed(source, channel_order, threads, errors if skip else None)
    except UnreadableFile as error:
        return position, None, [error]
    except FovealError as error:
        flat = isinstance(source, np.ndarray) and source.ndim == 2 and source.dtype.kind == "f"
        hint = " If these are embeddings, pass features='precomputed'." if flat else ""
        return position, None, [FovealError(f"{name}: {error}{hint}")]
    if views and not views.cut_out and not views.vectors.any():
        return position, None, [*errors, FovealError(f"{name} is all black. Check its images and masks.")]
    if views is None and not errors:
        return position, None, [FovealError(f"{name} is empty: the crop finds nothing in any view.")]
    return position, views, errors
