"""`--polygons`: a folder of photos and editable outlines, which labelling tools open and `--data` reads."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

from mmcamo.data import rle
from mmcamo.data.images.resizing import resize_labels
from mmcamo.inference.copies import copy_photo
from mmcamo.inference.predictor import Predictor
from mmcamo.inference.result import Found
from mmcamo.support.console import track
from mmcamo.support.errors import WriteError
from mmcamo.survey.boxes import best_picture
from mmcamo.survey.entries import Entry
from mmcamo.survey.exports import write_coco
from mmcamo.survey.folder import SurveyFolder, yolo_name
from mmcamo.survey.label_formats import coco_annotations, labelme_file, yolo_file
from mmcamo.survey.store import Store

# A photo with an animal that has no outline waits here, since every format would read it as "nothing there".
UNFINISHED = "to-outline"


@dataclass
class LabelTally:
    written: int = 0
    unfinished: list[str] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)  # photos of which there is no picture any more


class LabelFolder:
    """Making one refuses a folder that is in the way.

    For each photo the store notes what its label `shows`, and its `files`: the photo's copy, then the label if it has
    one of its own. A label is written again only if it would show something else, so one that was deleted stays away.
    """

    def __init__(self, folder: SurveyFolder, store: Store, predictor: Predictor, form: str) -> None:
        self.folder, self.store, self.predictor, self.form = folder, store, predictor, form
        self.outputs, self.root = folder.outputs, folder.out / "labels"
        self.tally = LabelTally()
        earlier = store.settings.get("polygons")
        if earlier is None or not self.root.is_dir() or not any(self.root.iterdir()):
            folder.refuse_strangers(["labels"])
            for id, note in store.all("labels").items():
                if note["shows"]["finished"]:
                    store.forget("labels", id)
            # A model's only class is listed once it is used: species may take its place everywhere.
            store.set(classes=list(predictor.spec.classes) if len(predictor.spec.classes) > 1 else [])
        elif earlier != form:
            problem = f"{self.root} holds outlines for {earlier}"
            raise WriteError(problem, f"Give --polygons {earlier}, or move it away.")
        if form == "coco":
            self.outputs.check([self.root / "annotations.json"])
        store.set(polygons=form)

    def write(self, entries: Sequence[Entry], is_wanted: Callable[[Entry], bool], remove_others: bool) -> LabelTally:
        """Adds the wanted photos, and brings those that are there up to date. Files that a person changed stay."""
        notes, work = self.store.all("labels"), []
        for entry in entries:
            if entry.is_read and not entry.source.video:
                note = notes.get(entry.id)
                if note and remove_others and not is_wanted(entry):
                    self._remove(entry, note)
                elif (note or is_wanted(entry)) and (not note or note["shows"] != self._shows(entry)):
                    work.append((entry, note))
        try:
            for entry, note in track(work, "Outlining", len(work)):
                self._write(entry, note)
                self.store.commit(unless_recent=True)
        finally:
            self.store.commit()
            notes = self.store.all("labels")
            self._write_index([note for note in notes.values() if note["shows"]["finished"]])
        waiting = [note["files"][0] for note in notes.values() if not note["shows"]["finished"]]
        self.tally.unfinished = [name.partition("/")[2] for name in waiting if (self.folder.out / name).exists()]
        return self.tally

    def _shows(self, entry: Entry) -> dict[str, Any]:
        """The name and class of each outline, and whether every animal has one."""
        outlined = [each for each in entry.animals if each.area]
        outlines = [[each.name, each.species or each.label or self.predictor.spec.classes[0]] for each in outlined]
        return {"outlines": outlines, "finished": len(outlined) >= max(entry.count, len(entry.animals))}

    def _write(self, entry: Entry, earlier: dict[str, Any] | None) -> None:
        shows = self._shows(entry)
        form, root = (self.form, self.root) if shows["finished"] else ("labelme", self.folder.out / UNFINISHED)
        name = yolo_name(entry.output) if form == "yolo" else entry.output
        label = {"labelme": root / f"{name}.json", "yolo": root / f"labels/{name}.txt", "coco": None}[form]
        if label and self.folder.is_theirs(label):
            return
        picture = best_picture(entry, self.folder, self.predictor)
        if earlier and not self._remove(entry, earlier):
            return
        if picture is None:
            self.tally.gone.append(entry.source.file)
            return
        photo, original = picture
        copy = copy_photo(photo, original, root / (name if form == "labelme" else f"images/{name}"), self.outputs)
        objects = list(self._objects(entry, shows["outlines"], photo.shape[:2]))
        files = [path.relative_to(self.folder.out).as_posix() for path in (copy, label) if path]
        note: dict[str, Any] = {"shows": shows, "files": files}
        if label is None:
            size = {"width": photo.shape[1], "height": photo.shape[0]}
            note["image"] = {"file_name": files[0].removeprefix("labels/images/"), **size, "seq_id": entry.event}
            note["annotations"] = coco_annotations(objects, self.store.settings["classes"])
        elif form == "labelme":
            self.outputs.write_bytes(label, labelme_file(objects, copy.name, photo.shape, entry.event))
        else:
            self.outputs.write_bytes(label, yolo_file(objects, self.store.settings["classes"]))
        self.store.put("labels", entry.id, note)
        self.tally.written += shows["finished"]

    def _objects(self, entry: Entry, outlines: list[list[str]], shape: tuple[int, ...]) -> Iterator[Found]:
        masks = {
            f"find {number}": mask for number, mask in enumerate(self.store.masks(entry.source, entry.position), 1)
        }
        for name, label in outlines:
            stored = masks.get(name) or self.store.get("outlined boxes", f"{entry.id} {name}")["mask"]
            if (mask := resize_labels(rle.decode(stored), shape)).any():
                yield Found.from_mask(1.0, self._class(label), mask)

    def _class(self, label: str) -> str:
        """Classes are only ever added, since YOLO's files hold their numbers. "Fox" and "fox" are one."""
        classes = self.store.settings["classes"]
        known = next((each for each in classes if each.casefold() == label.casefold()), None)
        if known is None:
            self.store.set(classes=[*classes, label])
        return known or label

    def _remove(self, entry: Entry, note: dict[str, Any]) -> bool:
        """Returns whether it went. A label that a person corrected stays, and so does its photo."""
        paths = [self.folder.out / name for name in note["files"]]
        if any(map(self.folder.is_theirs, paths)):
            return False
        for path in filter(os.path.lexists, paths):
            self.outputs.remove(path)
        self.store.forget("labels", entry.id)
        return True

    def _write_index(self, notes: list[dict[str, Any]]) -> None:
        classes = self.store.settings["classes"] or list(self.predictor.spec.classes)
        if self.form == "coco":
            notes = sorted((note for note in notes if (self.folder.out / _photo_of(note)).exists()), key=_photo_of)
            with self.outputs.writing(self.root / "annotations.json") as scratch:
                write_coco(scratch, classes, (note["image"] for note in notes), (note["annotations"] for note in notes))
        elif self.form == "yolo":
            settings = {"train": "images", "val": "images", "names": dict(enumerate(classes))}
            for name, text in (
                ("data.yaml", yaml.safe_dump(settings, allow_unicode=True, sort_keys=False)),
                ("classes.txt", "".join(f"{each}\n" for each in classes)),
            ):
                if not self.folder.is_theirs(self.root / name):
                    self.outputs.write_text(self.root / name, text)


def _photo_of(note: dict[str, Any]) -> str:
    return str(note["files"][0])
