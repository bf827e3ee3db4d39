"""Events, or visits: the photos of one camera that follow each other closely."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from mmcamo.data.spreadsheets import cell_text
from mmcamo.survey.entries import Entry, species_in
from mmcamo.survey.store import Store

DEFAULT_GAP = 60.0  # seconds


@dataclass(slots=True)
class Event:
    id: str
    entries: list[Entry] = field(default_factory=list)  # by time
    typed: dict[str, str] = field(default_factory=dict)  # the cells of events.csv that a person gave

    @property
    def keys(self) -> list[str]:
        """Every id that it may have had: an earlier photo can join it, and another gap can merge it with others."""
        return list(dict.fromkeys([self.id, *map(_id_from, self.entries)]))

    @property
    def best(self) -> Entry:
        return max(self.entries, key=lambda entry: (entry.count > 0, entry.cells.get("score", 0)))

    @property
    def species(self) -> str:
        names = (each for entry in self.entries for each in (entry.species, *(one.species for one in entry.animals)))
        return "; ".join(dict.fromkeys(filter(None, names)))


def group(entries: Sequence[Entry], store: Store) -> list[Event]:
    """By camera, then by time. Each entry is told its event. A clip, and a photo with no time, is an event alone."""
    gap = timedelta(seconds=store.settings.get("event gap", DEFAULT_GAP))
    cameras = defaultdict(list)
    for entry in entries:
        if entry.is_read or entry.count or entry.typed_count or entry.mark in ("yes", "fix"):
            cameras[entry.camera].append(entry)
    events: dict[str, Event] = {}
    for camera in cameras.values():
        last, current = None, ""
        for entry in sorted(camera, key=lambda entry: (entry.time or datetime.max, entry.path, entry.position)):
            id = _id_from(entry)
            if entry.time and not entry.source.video:
                if last is None or entry.time - last > gap:
                    current = id
                id, last = current, entry.time
            entry.event = cell_text(entry.typed.get("event", id).strip())
            if entry.event not in events:
                events[entry.event] = Event(entry.event)
            events[entry.event].entries.append(entry)

    if typed := store.all("events.csv"):
        for event in events.values():
            _gather_typed(event, typed)
    return list(events.values())


def _id_from(entry: Entry) -> str:
    return f"e{entry.id[1:]}"


def _gather_typed(event: Event, typed: dict[str, dict[str, str]]) -> None:
    for cells in (typed[key] for key in event.keys if key in typed):
        for column, cell in cells.items():
            event.typed[column] = cell if event.typed.get(column, cell) == cell else f"{event.typed[column]}; {cell}"
    for entry in event.entries:
        if entry.mark != "no" and (entry.mark or entry.finds or entry.geometry or entry.typed_count):
            entry.species = entry.species or species_in(event.typed)
