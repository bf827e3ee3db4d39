"""results.csv, events.csv and objects.csv: their rows, and what it means when a person edits them."""

import posixpath
from collections.abc import Iterator, Sequence
from typing import Any

from mmcamo.survey.edits import Changes, Row, Sheet
from mmcamo.survey.entries import Entry
from mmcamo.survey.events import Event
from mmcamo.survey.store import Kind, Store, classes_text

Rows = Iterator[tuple[dict[str, Any], Row]]  # our cells, and those that a person typed

CLIP_COLUMNS = ("frames", "frames_found", "bad_frames", "best_seconds")
RESULTS = Sheet(
    "results.csv",
    keys=["id"],
    # `path` stands where release 0.2.0 had `file`. A program that does not expect a byte-order mark takes it for part
    # of the first name, and so still finds the columns that it knows, by name or by place.
    columns=[
        *("path", "frame", "seconds", "objects", "score", "area", "area_share", "classes", "width", "height", "output"),
        *("error", "taken", "latitude", "longitude", "model", *CLIP_COLUMNS, "file", "id", "event", "mark", "species"),
    ],
    fixed=["path", "file", "frame", "seconds", "output", "best_seconds"],
)
EVENTS = Sheet(
    "events.csv",
    keys=["event"],
    columns=["event", "folder", "start", "end", "photos", "objects", "score", "best", "best_id", "species"],
    fixed=["folder", "best", "best_id"],
)
OBJECTS = Sheet(
    "objects.csv",
    keys=["id", "object"],
    columns=["id", "file", "object", "x", "y", "width", "height", "area", "score", "species", "repeated", "class"],
    fixed=["file"],
)
_NOT_SHOWN = ("best_frame", "frame_rate")  # of a clip's record


def result_rows(entries: Sequence[Entry], store: Store) -> Rows:
    typed = store.all("results.csv") if any(entry.source.video for entry in entries) else {}
    for entry in entries:
        source = entry.source
        names = {"path": entry.path, "file": source.file, "output": entry.output, "id": entry.id, "event": entry.event}
        cells = names | entry.cells | source.capture
        if entry.species:
            cells["species"] = entry.species
        if entry.is_reviewed or entry.repeated or any(each.species for each in entry.objects):
            cells |= _corrected(entry)
        if source.video:
            yield {column: cell for column, cell in cells.items() if column not in _NOT_SHOWN}, entry.typed
            for position, record in store.frames(source):
                id = source.row_id(position)
                yield names | {"id": id} | record.cells, typed.get(id, {})
        else:
            yield cells, entry.typed


def _corrected(entry: Entry) -> dict[str, Any]:
    if not entry.is_read:
        return {"objects": entry.count} if entry.mark else {}
    animals = entry.animals
    labels = [each.species or each.label or "object" for each in animals]
    if len(set(labels)) <= 1:
        labels = [labels[0] if labels else entry.species or "object"] * min(entry.count, 10_000)
    cells = {"objects": entry.count, "classes": classes_text(labels)}
    if [each.name for each in animals] != [f"find {number + 1}" for number in range(len(entry.finds))]:
        area = sum(each.area or 0 for each in animals)
        cells |= {"area": area, "area_share": round(area / (entry.cells["width"] * entry.cells["height"]), 6)}
    return cells


def event_rows(events: Sequence[Event]) -> Rows:
    for event in events:
        best, timed = event.best, [entry for entry in event.entries if entry.time]
        cells = {
            "event": event.id,
            "folder": posixpath.dirname(best.path),
            "start": min(timed, key=lambda entry: entry.time or 0).taken if timed else "",
            "end": max(timed, key=lambda entry: entry.time or 0).taken if timed else "",
            "photos": len(event.entries),
            "objects": max(entry.count for entry in event.entries),
            "score": best.cells.get("score", ""),
            "best": best.source.file,
            "best_id": best.id,
            "species": event.species,
        }
        yield cells, event.typed


def object_rows(entries: Sequence[Entry], store: Store) -> Rows:
    typed = store.all("objects.csv")
    for entry in entries:
        for each in entry.objects:
            cells = {
                "id": entry.id,
                "file": entry.source.file,
                "object": each.name,
                **dict(zip(("x", "y", "width", "height"), each.box, strict=True)),
                "area": "" if each.area is None else each.area,
                "score": "" if each.score is None else round(each.score, 4),
                "species": each.species,
                "repeated": "yes" if each.repeated else "",
                "class": each.label,
            }
            yield cells, typed.get(f"{entry.id} {each.name}", {})


def keep_event(store: Store, events: dict[str, Event], id: str, changes: Changes) -> None:
    """`events` are by each id that they may have had."""
    if id in events:
        for key in events[id].keys:
            if key != id and store.get("events.csv", key):  # the cell showed this too, so it is replaced too
                _update(store, "events.csv", key, dict.fromkeys(changes))
    _update(store, "events.csv", id, changes)


def keep_object(store: Store, key: str, changes: Changes) -> None:
    id, kind, number = key.split(maxsplit=2)
    if kind == "find" and "repeated" in changes:
        is_animal = (changes.pop("repeated") or "").strip().lower() in ("", "no", "0", "false")
        geometry, column = store.get("geometry", id, {}), "restored" if is_animal else "rejected"
        store.put("geometry", id, geometry | {column: sorted({*geometry.get(column, ()), int(number)})})
    _update(store, "objects.csv", key, changes)


def _update(store: Store, sheet: Kind, key: str, changes: Changes) -> None:
    cells = store.get(sheet, key, {}) | changes
    store.put(sheet, key, {column: cell for column, cell in cells.items() if cell is not None})
