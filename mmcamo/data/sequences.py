"""Tell folders of video frames from folders of separate photos."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from mmcamo.data.discovery import words
from mmcamo.data.fingerprints import file_hash
from mmcamo.data.images.photos import read_image
from mmcamo.data.images.taken import time_taken
from mmcamo.data.sets import Sample
from mmcamo.support.errors import UserError
from mmcamo.support.files import file_version

LONGEST_PAUSE = timedelta(seconds=60)  # between two photos of one burst
_LEAST_SIMILARITY = 0.8


def clip_of(name: str) -> str | None:
    """The clip that a frame was cut from, if its name says so: dive2_frame_0041, or Roboflow's dive2_mp4-41."""
    match = re.fullmatch(r"(.*[^/])[-_ .](frame|mp4|avi|mov)[-_ ]?\d+", name, re.IGNORECASE)
    return match[1] if match else None


def time_of(sample: Sample) -> datetime | None:
    return time_taken(sample.image) if sample.image else None


def is_sequence(samples: Sequence[Sample], folder_names: Sequence[str]) -> bool:
    """Frames are numbered, and either the names say so or neighbours are near copies. Their own times outrank both."""
    stems = [sample.name.rpartition("/")[2] for sample in samples]
    patterns = {re.sub(r"\d+", "0", stem) for stem in stems}
    if len(samples) < 2 or len(patterns) > 1 or "0" not in patterns.pop() or samples[0].benchmark:
        return False
    in_order = sorted(samples, key=lambda sample: [int(number) for number in re.findall(r"\d{1,18}", sample.name)])
    # The photos of a fixed camera are numbered and alike too, but show many separate visits.
    first, last = time_of(in_order[0]), time_of(in_order[-1])
    if first and last and abs(last - first) > LONGEST_PAUSE * (len(samples) - 1):
        return False
    if len({sample.outlines.burst for sample in samples if sample.outlines}) > 1 or len(set(map(clip_of, stems))) > 1:
        return False
    if any(word in words.SEQUENCE_WORDS for name in (*folder_names, stems[0]) for word in words.words_in(name)):
        return True
    if min(stems) in ("00000", "000000"):  # as the video benchmarks count
        return True
    photos = [sample.image for sample in in_order if sample.image]
    starts = sorted({(len(photos) - 2) * step // 2 for step in range(3)}) if len(photos) > 1 else []
    alike = [_are_near_copies(photos[start], photos[start + 1]) for start in starts]
    return 2 * sum(alike) > len(alike)


def with_sequences(samples: Sequence[Sample], folder_names: Sequence[str]) -> tuple[Sample, ...]:
    """The samples, with those marked whose subfolder is a sequence."""
    groups = defaultdict(list)
    for sample in samples:
        groups[sample.name.rpartition("/")[0]].append(sample)
    marked = {name for name, group in groups.items() if name and is_sequence(group, [*folder_names, *name.split("/")])}
    return tuple(
        replace(sample, sequence=folder) if (folder := sample.name.rpartition("/")[0]) in marked else sample
        for sample in samples
    )


def _are_near_copies(first: Path, second: Path) -> bool:
    try:
        similarity = float(_thumbnail(*file_version(first)) @ _thumbnail(*file_version(second)))
    except UserError:  # reported when the set is opened
        return False
    return similarity > _LEAST_SIMILARITY and file_hash(first) != file_hash(second)


@lru_cache(maxsize=1 << 14)
def _thumbnail(path: Path, *version: int) -> np.ndarray:
    """A unit vector of the photo's detail, without the broad light and shade that one camera gives every photo."""
    grey = cv2.cvtColor(read_image(path, (64, 64)), cv2.COLOR_RGB2GRAY)
    small = cv2.resize(grey, (24, 24), interpolation=cv2.INTER_AREA).astype(np.float32)
    detail = (small - cv2.GaussianBlur(small, (0, 0), 4)).ravel()
    return detail / max(float(np.linalg.norm(detail)), 1e-6)
