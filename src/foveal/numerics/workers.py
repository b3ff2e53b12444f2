"""Where bulk work runs: on this machine's threads, or on the Dask cluster of the active client."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar

from foveal.errors import FovealError, import_extra
from foveal.numerics.threads import bounded_map, n_threads, serial_blas, thread_map

T = TypeVar("T")
R = TypeVar("R")
Progress = Callable[[int], None]  # Takes the number of items done since its last call.


def spread(function: Callable[[T], R], items: Iterable[T], n_jobs: int | None = None) -> Iterator[R]:
    """Yield `function(item)` for each item, in order and in bounded memory.

    For a cluster, `function` must be picklable; it is sent once, not with every item. Dask runs the
    work of a lost worker again, and each result is yielded once.
    """
    client = active_client()
    return thread_map(function, items, n_jobs) if client is None else _on_cluster(client, function, items)


def shared_out(function: Callable[[int, T], R], items: Iterable[T], n_jobs: int | None = None) -> Iterator[R]:
    """As `spread`, for a `function(threads, item)` that gets all threads when the items are few."""
    threads, items = n_threads(n_jobs), iter(items)
    head = list(islice(items, 2 * threads))
    if len(head) < 2 * threads and active_client() is None:
        return map(partial(function, threads), head)
    return spread(partial(function, 1), chain(head, items), threads)


def active_client() -> Any:
    """The caller's Dask client, if any. Code that already runs on a worker has none."""
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):
            distributed.get_worker()
            return None
        with suppress(ValueError):
            return distributed.default_client()
    return None


@contextmanager
def connected(scheduler: str | None) -> Iterator[None]:
    """Make the Dask scheduler at this address the active one; `None` keeps the work local."""
    if scheduler is None:
        yield
        return
    distributed = import_extra("distributed", "cluster", "Running on a cluster")
    try:
        client = distributed.Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise FovealError(f"No Dask scheduler answers at {scheduler}: {error}") from error
    with client:
        yield


def _on_cluster(client: Any, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    # A task, unlike scattered data, can be made again when the worker that holds it dies.
    shared = client.submit(_Parcel(function).open, pure=False)
    depth = 2 * sum(client.nthreads().values()) + 2
    submit = partial(client.get_executor(pure=False).submit, _run, shared)
    for parcel in bounded_map(submit, map(_Parcel, items), depth):
        yield parcel.open()


class _Parcel:
    """Hides a value from Dask, which would search lists and tuples for tasks and rebuild them."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def open(self) -> Any:
        return self.content


def _run(function: Callable[[Any], Any], item: _Parcel) -> _Parcel:
    with serial_blas():
        return _Parcel(function(item.open()))
