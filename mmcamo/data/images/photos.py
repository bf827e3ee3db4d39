"""Read a photo as a viewer shows it."""

import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image

from mmcamo.data.images.colour import apply_profile, cmyk_to_rgb
from mmcamo.data.images.deep import is_deep_grey, is_white_at_zero, to_bytes
from mmcamo.data.images.files import (
    SIDEWAYS,
    decode,
    go_to_frame,
    has_alpha,
    header_orientation,
    open_picture,
    upright,
)
from mmcamo.data.images.pages import page_frames
from mmcamo.data.options import ValueRange
from mmcamo.support.errors import UserError

WRITABLE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"}
PICTURE_SUFFIXES = {
    *WRITABLE_SUFFIXES,
    *(".jpe", ".jfif", ".mpo", ".gif", ".ppm", ".pgm", ".pbm", ".pnm", ".jp2", ".avif", ".heic", ".heif", ".hif"),
}


class Header(NamedTuple):
    stored_shape: tuple[int, int]
    orientation: int
    pages: int = 1

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width as a viewer shows them."""
        return self.stored_shape[::-1] if self.orientation in SIDEWAYS else self.stored_shape


def plain_name(name: str) -> str:
    """One spelling for names that look alike: macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", name)


def read_header(path: Path) -> Header:
    with open_picture(path) as image:
        stored = image.height, image.width
        if image.format == "TIFF":  # whose size Pillow gives as shown
            stored = image.getexif()[ExifTags.Base.ImageLength], image.getexif()[ExifTags.Base.ImageWidth]
        return Header(stored, header_orientation(image), len(page_frames(image)))


def read_image(
    path: Path, at_least: tuple[int, int] | None = None, value_range: ValueRange | None = None
) -> np.ndarray:
    """(H, W, 3) bytes of sRGB. With `at_least` (height, width), a JPEG may be decoded smaller, down to that shape.

    `value_range` is the black and white of a photo of more than 8 bits.
    """
    with open_picture(path) as image:
        return _as_shown(image, decode(image, path, at_least), value_range, path)


def read_pages(path: Path, value_range: ValueRange | None = None) -> Iterator[np.ndarray | UserError]:
    """Each of the pages that `read_header` counts: its pixels, or why it cannot be read."""
    with open_picture(path) as image:
        frames = page_frames(image)
    done = 0
    while done < len(frames):  # opened again only after a bad page, since a GIF is decoded from its start
        try:
            with open_picture(path) as image:
                for frame in frames[done:]:
                    go_to_frame(image, frame)
                    yield _as_shown(image, decode(image, path), value_range, path)
                    done += 1
        except UserError as error:
            done += 1
            yield UserError(f"page {done}: {error.problem}", error.remedy) if len(frames) > 1 else error


def from_memory(photo: np.ndarray | Image.Image, value_range: ValueRange | None = None) -> np.ndarray:
    """The same for a PIL image, or an array: grey, RGB or RGBA, of 8 or 16 bits or of floats from 0 to 1."""
    if isinstance(photo, Image.Image):
        photo.load()
        return _as_shown(photo, upright(np.asarray(photo), photo) if is_deep_grey(photo) else None, value_range)
    pixels = np.asarray(photo)
    pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    has_known_type = pixels.dtype.kind == "f" or pixels.dtype in (np.uint8, np.uint16)
    if not has_known_type or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,), (4,)) or not pixels.size:
        remedy = "Give an array of height × width × RGB, as uint8, uint16 or floats from 0 to 1."
        raise UserError(
            f"a {type(photo).__name__} of shape {pixels.shape} and type {pixels.dtype} is not a photo", remedy
        )
    return _on_white(*_split_alpha(pixels, value_range, "the photo"))


def _as_shown(
    image: Image.Image, values: np.ndarray | None, value_range: ValueRange | None, name: object = "the photo"
) -> np.ndarray:
    """`values` is what `decode` gave."""
    if values is None and image.mode == "CMYK":
        return upright(np.asarray(cmyk_to_rgb(image)), image)
    if values is None:
        mode = "RGBA" if has_alpha(image) else "L" if image.mode == "L" else "RGB"
        values = upright(np.asarray(image if image.mode == mode else image.convert(mode)), image)
    colours, alpha = _split_alpha(values, value_range, name)
    if is_white_at_zero(image):
        colours = 255 - colours
    return _on_white(apply_profile(colours, image), alpha)


def _split_alpha(
    values: np.ndarray, value_range: ValueRange | None, name: object
) -> tuple[np.ndarray, np.ndarray | None]:
    """The grey or the colours, and the opacity if there is one. Both as bytes."""
    colours, alpha = (values[..., :3], values[..., 3]) if values.shape[2:] == (4,) else (values, None)
    if values.dtype == np.uint8:
        return colours, alpha
    if alpha is not None:
        opaque = 65535 if alpha.dtype == np.uint16 else 1 if alpha.max() <= 1 else 255
        alpha = np.rint(alpha * (255 / opaque)).astype(np.uint8)
    return to_bytes(colours, value_range, name), alpha


def _on_white(colours: np.ndarray, alpha: np.ndarray | None) -> np.ndarray:
    rgb = cv2.cvtColor(colours, cv2.COLOR_GRAY2RGB) if colours.ndim == 2 else np.ascontiguousarray(colours)
    if alpha is None:
        return rgb
    shown = Image.new("RGB", alpha.shape[::-1], "white")
    shown.paste(Image.fromarray(rgb), mask=Image.fromarray(alpha))
    return np.asarray(shown)


def write_picture(path: Path, pixels: np.ndarray) -> None:
    """Save RGB or grey bytes in the format that the suffix names."""
    if path.suffix.lower() not in WRITABLE_SUFFIXES:
        raise UserError(f"cannot save a picture as {path}", "End its name in .jpg or .png.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_picture(pixels, path.suffix))


def encode_picture(pixels: np.ndarray, suffix: str) -> bytes:
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    is_encoded, content = cv2.imencode(suffix, bgr, [cv2.IMWRITE_JPEG_QUALITY, 90] if suffix == ".jpg" else [])
    if not is_encoded:
        problem = f"cannot save a picture of {pixels.shape[1]}×{pixels.shape[0]} pixels as {suffix}"
        raise UserError(problem, "Save it as .png, or scale the photo down.")
    return bytes(content)
