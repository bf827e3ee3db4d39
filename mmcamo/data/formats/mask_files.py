"""Decode one mask picture to a value for each pixel, without deciding what the values mean."""

from pathlib import Path
from typing import Literal, NamedTuple

import cv2
import numpy as np
from PIL import Image

from mmcamo.data.images.files import JPEG_FORMATS, decode, has_alpha, header_orientation, open_picture, upright
from mmcamo.data.images.pages import page_frames
from mmcamo.support.files import file_version

Storage = Literal["grey", "fractions", "palette", "colours", "alpha"]

CLEAR = 0x1000000  # stands for "transparent" among colours
NOISE = 32  # how far compression moves a grey level
_MOST_REMEMBERED_PIXELS = 8 * (128 << 20)  # 128 MB at a bit for each, or about 1,500 of COD10K's masks


class MaskFile(NamedTuple):
    storage: Storage
    values: np.ndarray  # grey levels, fractions of 255, palette indices, 0xRRGGBB or opacity
    lossy: bool = False
    colours: np.ndarray | None = None  # each palette entry as 0xRRGGBB or CLEAR, or the RGB under an alpha mask
    pages: int = 1
    rotated: bool = False  # by an EXIF tag of its own

    @property
    def white(self) -> int:
        return 255 if self.values.dtype == np.uint8 or self.storage == "colours" or self.values.max() <= 255 else 65535


class _Memory:
    """Each mask is read once to settle its form, and again for each use. Keep the usual ones, of 0 and one grey."""

    def __init__(self) -> None:
        self.masks: dict[object, tuple[MaskFile, tuple[int, ...], np.uint8]] = {}  # packed, with their shape and grey
        self.pixels = 0

    def load(self, path: Path) -> MaskFile:
        version = file_version(path.absolute())
        if version in self.masks:
            packed, shape, grey = self.masks[version]
            return packed._replace(values=np.unpackbits(packed.values, count=shape[0] * shape[1]).reshape(shape) * grey)
        mask = decode_mask(path)
        is_usual = mask.storage == "grey" and mask.values.dtype == np.uint8 and has_one_value_beside_0(mask.values)
        if is_usual and self.pixels < _MOST_REMEMBERED_PIXELS:
            self.masks[version] = mask._replace(values=np.packbits(mask.values)), mask.values.shape, mask.values.max()
            self.pixels += mask.values.size
        return mask


load_mask = _Memory().load


def decode_mask(path: Path, at_least: tuple[int, int] | None = None) -> MaskFile:
    with open_picture(path) as image:
        pages = len(page_frames(image))
        rotated = header_orientation(image) != 1
        values, lossy = decode(image, path, at_least), image.format in JPEG_FORMATS
        mask = _from_picture(image, lossy) if values is None else from_array(values, lossy)
        return mask._replace(rotated=rotated, pages=pages)


def from_array(values: np.ndarray, lossy: bool = False) -> MaskFile:
    """From numbers of any type, or from RGB or RGBA."""
    if values.ndim == 3:
        return _from_colours(values, lossy)
    if values.dtype == bool:
        return MaskFile("grey", values * np.uint8(255))
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, nan=-1, posinf=-1, neginf=-1)
        if values.min() >= 0 and values.max() <= 1.001 and (values % 1).any():
            return MaskFile("fractions", np.rint(values * 255).astype(np.uint8))
        values = np.rint(values).clip(-(2**30), 2**30)
    fits_bytes = values.dtype == np.uint8 or 0 <= values.min() <= values.max() <= 255
    return MaskFile("grey", np.ascontiguousarray(values, np.uint8 if fits_bytes else np.int32), lossy)


def _from_picture(image: Image.Image, lossy: bool) -> MaskFile:
    if image.mode == "P" and (palette := _palette_of_ids(image)) is not None:
        return MaskFile("palette", upright(np.asarray(image), image), colours=palette)
    mode = "RGBA" if has_alpha(image) else "L" if image.mode in ("1", "L") else "RGB"
    return from_array(upright(np.asarray(image if image.mode == mode else image.convert(mode)), image), lossy)


def _from_colours(values: np.ndarray, lossy: bool) -> MaskFile:
    pixels = (values >> 8 if values.max() > 255 else values).astype(np.uint8, copy=False)
    if pixels.shape[2] == 4 and _alpha_is_the_mask(pixels):
        return MaskFile("alpha", np.ascontiguousarray(pixels[..., 3]), colours=pixels[..., :3])
    red, green, blue = cv2.split(values)[:3]
    tint = cv2.max(cv2.absdiff(red, green), cv2.absdiff(green, blue)).max()
    if tint <= (NOISE if lossy else 0):  # grey that was saved as RGB
        return from_array(green, lossy)
    return MaskFile("colours", colour_codes(pixels), lossy)


def _alpha_is_the_mask(rgba: np.ndarray) -> bool:
    alpha = rgba[..., 3]
    if alpha.any():
        return bool(alpha.min() <= 128 and alpha.min() < alpha.max())
    colours = np.unique(colour_codes(rgba))  # an emptied cut-out, unless a few colours on black lie under it
    return not (colours[0] == 0 and 1 < len(colours) <= 64)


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
    is_grey = not np.ptp(shown[:, :3], axis=1).any() and shown[:, 3].all()
    is_empty = np.isin(palette[used], (0, CLEAR))
    background_is_not_first = is_empty.any() and not is_empty[used == 0].any()
    fades = len(np.unique(rgba[used, 3])) > 2 or fades_to_black(palette[used])
    return None if is_grey or background_is_not_first or fades else palette


def colour_codes(rgb: np.ndarray) -> np.ndarray:
    return rgb[..., 0].astype(np.int32) << 16 | rgb[..., 1].astype(np.int32) << 8 | rgb[..., 2]


def channels(codes: np.ndarray) -> np.ndarray:
    return np.stack([codes >> 16, codes >> 8, codes], axis=-1).astype(np.uint8)


def fades_to_black(codes: np.ndarray) -> bool:
    """Whether these colours include shades close to black beside bright ones, as smoothed edges leave them."""
    brightness = channels(codes).max(axis=-1)
    return bool(len(codes) > 3 and brightness.max() > 2 * NOISE and ((brightness > 0) & (brightness <= NOISE)).any())


def has_one_value_beside_0(values: np.ndarray) -> bool:
    top = values.max()
    return bool(np.count_nonzero(values) == (np.count_nonzero(values == top) if top else 0))


def as_grey(mask: MaskFile) -> np.ndarray:
    """Bytes in which a soft mask's object is above 128. The brightest colour counts as white, however dark it is."""
    if mask.storage == "colours":
        brightness = channels(mask.values).max(axis=2)
        return cv2.convertScaleAbs(brightness, alpha=255 / np.median(brightness[brightness > brightness.max() // 2]))
    if mask.values.dtype == np.uint8:
        return mask.values
    return cv2.convertScaleAbs(mask.values.clip(0, mask.white).astype(np.uint16), alpha=255 / mask.white)


def painted_colours(mask: MaskFile) -> MaskFile:
    """An alpha mask as the colours of its opaque part."""
    assert mask.colours is not None
    return MaskFile("colours", np.where(mask.values > mask.values.max() // 2, colour_codes(mask.colours), CLEAR))
