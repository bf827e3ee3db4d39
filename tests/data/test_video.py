import struct
from contextlib import closing

import av
import cv2
import numpy as np
import pytest
from helpers import photo, save
from survey_helpers import clip

from mmcamo.data.images.media import media_kind
from mmcamo.data.images.video import VideoReader

RGB = cv2.GaussianBlur(photo(), (0, 0), 3)
LOSSLESS = {"qp": "0"}


def write_clip(path, frames, codec="h264", pix_fmt="yuv420p", container=None, options=None, **stated):
    with av.open(str(path), "w", container) as file:
        stream = file.add_stream(codec, 25, options or {})
        stream.width, stream.height, stream.pix_fmt = frames[0].width, frames[0].height, pix_fmt
        for name, value in stated.items():
            setattr(stream.codec_context, name, value)
        for frame in frames:
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def frames_of(*pictures):
    return [av.VideoFrame.from_ndarray(np.ascontiguousarray(each), format="rgb24") for each in pictures]


def read_clip(path):
    with closing(VideoReader(path)) as reader:
        return list(reader), reader.shortfall()


def difference(first, second):
    return np.abs(first.astype(int) - second).mean()


@pytest.mark.parametrize("swap", [False, True])
@pytest.mark.parametrize("x_sign", [1, -1])
@pytest.mark.parametrize("y_sign", [1, -1])
def test_every_display_matrix(tmp_path, swap, x_sign, y_sign):
    path = write_clip(tmp_path / "a.mp4", frames_of(RGB), options=LOSSLESS)
    a, b, c, d = (0, y_sign, x_sign, 0) if swap else (x_sign, 0, 0, y_sign)
    content = bytearray(path.read_bytes())
    struct.pack_into(">5i", content, content.index(b"tkhd") + 44, a << 16, b << 16, 0, c << 16, d << 16)
    path.write_bytes(content)
    # By the file format's definition, the stored point (p, q) is shown at (a p + c q, b p + d q).
    q, p = np.indices(RGB.shape[:2])
    x, y = a * p + c * q, b * p + d * q
    expected = np.zeros((np.ptp(y) + 1, np.ptp(x) + 1, 3), np.uint8)
    expected[y - y.min(), x - x.min()] = RGB
    assert difference(read_clip(path)[0][0].pixels, expected) < 4


@pytest.mark.parametrize("full_range", [False, True])
def test_ycgco(tmp_path, full_range):
    red, green, blue = np.moveaxis(RGB * 1.0 if full_range else 16 + RGB * (219 / 255), 2, 0)
    planes = [green / 2 + (red + blue) / 4, green / 2 - (red + blue) / 4 + 128, (red - blue) / 2 + 128]
    frame = av.VideoFrame.from_ndarray(np.rint(planes).astype(np.uint8), format="yuv444p")
    stated = {"colorspace": 8, "color_range": 1 + full_range}
    path = write_clip(tmp_path / "a.mp4", [frame], pix_fmt="yuv444p", options=LOSSLESS, **stated)
    assert difference(read_clip(path)[0][0].pixels, RGB) < 1


@pytest.mark.parametrize("matrix", [10, 12, 14])
def test_a_rare_colour_matrix_is_read(tmp_path, matrix):
    path = write_clip(tmp_path / "a.mp4", frames_of(RGB), options=LOSSLESS, colorspace=matrix)
    assert difference(read_clip(path)[0][0].pixels, RGB) < 10


@pytest.mark.parametrize("transfer", [16, 18], ids=["PQ", "HLG"])
def test_hdr_gives_the_scene_back(tmp_path, transfer):
    """The scene is put into HDR as ITU-R BT.2408 says, with its white at 203 nits."""
    signal = RGB / 255
    light = np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    nits = 203 * light @ np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]).T
    weights = np.array([0.2627, 0.678, 0.0593])
    if transfer == 16:
        power = (nits / 10_000) ** (2610 / 16384)
        stored = ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)
    else:
        scene = nits / 1000 * (nits @ weights / 1000)[..., None] ** (-0.2 / 1.2)
        bright = 0.17883277 * np.log(12 * scene.clip(1 / 12) - 0.28466892) + 0.55991073
        stored = np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
    luma = stored @ weights
    planes = [
        64 + 876 * luma,
        512 + 896 * (stored[..., 2] - luma) / 1.8814,
        512 + 896 * (stored[..., 0] - luma) / 1.4746,
    ]
    frame = av.VideoFrame(64, 48, "yuv444p10le")
    for plane, values in zip(frame.planes, planes, strict=True):
        np.frombuffer(plane, "<u2").reshape(48, -1)[:, :64] = np.rint(values)
    stated = {"colorspace": 9, "color_primaries": 9, "color_trc": transfer, "color_range": 1}
    path = write_clip(tmp_path / "a.mp4", [frame], pix_fmt="yuv444p10le", options=LOSSLESS, **stated)
    assert difference(read_clip(path)[0][0].pixels, RGB) < 2


@pytest.mark.parametrize(
    ("name", "container", "codec"),
    [
        ("a.avi", None, "h264"),
        ("a.AVI", "avi", "mpeg4"),
        ("a.TLV", "avi", "mjpeg"),
        ("a.asf", None, "h264"),
        ("a.asf", None, "mpeg4"),
        ("a.3gp", None, "h264"),
        ("a.m2ts", None, "h264"),
        ("a.flv", None, "h264"),
        ("a.MOD", "vob", "mpeg2video"),
        ("a.h264", None, "h264"),
        ("no suffix", "mp4", "h264"),
    ],
)
def test_containers_give_frames_in_order_at_their_times(tmp_path, name, container, codec):
    frames = frames_of(*(np.full_like(RGB, 20 + 10 * number) for number in range(20)))
    options = {} if codec == "mjpeg" else {"bf": "2", "b_strategy": "0", "qmax": "4"}
    pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
    path = write_clip(tmp_path / name, frames, codec, pix_fmt, container, options)
    assert media_kind(path) == "clip"
    read, shortfall = read_clip(path)
    assert [round(frame.pixels.mean() / 10) - 2 for frame in read] == list(range(20))
    assert [frame.seconds for frame in read] == pytest.approx([number / 25 for number in range(20)])
    assert shortfall is None


@pytest.mark.parametrize(("name", "codec"), [("a.mov", "h264"), ("a.mov", "mjpeg"), ("a.avi", "mjpeg")])
def test_a_clip_whose_second_half_is_zeros_is_an_error(tmp_path, name, codec):
    frames = frames_of(*(photo(number) for number in range(50)))
    path = write_clip(tmp_path / name, frames, codec, "yuvj420p" if codec == "mjpeg" else "yuv420p")
    content = path.read_bytes()
    end = content.rindex(b"moov") - 4 if name == "a.mov" else len(content)
    path.write_bytes(content[: end // 2] + bytes(end - end // 2) + content[end:])
    read, shortfall = read_clip(path)
    assert 10 < len(read) < 30 and name in shortfall.problem


def test_other_files_are_neither(tmp_path):
    content = save(tmp_path / "a.jpg", RGB).read_bytes()
    for name in ("a.THM", "a.jpg_original", "photo"):
        (tmp_path / name).write_bytes(content)
    (tmp_path / "README").write_text("Camera 4, north ridge\n" * 100)
    kinds = {path.name: media_kind(path) for path in tmp_path.iterdir()}
    assert kinds == {"a.jpg": "photo", "photo": "photo", "a.THM": None, "a.jpg_original": None, "README": None}


def test_a_tag_that_is_not_utf_8_does_not_matter(tmp_path):
    path = clip(
        str(tmp_path / "clip.mp4"), [10, 20], metadata={"title": "ForXt", "creation_time": "2024-05-01T10:00:00"}
    )
    assert b"ForXt" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"ForXt", "Forêt".encode("latin-1")))
    with closing(VideoReader(path)) as reader:
        assert len(list(reader)) == 2
        assert reader.container.metadata["creation_time"].startswith("2024-05-01")
