"""When and where a photo or clip was taken, as the columns `taken`, `latitude` and `longitude`."""

import math
import re
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from PIL.ExifTags import GPS, IFD, Base

from mmcamo.data.images.photos import open_picture


def of_photo(path: Path) -> dict[str, Any]:
    """What EXIF says. What is missing or makes no sense is left out."""
    try:
        with open_picture(path) as image:
            exif = image.getexif()
            tags, gps = {**exif, **exif.get_ifd(IFD.Exif)}, exif.get_ifd(IFD.GPSInfo)
    except Exception:  # Pillow's errors for damaged tags are of many kinds, and the photo itself is sound
        return {}
    latitude = _degrees(gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef), "N", "S")
    longitude = _degrees(gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef), "E", "W")
    has_fix = _text(gps.get(GPS.GPSStatus)) != "V"
    return {**_taken(tags), **(_position(latitude, longitude) if has_fix else {})}


def of_clip(metadata: Mapping[str, str]) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    stated = metadata.get("com.apple.quicktime.creationdate") or metadata.get("creation_time", "")
    if time := re.match(r"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(?:\.\d+)?(Z|[+-]\d\d)?:?(\d\d)?", stated):
        zone = "+00:00" if time[3] == "Z" else f"{time[3]}:{time[4] or '00'}" if time[3] else ""
        columns["taken"] = f"{time[1]}T{time[2]}{zone}"
    stated = metadata.get("com.apple.quicktime.location.ISO6709") or metadata.get("location", "")
    if place := re.match(r"([+-]\d{1,2}\.\d+)([+-]\d{1,3}\.\d+)", stated):
        columns.update(_position(float(place[1]), float(place[2])))
    return columns


def _taken(tags: dict[int, Any]) -> dict[str, str]:
    # The last is when the file was changed, but it is all that some trail cameras write.
    for time_tag, zone_tag in (
        (Base.DateTimeOriginal, Base.OffsetTimeOriginal),
        (Base.DateTimeDigitized, Base.OffsetTimeDigitized),
        (Base.DateTime, Base.OffsetTime),
    ):
        numbers = re.findall(r"\d+", _text(tags.get(time_tag)))[:6]
        try:
            time = datetime.strptime(" ".join(numbers), "%Y %m %d %H %M %S")
        except ValueError:
            continue
        zone = _text(tags.get(zone_tag))
        return {"taken": time.isoformat() + (zone if re.fullmatch(r"[+-]\d\d:\d\d", zone) else "")}
    return {}


def _degrees(value: Any, side: Any, plus: str, minus: str) -> float:
    """NaN if either is missing: without its side, a number could mean two places."""
    sign = {plus: 1, minus: -1}.get(_text(side)[:1].upper(), math.nan)
    try:
        parts = value if isinstance(value, tuple) else (value,)
        return sign * sum(abs(float(part)) / 60**index for index, part in enumerate(parts))
    except (TypeError, ValueError, ZeroDivisionError):
        return math.nan


def _position(latitude: float, longitude: float) -> dict[str, float]:
    # A camera with no fix writes zeros.
    if abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude):
        return {"latitude": round(latitude, 6), "longitude": round(longitude, 6)}
    return {}


def _text(value: Any) -> str:
    return (value.decode("latin-1") if isinstance(value, bytes) else str(value or "")).strip("\0 ")
