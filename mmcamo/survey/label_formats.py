"""Outlines as LabelMe, YOLO and COCO write them."""

import json
from collections.abc import Sequence
from typing import Any

from mmcamo.inference.polygons import coco_polygons, labelme_polygons, yolo_polygon
from mmcamo.inference.result import Found


def labelme_file(objects: Sequence[Found], photo_name: str, shape: tuple[int, ...], event: str) -> bytes:
    shapes = [
        {
            "label": each.label,
            "points": (polygon + each.box[:2]).astype(float).tolist(),
            "group_id": number,
            "description": "",
            "shape_type": "polygon",
            "flags": {},
        }
        for number, each in enumerate(objects, 1)
        for polygon in labelme_polygons(each.patch)
    ]
    photo = {"imagePath": photo_name, "imageData": None, "imageHeight": shape[0], "imageWidth": shape[1]}
    return json.dumps({"version": "5.0.1", "flags": {}, "shapes": shapes, **photo, "seq_id": event}).encode()


def yolo_file(objects: Sequence[Found], classes: list[str]) -> bytes:
    lines = []
    for each in objects:
        # The middle of each pixel, because Ultralytics rounds down.
        corners = (yolo_polygon(each.patch) + each.box[:2] + 0.5) / each.photo_shape[::-1]
        lines.append(" ".join([str(classes.index(each.label)), *(f"{value:.6f}" for value in corners.ravel())]) + "\n")
    return "".join(lines).encode()


def coco_annotations(objects: Sequence[Found], classes: list[str]) -> list[dict[str, Any]]:
    return [
        {
            "category_id": classes.index(each.label) + 1,
            "bbox": list(each.box),
            "area": each.area,
            "iscrowd": 0,
            "segmentation": [(polygon + each.box[:2]).ravel().tolist() for polygon in coco_polygons(each.patch)],
        }
        for each in objects
    ]
