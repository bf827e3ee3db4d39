"""Work spread over cores, with results in order and bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(
    work: Callable[[T], R], items: Iterable[T], jobs: int | None = None, ahead: int | None = None
) -> Iterator[R]:
    jobs = jobs or cores()
    return _in_order(ThreadPoolExecutor(jobs), work, items, ahead or 4 * jobs)


def in_processes(work: Callable[[T], R], items: Iterable[T], jobs: int | None = None) -> Iterator[R]:
    jobs = jobs or cores()
    return map(work, items) if jobs == 1 else _in_order(ProcessPoolExecutor(jobs), work, items, 4 * jobs)


def _in_order(pool: Executor, work: Callable[[T], R], items: Iterable[T], ahead: int) -> Iterator[R]:
    # Executor.map would take in every item at once.
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
