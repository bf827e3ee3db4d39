"""What is kept of a result once its pictures are written, and the COCO file made of it."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from mmcamo import __version__
from mmcamo.inference.result import Result


class Record(NamedTuple):
    row: dict[str, Any]  # of results.csv
    annotations: list[dict[str, Any]]  # COCO's, without ids

    @classmethod
    def of(cls, result: Result, classes: list[str], **columns: Any) -> "Record":
        height, width = result.photo.shape[:2]
        area = int(np.count_nonzero(result.mask))
        counts = Counter(each.label for each in result.objects)
        row = {
            "objects": len(result.objects),
            "score": round(result.score, 4),
            "area": area,
            "area_share": round(area / (height * width), 6),
            "classes": "; ".join(f"{label} {count}" for label, count in counts.items()),
        }
        annotations = [
            {
                "category_id": classes.index(each.label) + 1,
                "score": each.score,
                "bbox": list(each.box),
                "area": each.area,
                "iscrowd": 0,
                "segmentation": each.rle,
            }
            for each in result.objects
        ]
        return cls({**row, "width": width, "height": height, **columns}, annotations)

    def image(self) -> dict[str, Any]:
        """COCO's entry for it, without an id."""
        keys = ("width", "height", "frame", "output")
        known: dict[str, Any] = {key: self.row[key] for key in keys if key in self.row}
        return {"file_name": self.row["file"], **known}


Entries = Callable[[], Iterable[tuple[dict[str, Any], list[dict[str, Any]]]]]


def write_coco(path: Path, classes: list[str], entries: Entries, **info: Any) -> None:
    """`entries` gives each image with its annotations. It is gone through twice, so that memory stays flat."""
    head = {
        "info": {"description": f"Predicted by mmcamo {__version__}", **info},
        "licenses": [],
        "categories": [{"id": number, "name": name, "supercategory": ""} for number, name in enumerate(classes, 1)],
    }
    annotations = (
        {"image_id": number, **annotation} for number, (_, found) in enumerate(entries(), 1) for annotation in found
    )
    with path.open("w", encoding="ascii") as file:
        file.write(json.dumps(head).removesuffix("}"))
        _write_list(file, "images", (image for image, _ in entries()))
        _write_list(file, "annotations", annotations)
        file.write("}\n")


def _write_list(file: IO[str], key: str, items: Iterable[dict[str, Any]]) -> None:
    file.write(f',\n"{key}": [')
    for number, item in enumerate(items, 1):
        file.write(("\n" if number == 1 else ",\n") + json.dumps({"id": number, **item}))
    file.write("]")
