"""Many view sets as vectors: in order, a set to a thread or worker, and in flat memory."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from foveal.embedding.looks import Looks, Need
from foveal.embedding.views import Embedder
from foveal.embedding.workers import active_client, anchored, spread
from foveal.errors import FovealError, OnError, report
from foveal.io.files import UnreadableFile
from foveal.numerics.threads import n_threads


def name_of(views: Any, index: int) -> str:
    return os.fspath(views) if isinstance(views, str | os.PathLike) else f"Set {index}"


def embed_sets(
    embedder: Embedder,
    sets: Iterable[Any],
    need: Need,
    channel_order: str = "rgb",
    n_jobs: int | None = None,
    on_error: OnError | None = None,
) -> Iterator[Looks | None]:
    """With `on_error`, what cannot be used is passed to it and left out; a set with nothing left is None."""
    threads = n_threads(n_jobs)
    work = partial(_embed, embedder, need, channel_order, on_error is not None)
    jobs = enumerate(map(anchored, sets))
    head = list(islice(jobs, 2 * threads))
    if len(head) < 2 * threads and active_client() is None:  # Too few to go round, so each is shared out.
        results: Iterator[Any] = map(partial(work, threads), head)
    else:
        results = spread(partial(work, 1), chain(head, jobs), n_jobs)
    for looks, errors in results:
        for error in errors:
            report(error, on_error)
        yield looks


def _embed(
    embedder: Embedder, need: Need, channel_order: str, skip: bool, threads: int, job: tuple[int, Any]
) -> tuple[Looks | None, list[Any]]:
    name, errors = name_of(job[1], job[0]), list[Any]()
    try:
        looks = embedder.embed(job[1], need, channel_order, threads, errors if skip else None)
    except FovealError as error:
        flat = isinstance(job[1], np.ndarray) and job[1].ndim == 2 and job[1].dtype.kind == "f"
        hint = " If these are embeddings, pass features='precomputed'." if flat else ""
        return None, [error if isinstance(error, UnreadableFile) else FovealError(f"{name}: {error}{hint}")]
    if looks and looks.whole is not None and not looks.whole.any():
        return None, [*errors, FovealError(f"{name} is all black. Check its images and masks.")]
    if looks is None and not errors:
        return None, [FovealError(f"{name} is empty: the crop finds nothing in any view.")]
    return looks, errors
