"""Read a photo as a viewer shows it."""

import io
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from mmcamo.data.images.deep import to_bytes
from mmcamo.data.options import ValueRange
from mmcamo.support.errors import UserError

WRITABLE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"}
PICTURE_SUFFIXES = {*WRITABLE_SUFFIXES, ".jfif", ".gif", ".ppm", ".pgm", ".jp2", ".avif", ".heic", ".heif", ".hif"}
MAX_PIXELS = 150_000_000

# Pillow would warn about photos that are within our limit.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


class Header(NamedTuple):
    stored_shape: tuple[int, int]
    orientation: int
    pages: int = 1

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width as a viewer shows them."""
        return self.stored_shape[::-1] if self.orientation in (5, 6, 7, 8) else self.stored_shape


def plain_name(name: str) -> str:
    """One spelling for names that look alike: macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", name)


@cache
def _register_heic() -> None:
    import pillow_heif

    pillow_heif.register_heif_opener()


@contextmanager
def open_picture(path: Path) -> Iterator[Image.Image]:
    """Open a file, turning any failure to decode it inside the block into an error that names it."""
    _register_heic()
    too_large = UserError(f"{path} has more than {MAX_PIXELS // 10**6} megapixels", "Scale it down or cut it up.")
    try:
        with path.open("rb") as file, Image.open(file) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            yield image
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
        unknown = isinstance(error, UnidentifiedImageError)
        reason = (
            "it is empty, or not a picture in a format that Pillow reads"
            if unknown
            else getattr(error, "strerror", None) or error
        )
        raise UserError(f"cannot read {path}: {reason}", "Replace the file or remove it.") from None


def read_header(path: Path) -> Header:
    with open_picture(path) as image:
        # The base method, because PNG's would decode the pixels.
        exif = Image.Image.getexif(image)
        stored = (exif[257], exif[256]) if image.format == "TIFF" else (image.height, image.width)
        return Header(stored, exif.get(ExifTags.Base.Orientation, 1), count_pages(image))


def count_pages(image: Image.Image) -> int:
    # The further pictures in a camera's JPEG are previews.
    return 1 if image.format == "MPO" else getattr(image, "n_frames", 1)


def read_image(
    path: Path, at_least: tuple[int, int] | None = None, value_range: ValueRange | None = None
) -> np.ndarray:
    """(H, W, 3) RGB bytes. With `at_least` (height, width), a JPEG may be decoded smaller, down to that shape.

    `value_range` is the black and white of a photo of more than 8 bits.
    """
    with open_picture(path) as image:
        if at_least is not None and image.format in ("JPEG", "MPO"):
            sideways = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
            image.draft(None, at_least if sideways else at_least[::-1])
        if (values := deep_values(image, path)) is not None:
            return _as_rgb(values, value_range, path)
        return as_shown(image)


def read_pages(path: Path, value_range: ValueRange | None = None) -> Iterator[np.ndarray | UserError]:
    """Each of the pages that `read_header` counts: its pixels, or why it cannot be read."""
    for number in range(read_header(path).pages):
        try:
            with open_picture(path) as image:
                image.seek(number)
                yield as_shown(image, value_range)
        except UserError as error:
            yield UserError(f"page {number + 1}: {error.problem}", error.remedy)


def deep_values(image: Image.Image, path: Path) -> np.ndarray | None:
    """The upright pixels of a freshly opened picture of more than 8 bits: grey, RGB or RGBA. None for any other."""
    if is_deep(image):
        return upright(np.asarray(image), image)
    if image.format not in ("PNG", "TIFF") or ";16" not in str(getattr(image, "tile", ())[:1]):
        return None
    # Pillow keeps only the upper byte of 16-bit colour.
    image.load()
    values = cv2.imdecode(np.frombuffer(path.read_bytes(), np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None or values.ndim != 3 or image.mode == "CMYK":
        return None
    return upright(values[..., [2, 1, 0, 3][: values.shape[2]]], image)


def _as_rgb(values: np.ndarray, value_range: ValueRange | None, name: object = "the photo") -> np.ndarray:
    if values.ndim == 2:
        return cv2.cvtColor(to_bytes(values, value_range, name), cv2.COLOR_GRAY2RGB)
    colours = values[..., :3]
    if not np.ptp(colours[::4, ::4], axis=2).any() and not np.ptp(colours, axis=2).any():
        shown = _as_rgb(colours[..., 0], value_range, name)
    else:
        shown = to_bytes(colours, value_range, name)
    if values.shape[2] == 3:
        return np.ascontiguousarray(shown)
    alpha = values[..., 3]
    opaque = 65535 if alpha.dtype == np.uint16 else 1 if alpha.max() <= 1 else 255
    return as_shown(Image.fromarray(np.dstack([shown, np.rint(alpha * (255 / opaque)).astype(np.uint8)])))


def from_memory(photo: np.ndarray | Image.Image, value_range: ValueRange | None = None) -> np.ndarray:
    """The same for a PIL image, or an array: grey, RGB or RGBA, of 8 or 16 bits or of floats from 0 to 1."""
    if isinstance(photo, Image.Image):
        return as_shown(photo, value_range)
    pixels = np.asarray(photo)
    pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    sound = pixels.dtype.kind == "f" or pixels.dtype in (np.uint8, np.uint16)
    if not sound or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,), (4,)) or not pixels.size:
        remedy = "Give an array of height × width × RGB, as uint8, uint16 or floats from 0 to 1."
        raise UserError(
            f"a {type(photo).__name__} of shape {pixels.shape} and type {pixels.dtype} is not a photo", remedy
        )
    if pixels.dtype != np.uint8:
        return _as_rgb(pixels, value_range)
    return np.ascontiguousarray(pixels) if pixels.shape[2:] == (3,) else as_shown(Image.fromarray(pixels))


def as_shown(image: Image.Image, value_range: ValueRange | None = None) -> np.ndarray:
    image.load()
    if is_deep(image):
        return _as_rgb(upright(np.asarray(image), image), value_range)
    shown = image
    if image.mode == "CMYK" and image.info.get("icc_profile"):
        from PIL import ImageCms

        profile, screen = io.BytesIO(image.info["icc_profile"]), ImageCms.createProfile("sRGB")
        try:
            shown = ImageCms.profileToProfile(image, profile, screen, outputMode="RGB") or image
        except ImageCms.PyCMSError:  # viewers, too, pass over a profile that does not fit
            shown = image
    elif has_alpha(image):
        rgba = image if image.mode == "RGBA" else image.convert("RGBA")
        shown = Image.new("RGB", image.size, "white")
        shown.paste(rgba, mask=rgba)
    return upright(np.asarray(shown if shown.mode == "RGB" else shown.convert("RGB")), image)


def is_deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def has_alpha(image: Image.Image) -> bool:
    return image.mode in ("RGBA", "LA", "PA") or "transparency" in image.info


def upright(pixels: np.ndarray, loaded: Image.Image) -> np.ndarray:
    return turn(pixels, loaded.getexif().get(ExifTags.Base.Orientation, 1))


def turn(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Apply an EXIF orientation."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)


def write_picture(path: Path, pixels: np.ndarray) -> None:
    """Save RGB or grey bytes in the format that the suffix names."""
    if path.suffix.lower() not in WRITABLE_SUFFIXES:
        raise UserError(f"cannot save a picture as {path}", "End its name in .jpg or .png.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_picture(pixels, path.suffix))


def encode_picture(pixels: np.ndarray, suffix: str) -> bytes:
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    return bytes(cv2.imencode(suffix, bgr, [cv2.IMWRITE_JPEG_QUALITY, 90] if suffix == ".jpg" else [])[1])
