"""Work spread over cores, with results in order and bounded memory.

It runs on threads, since decoders, NumPy and OpenCV release the GIL. Never fork for it: a child inherits every lock
that another thread holds at that moment, OpenCV's among them, and then waits for ever.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

import cv2

T = TypeVar("T")
R = TypeVar("R")
_CHOSEN_CORES: ContextVar[int | None] = ContextVar("cores", default=None)


def cores() -> int:
    if chosen := _CHOSEN_CORES.get():
        return chosen
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def using_cores(count: int | None) -> Iterator[None]:
    """Within this, work that is spread over all cores takes this many, and OpenCV adds no threads of its own."""
    token = _CHOSEN_CORES.set(count)
    try:
        with opencv_on_one_core():
            yield
    finally:
        _CHOSEN_CORES.reset(token)


def in_threads(
    work: Callable[[T], R],
    items: Iterable[T],
    jobs: int | None = None,
    ahead: int | None = None,
    start: Callable[[], None] | None = None,
) -> Iterator[R]:
    """Like Executor.map, but takes in only `ahead` items beyond the one awaited. `start` runs first in each thread."""
    jobs = jobs or cores()
    ahead = ahead or 4 * jobs
    thread_ids: list[int] = []

    def start_thread() -> None:
        thread_ids.append(threading.get_native_id())
        if start:
            start()

    pool = ThreadPoolExecutor(jobs, initializer=start_thread)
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
        _wait_until_gone(thread_ids)


def _wait_until_gone(thread_ids: list[int]) -> None:
    """Before Python 3.13, a joined thread may still hold OpenCV's lock, and on Linux a data loader may fork next."""
    deadline = time.monotonic() + 5
    while any(Path(f"/proc/self/task/{each}").exists() for each in thread_ids) and time.monotonic() < deadline:
        time.sleep(0.0001)


@contextmanager
def opencv_on_one_core() -> Iterator[None]:
    """For work that has a thread on each core already."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(threads)
