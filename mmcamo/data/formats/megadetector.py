"""MegaDetector's JSON: boxes with a confidence, for many photos."""

import re
from pathlib import Path
from typing import Any

from mmcamo.data.formats.coco import read_json, stated_path
from mmcamo.data.formats.outlines import Annotation, LabelFile, Outlines, Rectangle, as_number, box_corners
from mmcamo.data.images.media import media_kind
from mmcamo.support.errors import UserError, counted, first_few

USUAL_THRESHOLD = 0.2  # MegaDetector's own advice for its version 5
_OLDER_THRESHOLD = 0.8  # and for the versions before it
_USUAL_CATEGORIES = {"1": "animal", "2": "person", "3": "vehicle"}


def is_megadetector(content: Any) -> bool:
    if not isinstance(content, dict) or not isinstance(images := content.get("images"), list):
        return False
    return "detection_categories" in content or any(isinstance(row, dict) and "detections" in row for row in images[:9])


def read_megadetector(path: Path) -> LabelFile:
    content = read_json(path)
    try:
        # Category 0 stands for "nothing here", whether or not the file names it.
        stated = content.get("detection_categories") or _USUAL_CATEGORIES
        names = {number: str(name).strip() for number, name in stated.items()} | {"0": "empty"}
        threshold = _threshold(content.get("info") or {})
        entries, clips, failures = {}, [], []
        for row in content["images"]:
            name = stated_path(row["file"])
            if row.get("failure") or row.get("detections") is None:
                failures.append(name)
            elif "frame_rate" in row or "frames_processed" in row or media_kind(Path(name)) == "clip":
                clips.append(name)
            else:
                boxes = tuple(_annotation(each, names) for each in row["detections"])
                entries[name] = Outlines(name, None, boxes, threshold=threshold)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        fault = f"an entry with no {error}" if isinstance(error, KeyError) else f"a faulty entry: {error}"
        raise UserError(f"{path} has {fault}", "Mend the file, or run the detector again.") from None
    notes = []
    if clips:
        notes.append(f"left out {counted(len(clips), 'clip')}, since only photos are outlined: {first_few(clips)}")
    if failures:
        notes.append(
            f"left out {counted(len(failures), 'file')} that the detector could not read: {first_few(failures)}"
        )
    return LabelFile(entries, {name: number for number, name in names.items()}, notes=tuple(notes))


def _threshold(info: dict[str, Any]) -> float:
    metadata = info.get("detector_metadata") or {}
    if (stated := metadata.get("typical_detection_threshold")) is not None:
        return as_number(stated, "a threshold")
    version = str(metadata.get("megadetector_version") or info.get("detector"))
    is_older = re.search(r"(^|md_?|megadetector_?)v[234](?!\d)", version, re.IGNORECASE)
    return _OLDER_THRESHOLD if is_older else USUAL_THRESHOLD


def _annotation(row: dict[str, Any], names: dict[str, str]) -> Annotation:
    if str(row["category"]) not in names:
        raise ValueError(f"the category {row['category']}, which detection_categories lacks")
    box = Rectangle(box_corners(row["bbox"]), relative=True)
    return Annotation(names[str(row["category"])], box, "a box", score=as_number(row["conf"], "a confidence"))
