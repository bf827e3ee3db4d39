"""A folder that `predict` of release 0.1.0 wrote.

It has the tables of its latest run, the pictures of all runs, and a list of each input's path and name. It says neither
which model made it nor what the photos held.
"""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from mmcamo.data.spreadsheets import cell_text, read_table
from mmcamo.support.errors import WriteError
from mmcamo.survey.cells import number_in
from mmcamo.survey.folder import OLD_SOURCES, SurveyFolder
from mmcamo.survey.identity import unused_id
from mmcamo.survey.migrations.release_0_2 import complete_summary, content_from_name, old_record
from mmcamo.survey.store import SUMMARY, Place, Source, Store, classes_text

MODEL = "release 0.1.0"  # in the column `model`
_CLIP_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".wmv")

Key = tuple[str, int | None]  # a file and a frame


def import_results(store: Store, folder: Path) -> None:
    try:
        _import(store, SurveyFolder(folder))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        problem = f"cannot take over {folder}: its tables are not as release 0.1.0 wrote them ({error})"
        raise WriteError(problem, "Choose another folder for --out.") from None


def _import(store: Store, folder: SurveyFolder) -> None:
    ids: set[str] = set()
    for path, name in json.loads((folder.out / OLD_SOURCES).read_bytes()).items():
        video = Path(path).suffix.lower() in _CLIP_SUFFIXES
        id = unused_id(content_from_name(name, path), video, ids)
        store.new_source(id, name, video, Place(path, Path(path).name)).state = "dropped"
    by_name = {source.name: source for source in store.sources}
    by_file = {source.file: source for source in store.sources}
    predicted = _read_coco(folder.out / "results.json", store)
    table = folder.out / "results.csv"
    for row in (
        read_table(table, ["file"], ["output", "frame", "seconds", "score", "error"])[1] if table.exists() else ()
    ):
        file = cell_text(row["file"])
        # A failure has no output, and a spreadsheet may have turned the output 0001 into 1.
        source = by_name.get(cell_text(row.get("output", ""))) or by_name.get(file.rpartition(".")[0])
        if source := source or by_file.get(file):
            if source.video and source.state == "dropped":
                predicted |= _read_coco(folder.frames(source.name), store)
            _import_row(row, source, predicted, store)
    for source in store.sources:
        if source.state == "failed":
            source.legacy = {"size": "-1"}
        elif source.state == "done" and source.video:
            complete_summary(source, store)


def _import_row(row: dict[str, str], source: Source, predicted: dict[Key, Any], store: Store) -> None:
    """The model's word is taken from the JSON files where they have it, since the table may have been corrected."""
    file, frame = cell_text(row["file"]), number_in(row.get("frame", ""))
    key = file, None if frame is None else int(frame)
    position = key[1] if key[1] is not None else SUMMARY if source.video else 0
    if store.record(source, position):
        return  # a row that the user doubled
    cells: dict[str, Any] = {"model": MODEL}
    annotations = []
    if key in predicted:
        image, annotations = predicted.pop(key)
        area, classes = sum(each["area"] for each in annotations), store.settings["classes"]
        if len(annotations) > 1:  # instances may overlap
            area = int(number_in(row.get("area", "")) or area)
        cells |= {"objects": len(annotations), "width": image["width"], "height": image["height"], "area": area}
        cells["score"] = round(max((each["score"] for each in annotations), default=0.0), 4)
        cells["area_share"] = round(area / (image["width"] * image["height"]), 6)
        cells["classes"] = classes_text(classes[each["category_id"] - 1] for each in annotations)
        if key[1] is not None:
            cells |= {"frame": key[1], "seconds": number_in(row.get("seconds", "")) or 0.0}
        source.state = "done"
    elif row.get("error"):
        cells["error"] = cell_text(row["error"])
        source.state = "done" if source.state == "done" else "failed"
    else:
        return  # the user's own row
    source.places = [source.places[0]._replace(file=file)]
    store.add(source, position, old_record(cells, annotations))


def _read_coco(path: Path, store: Store) -> dict[Key, tuple[dict[str, Any], list[Any]]]:
    """Each image with its annotations."""
    if not path.exists():
        return {}
    coco = json.loads(path.read_bytes())
    store.set(classes=[category["name"] for category in coco["categories"]])
    annotations = defaultdict(list)
    for annotation in coco["annotations"]:
        annotations[annotation["image_id"]].append(annotation)
    return {(each["file_name"], each.get("frame")): (each, annotations[each["id"]]) for each in coco["images"]}
