"""Bring the colours that a file states to sRGB, which the models were trained on."""

import io
from functools import cache, lru_cache

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageCms

# Clips and HEIC photos name their colours by the numbers of ITU-T H.273.
PQ, HLG = 16, 18  # the two transfer functions of HDR
# From linear RGB to linear sRGB, for the primaries that are wider than sRGB's.
_WIDE_PRIMARIES = {
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],  # BT.2020
    12: [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]],  # Display P3
}
_ADOBE_RGB = [[1.3984, -0.3984, 0], [0, 1, 0], [0, -0.0429, 1.0429]]
_HDR_WHITE = 203  # the nits of white paper, by ITU-R BT.2408
_KNEE = 0.8  # brighter light is compressed, to leave room for highlights


def apply_profile(pixels: np.ndarray, image: Image.Image) -> np.ndarray:
    """Grey or RGB bytes of this picture, by whichever statement of its colours it has."""
    if profile := image.info.get("icc_profile"):
        transform = _transform_to_srgb(profile, "L" if pixels.ndim == 2 else "RGB")
        return np.asarray(transform.apply(Image.fromarray(pixels))) if transform else pixels
    gamma = image.info.get("gamma")  # a PNG's
    if gamma and "srgb" not in image.info and abs(gamma - 1 / 2.2) > 0.02:
        return _as_srgb_bytes(np.linspace(0, 1, 256) ** (1 / gamma))[pixels]
    if pixels.ndim == 3 and (stated := image.info.get("nclx_profile")):
        return to_srgb(pixels, stated["color_primaries"], stated["transfer_characteristics"])
    if pixels.ndim == 3 and _is_adobe_rgb(image):
        light = np.linspace(0, 1, 256, dtype=np.float32) ** 2.2
        return _as_srgb_bytes(cv2.transform(light[pixels], np.array(_ADOBE_RGB)))
    return pixels


def cmyk_to_rgb(image: Image.Image) -> Image.Image:
    transform = _transform_to_srgb(image.info.get("icc_profile") or b"", "CMYK")
    return transform.apply(image) if transform else image.convert("RGB")


@lru_cache(maxsize=16)
def _transform_to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None if the profile is sRGB already, or does not fit the picture: viewers pass over such a one too."""
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    samples = Image.frombytes(mode, (1024, 1), np.random.default_rng(0).bytes(1024 * Image.getmodebands(mode)))
    change = cv2.absdiff(np.asarray(transform.apply(samples)), np.asarray(samples.convert("RGB")))
    return transform if change.mean() > 1 else None


def _is_adobe_rgb(image: Image.Image) -> bool:
    """A camera that is set to Adobe RGB embeds no profile, and says so in EXIF."""
    try:
        return image.format in ("JPEG", "MPO") and image.getexif().get_ifd(ExifTags.IFD.Interop).get(1) == "R03"
    except Exception:  # Pillow's errors for missing or damaged tags are of many kinds
        return False


def to_srgb(pixels: np.ndarray, primaries: int, transfer: int) -> np.ndarray:
    """RGB bytes from RGB bytes or, in HDR, also from 16 bits."""
    is_hdr = transfer in (PQ, HLG)
    if not is_hdr and primaries not in _WIDE_PRIMARIES:
        return pixels
    light = _light_of_levels(transfer, np.iinfo(pixels.dtype).max + 1)[pixels]
    if transfer == HLG:  # as a display of 1000 nits shows it
        luminance = cv2.transform(light, np.array([[0.2627, 0.678, 0.0593]]))
        light *= (1000 / _HDR_WHITE * luminance**0.2)[..., None]
    if primaries in _WIDE_PRIMARIES:
        light = cv2.transform(light, np.array(_WIDE_PRIMARIES[primaries]))
    if is_hdr:
        excess = np.maximum(light - _KNEE, 0)
        light -= excess * excess / (excess + 1 - _KNEE)
    return _as_srgb_bytes(light)


@cache
def _light_of_levels(transfer: int, count: int) -> np.ndarray:
    """The linear light that each stored level stands for. The HDR formulas are those of ITU-R BT.2100."""
    signal = np.linspace(0, 1, count)
    if transfer == PQ:
        power = signal ** (1 / 78.84375)
        nits = 10_000 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)
        light = nits / _HDR_WHITE
    elif transfer == HLG:
        light = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    else:
        light = np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    return light.astype(np.float32)


def _as_srgb_bytes(light: np.ndarray) -> np.ndarray:
    return _srgb_table()[(light.clip(0, 1) * 65535 + 0.5).astype(np.uint16)]


@cache
def _srgb_table() -> np.ndarray:
    light = np.linspace(0, 1, 65536)
    signal = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return np.rint(255 * signal).astype(np.uint8)
