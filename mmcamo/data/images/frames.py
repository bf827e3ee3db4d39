"""A decoded frame of a clip as a player shows it: upright, and in sRGB."""

import math
import struct
from typing import Any

import av
import cv2
import numpy as np
from av.sidedata.sidedata import SideDataContainer

from mmcamo.data.images.colour import HLG, PQ, to_srgb

# The colour matrices of ITU-T H.273. FFmpeg converts only the usual ones, and for others BT.2020 is the nearest.
_USUAL_MATRICES = (0, 1, 2, 4, 5, 6, 7, 9)
_YCGCO, _BT2020 = 8, 9
_YCGCO_TO_RGB = np.array([[1, -1, 1, 0], [1, 1, 0, -128], [1, -1, -1, 256]], float)
_FULL_RANGE = 2


def as_shown(frame: av.VideoFrame, decoder: Any) -> np.ndarray:
    pixels = to_srgb(_stored_rgb(frame, decoder.color_trc in (PQ, HLG)), decoder.color_primaries, decoder.color_trc)
    x_from_x, y_from_x, x_from_y, y_from_y = _display_matrix(frame)
    if is_sideways(frame):
        pixels, x_from_x, y_from_y = pixels.swapaxes(0, 1), x_from_y, y_from_x
    return np.ascontiguousarray(pixels[:: -1 if y_from_y < 0 else 1, :: -1 if x_from_x < 0 else 1])


def is_sideways(frame: av.VideoFrame) -> bool:
    x_from_x, y_from_x, _, _ = _display_matrix(frame)
    return abs(y_from_x) > abs(x_from_x)


def _display_matrix(frame: av.VideoFrame) -> tuple[int, ...]:
    """The four entries that turn and mirror."""
    try:
        # `frame.side_data` would make a reference cycle, which keeps many frames in memory.
        matrix = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
    except ValueError:  # an older PyAV fails on side data that it does not know, but still gives the angle
        cosine, sine = (round(function(math.radians(frame.rotation))) for function in (math.cos, math.sin))
        return cosine, -sine, sine, cosine
    return (1, 0, 0, 1) if matrix is None else struct.unpack_from("2i4x2i", bytes(matrix))


def _stored_rgb(frame: av.VideoFrame, is_hdr: bool) -> np.ndarray:
    matrix = frame.colorspace
    if matrix not in _USUAL_MATRICES:
        frame.colorspace = _BT2020
    if matrix != _YCGCO:
        return frame.to_ndarray(format="rgb48le" if is_hdr else "rgb24")
    planes = np.dstack(list(frame.to_ndarray(format="yuv444p"))).astype(np.float32)
    rgb = cv2.transform(planes, _YCGCO_TO_RGB)
    if frame.color_range != _FULL_RANGE:
        rgb = (rgb - 16) * (255 / 219)
    return np.rint(rgb).clip(0, 255).astype(np.uint8)
