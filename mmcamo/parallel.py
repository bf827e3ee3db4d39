"""Work spread over cores, with results in order and bounded memory."""

import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from typing import TypeVar

import cv2

T = TypeVar("T")
R = TypeVar("R")

_MOST_PROCESSES_ON_WINDOWS = 61  # ProcessPoolExecutor refuses more there


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(
    work: Callable[[T], R],
    items: Iterable[T],
    jobs: int | None = None,
    ahead: int | None = None,
    start: Callable[[], None] | None = None,
) -> Iterator[R]:
    jobs = jobs or cores()
    return _in_order(ThreadPoolExecutor(jobs, initializer=start), work, items, ahead or 4 * jobs)


def in_processes(work: Callable[[T], R], items: Iterable[T], jobs: int | None = None) -> Iterator[R]:
    jobs, threads = jobs or cores(), cv2.getNumThreads()
    if sys.platform == "win32":
        jobs = min(jobs, _MOST_PROCESSES_ON_WINDOWS)
    # Before forking: a child that inherits OpenCV's running thread pool waits for its threads for ever.
    cv2.setNumThreads(1)
    try:
        if jobs == 1:
            yield from map(work, items)
        else:
            yield from _in_order(ProcessPoolExecutor(jobs, initializer=_start_worker), work, items, 4 * jobs)
    finally:
        cv2.setNumThreads(threads)


def _start_worker() -> None:
    cv2.setNumThreads(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer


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
