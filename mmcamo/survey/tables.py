"""results.csv, written anew after each run with all that the user has added to it or corrected in it."""

from collections import UserString, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mmcamo.data.marks import cell_text, read_table
from mmcamo.scoring.reports.tables import csv_line
from mmcamo.support.errors import UserError
from mmcamo.survey.folder import SurveyFolder, page_name
from mmcamo.survey.store import SUMMARY, Source, Store

COLUMNS = (
    *("file", "frame", "seconds", "objects", "score", "area", "area_share", "classes", "width", "height"),
    *("output", "error", "taken", "latitude", "longitude", "model"),
)
CLIP_COLUMNS = ("frames", "frames_found", "bad_frames", "best_seconds")
_KEYS = ("file", "frame", "output")


@dataclass
class Edits:
    """What is the user's own in results.csv."""

    columns: list[str] = field(default_factory=list)  # all, in their order
    cells: dict[tuple[int, int], dict[str, str]] = field(default_factory=dict)  # by source and position
    rows: list[dict[str, str]] = field(default_factory=list)  # those of no photo, such as a total


def read_edits(path: Path, store: Store) -> Edits:
    if not path.exists():
        return Edits()
    columns, rows = read_rows(path)
    edits, finder = Edits(columns), _RowFinder(store)
    for row in rows:
        key, versions = finder.find(row)
        theirs = {
            column: cell
            for column, cell in row.items()
            if column not in _KEYS and not any(_same(cell, version.get(column, "")) for version in versions)
        }
        if key is None or (theirs and key in edits.cells):  # a row may be doubled, for a second animal
            if any(row.values()):
                edits.rows.append(row)
        elif theirs:
            edits.cells[key] = theirs
    return edits


def write_table(folder: SurveyFolder, store: Store) -> None:
    edits = read_edits(folder.table, store)
    has_clips = any(source.video for source in store.sources.values())
    columns = list(dict.fromkeys([*edits.columns, *COLUMNS, *(CLIP_COLUMNS if has_clips else ())]))
    if folder.table.exists() and folder.outputs.objection(folder.table):
        folder.outputs.adopt(folder.table)  # all that is theirs goes into the new one

    def line(ours: dict[str, Any], theirs: dict[str, str]) -> str:
        # A UserString is written as it is, so that their "-5" gets no apostrophe.
        return csv_line(UserString(theirs[name]) if name in theirs else ours.get(name, "") for name in columns)

    with (
        folder.outputs.writing(folder.table) as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        file.write(csv_line(map(UserString, columns)))
        file.writelines(line(row, edits.cells.get((source.id, position), {})) for source, position, row in store.rows())
        file.writelines(line({}, row) for row in edits.rows)
    store.mark_as_listed()
    store.commit()


def read_rows(path: Path) -> tuple[list[str], Iterator[dict[str, str]]]:
    """Columns that have no name of their own are given one, so the list may grow while the rows are read."""
    return read_table(path, needed=("file",))


class _RowFinder:
    """Finds our row for one of the user's, which a spreadsheet may have sorted and reformatted."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.by_file: dict[str, list[Source]] = defaultdict(list)
        for source in store.sources.values():
            self.by_file[as_written(source.file)].append(source)

    def find(self, row: dict[str, str]) -> tuple[tuple[int, int] | None, list[dict[str, Any]]]:
        file, frame, output = (cell_text(row.get(column, "")) for column in _KEYS)
        number = _number(frame)
        page = int(number) if number is not None and number.is_integer() and 0 <= number < 2**31 else None
        sources = self.by_file.get(file, [])
        named = [each for each in sources if output in map(as_written, (each.name, page_name(each, page or 0)))]
        if not named and len(sources) > 1:
            if "output" not in row:
                problem = f"several photos are named {file}, and the column `output` that tells them apart is gone"
                raise UserError(problem, "Put the column back into results.csv, or move that file away.")
            # A spreadsheet turns an output such as 0001 into 1, but leaves 0001_2 alone.
            sources = [each for each in sources if each.name == Path(each.file).with_suffix("").as_posix()]
        source = next(iter(named or sources), None)
        if source is None:
            return None, []
        position = page if page is not None else SUMMARY if source.video else 0
        versions = self.store.versions(source, position)
        return ((source.id, position) if versions else None), versions


def _same(cell: str, value: Any) -> bool:
    if isinstance(value, str):
        return as_written(value) in (cell, cell_text(cell))
    return _number(cell) == value


def _number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None


def as_written(text: str) -> str:
    """As a table spells a name that is not UTF-8."""
    return text.encode("utf-8", "backslashreplace").decode()
