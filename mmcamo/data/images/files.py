"""Open a picture file, and decode its stored values. Photos and masks both start here."""

import base64
import io
import json
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from mmcamo.data.images.deep import decode_deep_colour, is_deep_colour, is_deep_grey
from mmcamo.data.images.jpeg import decode_jpeg
from mmcamo.data.images.pages import is_extra_frame, page_frames
from mmcamo.data.images.resizing import turn
from mmcamo.support.errors import UserError

MAX_PIXELS = 150_000_000
JPEG_FORMATS = ("JPEG", "MPO")
SIDEWAYS = (5, 6, 7, 8)  # the EXIF orientations that swap height and width
_SILENT_FORMATS = ("WEBP", "HEIF", "AVIF")  # their decoders make a picture of any bytes

# Pillow would warn about photos that are within our limit.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


@contextmanager
def open_picture(path: Path) -> Iterator[Image.Image]:
    """Open a file at its first page. A failure to decode it inside the block becomes an error that names it."""
    _register_heic()
    try:
        with _open_file(path) as file, Image.open(file) as image:
            go_to_frame(image, page_frames(image)[0] if is_extra_frame(image) else image.tell())
            yield image
    except Image.DecompressionBombError:
        problem = f"{path} has more than {MAX_PIXELS // 10**6} megapixels"
        raise UserError(problem, "Scale it down or cut it up.") from None
    except UnidentifiedImageError:
        problem = f"cannot read {path}: it is empty, or not a picture in a format that Pillow reads"
        raise UserError(
            problem, "Replace the file or remove it. Of a TIFF with many bands, save three as RGB."
        ) from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError, struct.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(f"cannot read {path}: {reason}", "Replace the file or remove it.") from None


def go_to_frame(image: Image.Image, frame: int) -> None:
    try:
        if frame != image.tell():
            image.seek(frame)
    except (TypeError, KeyError, IndexError) as error:  # from a page whose header is cut off
        raise OSError(f"it is damaged ({error})") from None
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError


def decode(image: Image.Image, path: Path, at_least: tuple[int, int] | None = None) -> np.ndarray | None:
    """The upright values of a JPEG or of a picture of more than 8 bits: grey, RGB or RGBA.

    Any other picture is loaded into `image`, and gives None. With `at_least` (height, width), a JPEG may be decoded
    smaller, down to that shape.
    """
    if image.format in JPEG_FORMATS:
        least_shape = at_least or (0, 0)
        if header_orientation(image) in SIDEWAYS:
            least_shape = least_shape[::-1]
        if (pixels := decode_jpeg(_content(path), image.mode, least_shape)) is not None:
            return upright(pixels, image)
        if at_least:
            image.draft(None, least_shape[::-1])
    elif image.format == "PNG" and image.tell() == 0:
        Image.open(io.BytesIO(_content(path))).verify()  # its checksums, which loading passes over
    elif image.format in _SILENT_FORMATS and _ends_in_zeros(_content(path)):
        raise OSError("it is damaged (its end is all zeros)")

    if is_deep_colour(image):
        # A TIFF may be a long stack, which must not be read whole for each page.
        content = np.memmap(path, mode="r") if image.format == "TIFF" else np.frombuffer(_content(path), np.uint8)
        return decode_deep_colour(content, image)
    image.load()
    return upright(np.asarray(image), image) if is_deep_grey(image) else None


def header_orientation(image: Image.Image) -> int:
    # The base method, because PNG's would decode the pixels.
    return Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)


def upright(pixels: np.ndarray, loaded: Image.Image) -> np.ndarray:
    """Pillow turns a TIFF as it loads it, and then removes the tag."""
    return turn(pixels, loaded.getexif().get(ExifTags.Base.Orientation, 1))


def has_alpha(image: Image.Image) -> bool:
    return image.mode in ("RGBA", "LA", "PA") or "transparency" in image.info


def _ends_in_zeros(content: bytes) -> bool:
    """As a file does whose writing was cut off. A whole one may end in a few, from the padding of its tags."""
    return content.endswith(bytes(int(np.clip(len(content) // 10, 512, 16_384))))


def _content(path: Path) -> bytes:
    with _open_file(path) as file:
        return file.read()


def _open_file(path: Path) -> BinaryIO:
    """A LabelMe file may hold its photo."""
    if path.suffix.lower() == ".json":
        labels = json.loads(path.read_bytes())
        return io.BytesIO(base64.b64decode(labels.get("imageData") or "") if isinstance(labels, dict) else b"")
    return path.open("rb")


@cache
def _register_heic() -> None:
    import pillow_heif

    pillow_heif.register_heif_opener()
