"""When a photo was taken, by the camera's clock."""

import re
import struct
from datetime import datetime
from pathlib import Path
from typing import Any

from PIL import Image
from PIL.ExifTags import IFD, Base

from mmcamo.data.images.files import open_picture

# Reconyx cameras may write the time in their maker note alone: how the note starts, and the time's place and layout.
_MAKER_NOTES = (
    (b"\x01\xf1", 22, "<6H", ("second", "minute", "hour", "month", "day", "year")),  # HyperFire
    (b"RECONYXH2", 62, "<6H", ("second", "minute", "hour", "month", "day", "year")),  # HyperFire 2
    (b"RECONYXUF", 59, "<5BH", ("second", "minute", "hour", "day", "month", "year")),  # UltraFire
)


def time_taken(path: Path) -> datetime | None:
    """With no zone, so that any two times compare."""
    text = taken_text(read_tags(path))
    return datetime.fromisoformat(text[:19]) if text else None


def read_tags(path: Path) -> dict[int, Any]:
    """EXIF's tags by number, with those of GPS as a dict under theirs. Damaged tags are as good as none."""
    try:
        with open_picture(path) as image:
            exif = Image.Image.getexif(image)  # the base method, because PNG's would decode the pixels
            if not exif and image.format == "PNG" and b"eXIf" in path.read_bytes():
                exif = image.getexif()  # they come after the pixels
            return {**exif, **exif.get_ifd(IFD.Exif), IFD.GPSInfo: exif.get_ifd(IFD.GPSInfo)}
    except Exception:  # Pillow's errors for damaged tags are of many kinds
        return {}


def taken_text(tags: dict[int, Any]) -> str:
    """In ISO 8601, with a zone only if the file has one. Empty if the tags give no time."""
    return (
        _exif_time(tags, Base.DateTimeOriginal, Base.OffsetTimeOriginal)
        or _exif_time(tags, Base.DateTimeDigitized, Base.OffsetTimeDigitized)
        or _maker_note_time(tags.get(Base.MakerNote))
        # This is when the file was changed, but it is all that some trail cameras write.
        or _exif_time(tags, Base.DateTime, Base.OffsetTime)
    )


def tag_text(value: Any) -> str:
    return (value.decode("latin-1") if isinstance(value, bytes) else str(value or "")).strip("\0 ")


def _exif_time(tags: dict[int, Any], time_tag: int, zone_tag: int) -> str:
    numbers = re.findall(r"\d+", tag_text(tags.get(time_tag)))[:6]
    try:
        time = datetime.strptime(" ".join(numbers), "%Y %m %d %H %M %S")
    except ValueError:
        return ""
    zone = tag_text(tags.get(zone_tag))
    return time.isoformat() + (zone if re.fullmatch(r"[+-]\d\d:\d\d", zone) else "")


def _maker_note_time(note: Any) -> str:
    for start, offset, layout, fields in _MAKER_NOTES:
        if isinstance(note, bytes) and note.startswith(start):
            try:
                return datetime(**dict(zip(fields, struct.unpack_from(layout, note, offset), strict=True))).isoformat()
            except (ValueError, struct.error):
                break
    return ""
