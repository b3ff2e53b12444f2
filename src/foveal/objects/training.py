"""From labelled view sets to the samples of each class."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby, islice
from typing import Any

import numpy as np

from foveal.errors import FovealError
from foveal.features import Pixels
from foveal.numerics.workers import shared_out
from foveal.objects.collecting import Collected, Collection
from foveal.objects.duplicates import shared
from foveal.objects.embedder import Embedder, Views
from foveal.objects.samples import Samples
from foveal.objects.sets import name_of, short_name, view_name

_N_NAMED = 10

_log = logging.getLogger("foveal")


def collect(
    described: Iterable[tuple[int, Views]],
    sets: Sequence[Any],
    codes: np.ndarray,
    occasions: Sequence[str],
    embedder: Embedder | None,
    max_views: int,
    n_jobs: int | None,
    known: Samples | None = None,
) -> dict[int, Collected]:
    """The samples of each class that has a usable set. `described` brings one class after another.

    When sets are added to one class, `known` is what it had.
    """

    def collections() -> Iterator[tuple[int, Collection]]:
        for code, members in groupby(described, lambda pair: int(codes[pair[0]])):
            collection = Collection(
                max_views, known, bool(embedder and isinstance(embedder.features, Pixels))
            )
            for position, views in members:
                if not views.vectors.any():
                    name = name_of(sets[position], position)
                    raise FovealError(f"{name} shows only the empty scene. Record the object in it.")
                collection.add(position, views, short_name(sets[position]), occasions[position])
            yield code, collection

    finish = partial(_finish, embedder)
    return dict(
        shared_out(finish, collections(), n_jobs) if embedder else map(partial(finish, 1), collections())
    )


def report_shared(
    classes: np.ndarray, samples: Sequence[Samples], new: Mapping[int, Collected], sets: Sequence[Any]
) -> None:
    """Name the pictures among the `new` classes' that stand under two labels."""

    def named(code: int, view: int) -> str:
        source = new[code].sources[view] if code in new else None
        name = view_name(sets[source[0]], *source) if source else "an earlier picture"
        return f"{name} as {classes[code].item()!r}"

    pairs = shared([one.fingerprints for one in samples], list(new))
    for code, view, other, other_view in islice(pairs, _N_NAMED):
        _log.warning(f"One picture has two labels: {named(other, other_view)}, and {named(code, view)}.")
    if n_more := sum(1 for _ in pairs):
        _log.warning(f"{n_more} more picture(s) have two labels.")


def _finish(embedder: Embedder | None, threads: int, job: tuple[int, Collection]) -> tuple[int, Collected]:
    return job[0], job[1].finish(embedder, threads)
