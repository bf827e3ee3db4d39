"""A survey's memory: its settings, its files and their results, in one hidden SQLite file.

The tables and the page that a user sees are written anew from it after each run. Values are stored as JSON, which also
carries file names that are not UTF-8.
"""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from mmcamo.support.errors import WriteError
from mmcamo.survey.records import Record

STORE = ".mmcamo-survey"
SUMMARY = -1  # the position of a clip's own row, before those of its frames

_COMMIT_EVERY = 0.2  # seconds
_FORMAT = 1
_TABLES = """
CREATE TABLE IF NOT EXISTS settings (key TEXT PRIMARY KEY, value TEXT);
CREATE TABLE IF NOT EXISTS sources (id INTEGER PRIMARY KEY, source TEXT);
CREATE TABLE IF NOT EXISTS records (
    source INTEGER, position INTEGER, video INTEGER, cells TEXT, listed TEXT, PRIMARY KEY (source, position)
);
CREATE TABLE IF NOT EXISTS annotations (source INTEGER, position INTEGER, found TEXT, PRIMARY KEY (source, position));
CREATE TABLE IF NOT EXISTS outlines (name TEXT PRIMARY KEY, entry TEXT);
"""


@dataclass(slots=True)
class Source:
    """A photo or video file of the survey."""

    id: int
    name: str  # of its outputs
    file: str  # below the folder that was given
    video: bool
    path: str = ""  # where it was last seen
    size: int = -1
    modified: int = -1
    digest: str = ""
    pixels: str = ""  # a digest of the picture alone, which tagging a photo does not change
    state: Literal["waiting", "failed", "done"] = "waiting"
    carried_over: bool = False  # from release 0.1.0

    def seen_at(self, path: Path) -> None:
        self.path = str(path)
        if path.exists():  # else a broken link, which is reported when it is read
            status = path.stat()
            self.size, self.modified = status.st_size, status.st_mtime_ns


class Store:
    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database
        database.executescript(_TABLES)
        self.settings = {key: json.loads(value) for key, value in database.execute("SELECT * FROM settings")}
        stored = database.execute("SELECT * FROM sources ORDER BY id")
        self.sources = {number: Source(**json.loads(source)) for number, source in stored}
        self._committed = time.monotonic()

    def set(self, **settings: Any) -> None:
        self.settings.update(settings)
        for key, value in settings.items():
            self.database.execute("REPLACE INTO settings VALUES (?, ?)", (key, json.dumps(value)))

    def new_source(self, name: str, file: str, video: bool) -> Source:
        source = Source(len(self.sources), name, file, video)
        self.sources[source.id] = source
        return source

    def save(self, source: Source) -> None:
        fields = {name: getattr(source, name) for name in Source.__slots__}
        self.database.execute("REPLACE INTO sources VALUES (?, ?)", (source.id, json.dumps(fields)))

    def add(self, source: Source, position: int, record: Record) -> None:
        """`position` is the number of the page or frame."""
        self.database.execute(
            "INSERT INTO records VALUES (?, ?, ?, ?, NULL)"
            " ON CONFLICT (source, position) DO UPDATE SET cells = excluded.cells",
            (source.id, position, source.video, json.dumps(record.row)),
        )
        found = json.dumps(record.annotations)
        self.database.execute("REPLACE INTO annotations VALUES (?, ?, ?)", (source.id, position, found))

    def rows(self, frames: bool = True) -> Iterator[tuple[Source, int, dict[str, Any]]]:
        """Each row of results.csv, with its source and position; without `frames`, a clip gives only its own."""
        query = "SELECT source, position, cells FROM records WHERE ? OR NOT video OR position = ? ORDER BY 1, 2"
        for number, position, cells in self.database.execute(query, (frames, SUMMARY)):
            yield self.sources[number], position, json.loads(cells)

    def records(self, source: Source) -> Iterator[tuple[int, Record]]:
        """Of each of its pages or frames that was predicted."""
        query = (
            "SELECT position, cells, found FROM records JOIN annotations USING (source, position)"
            " WHERE source = ? AND position >= 0 ORDER BY position"
        )
        for position, cells, found in self.database.execute(query, (source.id,)):
            record = Record(json.loads(cells), json.loads(found))
            if "score" in record.row:
                yield position, record

    def versions(self, source: Source, position: int) -> list[dict[str, Any]]:
        """A row as it is now and as results.csv last had it; none if there is no such row."""
        query = "SELECT cells, listed FROM records WHERE source = ? AND position = ?"
        versions = self.database.execute(query, (source.id, position)).fetchone() or ()
        return [json.loads(cells) for cells in dict.fromkeys(versions) if cells]

    def mark_as_listed(self) -> None:
        self.database.execute("UPDATE records SET listed = cells WHERE listed IS NOT cells")

    def outline(self, name: str) -> dict[str, Any] | None:
        """What `--polygons` noted for this output."""
        stored = self.database.execute("SELECT entry FROM outlines WHERE name = ?", (json.dumps(name),)).fetchone()
        return json.loads(stored[0]) if stored else None

    def outlines(self) -> Iterator[dict[str, Any]]:
        return (json.loads(entry) for (entry,) in self.database.execute("SELECT entry FROM outlines ORDER BY name"))

    def save_outline(self, name: str, entry: dict[str, Any]) -> None:
        self.database.execute("REPLACE INTO outlines VALUES (?, ?)", (json.dumps(name), json.dumps(entry)))

    def forget_outlines(self, name: str | None = None) -> None:
        """Of one output, or of all."""
        if name is None:
            self.database.execute("DELETE FROM outlines")
        else:
            self.database.execute("DELETE FROM outlines WHERE name = ?", (json.dumps(name),))

    def commit(self, unless_recent: bool = False) -> None:
        """A commit waits for the disk, so a quick model's photos share one."""
        if not unless_recent or time.monotonic() - self._committed > _COMMIT_EVERY:
            self.database.commit()
            self._committed = time.monotonic()

    def roll_back(self) -> None:
        self.database.rollback()


@contextmanager
def open_store(folder: Path) -> Iterator[Store]:
    """What is not committed when the block ends is dropped."""
    try:
        with closing(sqlite3.connect(folder / STORE)) as database:
            if database.execute("PRAGMA user_version").fetchone()[0] > _FORMAT:
                raise WriteError(f"the survey in {folder} is of a later mmcamo", "Upgrade mmcamo.")
            database.execute(f"PRAGMA user_version = {_FORMAT}")
            yield Store(database)
    except sqlite3.DatabaseError as error:
        remedy = "If the disk is full, make room and run the command again; otherwise choose another folder."
        raise WriteError(f"cannot use {folder / STORE}: {error}", remedy) from None
