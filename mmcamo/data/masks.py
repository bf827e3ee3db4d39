"""Read mask files. What their values mean is decided once for a set, from facts about each file."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

import cv2
import numpy as np
from PIL import Image

from mmcamo.data.images import has_alpha, is_deep, open_picture, to_bytes, upright
from mmcamo.errors import UserError

IGNORE = 255
_WHITE = 0xFFFFFF
_SMALL_ID = 48

Storage = Literal["grey", "ids", "colours", "alpha"]


class MaskFile(NamedTuple):
    """One number for each pixel, and what kind of number it is."""

    values: np.ndarray
    storage: Storage
    lossy: bool
    path: Path


class MaskFacts(NamedTuple):
    path: str
    storage: Storage
    lossy: bool
    levels: int  # distinct values besides 0
    peak: int
    peak_below_255: int
    pixels_at_255: int
    pixels_between: int  # neither 0 nor 255
    light_border: bool | None  # None where the border says nothing, as in an all-white mask


@dataclass(frozen=True)
class MaskForm:
    cut: int = 128  # grey values above it are object
    ignores_255: bool = False
    dark_object: bool = False
    description: str = field(default="0 and 255", compare=False)


def load_mask(path: Path) -> MaskFile:
    with open_picture(path) as image:
        image.load()
        lossy = image.format in ("JPEG", "MPO")
        values, storage = _values(image)
        return MaskFile(upright(values, image), storage, lossy, path)


def _values(image: Image.Image) -> tuple[np.ndarray, Storage]:
    if is_deep(image):
        values = np.asarray(image)
        if values.max() > 32767 or (values.dtype.kind == "f" and values.max() <= 1):
            return to_bytes(values), "grey"
        return (values.astype(np.uint8), "grey") if values.max() <= 255 else (values.astype(np.int32), "ids")
    if image.mode == "P" and _palette_holds_ids(image):
        return np.asarray(image), "ids"
    if has_alpha(image):
        alpha = np.asarray(image.convert("RGBA").getchannel("A"))
        if alpha.min() <= 128 or (image.mode == "RGBA" and image.getcolors(4096) is None):
            return alpha, "alpha"
    if image.mode in ("1", "L", "LA"):
        return np.asarray(image if image.mode == "L" else image.convert("L")), "grey"
    red, green, blue = cv2.split(np.asarray(image.convert("RGB")))
    brightest = cv2.max(cv2.max(red, green), blue)
    tint = int(cv2.subtract(brightest, cv2.min(cv2.min(red, green), blue)).max())
    if tint == 0:
        return brightest, "grey"
    codes = red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue
    if image.format not in ("JPEG", "MPO") and not has_soft_edges(codes):
        return codes, "colours"
    if tint < 48:  # grey, with the colour noise of compression
        return np.asarray(image.convert("L")), "grey"
    # A colour with soft edges: bring its full strength to 255, so that the usual cut falls half-way.
    strength = float(np.median(brightest[brightest > brightest.max() // 2]))
    return cv2.convertScaleAbs(brightest, alpha=255 / strength), "grey"


def _palette_holds_ids(image: Image.Image) -> bool:
    """False for a palette that only compresses the picture, whose indices are in no particular order."""
    used = np.flatnonzero(image.histogram())
    swatch = image.crop((0, 0, len(used), 1))
    swatch.putdata(used.tolist())
    colours = np.asarray(swatch.convert("RGBA"))[0]
    background = (colours[:, :3].max(axis=1) == 0) | (colours[:, 3] == 0)
    if len(np.unique(colours, axis=0)) < len(used):
        return True
    all_grey = not np.ptp(colours[:, :3], axis=1).any() and colours[:, 3].all()
    return not all_grey and (background[used == 0].any() or not background.any())


def has_soft_edges(values: np.ndarray) -> bool:
    """True if most values occur only as thin fringes or specks, as smoothing and compression leave them."""
    corner = values[1:, 1:]
    solid = (corner == values[:-1, 1:]) & (corner == values[1:, :-1]) & (corner == values[:-1, :-1])
    fringe, fringe_counts = np.unique(corner[~solid], return_counts=True)
    inner, inner_counts = np.unique(corner[solid & (corner != 0)], return_counts=True)
    filled = dict(zip(inner.tolist(), inner_counts.tolist(), strict=True))
    pairs = zip(fringe.tolist(), fringe_counts.tolist(), strict=True)
    thin = sum(value != 0 and 4 * filled.get(value, 0) < count for value, count in pairs)
    return thin > 2 and 2 * thin > len(fringe)


def _value_counts(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if values.dtype != np.uint8:
        return np.unique(values, return_counts=True)
    histogram, filled = np.zeros(256), np.count_nonzero(values)
    if np.count_nonzero(values == 255) == filled:  # the usual mask, and a histogram's slowest case
        histogram[[0, 255]] = values.size - filled, filled
    else:
        histogram = cv2.calcHist([values], [0], None, [256], [0, 256]).ravel()
    return np.flatnonzero(histogram), histogram[histogram > 0]


def mask_facts(mask: MaskFile) -> MaskFacts:
    values = mask.values
    present, counts = _value_counts(values)
    between = (present != 0) & (present != 255)
    border = np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])
    light = border == _WHITE if mask.storage == "colours" else border > present[-1] // 2
    can_be_inverted = (len(present) > 1 or not present[0]) and mask.storage in ("grey", "colours")
    return MaskFacts(
        str(mask.path),
        mask.storage,
        mask.lossy,
        levels=int(np.count_nonzero(present)),
        peak=int(present[-1]),
        peak_below_255=int(present[between].max(initial=0)),
        pixels_at_255=int(counts[present == 255].sum()),
        pixels_between=int(counts[between].sum()),
        light_border=bool(light.mean() > 0.75) if can_be_inverted else None,
    )


def decide_form(facts: Sequence[MaskFacts], object_is: str | None, where: str) -> MaskForm:
    form = value_form(facts, dark_object=object_is == "dark")
    if all(fact.lossy and fact.peak <= form.cut for fact in facts) and any(fact.peak for fact in facts):
        problem = f"the masks in {where} are JPEG files with no value above 128"
        raise UserError(problem, "JPEG destroys small ids: export the masks again as PNG.")
    ones = [fact.path for fact in facts if fact.storage == "grey" and not fact.lossy and fact.peak == 1]
    if ones and form.cut and any(fact.peak > form.cut for fact in facts):
        problem = f"{len(ones)} masks in {where} hold 0 and 1 among others that run to 255, the first being {ones[0]}"
        raise UserError(problem, "Save them all in one form, or these would count as empty.", ones)
    borders = [fact.light_border for fact in facts if fact.light_border is not None]
    if object_is is None and borders and np.mean(borders) >= 0.8 and not form.ignores_255:
        raise UserError(
            f"the masks in {where} are light along their borders, so the object may be the dark part",
            "Say which it is, with `--object-is dark` or `--object-is light`.",
        )
    return form


def value_form(facts: Sequence[MaskFacts], dark_object: bool) -> MaskForm:
    form = _light_form(facts)
    return replace(form, dark_object=True, description=f"{form.description}, dark object") if dark_object else form


def _light_form(facts: Sequence[MaskFacts]) -> MaskForm:
    storages = {fact.storage for fact in facts}
    grey = [fact for fact in facts if fact.storage == "grey"]
    numbers = [fact for fact in facts if fact.storage in ("grey", "ids")]
    if any(fact.lossy for fact in grey):
        return MaskForm(description="JPEG, object above 128")
    small = all(fact.peak_below_255 <= _SMALL_ID for fact in grey)
    mixed = [fact for fact in numbers if fact.pixels_at_255 and fact.pixels_between]
    # A few stray pixels in masks of 0 and 255 are not ids.
    ids_matter = 20 * sum(fact.pixels_between for fact in numbers) >= sum(fact.pixels_at_255 for fact in numbers)
    if small and mixed and ids_matter:
        return MaskForm(cut=0, ignores_255=True, description="ids, with 255 ignored")
    if not any(fact.pixels_between for fact in grey):
        names = {"grey": "0 and 255", "ids": "ids", "colours": "colours on black", "alpha": "cut-outs"}
        return MaskForm(description=", ".join(names[storage] for storage in sorted(storages)))
    if all(fact.peak <= 128 for fact in grey):
        return MaskForm(cut=0, description="ids, object where not 0")
    if all(fact.levels <= 1 for fact in grey):
        return MaskForm(cut=0, description="two values, object where not 0")
    return MaskForm(description="grey levels, object above 128")


def object_labels(mask: MaskFile, form: MaskForm) -> np.ndarray:
    """Bytes: 0 for background, 1 for object, 255 for pixels to ignore."""
    values = mask.values
    if mask.storage == "colours":
        return (values != (_WHITE if form.dark_object else 0)).view(np.uint8)
    found = values > {"grey": form.cut, "alpha": 128, "ids": 0}[mask.storage]
    labels = (~found if form.dark_object and mask.storage != "alpha" else found).view(np.uint8)
    if form.ignores_255 and mask.storage != "alpha":
        labels[values == 255] = IGNORE
    return labels


def instance_ids(mask: MaskFile, form: MaskForm) -> np.ndarray:
    """A different number for each instance, and 0 for the rest."""
    if mask.storage == "alpha":
        return object_labels(mask, form)
    if form.dark_object:
        return np.where(np.isin(mask.values, (255, _WHITE)), 0, mask.values.astype(np.int32) + 1)
    return np.where(mask.values == 255, 0, mask.values) if form.ignores_255 else mask.values
