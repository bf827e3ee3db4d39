"""Take over a folder that `predict` of release 0.1.0 wrote.

Such a folder has the tables of its latest run, the pictures of all runs, and a list of each input's path and name. It
says neither which model made it nor what the photos held. Its rows and pictures are kept as they are.
"""

import json
import shutil
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mmcamo.data import rle
from mmcamo.data.images.drawing import COLOURS, caption, paint
from mmcamo.data.images.photos import encode_picture, read_image
from mmcamo.data.marks import cell_text
from mmcamo.inference.predictor import Predictor
from mmcamo.inference.result import Found, Result
from mmcamo.support.console import say, track
from mmcamo.support.errors import UserError, WriteError, counted
from mmcamo.support.files import digest
from mmcamo.support.outputs import OLD_SOURCES, SET_ASIDE
from mmcamo.survey import capture
from mmcamo.survey.clips import summary
from mmcamo.survey.folder import SurveyFolder
from mmcamo.survey.inputs import Input, is_video
from mmcamo.survey.records import Record
from mmcamo.survey.store import SUMMARY, Source, Store
from mmcamo.survey.table import read_rows

MODEL = "release 0.1.0"  # in the column `model`
_NUMBERS = {"frame": int, "seconds": float, "score": float, "area_share": float}
_NUMBERS |= dict.fromkeys(("objects", "area", "width", "height"), int)
_TRIED = 3  # photos that are predicted again, to tell whether the model is the same


def migrate(folder: SurveyFolder, store: Store, predictor: Predictor, inputs: Sequence[Input]) -> None:
    """Changes nothing in the folder if it is seen to hold the results of another model or other settings."""
    try:
        _read_tables(folder, store, predictor.spec.classes)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        problem = f"cannot take over {folder.out}: its tables are not as release 0.1.0 wrote them ({error})"
        raise WriteError(problem, "Choose another folder for --out.") from None
    photos = [(each, record) for each in store.sources.values() if not each.video for _, record in store.records(each)]
    if any(folder.map(source.name).exists() for source, _ in photos) != (folder.with_maps and bool(photos)):
        raise _another_model(folder)
    _check_threshold(folder, photos[:20], predictor.threshold)

    given = defaultdict(list)
    for each in inputs:
        given[each.file].append(each.path)
    at_hand = []
    for source, record in track(photos, "Taking over", len(photos)):
        places = dict.fromkeys([Path(source.path), *given[source.file]])
        path = next((path for path in places if _is_its_photo(path, source, record, folder, predictor)), None)
        if path:
            source.seen_at(path)
            source.digest = digest(path)
            store.add(source, 0, Record({**record.row, **capture.of_photo(path)}, record.annotations))
            at_hand.append(source)
            if len(at_hand) <= _TRIED and not _agrees(predictor(path), source, record, folder):
                raise _another_model(folder)

    for source, record in photos:
        with suppress(UserError):  # the page does without a picture that is gone
            if source.digest:
                folder.write_views(source.name, _old_result(Path(source.path), record, predictor))
            else:
                folder.write_thumbnail(source.name, read_image(folder.overlay(source.name)))
    for table in filter(Path.exists, (folder.table, folder.coco)):
        (folder.out / SET_ASIDE).mkdir(exist_ok=True)
        shutil.copyfile(table, folder.out / SET_ASIDE / table.name)
        folder.outputs.adopt(table)
    for source in store.sources.values():
        store.save(source)
    done = sum(source.state == "done" for source in store.sources.values())
    note = f'kept the rows of {counted(done, "file")} as they were counted, with "{MODEL}" as their model'
    say(note if at_hand or not done else f"{note}; no photo of theirs is at hand to tell which model that was", "Note")


def _read_tables(folder: SurveyFolder, store: Store, classes: list[str]) -> None:
    sources = {}
    for path, name in json.loads((folder.out / OLD_SOURCES).read_bytes()).items():
        sources[name] = store.new_source(name, Path(path).name, is_video(Path(path)))
        sources[name].path, sources[name].carried_over = path, True
    by_file = {source.file: source for source in sources.values()}
    found = _annotations(folder.coco, classes, folder)
    for cells in read_rows(folder.table)[1] if folder.table.exists() else ():
        file, name = cell_text(cells["file"]), cell_text(cells.get("output", ""))
        # A failure has no output, and a spreadsheet may have turned the output 0001 into 1.
        source = sources.get(name) or sources.get(Path(file).with_suffix("").as_posix() if file else "")
        source = source or by_file.get(file)
        if source is None:
            continue  # the user's own row, which the table keeps
        row: dict[str, Any] = {"file": file, "output": source.name, "model": MODEL}
        row |= {key: cell_text(cells[key]) for key in ("classes", "error") if cells.get(key)}
        row |= {key: kind(cells[key].replace(",", ".")) for key, kind in _NUMBERS.items() if cells.get(key)}
        if source.video and source.state != "done":
            found |= _annotations(folder.frames(source.name), classes, folder)
        source.file = file
        if "score" in row:
            source.state = "done"
        elif source.state != "done":
            source.state, source.carried_over = "failed", False
        position = row.get("frame", SUMMARY if source.video else 0)
        store.add(source, position, Record(row, found.pop((file, row.get("frame")), [])))
    for source in sources.values():
        if source.video and source.state == "done":
            failure = next(iter(store.versions(source, SUMMARY)), {})
            store.add(source, SUMMARY, Record({**summary(source, store), **failure}, []))
            path, overlay = Path(source.path), folder.overlay(source.name, video=True)
            if path.exists() and overlay.exists() and path.stat().st_ctime <= overlay.stat().st_mtime:
                source.seen_at(path)
                source.digest = digest(path)


def _annotations(path: Path, classes: list[str], folder: SurveyFolder) -> dict[tuple[str, int | None], list[Any]]:
    """By file and frame."""
    if not path.exists():
        return {}
    coco = json.loads(path.read_bytes())
    if [category["name"] for category in coco["categories"]] != list(classes):
        raise _another_model(folder)
    keys = {image["id"]: (image["file_name"], image.get("frame")) for image in coco["images"]}
    found = defaultdict(list)
    for annotation in coco["annotations"]:
        del annotation["id"]
        found[keys[annotation.pop("image_id")]].append(annotation)
    return dict(found)


def _check_threshold(folder: SurveyFolder, photos: list[tuple[Source, Record]], threshold: float) -> None:
    for source, record in photos:
        if folder.map(source.name).exists():
            grey = read_image(folder.map(source.name))[..., 0]
            least, most = (np.count_nonzero(grey > 255 * threshold + margin) for margin in (1, -1))
            fits = least <= sum(each["area"] for each in record.annotations) <= most
        else:
            fits = all(each["score"] >= threshold for each in record.annotations)
        if not fits:
            raise _another_model(folder)


def _old_result(path: Path, record: Record, predictor: Predictor) -> Result:
    photo, classes = predictor.load(path)[0], predictor.spec.classes
    objects = [
        Found.from_mask(each["score"], classes[each["category_id"] - 1], rle.decode(each["segmentation"]))
        for each in record.annotations
    ]
    return Result(photo, objects)


def _is_its_photo(path: Path, source: Source, record: Record, folder: SurveyFolder, predictor: Predictor) -> bool:
    """The next card's photo has the same path and often the same scene. Only the right one gives the old overlay."""
    try:
        result, saved = _old_result(path, record, predictor), read_image(folder.overlay(source.name))
    except UserError:
        return False
    if result.photo.shape != saved.shape:
        return False
    canvas = np.array(result.photo, order="C")
    colours = COLOURS[:1] if folder.with_maps else COLOURS
    for index, each in enumerate(result.objects):
        paint(canvas, each.patch, colours[index % len(colours)], at=each.box[:2])
    for index, each in enumerate(result.objects[:30]):
        text = f"{each.score:.2f}" if each.label == "object" else f"{each.label} {each.score:.2f}"
        caption(canvas, text, each.box[:2], colours[index % len(colours)])
    again = cv2.imdecode(np.frombuffer(encode_picture(canvas, ".jpg"), np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
    # Not all of it, because another OpenCV draws other letters.
    return bool(np.mean(cv2.absdiff(np.ascontiguousarray(again), saved).max(axis=2) > 0) < 0.02)


def _agrees(result: Result, source: Source, record: Record, folder: SurveyFolder) -> bool:
    """To within what another device or precision changes."""
    if result.probabilities is not None:
        if not folder.map(source.name).exists():
            return True
        saved = read_image(folder.map(source.name))[..., 0] / 255
        return bool(np.abs(result.probabilities - saved).sum() <= 0.05 * saved.sum() + saved.size / 500)
    if not result.objects or not record.annotations:
        return len(result.objects) + len(record.annotations) <= 1
    return abs(result.score - record.annotations[0]["score"]) < 0.03


def _another_model(folder: SurveyFolder) -> WriteError:
    problem = f"{folder.out} holds the results of another model or other settings, written by release 0.1.0"
    return WriteError(problem, "Give the same again, or choose another folder for --out, so that the two do not mix.")
