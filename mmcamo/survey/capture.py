"""When and where a photo or clip was taken, as the columns `taken`, `latitude` and `longitude`."""

import math
import re
from collections.abc import Mapping
from typing import Any

from PIL.ExifTags import GPS, IFD

from mmcamo.data.images.taken import tag_text, taken_text


def of_photo(tags: dict[int, Any]) -> dict[str, Any]:
    """What is missing or makes no sense is left out."""
    gps = tags.get(IFD.GPSInfo, {})
    latitude = _degrees(gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef), "N", "S")
    longitude = _degrees(gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef), "E", "W")
    columns: dict[str, Any] = {"taken": taken} if (taken := taken_text(tags)) else {}
    if tag_text(gps.get(GPS.GPSStatus)) != "V":  # which says that it had no fix
        columns |= _position(latitude, longitude)
    return columns


def of_clip(metadata: Mapping[str, str]) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    stated = metadata.get("com.apple.quicktime.creationdate") or metadata.get("creation_time") or metadata.get("date")
    if time := re.match(r"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(?:\.\d+)?(?:([+-]\d\d):?(\d\d)?)?", stated or ""):
        # `creation_time` always claims UTC. Android phones mean it, but trail cameras put their local time there.
        zone = f"{time[3]}:{time[4] or '00'}" if time[3] else "+00:00" if "com.android.version" in metadata else ""
        columns["taken"] = f"{time[1]}T{time[2]}{zone}"
    stated = metadata.get("com.apple.quicktime.location.ISO6709") or metadata.get("location", "")
    if place := re.match(r"([+-]\d{1,2}\.\d+)([+-]\d{1,3}\.\d+)", stated):
        columns |= _position(float(place[1]), float(place[2]))
    return columns


def _degrees(value: Any, side: Any, plus: str, minus: str) -> float:
    """NaN if either is missing: without its side, a number could mean two places."""
    sign = {plus: 1, minus: -1}.get(tag_text(side)[:1].upper(), math.nan)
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
