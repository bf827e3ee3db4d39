"""Read back a table that a person edited, and write one that can be read back.

Each row has its key and a `revision`, under which the store remembers the row as it was written. A cell that differs
from that was typed. So a table may stay open in a spreadsheet for weeks, and saving it undoes nothing that came since.
"""

import csv
import json
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from mmcamo.data.spreadsheets import as_text, cell_text, read_table
from mmcamo.support.errors import UserError
from mmcamo.survey.cells import is_same, number_in
from mmcamo.survey.store import Kind, Store

Row = dict[str, str]
Changes = dict[str, str | None]  # by column; None for a cell that is no longer the person's

REVISION = "revision"
_ADDED = "yours"  # as the revision of a row that a person added
# Emptying one of these takes a correction back. Any other cell of ours stays empty, as a position that is to be secret.
_TAKEN_BACK = ("objects", "mark", "species", "event")


class Sheet(NamedTuple):
    name: Kind
    keys: Sequence[str]  # the columns that say which row it is
    columns: Sequence[str]
    fixed: Sequence[str]  # columns that are never read back: names, which spreadsheets turn into numbers and dates

    def key_of(self, row: dict[str, Any]) -> str:
        return " ".join(cell_text(row.get(column, "").strip()) for column in self.keys)


class Edits(NamedTuple):
    columns: list[str]  # in the person's order
    cells: dict[str, Changes]  # by key
    added: list[Row]  # such as a total, or a second row for one photo


def read_edits(path: Path, sheet: Sheet, store: Store) -> Edits:
    columns, rows = read_table(path, sheet.keys, [*sheet.columns, REVISION], keep_titles=True)
    return compare(columns, ((sheet.key_of(row), row) for row in rows), sheet, store, path)


def compare(columns: list[str], rows: Iterable[tuple[str, Row]], sheet: Sheet, store: Store, path: Path) -> Edits:
    """`rows` come with their keys."""
    edits = Edits(columns, {}, [])
    chosen: dict[str, Row] = {}  # the rows that have changes
    for key, row in rows:
        revision = row.pop(REVISION, "").strip()
        revisions = store.revisions(sheet.name, key.encode(errors="replace").decode()) if revision != _ADDED else {}
        if not revisions:
            if key.strip() and revision.startswith("r") and len(revision) == 9:
                problem = f"{path} has a row whose {sheet.keys[0]} is not of this survey: {key!r}"
                raise UserError(problem, f"Correct it, or empty that row's `{REVISION}` to keep it as your own.")
            edits.added.append(row)
            continue
        changes = _changes(row, [revisions[revision]] if revision in revisions else list(revisions.values()), sheet)
        if key in edits.cells:
            # The row was doubled, as for a second animal. The one that is more like ours stays the photo's own.
            if changes == edits.cells[key]:
                continue
            if _distance(changes, sheet) >= _distance(edits.cells[key], sheet):
                edits.added.append(row)
                continue
            edits.added.append(chosen[key])
        edits.cells[key] = changes
        if changes:
            chosen[key] = row
    return edits


def _distance(changes: Changes, sheet: Sheet) -> tuple[int, int]:
    """How far a row is from ours: first by the model's columns, then by all."""
    return sum(column in sheet.columns and column != "species" for column in changes), len(changes)


def _changes(row: Row, written: list[dict[str, Any]], sheet: Sheet) -> Changes:
    changes: Changes = {}
    for column, cell in row.items():
        if cell == str(written[0].get(column, "")) or column in sheet.fixed or column in sheet.keys:
            continue
        if not any(is_same(cell, cells.get(column, "")) for cells in written):
            stays_empty = column in sheet.columns and column not in _TAKEN_BACK
            changes[column] = cell if cell.strip() or stays_empty else None
    if len(written) == 1:  # a column of the person's that is gone was deleted or renamed
        changes |= {column: None for column in written[0] if column not in row and column not in sheet.columns}
    return changes


def keep_edits(edits: Edits, sheet: Sheet, store: Store, keep_cells: Callable[[str, Changes], None]) -> None:
    for key, changes in edits.cells.items():
        if changes:
            keep_cells(key, changes)
    store.put("added rows", sheet.name, edits.added)
    used = {column for row in edits.added for column, cell in row.items() if cell}
    used.update(column for changes in edits.cells.values() for column, cell in changes.items() if cell)
    columns = [each for each in edits.columns if each in used or not each.startswith("column ")]
    store.set(**{f"columns of {sheet.name}": columns})


def write_sheet(
    path: Path, sheet: Sheet, rows: Iterable[tuple[dict[str, Any], Row]], store: Store, left_out: Sequence[str] = ()
) -> None:
    """`rows` are our cells, and those that a person typed. Of our columns, `left_out` are not needed."""
    added = defaultdict(list)
    for row in store.get("added rows", sheet.name, []):
        added[sheet.key_of(row)].append({**row, REVISION: _ADDED})
    columns = _columns(sheet, store, left_out)
    # A person's own columns go back as they were typed, and so does a number such as a corrected latitude.
    guarded = [index for index, column in enumerate(columns) if column in sheet.columns]
    to_json = json.JSONEncoder(separators=(",", ":")).encode

    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(as_text, columns))

        def write_added(key: str) -> None:
            writer.writerows([row.get(column, "") for column in columns] for row in added.pop(key, ()))

        def write_rows() -> Iterator[tuple[str, str, str]]:
            for ours, typed in rows:
                key, cells = " ".join([ours[column] for column in sheet.keys]), ours | typed
                text = to_json(cells)
                revision = cells[REVISION] = f"r{zlib.crc32(text.encode()):08x}"
                values = [cells.get(column, "") for column in columns]
                for index in guarded:
                    value = values[index]
                    if value and isinstance(value, str) and not value[0].isalnum():
                        is_number = columns[index] in typed and number_in(value) is not None
                        values[index] = value if is_number else as_text(value)
                writer.writerow(values)
                if added:
                    write_added(key)
                yield key.encode(errors="replace").decode(), revision, text

        remaining = write_rows()
        while batch := list(islice(remaining, 1000)):
            store.remember_rows(sheet.name, batch)
        for key in list(added):
            write_added(key)
    store.commit()  # before anyone can open the table


def _columns(sheet: Sheet, store: Store, left_out: Sequence[str]) -> list[str]:
    """The person's order is kept, and a column stays for as long as anything is typed in it."""
    theirs = store.settings.get(f"columns of {sheet.name}", [])
    typed = [column for cells in store.all(sheet.name).values() for column in cells]
    ours = [column for column in sheet.columns if column not in left_out]
    first = [] if ours[0] in theirs else ours[:1]
    return [*(column for column in dict.fromkeys([*first, *theirs, *ours, *typed]) if column != REVISION), REVISION]
