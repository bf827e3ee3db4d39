"""A survey's one truth, in a hidden SQLite file: its files, what the model said, and apart from that what people said.

The tables and the page are written anew from it after each run. Values are stored as JSON, which also carries file
names that are not UTF-8.
"""

import json
import os
import sqlite3
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from mmcamo.data.rle import Rle
from mmcamo.support.errors import WriteError
from mmcamo.survey.review import outline_of

if TYPE_CHECKING:
    from mmcamo.inference.result import Result

STORE = ".mmcamo-survey"
FORMAT = 2
SUMMARY = -1  # the position of a clip's own row, before those of its frames

Kind = Literal[
    "settings",
    # What people said. In each table: the cells that they typed, by row. Then the rows that they added, by table.
    "results.csv",
    "events.csv",
    "objects.csv",
    "added rows",
    "geometry",  # by photo: the boxes that they drew, and the finds that they rejected or restored
    # What was worked out once, and is kept.
    "outlined boxes",
    "sightings",
    "repeated",
    "labels",
]

_COMMIT_EVERY = 0.2  # seconds
_TABLES = (
    "files (number INTEGER PRIMARY KEY, source TEXT)",
    "results (source INTEGER, position INTEGER, frame INTEGER, cells TEXT, finds TEXT, masks TEXT,"
    " PRIMARY KEY (source, position))",
    "facts (kind TEXT, key TEXT, value TEXT, PRIMARY KEY (kind, key))",
    "written (sheet TEXT, key TEXT, revision TEXT, cells TEXT, PRIMARY KEY (sheet, key, revision))",
)


def stamp_of(path: str | Path) -> list[int]:
    """What changes when a file does. Empty if there is no such file."""
    try:
        status = os.stat(path)  # noqa: PTH116 (making a Path takes longer than this)
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


class Place(NamedTuple):
    """Where a file was seen, and how it was then."""

    path: str  # absolute
    file: str  # below the folder that was given
    stamp: Sequence[int] = ()
    digest: str = ""  # of all its bytes
    orientation: int = 0  # EXIF's; 0 if unknown

    def is_unchanged(self) -> bool:
        # Release 0.2.0 kept a shorter stamp.
        return bool(self.stamp) and stamp_of(self.path)[: len(self.stamp)] == self.stamp


@dataclass(slots=True)
class Source:
    """A photo or clip of the survey, however many copies of it there are."""

    number: int
    id: str
    name: str  # of its outputs
    video: bool
    places: list[Place]  # the tables show the first
    content: str = ""  # see `identity`; empty until a file of an earlier release is read again
    digests: list[str] = field(default_factory=list)  # of each version of its file, since tagging changes the bytes
    capture: dict[str, Any] = field(default_factory=dict)  # the columns `taken`, `latitude` and `longitude`
    # "dropped": release 0.1.0 kept its pictures but not its row.
    state: Literal["waiting", "failed", "done", "dropped"] = "waiting"
    orientation: int = 0  # in which it was predicted
    legacy: dict[str, str] = field(default_factory=dict)  # by which `migrations` knows a file that has no `content`

    @property
    def path(self) -> str:
        return self.places[0].path

    @property
    def file(self) -> str:
        return self.places[0].file

    @property
    def base_name(self) -> str:
        return self.path.rpartition(os.sep)[2]

    @property
    def digest(self) -> str:
        return self.places[0].digest

    def row_id(self, position: int) -> str:
        """A later page and a frame have their number after the file's id."""
        return self.id if position == (SUMMARY if self.video else 0) else f"{self.id}-{position}"

    def output(self, position: int) -> str:
        """The name of a page's pictures."""
        return f"{self.name}.page-{position}" if position and not self.video else self.name


class Find(NamedTuple):
    """An object that the model found. A photo's finds are numbered from 1."""

    box: Sequence[int]  # x, y, width, height
    area: int
    score: float
    label: str
    outline: str = ""  # for the review page


class Record(NamedTuple):
    """What the model said of a photo, a page, a frame or a whole clip."""

    cells: dict[str, Any]  # of results.csv; without a `score` if it could not be read
    finds: Sequence[Find] = ()
    masks: Sequence[Rle] = ()  # one for each find

    @classmethod
    def of(cls, result: "Result", **cells: Any) -> "Record":
        height, width = result.photo.shape[:2]
        area = int(np.count_nonzero(result.mask))
        cells |= {"objects": len(result.objects), "score": round(result.score, 4), "width": width, "height": height}
        cells |= {"area": area, "area_share": round(area / (height * width), 6)}
        cells["classes"] = classes_text(each.label for each in result.objects)
        finds = [
            Find(each.box, each.area, each.score, each.label, outline_of(each.patch, each.box))
            for each in result.objects
        ]
        return cls(cells, finds, [each.rle for each in result.objects])


def classes_text(labels: Iterable[str]) -> str:
    return "; ".join(f"{label} {count}" for label, count in Counter(labels).items())


class Store:
    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database
        database.execute("BEGIN")  # or the new tables would be committed before a migration has filled them
        for table in _TABLES:
            database.execute(f"CREATE TABLE IF NOT EXISTS {table}")
        self.settings = self.all("settings")
        self.sources: list[Source] = []
        for (text,) in database.execute("SELECT source FROM files ORDER BY number"):
            source = Source(**json.loads(text))
            source.places = [Place(*place) for place in source.places]
            self.sources.append(source)
        self._committed = time.monotonic()

    @property
    def format(self) -> int:
        """0 for a store that has never been committed."""
        return int(self.database.execute("PRAGMA user_version").fetchone()[0])

    def set(self, **settings: Any) -> None:
        self.settings.update(settings)
        for key, value in settings.items():
            self.put("settings", key, value)

    # The files

    def new_source(self, id: str, name: str, video: bool, place: Place) -> Source:
        self.sources.append(Source(len(self.sources), id, name, video, [place]))
        return self.sources[-1]

    def save(self, source: Source) -> None:
        fields = {name: getattr(source, name) for name in Source.__slots__}
        self.database.execute("REPLACE INTO files VALUES (?, ?)", (source.number, json.dumps(fields)))

    # What the model said

    def add(self, source: Source, position: int, record: Record) -> None:
        """`position` is the number of the page or frame."""
        is_frame = source.video and position != SUMMARY
        values = (source.number, position, is_frame, *map(json.dumps, record))
        self.database.execute("REPLACE INTO results VALUES (?, ?, ?, ?, ?, ?)", values)

    def record(self, source: Source, position: int) -> Record | None:
        query = "SELECT cells, finds, masks FROM results WHERE source = ? AND position = ?"
        stored = self.database.execute(query, (source.number, position)).fetchone()
        return _record(*stored) if stored else None

    def frames(self, clip: Source, masks: bool = False) -> Iterator[tuple[int, Record]]:
        query = f"SELECT position, cells, finds{', masks' * masks} FROM results WHERE source = ? AND frame ORDER BY 1"
        for position, *stored in self.database.execute(query, (clip.number,)):
            yield position, _record(*stored)

    def records(self) -> Iterator[tuple[Source, int, Record]]:
        """Of every photo, page and clip, without the masks."""
        query = "SELECT source, position, cells, finds FROM results WHERE NOT frame ORDER BY 1, 2"
        for number, position, *stored in self.database.execute(query):
            yield self.sources[number], position, _record(*stored)

    def masks(self, source: Source, position: int) -> list[Rle]:
        query = "SELECT masks FROM results WHERE source = ? AND position = ?"
        return list(json.loads(self.database.execute(query, (source.number, position)).fetchone()[0]))

    # What people said, and what was worked out once

    def all(self, kind: Kind) -> dict[str, Any]:
        stored = self.database.execute("SELECT key, value FROM facts WHERE kind = ?", (kind,))
        return {key: json.loads(value) for key, value in stored}

    def get(self, kind: Kind, key: str, default: Any = None) -> Any:
        stored = self.database.execute("SELECT value FROM facts WHERE kind = ? AND key = ?", (kind, key)).fetchone()
        return json.loads(stored[0]) if stored else default

    def put(self, kind: Kind, key: str, value: Any) -> None:
        self.database.execute("REPLACE INTO facts VALUES (?, ?, ?)", (kind, key, json.dumps(value)))

    def forget(self, kind: Kind, key: str) -> None:
        self.database.execute("DELETE FROM facts WHERE kind = ? AND key = ?", (kind, key))

    # The rows that were written, against which an edited table is compared

    def remember_rows(self, sheet: str, rows: Iterable[tuple[str, str, str]]) -> None:
        """Each is a key, a revision, and the cells as JSON."""
        self.database.executemany("INSERT OR IGNORE INTO written VALUES (?, ?, ?, ?)", ((sheet, *row) for row in rows))

    def revisions(self, sheet: str, key: str) -> dict[str, dict[str, Any]]:
        """Every form in which a row was written."""
        stored = self.database.execute("SELECT revision, cells FROM written WHERE sheet = ? AND key = ?", (sheet, key))
        return {revision: json.loads(cells) for revision, cells in stored}

    def commit(self, unless_recent: bool = False) -> None:
        """A commit waits for the disk, so a quick model's photos share one."""
        if not unless_recent or time.monotonic() - self._committed > _COMMIT_EVERY:
            if self.format != FORMAT:
                self.database.execute(f"PRAGMA user_version = {FORMAT}")
            self.database.commit()
            self._committed = time.monotonic()

    def roll_back(self) -> None:
        self.database.rollback()


def _record(cells: str, finds: str, masks: str = "[]") -> Record:
    parsed = json.loads(f"[{cells},{finds},{masks}]")  # one call is quicker than three
    return Record(parsed[0], [Find(*each) for each in parsed[1]], parsed[2])


@contextmanager
def connected(folder: Path, in_memory: bool = False) -> Iterator[sqlite3.Connection]:
    """What is not committed when the block ends is dropped. `in_memory` gives a copy, for those who only read."""
    try:
        with closing(sqlite3.connect(":memory:" if in_memory else folder / STORE)) as database:
            if in_memory and (folder / STORE).is_file():
                with closing(sqlite3.connect(folder / STORE)) as original:
                    original.backup(database)
            if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise WriteError(f"the survey in {folder} is of a later mmcamo", "Upgrade mmcamo.")
            yield database
    except sqlite3.DatabaseError as error:
        remedy = "If the disk is full, make room and run the command again; otherwise choose another folder."
        raise WriteError(f"cannot use {folder / STORE}: {error}", remedy) from None
