"""What a picture file states is obeyed, and damage is an error."""

import base64
import io
import json
import struct

import numpy as np
import PIL
import pillow_heif
import pytest
import tifffile
from helpers import exif, photo, save
from PIL import ExifTags, Image, ImageCms, PngImagePlugin

from mmcamo import UserError
from mmcamo.data.images.photos import from_memory, read_header, read_image, read_pages

pillow_heif.register_heif_opener()
RGB = photo()
DEEP = RGB * np.uint16(257)
NOISY = np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8)


def difference(first, second):
    return np.abs(first.astype(int) - second).mean()


def with_zeros(content, start, end=None):
    return content[:start] + bytes(len(content[start:end])) + (content[end:] if end else b"")


DAMAGE = {
    "zeros to the end": lambda content: with_zeros(content, len(content) // 2),
    "zeros up to the end marker": lambda content: with_zeros(content, len(content) // 2, -2),
    "a lost sector": lambda content: with_zeros(content, 2048, 2560),
    "erased flash": lambda content: content[:3000].ljust(len(content), b"\xff"),
    "cut, with an end marker": lambda content: content[:3000] + content[-2:],
    "a gap": lambda content: content[:2000] + content[4000:],
}
HABITS = {
    "padding after the end": lambda content: content + bytes(4000),
    "padding before the end": lambda content: content[:-2] + bytes(4000) + content[-2:],
    "spare bytes before the end": lambda content: content[:-2] + b"spare bytes" * 3 + content[-2:],
    "spare bytes in the header": lambda content: content.replace(b"\xff\xdb", b"ab\xff\xdb", 1),
    "a bad profile marker": lambda content: content[:2] + b"\xff\xe2\0\x11ICC_PROFILE\0\3\1a" + content[2:],
}
JPEGS = [{}, {"progressive": True}, {"restart_marker_rows": 1}]


@pytest.mark.parametrize("options", JPEGS)
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_jpeg_is_an_error(tmp_path, damage, options):
    path = save(tmp_path / "broken.jpg", NOISY, **options)
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    for at_least in (None, (1, 1)):
        with pytest.raises(UserError, match=r"broken\.jpg: it is damaged"):
            read_image(path, at_least)


@pytest.mark.parametrize("options", JPEGS)
@pytest.mark.parametrize("habit", HABITS)
def test_a_cameras_harmless_habits_are_not_damage(tmp_path, habit, options):
    path = save(tmp_path / "a.jpg", NOISY, **options)
    expected = np.asarray(Image.open(path))
    path.write_bytes(HABITS[habit](path.read_bytes()))
    np.testing.assert_array_equal(read_image(path), expected)


@pytest.mark.parametrize("suffix", ["png", "webp", "heic", "gif", "jp2"])
def test_other_half_written_files_are_errors(tmp_path, suffix):
    path = save(tmp_path / f"broken.{suffix}", NOISY)
    path.write_bytes(DAMAGE["zeros to the end"](path.read_bytes()))
    with pytest.raises(UserError, match="broken"):
        read_image(path)


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_a_reduced_jpeg_is_no_smaller_than_asked(tmp_path, mode):
    path = save(tmp_path / "a.jpg", Image.fromarray(NOISY).convert(mode), exif=exif(6))
    assert read_image(path, (32, 10)).shape == (32, 24, 3)


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("planes", ["contig", "separate"])
@pytest.mark.parametrize("colours", [RGB, DEEP], ids=["8 bits", "16 bits"])
@pytest.mark.parametrize("fourth", [None, "unspecified", "unassalpha", "assocalpha"])
def test_tiff_bands(tmp_path, fourth, colours, planes, compression):
    fifth_of_white = np.full_like(colours[..., :1], np.iinfo(colours.dtype).max // 5)
    stored = np.dstack([colours // 5 if fourth == "assocalpha" else colours, fifth_of_white]) if fourth else colours
    stored = np.moveaxis(stored, 2, 0) if planes == "separate" else stored
    options = {"planarconfig": planes, "compression": compression, "extrasamples": [fourth] if fourth else None}
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="rgb", **options)
    if colours is RGB and planes == "separate" and not compression and fourth in ("unspecified", "assocalpha"):
        with pytest.raises(UserError):  # Pillow lacks these two
            read_image(tmp_path / "a.tif")
        return
    if (planes, compression, fourth) == ("separate", None, "unspecified") and int(PIL.__version__.split(".")[0]) >= 13:
        pytest.xfail("Pillow 13 fails to open this kind at any depth, so it is refused")
    expected = RGB / 5 + 204 if fourth in ("unassalpha", "assocalpha") else RGB
    assert difference(read_image(tmp_path / "a.tif"), expected) < 1


@pytest.mark.parametrize("grey", [RGB[..., 0], DEEP[..., 0]], ids=["8 bits", "16 bits"])
def test_tiff_with_white_at_zero(tmp_path, grey):
    tifffile.imwrite(tmp_path / "a.tif", ~grey, photometric="miniswhite")
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif")[..., 1], RGB[..., 0])


@pytest.mark.parametrize("colours", [RGB, DEEP // 16], ids=["8 bits", "12 bits"])
@pytest.mark.parametrize("order", ["Prr", "rP", "PmrP", "rPrmPm"])
def test_overviews_and_masks_are_not_pages(tmp_path, order, colours):
    pages = []
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        for kind in order:
            if kind == "P":
                pages.append(np.roll(RGB, len(pages), 0))
                file.write(np.roll(colours, len(pages) - 1, 0), photometric="rgb", metadata=None)
            elif kind == "r":
                file.write(colours[::2, ::2], photometric="rgb", subfiletype=1, metadata=None)
            else:
                file.write(np.ones((48, 64), bool), photometric="mask", subfiletype=4, metadata=None)
    assert read_header(tmp_path / "a.tif") == ((48, 64), 1, len(pages))
    assert difference(np.stack(list(read_pages(tmp_path / "a.tif"))), pages) < 0.6
    assert difference(read_image(tmp_path / "a.tif"), RGB) < 0.6


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("suffix", ["tif", "gif", "png"])
@pytest.mark.parametrize("kept", [0.45, 0.55, 0.8])
def test_a_file_that_is_cut_short_ends_in_an_error(tmp_path, suffix, kept):
    first, *others = (Image.fromarray(np.roll(NOISY, shift, 0)) for shift in range(4))
    path = save(tmp_path / f"a.{suffix}", first, save_all=True, append_images=others)
    assert len(list(read_pages(path))) == read_header(path).pages == 4
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    pages = list(read_pages(path))
    assert len(pages) == read_header(path).pages
    assert isinstance(pages[-1], UserError) and f"page {len(pages)}" in pages[-1].problem
    assert suffix == "png" or isinstance(pages[0], np.ndarray)


SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))


def profile_with(primaries, gamma=None):
    """sRGB's profile, with other primaries as XYZ under D50."""
    content = bytearray(SRGB.tobytes())
    places = dict(struct.unpack_from(">4sI", content, 132 + 12 * index) for index in range(content[131]))
    for tag, values in zip((b"rXYZ", b"gXYZ", b"bXYZ"), primaries, strict=True):
        struct.pack_into(">3i", content, places[tag] + 8, *(round(65536 * each) for each in values))
    if gamma:
        struct.pack_into(">5i", content, places[b"rTRC"] + 12, round(65536 * gamma), 65536, 0, 0, 0)
    return bytes(content)


ADOBE = profile_with([(0.6097, 0.3111, 0.0195), (0.2053, 0.6257, 0.0609), (0.1492, 0.0632, 0.7446)], 2.2)
P3 = profile_with([(0.5151, 0.2412, -0.0011), (0.292, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841)])
BEST = {"jpg": {"quality": 100, "subsampling": 0}, "webp": {"lossless": True}, "heic": {"quality": -1, "chroma": 444}}


def stored_in(profile):
    stored = ImageCms.profileToProfile(Image.fromarray(RGB), SRGB, io.BytesIO(profile))
    assert difference(np.asarray(stored), RGB) > 4
    return np.asarray(stored)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "heic"])
def test_an_rgb_profile(tmp_path, suffix):
    path = save(tmp_path / f"a.{suffix}", stored_in(ADOBE), icc_profile=ADOBE, **BEST.get(suffix, {}))
    assert difference(read_image(path), RGB) < 1.5
    assert difference(from_memory(Image.open(path)), RGB) < 1.5


@pytest.mark.parametrize("profile", [ADOBE, P3], ids=["Adobe RGB", "Display P3"])
def test_all_colours_come_out_as_from_little_cms(tmp_path, profile):
    expected = ImageCms.profileToProfile(Image.fromarray(NOISY), io.BytesIO(profile), SRGB)
    assert difference(read_image(save(tmp_path / "a.png", NOISY, icc_profile=profile)), np.asarray(expected)) < 0.5


def test_a_grey_profile(tmp_path):
    """One whose greys are linear light."""
    header = bytearray(SRGB.tobytes()[:128])
    header[:4], header[16:20] = struct.pack(">I", 156), b"GRAY"
    profile = bytes(header) + struct.pack(">I4sII4s8x", 1, b"kTRC", 144, 12, b"curv")
    path = save(tmp_path / "a.png", np.array([[0, 55, 128, 255]], np.uint8), icc_profile=profile)
    assert read_image(path)[0, :, 0].tolist() == pytest.approx([0, 128, 188, 255], abs=1)


def test_a_profile_beside_alpha_or_16_bits(tmp_path):
    save(tmp_path / "a.png", Image.fromarray(stored_in(ADOBE)).convert("RGBA"), icc_profile=ADOBE)
    tifffile.imwrite(tmp_path / "a.tif", stored_in(ADOBE) * np.uint16(257), photometric="rgb", iccprofile=ADOBE)
    for path in tmp_path.iterdir():
        assert difference(read_image(path), RGB) < 1.5


@pytest.mark.parametrize("profile", [SRGB.tobytes(), b"not a profile"], ids=["sRGB", "damaged"])
def test_profiles_that_change_nothing(tmp_path, profile):
    np.testing.assert_array_equal(read_image(save(tmp_path / "a.png", RGB, icc_profile=profile)), RGB)


def test_colours_that_are_stated_without_a_profile(tmp_path):
    tags = Image.Exif()
    tags[ExifTags.IFD.Exif] = {ExifTags.IFD.Interop: {1: "R03"}}
    save(tmp_path / "a.jpg", stored_in(ADOBE), exif=tags, **BEST["jpg"])
    save(tmp_path / "a.heic", stored_in(P3), color_primaries=12, transfer_characteristics=13, **BEST["heic"])
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", struct.pack(">I", 100_000))
    save(tmp_path / "a.png", np.rint(255 * (RGB / 255) ** 2.2).astype(np.uint8), pnginfo=chunks)
    for path in tmp_path.iterdir():
        assert difference(read_image(path), RGB) < 2.5, path


def test_a_labelme_file_that_holds_its_photo(tmp_path):
    content = save(tmp_path / "a.png", RGB).read_bytes()
    (tmp_path / "a.json").write_text(json.dumps({"imageData": base64.b64encode(content).decode()}))
    np.testing.assert_array_equal(read_image(tmp_path / "a.json"), RGB)
