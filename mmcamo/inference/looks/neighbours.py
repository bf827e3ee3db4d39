"""The pictures that a photo is compared with: the others of its burst, or nearby frames of its clip."""

import os
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from mmcamo.data.images.photos import read_image
from mmcamo.data.images.taken import time_taken
from mmcamo.data.options import ValueRange
from mmcamo.inference.looks.motion import SKETCH_SIDE, sketch
from mmcamo.support.errors import UserError

T = TypeVar("T")
BURST_SECONDS = 10
_FRAMES_APART = 3  # the very next frame shows too little of a slow animal's movement


class Neighbours(NamedTuple):
    """Sketches of a photo and of those near it in time."""

    own: np.ndarray
    others: list[np.ndarray]


def in_burst(path: Path, value_range: ValueRange | None) -> Neighbours | None:
    """Up to two photos that lie beside this one in its folder, and were taken within seconds of it.

    The folder decides, not the command line, so a photo's result is the same however it is given.
    """
    if (taken := _time(_version(path))) is None:
        return None
    try:
        names = _names(_version(path.parent), path.suffix.lower())
    except OSError:  # a folder may let its files be read but not listed
        return None
    place = bisect_left(names, path.name)
    others: list[np.ndarray] = []
    for index in (place - 1, place + 1, place - 2, place + 2):
        if 0 <= index < len(names) and len(others) < 2:
            try:
                other = _version(path.with_name(names[index]))
                if (time := _time(other)) and abs((time - taken).total_seconds()) <= BURST_SECONDS:
                    others.append(_sketch(other, value_range))
            except (OSError, UserError):
                continue  # it is reported when its own turn comes
    return Neighbours(_sketch(_version(path), value_range), others) if others else None


def in_clip(frames: Iterable[T], pixels_of: Callable[[T], np.ndarray]) -> Iterator[tuple[T, Neighbours]]:
    """Each frame in order, with one a little before it and one a little after."""
    ahead: deque[tuple[T, np.ndarray]] = deque()
    behind: deque[np.ndarray] = deque(maxlen=_FRAMES_APART)

    def take_next() -> tuple[T, Neighbours]:
        frame, own = ahead.popleft()
        others = [behind[0]] if behind else []
        if ahead:
            others.append(ahead[-1][1])
        behind.append(own)
        return frame, Neighbours(own, others)

    for frame in frames:
        ahead.append((frame, sketch(pixels_of(frame))))
        if len(ahead) > _FRAMES_APART:
            yield take_next()
    while ahead:
        yield take_next()


class _Version(NamedTuple):
    """A key for the caches below that changes when the file or folder does."""

    path: Path
    stamp: tuple[int, ...]


def _version(path: Path) -> _Version:
    status = path.stat()
    return _Version(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=4)
def _names(folder: _Version, suffix: str) -> list[str]:
    with os.scandir(folder.path) as entries:
        names = (entry.name for entry in entries if entry.is_file())
        return sorted(name for name in names if name.lower().endswith(suffix) and not name.startswith("._"))


@lru_cache(maxsize=64)
def _time(photo: _Version) -> datetime | None:
    return time_taken(photo.path)


@lru_cache(maxsize=32)
def _sketch(photo: _Version, value_range: ValueRange | None) -> np.ndarray:
    return sketch(read_image(photo.path, (SKETCH_SIDE // 2,) * 2, value_range))
