"""Formats that we recognise but do not read, each with the export to choose instead."""

from pathlib import Path
from typing import Any

EXPORTS = {
    "VIA": "In VIA, choose Annotation > Export Annotations (COCO format).",
    "CVAT XML": "In CVAT, export the task as COCO 1.0.",
    "Label Studio JSON": "In Label Studio, export polygons as COCO, and brush labels as PNG.",
    "VOC XML": "It holds boxes: export them as COCO or YOLO, and turn those into masks with `mmcamo outline`.",
    "MegaDetector JSON": "It holds boxes: turn them into masks with `mmcamo outline`.",
    "YOLO boxes": "Export polygons, or turn the boxes into masks with `mmcamo outline`.",
}


def json_format(content: Any) -> str | None:
    if isinstance(content, list):
        first = content[0] if content and isinstance(content[0], dict) else {}
        in_full = "data" in first and ("annotations" in first or "completions" in first)
        return "Label Studio JSON" if in_full or "annotation_id" in first else None
    if not isinstance(content, dict):
        return None
    photo = next(iter(content.values()), None)
    if "_via_img_metadata" in content or (isinstance(photo, dict) and {"filename", "regions"} <= photo.keys()):
        return "VIA"
    return "VIA" if {"project", "attribute", "metadata"} <= content.keys() else None


def text_format(path: Path) -> str | None:
    """For an XML or CSV file, by how it starts."""
    with path.open("rb") as file:
        start = file.read(2048)
    if b"region_shape_attributes" in start:
        return "VIA"
    if b"<annotations>" in start:
        return "CVAT XML"
    return "VOC XML" if b"<annotation>" in start or b"<annotation " in start else None
