import struct
import zlib

import cv2
import numpy as np
import pytest
from helpers import exif, photo, save
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from mmcamo import UserError
from mmcamo.data.images.photos import from_memory, read_header, read_image, write_picture
from mmcamo.data.images.resizing import resize_labels, resize_photo

RGB = photo()
GREY = np.dstack([RGB[..., 0]] * 3)


@pytest.mark.parametrize(
    ("name", "stored", "shown"),
    [
        ("grey.png", RGB[..., 0], GREY),
        ("16-bit grey.png", RGB[..., 0] * np.uint16(257), GREY),
        ("16-bit grey.tif", RGB[..., 0] * np.uint16(257), GREY),
        ("float.tif", RGB[..., 0] / np.float32(255), GREY),
        ("rgba.png", Image.fromarray(RGB).convert("RGBA"), RGB),
        ("clear.png", np.dstack([RGB, 0 * RGB[..., 0]]), np.full_like(RGB, 255)),
        ("cmyk.tif", Image.fromarray(RGB).convert("CMYK"), RGB),
        ("palette.png", Image.fromarray(RGB[..., 0]).convert("P"), GREY),
        ("a.b ü 蟹.BMP", RGB, RGB),
    ],
)
def test_forms_read_as_shown(tmp_path, name, stored, shown):
    np.testing.assert_array_equal(read_image(save(tmp_path / name, stored)), shown)


def test_16_bit_colour_is_scaled(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), RGB[..., ::-1] * np.uint16(257))
    np.testing.assert_array_equal(read_image(tmp_path / "a.png"), RGB)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation(tmp_path, orientation, suffix):
    path = save(tmp_path / f"a.{suffix}", RGB, exif=exif(orientation))
    with path.open("rb") as file:
        expected = np.asarray(ImageOps.exif_transpose(Image.open(file)))
    np.testing.assert_array_equal(read_image(path), expected)
    assert read_header(path).shape == expected.shape[:2] == ((64, 48) if orientation > 4 else (48, 64))


@pytest.mark.parametrize("suffix", ["jpg", "png"])
@pytest.mark.parametrize("kept", [0, 0.1, 0.8])
def test_truncated_file_is_named(tmp_path, suffix, kept):
    path = save(tmp_path / f"broken.{suffix}", photo(shape=(200, 200)))
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    for at_least in (None, (1, 1)):
        with pytest.raises(UserError, match="broken"):
            read_image(path, at_least)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [12_300, 60_000])
def test_huge_picture_is_refused_from_its_header(tmp_path, side):
    content = bytearray(save(tmp_path / "a.png", RGB).read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(UserError, match="150 megapixels"):
        read_image(tmp_path / "a.png")


def test_arrays():
    for form in (
        RGB,
        RGB / 255,
        RGB * np.uint16(257),
        np.dstack([RGB, np.full_like(RGB[..., 0], 255)]),
        Image.fromarray(RGB),
    ):
        np.testing.assert_array_equal(from_memory(form), RGB)
    with pytest.raises(UserError, match="height × width"):
        from_memory(RGB.transpose(2, 0, 1))


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 5))
def test_resizing_labels_up_and_down_loses_nothing(height, width, factor):
    labels = np.random.default_rng(0).integers(0, 9, (height, width), np.uint8)
    large = resize_labels(labels, (height * factor, width * factor))
    np.testing.assert_array_equal(large, np.kron(labels, np.ones((factor, factor), np.uint8)))
    np.testing.assert_array_equal(resize_labels(large, labels.shape), labels)


def test_fine_texture_does_not_alias():
    noise = np.random.default_rng(0).integers(0, 256, (1000, 1500, 3), np.uint8)
    assert resize_photo(noise, (50, 50)).std() < noise.std() / 10


def test_heic(tmp_path):
    import pillow_heif

    pillow_heif.from_pillow(Image.fromarray(RGB)).save(
        tmp_path / "a.HEIC", quality=-1, chroma=444, exif=exif(6).tobytes()
    )
    shown = read_image(tmp_path / "a.HEIC")
    assert shown.shape[:2] == read_header(tmp_path / "a.HEIC").shape == (64, 48)
    assert np.abs(shown.astype(int) - np.rot90(RGB, -1)).mean() < 2


def with_pixels(values, value, count=1):
    values = values.copy()
    values.reshape(-1)[:count] = value
    return values


LEVELS = RGB[..., 0]  # from 0 to 255
DEEP = {
    "12 bits": LEVELS * np.uint16(16),
    "10 bits": LEVELS * np.uint16(4),
    "bytes in 16 bits": LEVELS.astype(np.uint16),
    "thermal counts": 29000 + LEVELS * np.uint16(4),
    "thermal with a hot pixel": with_pixels(29000 + LEVELS * np.uint16(4), 65535),
    "thermal with a black bar": with_pixels(29000 + LEVELS * np.uint16(4), 0, 64),
    "kelvin": 285 + LEVELS / np.float32(10),
    "below zero": LEVELS / np.float32(10) - 20,
    "no data": with_pixels(LEVELS / np.float32(10), -9999, 64),
    "not a number": with_pixels(LEVELS / np.float32(255), np.nan),
    "just over 1": with_pixels(LEVELS / np.float32(255), 1.01),
}


@pytest.mark.parametrize("form", DEEP)
def test_deep_photos_keep_their_detail(tmp_path, form):
    shown = read_image(save(tmp_path / "a.tif", DEEP[form]))
    assert np.abs(shown[1:].astype(int) - GREY[1:]).max() <= 3
    np.testing.assert_array_equal(from_memory(DEEP[form]), shown)


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_12_bit_colour(tmp_path, suffix):
    cv2.imwrite(str(tmp_path / f"a.{suffix}"), RGB[..., ::-1] * np.uint16(16))
    assert np.abs(read_image(tmp_path / f"a.{suffix}").astype(int) - RGB).max() <= 1


@pytest.mark.parametrize("orientation", [3, 6])
def test_rotated_16_bit_colour(tmp_path, orientation):
    # Neither Pillow nor OpenCV writes such a TIFF, so it is put together here.
    pixels = (RGB * np.uint16(257)).astype("<u2").tobytes()
    tags = {256: 64, 257: 48, 258: 16, 262: 2, 273: 8, 274: orientation, 277: 3, 278: 48, 279: len(pixels)}
    table = b"".join(struct.pack("<HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    start = b"II*\0" + struct.pack("<I", 8 + len(pixels))
    (tmp_path / "a.tif").write_bytes(start + pixels + struct.pack("<H", len(tags)) + table + bytes(4))
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), np.rot90(RGB, 2 if orientation == 3 else -1))


def test_dim_photo_of_bytes_stays_dim_when_stored_wider():
    for wide in (LEVELS // 8 * np.uint16(257), LEVELS // 8 / 255):
        np.testing.assert_array_equal(from_memory(wide), GREY // 8)


def test_range_names_black_and_white(tmp_path):
    path = save(tmp_path / "a.tif", DEEP["thermal counts"])
    np.testing.assert_array_equal(read_image(path, value_range=(29000, 29510)), np.minimum(2 * GREY.astype(int), 255))
    with pytest.raises(UserError, match=r"a\.tif holds values from 29.*flat"):
        read_image(path, value_range=(0, 4095))


@pytest.mark.parametrize("name", ["strip.jpg", "strip.webp"])
def test_a_picture_too_long_for_its_format_leaves_no_empty_file(tmp_path, name):
    with pytest.raises((UserError, cv2.error)):  # an older OpenCV raises by itself
        write_picture(tmp_path / name, np.zeros((2, 66_000, 3), np.uint8))
    assert not (tmp_path / name).exists()
