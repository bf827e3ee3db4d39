"""A survey of release 0.2.0.

Its store has the files, the model's results and the rows as last written. What people typed is in results.csv alone.
"""

import hashlib
import json
import os
import sqlite3
from collections.abc import Sequence
from typing import Any

from mmcamo.survey.entries import clip_summary
from mmcamo.survey.folder import yolo_name
from mmcamo.survey.identity import unused_id
from mmcamo.survey.store import SUMMARY, Find, Place, Record, Source, Store

_CAPTURE = ("taken", "latitude", "longitude")


def is_its_store(store: Store) -> bool:
    return store.format == 1 and _has_table(store, "settings") and "id" in settings(store.database)


def _has_table(store: Store, name: str) -> bool:
    return store.database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchone() is not None


def settings(database: sqlite3.Connection) -> dict[str, Any]:
    stored = {key: json.loads(value) for key, value in database.execute("SELECT * FROM settings")}
    return stored | {"model": {**stored["model"], "--looks": 1}} if "model" in stored else stored


def import_results(store: Store) -> None:
    """The finds' labels are still the numbers of their classes, since only the model knows their names."""
    store.set(**settings(store.database))
    ids: set[str] = set()
    for (text,) in store.database.execute("SELECT source FROM sources ORDER BY id").fetchall():
        old = json.loads(text)
        stamp = [old["size"], old["modified"]] if old["size"] >= 0 else []
        place = Place(old["path"], old["file"], stamp, old["digest"])
        id = unused_id(old["digest"] or content_from_name(old["name"], old["path"]), old["video"], ids)
        source = store.new_source(id, old["name"], old["video"], place)
        source.state = (
            "dropped" if old["carried_over"] and old["state"] == "waiting" and not old["digest"] else old["state"]
        )
        source.digests = [old["digest"]] if old["digest"] else []
        source.legacy = {"pixels": old["pixels"]} if old["digest"] else {"size": str(old["size"])}

    query = "SELECT source, position, cells, found FROM records JOIN annotations USING (source, position) ORDER BY 1, 2"
    for number, position, cells, annotations in store.database.execute(query):
        source, cells = store.sources[number], json.loads(cells)
        source.capture |= {column: cells.pop(column) for column in _CAPTURE if column in cells}
        del cells["file"], cells["output"]
        store.add(source, position, old_record(cells, json.loads(annotations)))
    for clip in store.sources:
        if clip.video and clip.state == "done":
            complete_summary(clip, store)


def content_from_name(name: str, path: str) -> str:
    """To make an id from, where nothing is known of a file's content."""
    return hashlib.sha256(os.fsencode(f"{name}\n{path}")).hexdigest()


def old_record(cells: dict[str, Any], annotations: Sequence[dict[str, Any]]) -> Record:
    finds = [Find(each["bbox"], each["area"], each["score"], str(each["category_id"])) for each in annotations]
    return Record(cells, finds, [each["segmentation"] for each in annotations])


def complete_summary(clip: Source, store: Store) -> None:
    """A clip's own record now has the finds of its best frame, and the frame rate."""
    from_frames, stored = clip_summary(clip, store), store.record(clip, SUMMARY)
    *_, (last, record) = store.frames(clip)
    rate = round(last / record.cells["seconds"], 3) if record.cells.get("seconds") else 1.0
    cells = from_frames.cells | {"frame_rate": rate} | (stored.cells if stored else {})
    store.add(clip, SUMMARY, from_frames._replace(cells=cells))


def import_what_was_written(store: Store) -> None:
    """The rows of results.csv and the files of labels/. The ids must be final. Then drops the old tables."""
    database = store.database
    for number, position, *versions in database.execute("SELECT source, position, cells, listed FROM records"):
        id = store.sources[number].row_id(position)
        store.remember_rows("results.csv", ((id, f"old {n}", cells) for n, cells in enumerate(versions) if cells))

    notes = {json.loads(name): json.loads(entry) for name, entry in database.execute("SELECT * FROM outlines")}
    for source, position, record in store.records():
        if note := notes.get(source.output(position)):
            _import_label(store, source.row_id(position), source.output(position), record, note)
    for table in ("settings", "sources", "records", "annotations", "outlines"):
        database.execute(f"DROP TABLE {table}")


def _import_label(store: Store, id: str, output: str, record: Record, note: dict[str, Any]) -> None:
    photo, finds = note.pop("photo"), record.finds
    if note.pop("emptied"):  # the only trace of marks that the old store has
        store.put("results.csv", id, {"mark": "no"})
        finds = ()
    label = {"labelme": [f"{output}.json"], "yolo": [f"labels/{yolo_name(output)}.txt"], "coco": []}
    files = [f"labels/{name}" for name in (photo, *label[store.settings["polygons"]])]
    outlines = [[f"find {number}", find.label] for number, find in enumerate(finds, 1)]
    store.put("labels", id, {"shows": {"outlines": outlines, "finished": True}, "files": files, **note})
