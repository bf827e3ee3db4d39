"""What can be said about one mask picture without knowing what its values mean."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from mmcamo.data.formats.mask_files import (
    CLEAR,
    MOST_LEVELS,
    MaskFile,
    Storage,
    channels,
    colour_codes,
    load_mask,
    strength,
    value_counts,
)
from mmcamo.data.formats.mask_memory import masks

NOISE = 32  # how far compression moves a grey level


class Level(NamedTuple):
    """One value of a mask. In a soft mask, it is the value of a flat region."""

    number: int | None
    colour: int | None
    share: float  # of the pixels
    border: float  # share of the border
    solid: bool  # whether it fills a region, rather than only fringes and specks

    @property
    def value(self) -> int:
        return self.number if self.number is not None else self.colour or 0

    def __str__(self) -> str:
        if self.colour == CLEAR:
            return "transparent"
        return f"#{self.colour:06x}" if self.number is None else str(self.number)


class MaskFacts(NamedTuple):
    path: Path
    shape: tuple[int, int]
    storage: Storage
    soft: bool
    white: int
    levels: tuple[Level, ...]  # in rising order
    peak: int  # of `strength`
    crowding: float  # share of the pixels near the three commonest greys: a mask's crowd there, a photo's do not
    border_above_half: float  # share of the border whose strength is above 128
    painted: tuple[Level, ...]  # the colours of an alpha mask, if they are few
    pages: int
    rotated: bool

    @property
    def photo_like(self) -> bool:
        return self.crowding < 0.35


def mask_facts(mask: MaskFile) -> MaskFacts:
    peak, crowding, border_above_half = 0, 1.0, 0.0
    levels = _soft_levels(mask) if mask.soft else _exact_levels(mask.values, mask.storage, mask.colours)
    if mask.soft or mask.storage in ("grey", "alpha"):
        plane = strength(mask)
        peak, border_above_half = int(plane.max()), float((_border(plane) > 128).mean())
        if mask.soft:
            coloured = mask.storage == "colours"
            crowding = _crowding(cv2.cvtColor(channels(mask.values), cv2.COLOR_RGB2GRAY) if coloured else plane)
    painted: tuple[Level, ...] = ()
    if mask.storage == "alpha" and mask.colours is not None and len(np.unique(mask.colours[::4, ::4])) <= 64:
        painted = _exact_levels(mask.colours, "colours", None)
    shape = mask.values.shape[0], mask.values.shape[1]
    return MaskFacts(
        mask.path, shape, mask.storage, mask.soft, mask.white, levels, peak, crowding, border_above_half, painted,
        mask.pages, mask.rotated,
    )  # fmt: skip


def inspect_mask(path: Path) -> MaskFacts:
    return mask_facts(masks.load(path))


def looks_like_mask(path: Path) -> bool:
    """Whether a picture is a mask and not a photo. Raises UserError if it cannot be read."""
    facts = mask_facts(load_mask(path, reduced=True))
    if not facts.soft:
        return len(facts.levels) <= 256
    return not facts.photo_like and sum(level.solid for level in facts.levels) <= 3 and facts.crowding > 0.7


def _crowding(plane: np.ndarray) -> float:
    counts = cv2.calcHist([plane], [0], None, [256], [0, 256]).ravel() / plane.size
    crowded = 0.0
    for _ in range(3):
        start = int(np.convolve(counts, np.ones(9), "valid").argmax())
        crowded += counts[start : start + 9].sum()
        counts[start : start + 9] = 0
    return float(crowded)


def _border(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])


def _flat(values: np.ndarray, side: int, tolerance: int) -> np.ndarray:
    """The pixels around which a square of this side holds one value, give or take the tolerance."""
    plane = values if values.dtype == np.uint8 else values.astype(np.float64)
    spread = cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, np.ones((side, side), np.uint8))
    return (spread.max(axis=2) if spread.ndim == 3 else spread) <= tolerance


def _exact_levels(values: np.ndarray, storage: Storage, palette: np.ndarray | None) -> tuple[Level, ...]:
    present, counts = value_counts(values)
    if len(present) > MOST_LEVELS:
        kept = np.sort(np.argsort(-counts)[:MOST_LEVELS])
        present, counts = present[kept], counts[kept]
    usual = len(present) == 1 or (len(present) == 2 and present[0] == 0)
    solid = present if usual else value_counts(values[_flat(values, 3, 0)])[0]
    border = _border(values)
    on_border = dict(zip(*(each.tolist() for each in np.unique(border, return_counts=True)), strict=True))
    levels = []
    for value, count, is_solid in zip(present.tolist(), counts.tolist(), np.isin(present, solid), strict=True):
        number, colour = number_and_colour(value, storage, palette)
        levels.append(Level(number, colour, count / values.size, on_border.get(value, 0) / len(border), bool(is_solid)))
    return tuple(levels)


def number_and_colour(value: int, storage: Storage, palette: np.ndarray | None) -> tuple[int | None, int | None]:
    """The two ways in which a user may name a value."""
    if storage == "palette" and palette is not None:
        return value, int(palette[value])
    if storage == "colours":
        return None, value
    return value, value * 0x010101 if 0 <= value <= 255 else None


def flat_regions(mask: MaskFile) -> tuple[list[int], np.ndarray, list[bool]]:
    """The values that a soft mask was meant to have, each pixel's nearest among them, and which are solid."""
    pixels = channels(mask.values) if mask.storage == "colours" else strength(mask)[..., None]
    flat = pixels[_flat(pixels, 5, 8)]
    flat = flat[:: max(1, len(flat) // 20_000)].astype(np.int16)
    # Soft edges have flat spots too, on the ridges of thin parts.
    least = max(6.0, 0.01 * np.count_nonzero(flat.max(axis=1, initial=0) > NOISE))
    centres: list[np.ndarray] = []
    while len(flat) >= least and len(centres) < 16:
        found, counts = np.unique(colour_codes(flat) if mask.storage == "colours" else flat, return_counts=True)
        centre = channels(found[counts.argmax()]) if mask.storage == "colours" else found[[counts.argmax()]]
        near = np.abs(flat - centre).max(axis=1) <= NOISE
        if near.sum() >= least and (mask.storage == "colours" or _stands_out(pixels, int(centre[0]))):
            centres.append(centre.astype(np.int16))
        flat = flat[~near]
    solid = [True] * len(centres)
    # A thin object has no flat region, and nor has the background of a close-up.
    brightness = pixels.max(axis=2).ravel()
    for index in (brightness.argmin(), brightness.argmax()):
        extreme = pixels.reshape(len(brightness), -1)[index].astype(np.int16)
        apart = all(abs(extreme.max() - centre.max()) > 2.5 * NOISE for centre in centres)
        if apart and (len(centres) < 2 or mask.storage != "colours"):
            centres.append(extreme)
            solid.append(False)
    nearest, best = np.zeros(pixels.shape[:2], np.uint8), np.full(pixels.shape[:2], 255, np.uint8)
    for index, centre in enumerate(centres):
        distance = (np.maximum(pixels, centre.astype(np.uint8)) - np.minimum(pixels, centre.astype(np.uint8))).max(2)
        nearest[distance < best] = index
        np.minimum(best, distance, out=best)
    scale = mask.white // 255
    return (
        [int(colour_codes(each)) if mask.storage == "colours" else int(each[0]) * scale for each in centres],
        nearest,
        solid,
    )


def _stands_out(grey: np.ndarray, level: int) -> bool:
    """Whether a middle grey is far commoner than those around it, as a region's is and a wide blur's is not."""
    counts = cv2.calcHist([grey], [0], None, [256], [0, 256]).ravel()
    if not NOISE < level <= 128 or not counts[: level - NOISE].any():
        return True
    return bool(counts[level - 3 : level + 4].mean() > 3 * counts[level - 20 : level - 6].mean())


def _soft_levels(mask: MaskFile) -> tuple[Level, ...]:
    values, nearest, solid = flat_regions(mask)
    border = _border(nearest)
    levels = []
    for index, value in enumerate(values):
        share = int(np.count_nonzero(nearest == index)) / nearest.size
        number, colour = number_and_colour(value, mask.storage, None)
        levels.append(Level(number, colour, share, float((border == index).mean()), solid[index]))
    return tuple(sorted(levels, key=lambda level: level.value))
