"""The survey as JSON, in COCO's and MegaDetector's formats, and for the review page.

These files are made to be handed on, so they hold no position and no absolute path.
"""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from mmcamo import __version__
from mmcamo.data.rle import Rle
from mmcamo.survey import review
from mmcamo.survey.entries import Entry
from mmcamo.survey.store import Find, Source, Store

Item = dict[str, Any]


def write_json(path: Path, head: Item, **lists: Iterable[Item]) -> None:
    """The lists are written an item at a time, so that memory stays flat."""
    with path.open("w", encoding="ascii") as file:
        file.write(json.dumps(head).removesuffix("}"))
        for key, items in lists.items():
            file.write(f',\n"{key}": [')
            file.writelines(f"{',' if index else ''}\n{json.dumps(item)}" for index, item in enumerate(items))
            file.write("]")
        file.write("}\n")


def write_coco(
    path: Path, classes: Sequence[str], images: Iterable[Item], annotations: Iterable[Iterable[Item]], **info: Any
) -> None:
    """`annotations` has those of each image, in the same order. The ids are given here."""
    head = {
        "info": {"description": f"Predicted by mmcamo {__version__}", **info},
        "licenses": [],
        "categories": [{"id": number, "name": name, "supercategory": ""} for number, name in enumerate(classes, 1)],
    }
    flat = ({"image_id": number, **each} for number, of_image in enumerate(annotations, 1) for each in of_image)
    write_json(path, head, images=_numbered(images), annotations=_numbered(flat))


def _numbered(items: Iterable[Item]) -> Iterator[Item]:
    return ({"id": number, **item} for number, item in enumerate(items, 1))


def write_results(path: Path, entries: Sequence[Entry], store: Store, classes: list[str], **info: Any) -> None:
    """results.json: the model's word alone, since `evaluate` scores it."""

    def image(entry: Entry) -> Item:
        item = _image(entry.source, entry.position, entry.cells)
        if entry.source.digest:
            item["sha256"] = entry.source.digest
        if copies := [place.file for place in entry.source.places if place.file != entry.source.file]:
            item["copies"] = copies
        return item

    photos = [entry for entry in entries if entry.is_read and not entry.source.video]
    masks = (store.masks(entry.source, entry.position) if entry.finds else [] for entry in photos)
    annotations = (_annotations(entry.finds, each, classes) for entry, each in zip(photos, masks, strict=True))
    write_coco(path, classes, map(image, photos), annotations, **info)


def write_clip_results(path: Path, clip: Source, store: Store, classes: list[str]) -> None:
    images = (_image(clip, position, record.cells) for position, record in store.frames(clip))
    annotations = (_annotations(record.finds, record.masks, classes) for _, record in store.frames(clip, masks=True))
    write_coco(path, classes, images, annotations)


def _image(source: Source, position: int, cells: Item) -> Item:
    known: Item = {key: cells[key] for key in ("width", "height", "frame") if key in cells}
    return {"file_name": source.file, **known, "output": source.output(position)}


def _annotations(finds: Sequence[Find], masks: Sequence[Rle], classes: list[str]) -> Iterator[Item]:
    for find, mask in zip(finds, masks, strict=True):
        category = classes.index(find.label) + 1
        measures = {"score": find.score, "bbox": find.box, "area": find.area}
        yield {"category_id": category, **measures, "iscrowd": 0, "segmentation": mask}


def write_megadetector(path: Path, entries: Sequence[Entry], store: Store, threshold: float, model: str) -> None:
    """The format has one entry for each file, so of several pages only the first is there."""
    files = [entry for entry in entries if entry.position <= 0]
    names = {each.species for entry in files for each in entry.objects} | {entry.species for entry in files}
    species = {name: str(number) for number, name in enumerate(sorted(names - {""}), 1)}
    # Only what counts is listed, so a reader should keep it all.
    least = min([threshold, *(find.score for entry in files for find in entry.finds)])
    thresholds = dict.fromkeys(
        ("typical_detection_threshold", "conservative_detection_threshold"), int(least * 100) / 100
    )
    head: Item = {
        "info": {"format_version": "1.6", "detector": f"mmcamo {__version__} {model}", "detector_metadata": thresholds},
        "detection_categories": {"1": "animal"},
    }
    if species:
        head["classification_categories"] = {number: name for name, number in species.items()}
    write_json(path, head, images=(_megadetector_image(entry, store, species) for entry in files))


def _megadetector_image(entry: Entry, store: Store, species: dict[str, str]) -> Item:
    if not entry.is_read:
        return {"file": entry.path, "failure": _failure(entry), "detections": None}
    width, height = entry.cells["width"], entry.cells["height"]

    def detection(box: Sequence[int], score: float | None, name: str, frame: int | None) -> Item:
        left, top = round(box[0] / width, 5), round(box[1] / height, 5)
        right, bottom = min((box[0] + box[2]) / width, 1), min((box[1] + box[3]) / height, 1)
        shares = [left, top, round(right - left, 5), round(bottom - top, 5)]
        item: Item = {"category": "1", "conf": 1.0 if score is None else round(score, 4), "bbox": shares}
        if name:
            item["classifications"] = [[species[name], 1.0]]
        if frame is not None:
            item["frame_number"] = frame
        return item

    best = entry.cells.get("best_frame")
    image: Item = {"file": entry.path}
    detections = [detection(each.box, each.score, each.species, best) for each in entry.animals]
    if entry.source.video:
        image |= {"frame_rate": entry.cells["frame_rate"], "frames_processed": []}
        for frame, record in store.frames(entry.source):
            image["frames_processed"].append(frame)
            if entry.count and frame != best:
                detections += [detection(find.box, find.score, entry.species, frame) for find in record.finds]
        detections.sort(key=lambda item: item["frame_number"])
    if entry.count and not detections:
        # A person saw an animal but did not say where. An empty list would call the photo blank.
        detections = [detection((0, 0, width, height), None, entry.species, best)]
    return {**image, "detections": detections}


def _failure(entry: Entry) -> str:
    """The error, with the file's name in place of its whole path."""
    name = entry.source.base_name
    return re.sub(rf"(?<!\S)(\w:)?[\\/].*{re.escape(name)}", lambda _: name, entry.cells.get("error", "not read"))


def page_photos(entries: Sequence[Entry]) -> Iterator[review.Photo]:
    for entry in entries:
        if entry.is_read:
            source, cells, said = entry.source, entry.cells, review.Review()
            if entry.is_reviewed:
                said = review.Review(entry.mark, entry.typed_count, entry.species, **entry.geometry)
            finds = [
                review.Find(find.box, find.score, find.label, number in entry.repeated, find.outline)
                for number, find in enumerate(entry.finds, 1)
            ]
            yield review.Photo(
                *(entry.id, source.file, entry.output, posixpath.dirname(entry.path), entry.event, entry.taken),
                *(cells["width"], cells["height"], cells["score"], finds, said),
                page=cells.get("frame"),
                seconds=cells.get("best_seconds"),
                sha256=source.digest,
            )
