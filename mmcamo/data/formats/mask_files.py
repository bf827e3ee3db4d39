"""Decode one mask picture to a number for each pixel. What the numbers mean is for `mask_forms` to decide."""

from pathlib import Path
from typing import Literal, NamedTuple

import cv2
import numpy as np
from PIL import Image

from mmcamo.data.images.files import decode, has_alpha, open_picture, upright
from mmcamo.data.images.photos import read_header

Storage = Literal["grey", "palette", "colours", "alpha"]

WHITE = 0xFFFFFF
CLEAR = 0x1000000  # stands for "transparent" among colours
SMALL_ID = 48
MOST_LEVELS = 4096


class MaskFile(NamedTuple):
    path: Path
    storage: Storage
    values: np.ndarray  # grey levels, palette indices, 0xRRGGBB or opacity
    soft: bool  # whether smoothing or compression has left values between the ones that were meant
    white: int = 255  # 65535 in a 16-bit file
    colours: np.ndarray | None = None  # as 0xRRGGBB or CLEAR: of each palette entry, or of each pixel of an alpha mask
    pages: int = 1
    rotated: bool = False  # by an EXIF tag of its own


def load_mask(path: Path, reduced: bool = False) -> MaskFile:
    """With `reduced`, a large JPEG is decoded smaller, for a quick look."""
    with open_picture(path) as image:
        values = decode(image, path, (256, 256) if reduced else None)
        if values is None or values.dtype == np.uint8:
            mask = _from_picture(path, image)
        elif values.ndim == 2:
            mask = _from_numbers(path, values)
        else:
            mask = _from_deep_colours(path, values)
    header = read_header(path)
    return mask._replace(pages=header.pages, rotated=header.orientation != 1)


def _from_numbers(path: Path, values: np.ndarray) -> MaskFile:
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, nan=-1, posinf=-1, neginf=-1)
        fractions = values.max() <= 1 and (values % 1).any()
        values = np.rint(values * 255 if fractions else values).clip(-(2**30), 2**30)
    if values.min() >= 0 and values.max() <= 255:
        return MaskFile(path, "grey", values.astype(np.uint8), _is_soft(values))
    return MaskFile(path, "grey", values.astype(np.int32), has_soft_edges(values), 65535 if values.max() > 255 else 255)


def _from_deep_colours(path: Path, values: np.ndarray) -> MaskFile:
    opaque = values.shape[2] == 3 or values[..., 3].min() > 0
    if opaque and not np.ptp(values[..., :3], axis=2).any():
        return _from_numbers(path, values[..., 0])
    return _from_picture(path, Image.fromarray((values >> 8 if values.max() > 255 else values).astype(np.uint8)))


def _from_picture(path: Path, image: Image.Image) -> MaskFile:
    lossy = image.format in ("JPEG", "MPO")
    if image.mode == "P" and (palette := _palette_of_ids(image)) is not None:
        return MaskFile(path, "palette", upright(np.asarray(image), image), False, colours=palette)
    if has_alpha(image):
        rgba = upright(np.asarray(image.convert("RGBA")), image)
        if _alpha_tells(rgba):
            alpha = np.ascontiguousarray(rgba[..., 3])
            colours = np.where(alpha > alpha.max() // 2, colour_codes(rgba), CLEAR)
            return MaskFile(path, "alpha", alpha, has_soft_edges(alpha), colours=colours)
    if image.mode in ("1", "L", "LA"):
        grey = upright(np.asarray(image.convert("L")), image)
        return MaskFile(path, "grey", grey, _is_soft(grey, lossy))
    rgb = upright(np.asarray(image.convert("RGB")), image)
    red, green, blue = cv2.split(rgb)
    tint = int(cv2.subtract(cv2.max(cv2.max(red, green), blue), cv2.min(cv2.min(red, green), blue)).max())
    if tint == 0:
        return MaskFile(path, "grey", red, _is_soft(red, lossy))
    codes = colour_codes(rgb)
    soft = lossy or has_soft_edges(codes)
    if soft and tint < 48:  # grey, with the colour noise of compression
        return MaskFile(path, "grey", cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), True)
    return MaskFile(path, "colours", codes, soft)


def colour_codes(rgb: np.ndarray) -> np.ndarray:
    return rgb[..., 0].astype(np.int32) << 16 | rgb[..., 1].astype(np.int32) << 8 | rgb[..., 2]


def channels(codes: np.ndarray) -> np.ndarray:
    return np.stack([codes >> 16, codes >> 8, codes], axis=-1).astype(np.uint8)


def _alpha_tells(rgba: np.ndarray) -> bool:
    """False for an even alpha, and for one that only hides a few stray pixels of a mask that is drawn in colours."""
    alpha = rgba[..., 3]
    if alpha.min() > 128 or alpha.min() == alpha.max() > 0:
        return False
    if not alpha.any():  # an emptied cut-out, unless a mask lies under it
        colours = np.unique(colour_codes(rgba))
        return not (colours[0] == 0 and 1 < len(colours) <= 64)
    stray = np.count_nonzero(alpha <= alpha.max() // 2) < alpha.size / 200
    return not (stray and np.count_nonzero(colour_codes(rgba) == 0) > alpha.size / 20)


def _palette_of_ids(image: Image.Image) -> np.ndarray | None:
    """Each entry's colour, or None for a palette that only compresses the picture and is in no particular order."""
    swatch = image.crop((0, 0, 256, 1))
    swatch.putdata(list(range(256)))
    rgba = np.asarray(swatch.convert("RGBA"))[0]
    palette = np.where(rgba[:, 3] == 0, CLEAR, colour_codes(rgba))
    used = np.flatnonzero(image.histogram())
    if len(np.unique(rgba[used], axis=0)) < len(used):  # only the indices tell these apart
        return palette
    # A file of one value shows what kind of palette it has only by the entries that it does not use.
    shown = rgba[used] if len(used) > 1 else rgba[: max(used[0] + 1, len(image.getpalette() or ()) // 3)]
    if not np.ptp(shown[:, :3], axis=1).any() and shown[:, 3].all():
        return None
    empty = np.isin(palette[used], (0, CLEAR))
    if (empty.any() and not empty[used == 0].any()) or has_soft_edges(np.asarray(image)):
        return None
    return palette


def has_soft_edges(values: np.ndarray) -> bool:
    """True if most values occur only as thin fringes or specks, as smoothing and compression leave them."""
    if np.count_nonzero(values) == np.count_nonzero(values == values.max()):  # the usual mask
        return False
    corner = values[1:, 1:]
    solid = (corner == values[:-1, 1:]) & (corner == values[1:, :-1]) & (corner == values[:-1, :-1])
    fringe, fringe_counts = np.unique(corner[~solid], return_counts=True)
    if len(fringe) > MOST_LEVELS:
        return True
    inner, inner_counts = value_counts(corner[solid])
    filled = dict(zip(inner.tolist(), inner_counts.tolist(), strict=True))
    pairs = zip(fringe.tolist(), fringe_counts.tolist(), strict=True)
    thin = sum(value != 0 and 4 * filled.get(value, 0) < count for value, count in pairs)
    return thin > 2 and 2 * thin > len(fringe)


def _is_soft(grey: np.ndarray, lossy: bool = False) -> bool:
    """Small values in a lossless file are ids, however thin their regions are."""
    return bool(grey.any() if lossy else grey.max() > SMALL_ID and has_soft_edges(grey))


def strength(mask: MaskFile) -> np.ndarray:
    """Bytes in which a soft mask's object is above 128. A colour counts fully, however dark it is."""
    if mask.storage != "colours":
        if mask.values.dtype == np.uint8:
            return mask.values
        return cv2.convertScaleAbs(mask.values.clip(0, mask.white).astype(np.uint16), alpha=255 / mask.white)
    brightest = channels(mask.values).max(axis=2)
    return cv2.convertScaleAbs(brightest, alpha=255 / float(np.median(brightest[brightest > brightest.max() // 2])))


def value_counts(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if values.dtype != np.uint8 or not values.size:
        return np.unique(values, return_counts=True)
    histogram, filled, peak = np.zeros(256), np.count_nonzero(values), int(values.max())
    if peak and np.count_nonzero(values == peak) == filled:  # the usual mask, and a histogram's slowest case
        histogram[[0, peak]] = values.size - filled, filled
    else:
        histogram = cv2.calcHist([values.reshape(1, -1)], [0], None, [256], [0, 256]).ravel()
    return np.flatnonzero(histogram), histogram[histogram > 0]
