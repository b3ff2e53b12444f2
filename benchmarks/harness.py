"""Timing side by side.

A benchmark module has `rows(data: Path | None, scratch: Path) -> Iterator[Row]`, where `data` is the
folder of public data sets if there is one. It makes each row with `compare`.
"""

import os
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from typing import NamedTuple

from threadpoolctl import threadpool_limits

Job = Callable[[], object]

AHEAD_OF_PEER = 2.0
NEAR_LIMIT = 1.5
_BUDGET = 0.5  # seconds of repeats for each contender


class Row(NamedTuple):
    task: str
    interface: str  # "estimator", "class" or "command"
    size: str
    threads: int
    seconds: float
    peak_bytes: int
    peer: tuple[str, float] | None
    limit: tuple[str, float] | None
    ahead: float = AHEAD_OF_PEER  # Some tasks have a target of their own.
    near: float = NEAR_LIMIT

    @property
    def met(self) -> bool:
        ahead = self.peer is not None and self.peer[1] >= self.ahead * self.seconds
        return ahead or (self.limit is not None and self.seconds <= self.near * self.limit[1])


class Command:
    """A job in a new Python process, start-up included: `Command("-m", "foveal", "info", path)`."""

    def __init__(self, *arguments: object) -> None:
        self.arguments = [sys.executable, *map(str, arguments)]
        self.peak_bytes = 0

    def __call__(self) -> None:
        # The process reports on itself: the figure from wait4 starts at its parent's size.
        with subprocess.Popen(
            [*self.arguments[:1], "-c", _MEASURED, *self.arguments[1:]],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            messages = process.communicate()[1]
        if process.returncode:
            raise RuntimeError(f"{self.arguments} failed:\n{messages}")
        self.peak_bytes = 1024 * int(messages.split()[-1])


_MEASURED = """
import atexit, os, runpy, sys
peak = lambda: open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
atexit.register(lambda: print(peak(), file=sys.stderr))
mode, target, *rest = sys.argv[1:] if sys.argv[1] in ("-m", "-c") else ["", *sys.argv[1:]]
sys.argv = [target, *rest]
sys.path.insert(0, "" if mode else os.path.dirname(target))
if mode == "-c":
    exec(target)
else:
    (runpy.run_module if mode else runpy.run_path)(target, run_name="__main__")
"""


def foveal(*arguments: object) -> Command:
    return Command("-m", "foveal", *arguments)


def compare(
    task: str,
    interface: str,
    size: str,
    job: Job,
    *,
    peer: tuple[str, Job] | None = None,
    limit: tuple[str, Job] | None = None,
    threads: int = 1,
) -> Row:
    """Time Foveal's `job` in turns with a named peer and limit, all on the same number of cores."""
    others = [other for other in (peer, limit) if other]
    with cores(threads):
        peak = peak_bytes(job)  # This run also warms the caches.
        seconds, *rest = best_times([job, *(other[1] for other in others)])
    timed = iter((name, best) for (name, _), best in zip(others, rest, strict=True))
    return Row(task, interface, size, threads, seconds, peak, peer and next(timed), limit and next(timed))


def two_cores(task: str, size: str, job: Job) -> Row:
    """A job on two cores, against itself on one."""
    best = {1: float("inf"), 2: float("inf")}
    for n in (1, 2, 1, 2):
        with cores(n):
            best[n] = min(best[n], *best_times([job]))
    with cores(2):
        return Row(task, "class", size, 2, best[2], peak_bytes(job), ("one core", best[1]), None, ahead=1.7)


def best_times(jobs: list[Job]) -> list[float]:
    """The best time of each job. They take turns, so that a slow spell of the machine hits all alike."""
    times: list[list[float]] = [[] for _ in jobs]
    for turn in range(200):
        for job, taken in zip(jobs, times, strict=True):
            if sum(taken) < (8 * _BUDGET if turn < 3 else _BUDGET):
                start = time.perf_counter()
                job()
                taken.append(time.perf_counter() - start)
    return [min(taken) for taken in times]


def peak_bytes(job: Job) -> int:
    """A command's peak resident size, or the most that a function's arrays and objects take at once."""
    if isinstance(job, Command):
        job()
        return job.peak_bytes
    job()
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


class cores:
    """Hold this process, its libraries and the commands that it starts to `n` cores."""

    def __init__(self, n: int) -> None:
        self.n = n

    def __enter__(self) -> None:
        self.allowed = os.sched_getaffinity(0)
        os.sched_setaffinity(0, sorted(self.allowed)[-self.n :])
        self.limits = threadpool_limits(self.n)
        self._set_libraries(self.n)

    def __exit__(self, *error: object) -> None:
        self.limits.restore_original_limits()
        os.sched_setaffinity(0, self.allowed)

    @staticmethod
    def _set_libraries(n: int) -> None:
        if cv2 := sys.modules.get("cv2"):
            cv2.setNumThreads(n)
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(n)
