"""Several photos at once, each in a lane of its own."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from queue import SimpleQueue
from typing import TypeVar

from mmcamo.inference.backends import Backend
from mmcamo.support.parallel import in_threads

Lane = TypeVar("Lane")
T = TypeVar("T")
R = TypeVar("R")


def in_lanes(lanes: Sequence[Lane], work: Callable[[Lane, T], R], items: Iterable[T]) -> Iterator[R]:
    """Each item takes whichever lane is free. The results come in order."""
    if len(lanes) == 1:
        return (work(lanes[0], item) for item in items)
    free: SimpleQueue[Lane] = SimpleQueue()
    for lane in lanes:
        free.put(lane)

    def in_a_free_lane(item: T) -> R:
        lane = free.get()
        try:
            return work(lane, item)
        finally:
            free.put(lane)

    return in_threads(in_a_free_lane, items, jobs=len(lanes), ahead=len(lanes))


def in_lanes_of(backend: Backend, work: Callable[[Backend, T], R], items: Iterable[T]) -> Iterator[R]:
    """One item alone gets the whole backend, with all its cores."""
    items = iter(items)
    start = list(islice(items, 2))
    return in_lanes(backend.lanes if len(start) > 1 else [backend], work, chain(iter(start), items))
