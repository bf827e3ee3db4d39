"""A photo with what the model said and what people said together. The person's word counts where there is one."""

import os
import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from mmcamo.data.spreadsheets import cell_text
from mmcamo.survey.cells import number_in, time_in
from mmcamo.survey.inputs import root_names, root_of
from mmcamo.survey.store import Find, Record, Source, Store

MARKS = ("yes", "no", "fix")  # "fix" says that something is there, but that its outline is wrong


class Object(NamedTuple):
    """A find of the model's, or a box that a person drew."""

    name: str  # within its photo, such as "find 1"
    box: Sequence[int]
    area: int | None  # None for a box that has no outline
    score: float | None  # None for a box
    label: str  # the model's class
    species: str
    repeated: bool = False


@dataclass(slots=True)
class Entry:
    """A photo, a page of a file that has several, or a clip. A clip's finds are those of its best frame."""

    source: Source
    position: int
    id: str
    cells: dict[str, Any]  # the model's
    finds: Sequence[Find]
    typed: dict[str, str]  # the cells of results.csv that a person gave, there or in marks
    geometry: dict[str, Any]  # the person's "boxes", and the numbers of the finds "rejected" and "restored"
    path: str  # relative, and unique to its place
    repeated: Sequence[int] = ()  # numbers of finds
    time: datetime | None = None
    event: str = ""
    species: str = ""
    objects: Sequence[Object] = ()  # without those that were rejected; see `settle`
    count: int = 0

    @property
    def is_read(self) -> bool:
        return "score" in self.cells

    @property
    def output(self) -> str:
        return self.source.output(self.position)

    @property
    def camera(self) -> str:
        return self.source.path.rpartition(os.sep)[0]

    @property
    def taken(self) -> str:
        corrected = time_in(self.typed["taken"]) if "taken" in self.typed else None
        return corrected.isoformat() if corrected else self.source.capture.get("taken", "")

    @property
    def mark(self) -> str:
        mark = self.typed.get("mark", "").strip().lower()
        return mark if mark in MARKS else ""

    @property
    def typed_count(self) -> int | None:
        return count_in(self.typed["objects"]) if "objects" in self.typed else None

    @property
    def is_reviewed(self) -> bool:
        return bool(self.mark or self.species or self.geometry or "objects" in self.typed)

    @property
    def raises_alarm(self) -> bool:
        """What the survey said before anyone corrected it."""
        return self.cells["objects"] > len(self.repeated)

    @property
    def animals(self) -> list[Object]:
        return [each for each in self.objects if not each.repeated]


def count_in(cell: str) -> int | None:
    number = number_in(cell)
    return int(number) if number is not None and number >= 0 and number.is_integer() else None


def box_name(box: Sequence[int]) -> str:
    return "box x{} y{} w{} h{}".format(*box)


def species_in(typed: dict[str, str]) -> str:
    return " ".join(cell_text(typed["species"]).split()) if "species" in typed else ""


def load_entries(store: Store) -> list[Entry]:
    """In the order in which they joined the survey. `events.group` and then `settle` complete them."""
    typed, geometry, repeated = store.all("results.csv"), store.all("geometry"), store.all("repeated")
    paths = _relative_paths(store.sources)
    entries = []
    for source, position, (cells, finds, _) in store.records():
        id = source.row_id(position)
        entry = Entry(source, position, id, cells, finds, typed.get(id, {}), geometry.get(id, {}), paths[source.number])
        entry.repeated, entry.species = repeated.get(id, ()), species_in(entry.typed)
        entry.time = _as_time(entry.taken)
        entries.append(entry)
    return entries


def _as_time(taken: str) -> datetime | None:
    try:
        return datetime.fromisoformat(taken[:19])
    except ValueError:  # none, or a clip's day 0000-00-00
        return None


def _relative_paths(sources: list[Source]) -> list[str]:
    """Below the folder that holds all that were given. Where a card was filled anew, the earlier photo adds its id."""
    roots = [root_of(source.path, source.file) for source in sources]
    prefixes = root_names(set(roots))
    paths = [prefixes[root] + source.file for root, source in zip(roots, sources, strict=True)]
    uses = Counter(paths)
    for source, path in zip(reversed(sources), reversed(list(paths)), strict=True):
        if uses[path] > 1 and source.places[0].is_unchanged():
            uses[path] = -1  # it is this one's
        elif uses[path] != 1:
            stem, suffix = posixpath.splitext(path)
            paths[source.number] = f"{stem}.{source.id}{suffix}"
    return paths


def settle(entries: Sequence[Entry], store: Store) -> None:
    """Work out each one's objects and their number."""
    typed, outlined = store.all("objects.csv"), store.all("outlined boxes")
    for entry in entries:
        stated = entry.typed_count
        if entry.mark == "no" or stated == 0:
            entry.objects, entry.count = (), 0
            continue
        entry.objects = list(_objects(entry, typed, outlined))
        # A clip's number is the most in any frame, which may not be its best frame.
        counted = len(entry.animals) if entry.geometry or entry.repeated else entry.cells.get("objects", 0)
        is_there = bool(entry.mark) or "objects" in entry.typed  # such as "many"
        entry.count = stated or max(counted, int(is_there))


def _objects(entry: Entry, typed: dict[str, dict[str, str]], outlined: dict[str, Any]) -> Iterator[Object]:
    def species(name: str) -> str:
        return species_in(typed.get(f"{entry.id} {name}", {})) or entry.species

    for number, find in enumerate(entry.finds, 1):
        if number not in entry.geometry.get("rejected", ()):
            name, repeated = f"find {number}", number in entry.repeated
            repeated = repeated and number not in entry.geometry.get("restored", ())
            yield Object(name, find.box, find.area, find.score, find.label, species(name), repeated)
    for box in entry.geometry.get("boxes", ()):
        name = box_name(box)
        yield Object(name, box, outlined.get(f"{entry.id} {name}", {}).get("area"), None, "", species(name))


def correct(store: Store, id: str, cells: dict[str, str | None]) -> None:
    """Take a person's cells of results.csv; None takes one back. If mark and count disagree, the later wins."""
    typed = store.get("results.csv", id, {})
    mark, count = (cells.get("mark") or "").strip().lower(), count_in(cells.get("objects") or "")
    if count is not None and not mark and typed.get("mark", "").strip().lower() in MARKS:
        if (count == 0) != (typed["mark"].strip().lower() == "no"):
            typed["mark"] = "yes" if count else "no"
    elif count is None and mark in MARKS and (mark == "no") != (count_in(typed.get("objects", "")) == 0):
        typed.pop("objects", None)
    store.put("results.csv", id, {column: cell for column, cell in (typed | cells).items() if cell is not None})


def clip_summary(clip: Source, store: Store) -> Record:
    """The record of its best frame, with the most objects that any frame has."""
    best: Record | None = None
    totals: dict[str, Any] = {"frames": 0, "frames_found": 0, "objects": 0, "classes": ""}
    for _, record in store.frames(clip):
        totals["frames"] += 1
        totals["frames_found"] += record.cells["objects"] > 0
        if record.cells["objects"] > totals["objects"]:
            totals |= {"objects": record.cells["objects"], "classes": record.cells.get("classes", "")}
        if best is None or record.cells["score"] > best.cells["score"]:
            best = record
    assert best is not None
    best.cells["best_frame"], best.cells["best_seconds"] = best.cells.pop("frame"), best.cells.pop("seconds", "")
    return best._replace(cells=best.cells | totals)
