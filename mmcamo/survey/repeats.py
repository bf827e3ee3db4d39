"""Finds that keep their place, shape and look over several events of one camera: leaves, stones and stumps.

An animal may rest for hours, or come back to one perch, so every rule here leans towards counting a find.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import timedelta
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from mmcamo.data import rle
from mmcamo.data.images.photos import read_image
from mmcamo.support.console import track
from mmcamo.support.errors import UserError
from mmcamo.survey.entries import Entry
from mmcamo.survey.events import Event
from mmcamo.survey.folder import SurveyFolder
from mmcamo.survey.store import Store

LEAST_EVENTS = 3
LEAST_SPAN = timedelta(hours=12)  # longer than a day's roost
LEAST_OVERLAP = 0.8  # IoU, of the boxes and of the masks
LEAST_SIMILARITY = 0.8  # correlation of the grey values, in the box and inside the outline
LEAST_TRACE = 0.6  # the same, where the model passed it over; bare ground under a flash reaches 0.5

_SIDE = 32  # pixels, at which looks are compared
_FLAT = 3  # grey levels; a surface that varies less has no pattern
_MOST_RIVALS = 12  # earlier things at one place with which a new find is compared
_MOST_GAPS = 8  # events between its sightings in which a thing is looked for


class Sighting(NamedTuple):
    entry: Entry
    number: int

    @property
    def key(self) -> str:
        return f"{self.entry.id} {self.number}"

    @property
    def box(self) -> Sequence[int]:
        return self.entry.finds[self.number - 1].box


class Look(NamedTuple):
    grey: np.ndarray
    by_night: bool  # infrared photos have no colour


def mark_repeats(events: Sequence[Event], store: Store, folder: SurveyFolder) -> None:
    """Sets `repeated` of the entries. Each find is compared once, so a run costs what its new photos cost."""
    cameras = defaultdict(list)
    for event in events:
        if photos := [each for each in event.entries if each.time and each.is_read and not each.source.video]:
            cameras[photos[0].camera].append(photos)
    judge, repeated = _Judge(store, folder), defaultdict(list)
    for visits in cameras.values():
        order = {photos[0].event: index for index, photos in enumerate(visits)}
        for thing in judge.things([entry for photos in visits for entry in photos]):
            seen = {order[each.entry.event] for each in thing}
            if len(seen) < LEAST_EVENTS:
                continue
            times = [each.entry.time for each in thing if each.entry.time]
            gaps = (visits[index][0] for index in range(min(seen), max(seen)) if index not in seen)
            if max(times) - min(times) >= LEAST_SPAN and judge.stays_between(thing[0], gaps):
                for each in thing:
                    repeated[each.entry.id].append(each.number)
    for entry in (entry for event in events for entry in event.entries):
        if (numbers := sorted(repeated.get(entry.id, []))) != list(entry.repeated):
            entry.repeated = numbers
            store.put("repeated", entry.id, numbers)


class _Judge:
    def __init__(self, store: Store, folder: SurveyFolder) -> None:
        self.store, self.folder = store, folder
        self.known = store.all("sightings")  # for a find, the first sighting of its thing; and see `stays_between`
        self._photo = lru_cache(2)(self._read_photo)
        self._firsts: dict[str, tuple[Look | None, np.ndarray]] = {}

    def things(self, entries: list[Entry]) -> list[list[Sighting]]:
        """The finds of one camera, grouped by what they show."""
        things: dict[str, list[Sighting]] = defaultdict(list)
        new: list[Sighting] = []
        for entry in entries:
            for number in range(1, len(entry.finds) + 1):
                sighting = Sighting(entry, number)
                (things[self.known[sighting.key]] if sighting.key in self.known else new).append(sighting)
        if not new:
            return list(things.values())
        keys, groups = list(things), list(things.values())
        boxes = np.zeros((len(groups) + len(new), 4))
        boxes[: len(groups)] = np.reshape([group[0].box for group in groups], (-1, 4))
        for sighting in track(new, "Comparing", len(new)):
            near = np.flatnonzero(_overlaps(boxes[: len(groups)], sighting.box) >= LEAST_OVERLAP).tolist()
            rivals = sorted(near, key=lambda index: (-len(groups[index]), -index))[:_MOST_RIVALS]
            index = next((each for each in rivals if self._is_same(groups[each][0], sighting)), len(groups))
            if index == len(groups):
                boxes[index] = sighting.box
                keys.append(sighting.key)
                groups.append([])
            groups[index].append(sighting)
            self.store.put("sightings", sighting.key, keys[index])
            self.store.commit(unless_recent=True)
        return groups

    def stays_between(self, first: Sighting, gaps: Iterable[Entry]) -> bool:
        """A leaf is still there when the model passes it over, while a perch is empty between a bird's visits."""
        traces = []
        for entry in islice(gaps, _MOST_GAPS):
            key = f"{first.key} in {entry.id}"
            if key not in self.known:
                (look, mask), there = self._first(first), self._look(entry, first.box)
                self.known[key] = False  # also if a picture is missing
                if look and there:
                    is_comparable = look.by_night == there.by_night
                    self.known[key] = _similarity(look, there, mask) >= LEAST_TRACE if is_comparable else None
                self.store.put("sightings", key, self.known[key])
            if self.known[key] is not None:
                traces.append(self.known[key])
        return traces.count(False) <= len(traces) // 4  # now and then an animal stands in front of it

    def _is_same(self, first: Sighting, other: Sighting) -> bool:
        (look, mask), other_look = self._first(first), self._look(other.entry, first.box)
        if not look or not other_look or _similarity(look, other_look, mask) < LEAST_SIMILARITY:
            return False
        other_mask = self._mask(other, first.box)
        return bool(np.sum(mask & other_mask) >= LEAST_OVERLAP * np.sum(mask | other_mask))

    def _first(self, sighting: Sighting) -> tuple[Look | None, np.ndarray]:
        if sighting.key not in self._firsts:
            self._firsts[sighting.key] = self._look(sighting.entry, sighting.box), self._mask(sighting, sighting.box)
        return self._firsts[sighting.key]

    def _read_photo(self, output: str) -> np.ndarray | None:
        try:
            return read_image(self.folder.reduced_copy(output))
        except UserError:
            return None

    def _look(self, entry: Entry, box: Sequence[int]) -> Look | None:
        if (photo := self._photo(entry.output)) is None:
            return None
        crop = _crop(photo, np.multiply(box, photo.shape[1] / entry.cells["width"]))
        by_night = bool(np.ptp(photo[::16, ::16], axis=2).mean() < 2)
        return Look(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY).astype(np.float32), by_night)

    def _mask(self, sighting: Sighting, box: Sequence[int]) -> np.ndarray:
        mask = rle.decode(self.store.masks(sighting.entry.source, sighting.entry.position)[sighting.number - 1])
        return _crop(mask.view(np.uint8), box) > 0


def _crop(pixels: np.ndarray, box: Sequence[float] | np.ndarray) -> np.ndarray:
    x, y = min(int(box[0]), pixels.shape[1] - 1), min(int(box[1]), pixels.shape[0] - 1)
    window = pixels[y : y + max(round(box[3]), 1), x : x + max(round(box[2]), 1)]
    return cv2.resize(window, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)


def _overlaps(boxes: np.ndarray, box: Sequence[int]) -> np.ndarray:
    starts, ends = np.maximum(boxes[:, :2], box[:2]), np.minimum(boxes[:, :2] + boxes[:, 2:], np.add(box[:2], box[2:]))
    shared = (ends - starts).clip(0).prod(axis=1)
    return shared / (boxes[:, 2] * boxes[:, 3] + box[2] * box[3] - shared)


def _similarity(first: Look, second: Look, mask: np.ndarray) -> float:
    """In the box, the outline decides. Inside the outline the pattern does, which tells two poses apart."""
    inside = cv2.erode(mask.view(np.uint8), np.ones((5, 5), np.uint8), borderValue=0) > 0
    parts = [np.ones_like(mask), inside] if inside.sum() >= 16 else [np.ones_like(mask)]
    return min(_correlation(first.grey[part], second.grey[part]) for part in parts)


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """It does not change with the light. Two plain surfaces are alike if they are about as bright."""
    if first.std() < _FLAT and second.std() < _FLAT:
        return float(abs(first.mean() - second.mean()) <= 0.25 * max(first.mean(), second.mean()))
    return float(np.mean((first - first.mean()) * (second - second.mean())) / max(first.std() * second.std(), 1e-6))
