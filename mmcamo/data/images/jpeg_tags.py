"""Take the tags out of a JPEG without decoding it."""

_START, _SCAN, _END = b"\xff\xd8", b"\xff\xda", b"\xff\xd9"
_TAG_MARKERS = {*range(0xE0, 0xF0), 0xFE}
_COLOUR_TAGS = (b"JFIF\0", b"ICC_PROFILE\0", b"Adobe")


def without_tags(jpeg: bytes, keep_colours: bool = True) -> bytes | None:
    """The same picture with no EXIF, XMP, comments or further pictures. None if it has no JPEG's header.

    With `keep_colours`, the tags stay that say how to show its colours.
    """
    kept, at = [_START], 2
    while jpeg.startswith(_START) and len(jpeg) > at + 4 and jpeg[at] == 0xFF:
        if jpeg.startswith(_SCAN, at):
            end = jpeg.find(_END, at)
            return b"".join([*kept, jpeg[at : end + 2] if end >= 0 else jpeg[at:]])
        if jpeg[at + 1] == 0xFF:  # padding
            at += 1
            continue
        segment = jpeg[at : at + 2 + int.from_bytes(jpeg[at + 2 : at + 4], "big")]
        if jpeg[at + 1] not in _TAG_MARKERS or (keep_colours and segment.startswith(_COLOUR_TAGS, 4)):
            kept.append(segment)
        at += len(segment)
    return None
