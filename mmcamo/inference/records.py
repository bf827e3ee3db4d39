"""results.json and results.csv, written as results arrive so that memory stays flat."""

import json
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

import numpy as np

from mmcamo import __version__
from mmcamo.files import replacing
from mmcamo.inference.result import Result
from mmcamo.scoring.tables import csv_line

COLUMNS = (
    "file",
    "frame",
    "seconds",
    "objects",
    "score",
    "area",
    "area_share",
    "classes",
    "width",
    "height",
    "output",
    "error",
)


class Record(NamedTuple):
    """What is kept of a result once its pictures are written."""

    row: dict[str, Any]
    annotations: list[dict[str, Any]]

    @classmethod
    def of(cls, result: Result, classes: list[str], **columns: Any) -> "Record":
        height, width = result.photo.shape[:2]
        area = int(np.count_nonzero(result.mask))
        counts = Counter(each.label for each in result.objects)
        row = {
            "objects": len(result.objects),
            "score": round(result.objects[0].score, 4) if result.objects else 0,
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


class CocoWriter:
    def __init__(self, images: IO[str], annotations: IO[str]) -> None:
        self.images, self.annotations = images, annotations
        self.image_count = self.annotation_count = 0

    def add(self, record: Record) -> None:
        self.image_count += 1
        image = {"id": self.image_count, "file_name": record.row["file"]}
        image.update({key: record.row[key] for key in ("width", "height", "frame") if key in record.row})
        self.images.write("," * (self.image_count > 1) + "\n" + json.dumps(image))
        for annotation in record.annotations:
            self.annotation_count += 1
            row = {"id": self.annotation_count, "image_id": self.image_count, **annotation}
            self.annotations.write("," * (self.annotation_count > 1) + "\n" + json.dumps(row))


@contextmanager
def coco_file(path: Path, classes: list[str]) -> Iterator[CocoWriter]:
    categories = [{"id": number, "name": name, "supercategory": ""} for number, name in enumerate(classes, 1)]
    head = {"info": {"description": f"Predicted by mmcamo {__version__}"}, "licenses": [], "categories": categories}
    with replacing(path) as scratch, scratch.open("w") as file, TemporaryFile("w+", dir=path.parent) as annotations:
        file.write(json.dumps(head)[:-1] + ',\n"images": [')
        yield CocoWriter(file, annotations)
        file.write('],\n"annotations": [')
        annotations.seek(0)
        shutil.copyfileobj(annotations, file)
        file.write("]}\n")


class CsvWriter:
    def __init__(self, file: IO[str]) -> None:
        self.file = file
        file.write(csv_line(COLUMNS))

    def add(self, row: dict[str, Any]) -> None:
        self.file.write(csv_line(row.get(column, "") for column in COLUMNS))


@contextmanager
def csv_file(path: Path) -> Iterator[CsvWriter]:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        yield CsvWriter(file)
