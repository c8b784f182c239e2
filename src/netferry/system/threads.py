"""Work that runs beside the caller's, in order and in bounded memory. Codecs and runtimes release Python's lock."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import TypeVar

T = TypeVar("T")


def processors() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _pool(workers: int) -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(workers)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def results(jobs: Iterable[Callable[[], T]], workers: int) -> Generator[T, None, None]:
    """What each job gives. The next few are under way while the caller has one."""
    started: deque[Future[T]] = deque()
    with _pool(workers) as pool:
        for job in jobs:
            started.append(pool.submit(copy_context().run, job))
            if len(started) > workers + 1:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()


@contextmanager
def behind() -> Iterator[Callable[[Callable[[], object]], None]]:
    """Gives a function that hands a job to another thread. A later call, or the block's end, raises a job's error."""
    started: deque[Future[object]] = deque()
    with _pool(1) as pool:

        def hand_over(job: Callable[[], object]) -> None:
            if len(started) > 1:
                started.popleft().result()
            started.append(pool.submit(copy_context().run, job))

        yield hand_over
        for each in started:
            each.result()
