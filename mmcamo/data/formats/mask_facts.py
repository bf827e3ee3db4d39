"""Look at one mask: its kind, which follows from its set of values, and statistics, which can only stop a run."""

from enum import Enum
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from mmcamo.data.formats import mask_files
from mmcamo.data.formats.mask_files import CLEAR, NOISE, MaskFile, Storage, as_grey, channels, fades_to_black
from mmcamo.support.errors import first_few
from mmcamo.support.files import file_version

LARGEST_ID = 48  # of those beside which white is void
_MOST_LEVELS = 256  # that are remembered of one mask


class Kind(Enum):
    """The values are what `check` says."""

    EMPTY = ""
    TWO_VALUES = "0 and one value"
    IDS = "ids"
    IDS_AND_VOID = "ids, with 255 ignored"
    GREY_LEVELS = "grey levels, object above 128"
    COLOURS = "colours on black"
    SOFT_COLOURS = "soft colours on black"


CUT_AT_128 = (Kind.GREY_LEVELS, Kind.SOFT_COLOURS)  # in the other kinds, every value but 0 is object


def kind_of(mask: MaskFile, values: np.ndarray) -> Kind:
    """The table of forms. `values` are those that the mask holds, in rising order."""
    not_0 = values[values != 0]
    if not len(not_0):
        return Kind.EMPTY
    if mask.storage == "colours":
        return Kind.SOFT_COLOURS if mask.lossy or fades_to_black(values) else Kind.COLOURS
    if mask.storage == "palette":
        return Kind.IDS_AND_VOID if len(not_0) > 1 and not_0[-1] == 255 else Kind.IDS
    if mask.lossy or mask.storage == "fractions":
        return Kind.GREY_LEVELS
    if len(not_0) == 1:
        return Kind.TWO_VALUES
    if mask.storage == "grey" and not_0[-1] == mask.white and not_0[-2] <= LARGEST_ID:
        return Kind.IDS_AND_VOID
    return Kind.IDS if not_0[-1] * 255 // mask.white <= 128 else Kind.GREY_LEVELS


class Level(NamedTuple):
    """One value of a mask. In a soft mask it is that of a flat region, and stands for the values near it too."""

    value: int
    colour: int | None  # the other way in which a user may name it
    is_number: bool
    grey: int = 0  # from 0 to 255; for a colour, its brightest channel
    share: float = 0  # of the pixels
    border: float = 0  # share of the border
    solid: bool = False  # whether it fills a region, rather than only fringes and specks

    @classmethod
    def of(cls, mask: MaskFile, value: int, *statistics: Any) -> "Level":
        if mask.storage == "colours":
            return cls(value, value, False, *statistics)
        if mask.storage == "palette" and mask.colours is not None:
            return cls(value, int(mask.colours[value]), True, *statistics)
        return cls(value, value * 0x010101 if 0 <= value <= 255 else None, True, *statistics)

    def __str__(self) -> str:
        return str(self.value) if self.is_number else "transparent" if self.value == CLEAR else f"#{self.value:06x}"


class MaskFacts(NamedTuple):
    path: Path | None  # None for an array
    shape: tuple[int, int]
    storage: Storage
    kind: Kind
    white: int
    soft: bool  # whether smoothing or compression has left values between the ones that were meant
    crowding: float  # share of the pixels near the three commonest greys: high in a mask, low in a photo
    levels: tuple[Level, ...]  # in rising order
    painted: tuple[Level, ...]  # the colours of an alpha mask, if they are few
    pages: int
    rotated: bool

    @property
    def is_photo(self) -> bool:
        return self.crowding < 0.35

    @property
    def objects(self) -> list[Level]:
        if self.kind in CUT_AT_128:
            return [level for level in self.levels if level.grey > (NOISE if self.storage == "colours" else 128)]
        return [level for level in self.levels[: -1 if self.kind == Kind.IDS_AND_VOID else None] if level.value]

    @property
    def object_at_border(self) -> float:
        return sum(level.border for level in self.objects)

    def describe_values(self) -> str:
        largest = sorted(self.painted or self.levels, key=lambda level: -level.share)
        shown = [f"{level} ({level.share:.1%} of the pixels, {level.border:.0%} of the border)" for level in largest]
        return "" if self.is_photo else f"It holds {'soft edges around ' if self.soft else ''}{first_few(shown, 6)}."


def inspect_mask(path: Path) -> MaskFacts:
    return _inspect_version(*file_version(path))


@lru_cache(maxsize=1 << 17)  # a run builds several datasets from the same files
def _inspect_version(path: Path, *version: int) -> MaskFacts:
    return mask_facts(mask_files.load_mask(path), path)


def looks_like_mask(path: Path) -> bool:
    """Whether a picture is a mask and not a photo. Raises UserError if it cannot be read."""
    facts = mask_facts(mask_files.decode_mask(path, at_least=(256, 256)))
    return not facts.soft or (facts.crowding > 0.7 and sum(level.solid for level in facts.levels) <= 3)


def mask_facts(mask: MaskFile, path: Path | None = None) -> MaskFacts:
    values, counts = value_counts(mask.values)
    kind, soft = kind_of(mask, values), is_soft(mask, values, counts)
    painted: tuple[Level, ...] = ()
    if mask.storage == "alpha":
        paint = mask_files.painted_colours(mask)
        if len(np.unique(paint.values[::4, ::4])) <= 64:
            painted = _levels(paint, *value_counts(paint.values), soft=False)
    height, width = mask.values.shape
    crowding, levels = _crowding(mask) if soft else 1.0, _levels(mask, values, counts, soft)
    return MaskFacts(
        path, (height, width), mask.storage, kind, mask.white, soft, crowding, levels, painted, mask.pages, mask.rotated
    )


def value_counts(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if values.dtype != np.uint8 or not values.size:
        return np.unique(values, return_counts=True)
    if mask_files.has_one_value_beside_0(values):  # the usual mask, and a histogram's slowest case
        filled = np.count_nonzero(values)
        histogram = np.bincount([0, values.max()], [values.size - filled, filled])
    else:
        histogram = cv2.calcHist([values.reshape(1, -1)], [0], None, [256], [0, 256]).ravel()
    return np.flatnonzero(histogram), histogram[histogram > 0]


def is_soft(mask: MaskFile, values: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the file is lossy, or most of its values occur only as thin fringes. Small ids may well be thin."""
    if mask.lossy or len(values) <= 3 or (values[-1] <= LARGEST_ID and mask.storage == "grey"):
        return mask.lossy and bool(values.any())
    fringe, fringe_counts = value_counts(mask.values[~_is_flat(mask, side=2)])
    totals = counts[np.searchsorted(values, fringe)]
    thin = np.count_nonzero((fringe != 0) & (fringe_counts > 0.8 * totals))
    return bool(thin > 2 and 2 * thin > len(fringe))


def meant_values(mask: MaskFile, values: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """For each value of a soft mask, the nearest value of a flat region. And those regions' values."""
    flat, counts = value_counts(mask.values[_is_flat(mask, side=5, tolerance=8 if mask.lossy else 0)])
    points = _as_points(mask, flat)
    # Soft edges have a few flat spots too, on the ridges of thin parts.
    least = max(6, 0.01 * counts[points.max(axis=1) > NOISE].sum())
    solid: list[int] = []
    while counts.sum() >= least and len(solid) < 16:
        near = np.abs(points - points[counts.argmax()]).max(axis=1) <= NOISE
        if counts[near].sum() >= least:
            solid.append(int(flat[counts.argmax()]))
        flat, points, counts = flat[~near], points[~near], counts[~near]

    # A thin object has no flat region, and nor has the background of a close-up.
    centres, points = list(solid), _as_points(mask, values)
    brightness = points.max(axis=1)
    for extreme in (brightness.argmin(), brightness.argmax()):
        is_apart = (np.abs(brightness[np.isin(values, centres)] - brightness[extreme]) > 2.5 * NOISE).all()
        if is_apart and (len(centres) < 2 or mask.storage != "colours"):
            centres.append(int(values[extreme]))
    distances = [np.abs(points - centre).max(axis=1) for centre in _as_points(mask, np.array(centres))]
    return np.array(centres)[np.argmin(distances, axis=0)], solid


def _levels(mask: MaskFile, values: np.ndarray, counts: np.ndarray, soft: bool) -> tuple[Level, ...]:
    if soft:
        meant, solid = meant_values(mask, values)
    elif np.count_nonzero(values) > 1:
        meant, solid = values, value_counts(mask.values[_is_flat(mask, side=3)])[0].tolist()
    else:
        meant, solid = values, values.tolist()
    levels, positions = np.unique(meant, return_inverse=True)
    border = np.concatenate([mask.values[0], mask.values[-1], mask.values[:, 0], mask.values[:, -1]])
    on_border = np.bincount(positions[np.searchsorted(values, border)], minlength=len(levels)) / len(border)
    shares, greys = np.bincount(positions, counts) / mask.values.size, _as_points(mask, levels).max(axis=1)
    rows = list(zip(levels.tolist(), greys.tolist(), shares.tolist(), on_border.tolist(), strict=True))
    largest = sorted(rows, key=lambda row: row[2])[-_MOST_LEVELS:]
    return tuple(Level.of(mask, *row, row[0] in solid) for row in sorted(largest))


def _as_points(mask: MaskFile, values: np.ndarray) -> np.ndarray:
    """(N, 3) for colours and (N, 1) for numbers, on a scale of 255."""
    return (
        channels(values).astype(int) if mask.storage == "colours" else values[:, None].astype(int) * 255 // mask.white
    )


def _is_flat(mask: MaskFile, side: int, tolerance: int = 0) -> np.ndarray:
    """The pixels around which a square of this side holds one value, give or take the tolerance."""
    if tolerance and mask.storage == "colours":
        plane = channels(mask.values)
    else:
        plane = mask.values if mask.values.dtype == np.uint8 else mask.values.astype(np.float32)
    spread = cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, np.ones((side, side), np.uint8))
    return (spread.max(axis=2) if spread.ndim == 3 else spread) <= tolerance


def _crowding(mask: MaskFile) -> float:
    grey = cv2.cvtColor(channels(mask.values), cv2.COLOR_RGB2GRAY) if mask.storage == "colours" else as_grey(mask)
    shares = cv2.calcHist([grey], [0], None, [256], [0, 256]).ravel() / grey.size
    crowded = 0.0
    for _ in range(3):
        start = int(np.convolve(shares, np.ones(9), "valid").argmax())
        crowded += shares[start : start + 9].sum()
        shares[start : start + 9] = 0
    return float(crowded)
