"""Decode JPEG files with a decoder that reports damage. Pillow fills in what is missing, and says nothing."""

from contextlib import suppress

import numpy as np
import simplejpeg

_COLOUR_SPACES = {"L": "GRAY", "RGB": "RGB", "CMYK": "CMYK"}
_START_OF_SCAN, _END_OF_IMAGE = b"\xff\xda", b"\xff\xd9"
_BLANK_SECTOR = bytes(512)


def decode_jpeg(content: bytes, mode: str, at_least: tuple[int, int] = (0, 0)) -> np.ndarray | None:
    """The stored pixels, or None for a whole but unusual file, which Pillow should decode. Damage raises OSError.

    `mode` is Pillow's. With `at_least` (height, width), the pixels may be reduced down to that shape.
    """
    try:
        pixels = simplejpeg.decode_jpeg(
            content, _COLOUR_SPACES[mode], min_height=at_least[0], min_width=at_least[1], strict=True
        )
    except ValueError as error:
        # libjpeg also objects to harmless habits of cameras, such as spare bytes and odd headers.
        if not _has_all_its_pixels(content):
            raise OSError(f"it is damaged ({error})") from None
        return None
    if mode == "CMYK":  # Pillow knows which files store their inks inverted
        return None
    return pixels[..., 0] if mode == "L" else pixels


def _has_all_its_pixels(content: bytes) -> bool:
    """Ask FFmpeg's decoder, which objects only to the compressed pixels. But it takes zeros for pixels."""
    import av

    start = _start_of_pixels(content)
    end = content.find(_END_OF_IMAGE, start)
    compressed = content[start:end].rstrip(b"\0")
    if end < 0 or _BLANK_SECTOR in compressed:
        return False
    decoder = av.CodecContext.create("mjpeg", "r")
    decoder.options = {"err_detect": "explode"}
    try:
        with suppress(av.error.PatchWelcomeError):  # a kind of JPEG that FFmpeg lacks
            decoder.decode(av.Packet(content[:start] + compressed + _END_OF_IMAGE))
    except av.FFmpegError:
        return False
    return True


def _start_of_pixels(content: bytes) -> int:
    """Step over the header's segments, since one of them may hold a whole thumbnail."""
    position = 2
    while position < len(content) and not content.startswith(_START_OF_SCAN, position):
        is_segment = content[position] == 0xFF and content[position + 1 : position + 2] not in (b"\xff", b"\0")
        position += 2 + int.from_bytes(content[position + 2 : position + 4], "big") if is_segment else 1
    return position
