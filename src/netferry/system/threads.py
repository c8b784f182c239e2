"""Work that runs beside the caller's, in order and in bounded memory. Codecs and runtimes release Python's lock."""

import os
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import TypeVar

T = TypeVar("T")


def processors() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Pool:
    """Runs jobs in the caller's context. Leaving it cancels those that wait, and an interrupt stops the others."""

    def __init__(self, workers: int) -> None:
        self._executor = ThreadPoolExecutor(workers)
        self.is_left = False
        self.stops: list[Callable[[], None]] = []

    def submit(self, job: Callable[[], T]) -> Future[T]:
        context = copy_context()
        context.run(_own_pool.set, self)
        return self._executor.submit(context.run, job)

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.is_left = True
        try:
            # An error waits for the jobs, as stopping a child process loses the models that others have in it.
            self._executor.shutdown(wait=kind is not KeyboardInterrupt, cancel_futures=True)
        finally:
            self._stop_jobs()
        self._executor.shutdown()

    def _stop_jobs(self) -> None:
        """Again and again, as a job may not yet have started what is to be stopped."""
        while stops := self.stops.copy():
            for stop in stops:
                stop()
            time.sleep(0.01)


_own_pool: ContextVar[Pool | None] = ContextVar("pool", default=None)


@contextmanager
def stopped_by(stop: Callable[[], None]) -> Iterator[None]:
    """For a wait that may be endless. An interrupt reaches only the main thread, which calls `stop` for a job."""
    if (pool := _own_pool.get()) is None:
        yield
        return
    pool.stops.append(stop)
    try:
        if pool.is_left:
            raise CancelledError
        yield
    finally:
        pool.stops.remove(stop)


def results(jobs: Iterable[Callable[[], T]], workers: int) -> Generator[T, None, None]:
    """What each job gives. The next few are under way while the caller has one."""
    started: deque[Future[T]] = deque()
    with Pool(workers) as pool:
        for job in jobs:
            started.append(pool.submit(job))
            if len(started) > workers + 1:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()


@contextmanager
def behind() -> Iterator[Callable[[Callable[[], object]], None]]:
    """Gives a function that hands a job to another thread. A later call, or the block's end, raises a job's error."""
    started: deque[Future[object]] = deque()
    with Pool(1) as pool:

        def hand_over(job: Callable[[], object]) -> None:
            if len(started) > 1:
                started.popleft().result()
            started.append(pool.submit(job))

        yield hand_over
        for each in started:
            each.result()
