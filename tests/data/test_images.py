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
from mmcamo.data.images import from_memory, read_header, read_image
from mmcamo.data.resizing import resize_labels, resize_photo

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
