"""Bring the colours that a file states to sRGB, which the models were trained on."""

import io
from collections.abc import Callable
from functools import cache, lru_cache, partial

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageCms

# Clips and HEIC photos name their colours by the numbers of ITU-T H.273.
_SRGB, PQ, HLG = 13, 16, 18  # transfer functions; the last two are HDR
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
        return _conversion(profile, "L" if pixels.ndim == 2 else "RGB")(pixels)
    gamma = image.info.get("gamma")  # a PNG's
    if gamma and "srgb" not in image.info and abs(gamma - 1 / 2.2) > 0.02:
        return _as_srgb_bytes(np.linspace(0, 1, 256) ** (1 / gamma))[pixels]
    if pixels.ndim == 3 and (stated := image.info.get("nclx_profile")):
        return to_srgb(pixels, stated["color_primaries"], stated["transfer_characteristics"])
    if pixels.ndim == 3 and _is_adobe_rgb(image):
        return _through_matrix(np.linspace(0, 1, 256) ** 2.2, np.array(_ADOBE_RGB), pixels)
    return pixels


def cmyk_to_rgb(image: Image.Image) -> Image.Image:
    transform = _transform_to_srgb(image.info.get("icc_profile") or b"", "CMYK")
    return transform.apply(image) if transform else image.convert("RGB")


@lru_cache(maxsize=16)
def _transform_to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None if the profile is damaged or does not fit the picture. Viewers pass over such a one too."""
    try:
        return ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None


@lru_cache(maxsize=16)
def _conversion(profile: bytes, mode: str) -> Callable[[np.ndarray], np.ndarray]:
    """The quickest way that gives what Little CMS gives, which itself takes far longer than decoding a JPEG."""
    transform = _transform_to_srgb(profile, mode)
    if transform is None:
        return np.asarray

    def exact(pixels: np.ndarray) -> np.ndarray:
        return np.asarray(transform.apply(Image.fromarray(pixels)))

    greys = np.arange(256, dtype=np.uint8)[None]
    if mode == "L":
        return partial(np.take, exact(greys)[0, :, 1])
    samples = np.random.default_rng(0).integers(0, 256, (1, 2048, 3), np.uint8)
    wanted = exact(samples)
    if cv2.absdiff(samples, wanted).mean() < 1:  # sRGB already
        return np.asarray
    # Most profiles, such as a phone's Display P3, are one curve and a matrix. Fit those to the samples.
    srgb_light = _light_of_levels(_SRGB, 256)
    light = srgb_light[exact(np.dstack([greys] * 3))[0, :, 1]]
    unclipped = ((wanted > 0) & (wanted < 255)).all(axis=2)
    matrix = np.linalg.lstsq(light[samples[unclipped]], srgb_light[wanted[unclipped]], rcond=None)[0].T
    fitted = partial(_through_matrix, light, matrix)
    return fitted if cv2.absdiff(fitted(samples), wanted).mean() < 0.5 else exact


def _through_matrix(light: np.ndarray, matrix: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """`light` is what each byte stands for. A few rows go at a time, so that they stay in the CPU's cache."""
    light, shown = np.rint(light * 65535).astype(np.uint16), np.empty(pixels.shape, np.uint8)
    for top in range(0, len(pixels), 32):
        linear = cv2.transform(cv2.LUT(pixels[top : top + 32], light), matrix)
        try:
            shown[top : top + 32] = cv2.LUT(linear, _srgb_table())
        except cv2.error:  # an older OpenCV looks up only bytes
            shown[top : top + 32] = _srgb_table()[linear]
    return shown


def _is_adobe_rgb(image: Image.Image) -> bool:
    """A camera that is set to Adobe RGB embeds no profile, and says so in EXIF."""
    try:
        return image.format in ("JPEG", "MPO") and image.getexif().get_ifd(ExifTags.IFD.Interop).get(1) == "R03"
    except Exception:  # Pillow's errors for missing or damaged tags are of many kinds
        return False


def to_srgb(pixels: np.ndarray, primaries: int, transfer: int) -> np.ndarray:
    """RGB bytes from RGB bytes or, in HDR, also from 16 bits."""
    if transfer not in (PQ, HLG):
        if primaries not in _WIDE_PRIMARIES:
            return pixels
        return _through_matrix(_light_of_levels(_SRGB, 256), np.array(_WIDE_PRIMARIES[primaries]), pixels)
    light = _light_of_levels(transfer, np.iinfo(pixels.dtype).max + 1)[pixels]
    if transfer == HLG:  # as a display of 1000 nits shows it
        luminance = cv2.transform(light, np.array([[0.2627, 0.678, 0.0593]]))
        light *= (1000 / _HDR_WHITE * luminance**0.2)[..., None]
    if primaries in _WIDE_PRIMARIES:
        light = cv2.transform(light, np.array(_WIDE_PRIMARIES[primaries]))
    excess = np.maximum(light - _KNEE, 0)
    return _as_srgb_bytes(light - excess * excess / (excess + 1 - _KNEE))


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
