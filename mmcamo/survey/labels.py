"""`--polygons`: a folder of photos and editable outlines, which labelling tools open and `--data` reads."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from mmcamo.data import rle
from mmcamo.data.images.photos import open_picture, read_image
from mmcamo.data.images.resizing import resize_labels
from mmcamo.data.marks import Mark
from mmcamo.inference.copies import copy_photo
from mmcamo.inference.polygons import coco_polygons, labelme_polygons, yolo_polygon
from mmcamo.inference.predictor import Predictor
from mmcamo.inference.result import Found
from mmcamo.support.console import track
from mmcamo.support.errors import UserError, WriteError
from mmcamo.support.files import digest
from mmcamo.survey.folder import SurveyFolder, page_name
from mmcamo.survey.photos import at_page
from mmcamo.survey.records import Record, write_coco
from mmcamo.survey.store import Source, Store
from mmcamo.survey.table import as_written


class LabelFolder:
    """Making one refuses a folder that is in the way."""

    def __init__(self, folder: SurveyFolder, store: Store, predictor: Predictor, form: str) -> None:
        self.folder, self.outputs, self.store, self.predictor, self.form = (
            folder,
            folder.outputs,
            store,
            predictor,
            form,
        )
        self.root, self.classes = folder.out / "labels", list(predictor.spec.classes)
        earlier = store.settings.get("polygons")
        if earlier is None or not self.root.is_dir() or not any(self.root.iterdir()):
            folder.refuse_strangers(["labels"])
            store.forget_outlines()
        elif earlier != form:
            raise WriteError(
                f"{self.root} holds outlines for {earlier}", f"Give --polygons {earlier}, or move it away."
            )
        if form == "coco":
            self.outputs.check([self.root / "annotations.json"])
        store.set(polygons=form)

    def write(self, sources: Sequence[Source], marks: list[Mark] | None) -> tuple[int, list[str]]:
        """Returns how many photos got outlines, and those that are no longer at hand.

        Without marks, each photo gets them once: one that a person deleted stays away. With marks, the folder comes
        to hold the marked photos of the whole survey, and no outline on those marked no. Corrected files always stay.
        """
        written, gone = 0, []
        marked = {}
        if marks is not None:
            marked, sources = self._by_output(marks), list(self.store.sources.values())
        try:
            for source in track(sources, "Outlining", len(sources)):
                for page, record in () if source.video else list(self.store.records(source)):
                    name = page_name(source, page)
                    mark, earlier = marked.get(name), self.store.outline(name)
                    if marks is not None and mark is None:
                        self._remove(name, earlier)
                    elif earlier is None or (mark and earlier["emptied"] != (mark == "no")):
                        try:
                            written += self._write(source, page, record, emptied=mark == "no")
                        except WriteError:
                            raise
                        except UserError:
                            gone.append(source.file)
                        self.store.commit(unless_recent=True)
        finally:
            self.store.commit()
            self._write_index()
        return written, gone

    def _by_output(self, marks: list[Mark]) -> dict[str, str]:
        outputs: dict[str, dict[str, tuple[str, str]]] = defaultdict(dict)
        for source, _, row in self.store.rows(frames=False):
            outputs[as_written(source.file)][as_written(row["output"])] = (row["output"], source.digest)
        marked = {}
        for mark in marks:
            candidates = outputs[mark.file]
            # A table made by hand has no outputs, and a spreadsheet turns the output 0001 into 1.
            fitting = [name for name, content in candidates.values() if mark.sha256 in ("", content) or not content]
            if mark.output in candidates:
                fitting = [candidates[mark.output][0]]
            if len(fitting) != 1:
                problem = (
                    f"{mark.file} is marked, but the survey has {'several such photos' if fitting else 'no such photo'}"
                )
                raise UserError(problem, "Give the table that this survey's review.html saves.")
            marked[fitting[0]] = mark.mark
        return marked

    def _label_file(self, name: str) -> Path | None:
        if self.form == "coco":
            return None
        return self.root / f"{name}.json" if self.form == "labelme" else self.root / "labels" / f"{_for_yolo(name)}.txt"

    def _write(self, source: Source, page: int, record: Record, emptied: bool) -> bool:
        name = page_name(source, page)
        label = self._label_file(name)
        if label and self.folder.is_theirs(label):
            return False
        if earlier := self.store.outline(name):
            copy = self.root / earlier["photo"]
            shape = read_image(copy).shape[:2]
        else:
            photo, original = self._photo(source, page)
            places = {"labelme": name, "yolo": f"images/{_for_yolo(name)}", "coco": f"images/{name}"}
            copy, shape = copy_photo(photo, original, self.root / places[self.form], self.outputs), photo.shape[:2]
        objects = [] if emptied else list(self._objects(record, shape))
        entry = {"photo": copy.relative_to(self.root).as_posix(), "emptied": emptied}
        if label is None:
            image = {"file_name": entry["photo"].removeprefix("images/"), "width": shape[1], "height": shape[0]}
            entry |= {"image": image, "annotations": [self._for_coco(each) for each in objects]}
        elif self.form == "labelme":
            self.outputs.write_bytes(label, json.dumps(_for_labelme(objects, copy.name, shape)).encode())
        else:
            self.outputs.write_bytes(label, "".join(self._yolo_line(each) for each in objects).encode())
        self.store.save_outline(name, entry)
        return True

    def _photo(self, source: Source, page: int) -> tuple[np.ndarray, Path | None]:
        """Its pixels, and the file that holds just those. If the card is gone, the review page's copy serves."""
        path = Path(source.path)
        if not path.is_file() or digest(path) != source.digest:
            path = self.folder.view("photos", page_name(source, page))
            return read_image(path), path
        if page == 0:
            return self.predictor.load(path)[0], path
        with open_picture(path) as image:
            return self.predictor.load(at_page(image, page))[0], None

    def _objects(self, record: Record, shape: tuple[int, ...]) -> Iterator[Found]:
        for each in record.annotations:
            mask = resize_labels(rle.decode(each["segmentation"]), shape)
            if mask.any():
                yield Found.from_mask(each["score"], self.classes[each["category_id"] - 1], mask)

    def _yolo_line(self, found: Found) -> str:
        # The middle of each pixel, because Ultralytics rounds down.
        corners = (yolo_polygon(found.patch) + found.box[:2] + 0.5) / found.photo_shape[::-1]
        return " ".join([str(self.classes.index(found.label)), *(f"{value:.6f}" for value in corners.ravel())]) + "\n"

    def _for_coco(self, found: Found) -> dict[str, Any]:
        return {
            "category_id": self.classes.index(found.label) + 1,
            "bbox": list(found.box),
            "area": found.area,
            "iscrowd": 0,
            "segmentation": [(polygon + found.box[:2]).ravel().tolist() for polygon in coco_polygons(found.patch)],
        }

    def _remove(self, name: str, earlier: dict[str, Any] | None) -> None:
        label = self._label_file(name)
        if earlier and (label is None or not os.path.lexists(label) or self.outputs.remove(label)):
            self.outputs.remove(self.root / earlier["photo"])
            self.store.forget_outlines(name)

    def _write_index(self) -> None:
        def coco_entries() -> Iterator[tuple[dict[str, Any], list[dict[str, Any]]]]:
            for entry in self.store.outlines():
                if (self.root / entry["photo"]).exists():
                    yield entry["image"], entry["annotations"]

        if self.form == "coco":
            with self.outputs.writing(self.root / "annotations.json") as scratch:
                write_coco(scratch, self.classes, coco_entries)
        elif self.form == "yolo":
            settings = {"train": "images", "val": "images", "names": dict(enumerate(self.classes))}
            for name, text in (
                ("data.yaml", yaml.safe_dump(settings, allow_unicode=True, sort_keys=False)),
                ("classes.txt", "".join(f"{each}\n" for each in self.classes)),
            ):
                if not self.folder.is_theirs(self.root / name):
                    self.outputs.write_text(self.root / name, text)


def _for_labelme(objects: list[Found], photo_name: str, shape: tuple[int, ...]) -> dict[str, Any]:
    shapes = [
        {
            "label": found.label,
            "points": (polygon + found.box[:2]).astype(float).tolist(),
            "group_id": number,
            "description": "",
            "shape_type": "polygon",
            "flags": {},
        }
        for number, found in enumerate(objects, 1)
        for polygon in labelme_polygons(found.patch)
    ]
    photo = {"imagePath": photo_name, "imageData": None, "imageHeight": shape[0], "imageWidth": shape[1]}
    return {"version": "5.0.1", "flags": {}, "shapes": shapes, **photo}


def _for_yolo(name: str) -> str:
    """Ultralytics finds a photo's labels by the last `images` in its path, so no subfolder may be called that."""
    *folders, last = name.split("/")
    return "/".join([*(f"{each}_" if each.rstrip("_") == "images" else each for each in folders), last])
