import itertools
import threading

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from foveal.errors import FovealError
from foveal.numerics.threads import chunks, n_threads, serial_blas, thread_map


def blas_threads(_=None):
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_results_keep_their_order_when_a_later_item_ends_first():
    second_done = threading.Event()

    def work(item):
        assert item != 0 or second_done.wait(30)
        second_done.set()
        return item * item

    assert list(thread_map(work, range(20), 2)) == [item * item for item in range(20)]


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_an_endless_source_is_read_only_a_little_ahead(n_jobs):
    source = itertools.count()
    results = thread_map(str, source, n_jobs)
    assert list(itertools.islice(results, 5)) == ["0", "1", "2", "3", "4"]
    results.close()
    assert next(source) < 20


def test_one_item_stays_on_the_callers_thread():
    assert list(thread_map(lambda _: threading.get_ident(), [0], 4)) == [threading.get_ident()]
    assert list(thread_map(str, [], 4)) == []


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_blas_is_serial_inside_and_restored_even_after_an_error(n_jobs):
    n_threads()  # Loads every BLAS.
    with threadpool_limits(2):
        before = blas_threads()
        assert list(thread_map(blas_threads, range(3), n_jobs)) == [{1}] * 3
        with pytest.raises(ZeroDivisionError):
            list(thread_map(lambda item: 1 / item, [2, 1, 0, 1], n_jobs))
        assert blas_threads() == before


def test_overlapping_holders_keep_blas_serial_until_the_last_one_leaves():
    n_threads()
    with threadpool_limits(2):
        before, first, second = blas_threads(), serial_blas(), serial_blas()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert blas_threads() == {1}
        assert blas_threads() == before


def test_the_number_of_threads():
    assert n_threads(5) == 5 and n_threads(-1000) == 1
    with threadpool_limits(1):
        assert n_threads() == 1
    for bad in (0, 1.5, "all"):
        with pytest.raises(FovealError, match="n_jobs"):
            n_threads(bad)


def test_chunks():
    assert list(chunks(iter(range(5)), 2)) == [[0, 1], [2, 3], [4]]
