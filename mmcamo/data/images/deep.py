"""Pictures of more than 8 bits: decoding them, and the one rule that brings them to bytes."""

import math

import cv2
import numpy as np
from PIL import ExifTags, Image
from PIL import TiffImagePlugin as tiff

from mmcamo.data.images.resizing import turn
from mmcamo.data.options import ValueRange
from mmcamo.support.errors import UserError

_USUAL_WHITES = (1, 255, 1023, 4095, 16383, 65535)
_NOT_ALPHA, _PREMULTIPLIED_ALPHA = (0,), (1,)  # what a TIFF says of its fourth band


def is_deep_grey(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def is_deep_colour(image: Image.Image) -> bool:
    """Of a picture that is not loaded yet. Pillow would keep only the upper byte of each value."""
    if not image.mode.startswith("RGB"):
        return False
    if isinstance(image, tiff.TiffImageFile):
        return image.tag_v2[tiff.BITSPERSAMPLE][0] > 8
    return image.format == "PNG" and ";16" in str(getattr(image, "tile", ())[:1])


def is_white_at_zero(image: Image.Image) -> bool:
    """As some X-ray and scanner TIFFs state. Pillow inverts only those of 8 bits or less."""
    is_deep_tiff = isinstance(image, tiff.TiffImageFile) and is_deep_grey(image)
    return is_deep_tiff and image.getexif().get(tiff.PHOTOMETRIC_INTERPRETATION) == 0


def decode_deep_colour(content: np.ndarray, image: Image.Image) -> np.ndarray:
    """Upright RGB or RGBA of 16 bits, for the page at which `image` stands."""
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    if not isinstance(image, tiff.TiffImageFile):
        return turn(_decode_interleaved(content, image.tell()), orientation)
    if image.tag_v2.get(tiff.PLANAR_CONFIGURATION) == 2:
        values = turn(_decode_planes(content, image.tell()), orientation)
    else:
        values = _decode_interleaved(content, image.tell())  # OpenCV turns a TIFF by itself
    fourth_band = image.tag_v2.get(tiff.EXTRASAMPLES, ())[:1]
    if fourth_band == _PREMULTIPLIED_ALPHA:
        values[..., :3] = (values[..., :3] * (np.float32(65535) / values[..., 3:].clip(1))).clip(0, 65535)
    return values[..., :3] if fourth_band == _NOT_ALPHA else values


def _decode_interleaved(content: np.ndarray, frame: int) -> np.ndarray:
    _, pages = cv2.imdecodemulti(content, cv2.IMREAD_UNCHANGED, range=(frame, frame + 1))
    if not pages or pages[0].ndim != 3:
        raise OSError("it is damaged, or has more than four bands of 16 bits")
    return cv2.cvtColor(pages[0], cv2.COLOR_BGR2RGB if pages[0].shape[2] == 3 else cv2.COLOR_BGRA2RGBA)


def _decode_planes(content: np.ndarray, frame: int) -> np.ndarray:
    """A TIFF that stores one band after the other. Pillow and OpenCV would scramble it."""
    import av

    decoder = av.CodecContext.create("tiff", "r")
    decoder.options = {"page": str(frame + 1)} if frame else {}
    try:
        (picture,) = decoder.decode(av.Packet(content.tobytes()))
    except (av.FFmpegError, ValueError):
        raise OSError("its bands of 16 bits are stored one by one and cannot be decoded; save them by pixel") from None
    return picture.to_ndarray(format="rgba64le" if len(picture.planes) == 4 else "rgb48le")


def to_bytes(values: np.ndarray, value_range: ValueRange | None = None, name: object = "the photo") -> np.ndarray:
    """Scale from black to white: those of `value_range`, or else the photo's own. What is not a number is black."""
    if values.ndim == 3 and not np.ptp(values[::4, ::4], axis=2).any() and not np.ptp(values, axis=2).any():
        values = values[..., 0]  # grey that was saved as RGB
    sample = _sample(values)
    black, white = value_range or _own_range(sample, coloured=values.ndim == 3)
    if value_range and len(np.unique(sample)) > 32:
        darkest, lightest = np.clip(_extent(sample), black, white)
        if lightest - darkest < (white - black) / 32:
            low, high = _extent(sample)
            raise UserError(
                f"{name} holds values from {low:g} to {high:g}, so with a range of {black:g} to {white:g} it is flat",
                "Name its black and white with --range.",
            )
    scaled = values.astype(np.float32)
    scaled -= black
    scaled *= 255 / (white - black)
    return np.rint(np.nan_to_num(scaled, copy=False).clip(0, 255, out=scaled), out=scaled).astype(np.uint8)


def _sample(values: np.ndarray) -> np.ndarray:
    step = max(1, math.isqrt(values.shape[0] * values.shape[1] // 250_000))
    sample = values[::step, ::step].ravel()
    return sample[np.isfinite(sample)].astype(np.float64)


def _extent(sample: np.ndarray) -> ValueRange:
    """The darkest and lightest values, without dead or hot pixels and without a fill value such as 0 or -9999."""
    inner = sample[(sample > sample.min()) & (sample < sample.max())]
    if inner.size:
        low, high = np.percentile(inner, (0.1, 99.9))
        if low < high:
            return float(low), float(high)
    return float(sample.min()), float(sample.max())


def _own_range(sample: np.ndarray, coloured: bool) -> ValueRange:
    """The smallest usual scale that holds the photo. One that fills little of it, as thermal ones do, is stretched."""
    if not sample.size:
        return 0, 1
    for white in (1, 65535):  # a photo of bytes that was only stored wider
        as_bytes = sample * (255 / white)
        if sample.min() >= 0 and sample.max() <= white and np.abs(as_bytes - np.rint(as_bytes)).max() < 1e-3:
            return 0, white
    low, high = _extent(sample)
    white = next((white for white in _USUAL_WHITES if high <= white), 0)
    if low == high:
        return 0, white or high
    least_share = 1 / 16 if coloured else 1 / 4  # a colour photo may simply be dim or foggy
    if white and low >= -white / 100 and high - low >= least_share * white:
        return 0, white
    return low, high
