"""Read a CSV file as a spreadsheet saves it, and keep text from being run as a formula."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path

from mmcamo.support.errors import UserError

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r\n]")
_MOST_TITLE_ROWS = 10


def as_text(text: str) -> str:
    """A spreadsheet would run text that starts like a formula, so that gets an apostrophe."""
    return f"'{text}" if _FORMULA.match(text) else text


def cell_text(cell: str) -> str:
    """The reverse of `as_text`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def read_table(
    path: Path, needed: Sequence[str], optional: Sequence[str] = (), keep_titles: bool = False
) -> tuple[list[str], Iterator[dict[str, str]]]:
    """The columns, and the rows that are not empty.

    Columns in `needed` and `optional` match in any letter case. One that has no name of its own is called "column N",
    so the list may grow while the rows are read. With `keep_titles`, rows above the header are rows too.
    """
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text", 'Save it from the spreadsheet as "CSV UTF-8".') from None
    for separator in ";\t,":  # the comma last, since it is also inside lines that lie in column A
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True)
        titles: list[list[str]] = []
        try:
            for cells in islice(reader, _MOST_TITLE_ROWS + 1):
                body: Iterator[list[str]] = reader
                # Where lists are separated by semicolons, Excel opens a whole line of ours in column A.
                packed = _split(cells[0]) if len(cells) > 1 and separator != "," else []
                if len(packed) > 1 and _has(packed, needed):
                    first = next(reader, [])
                    if len(first) == 1:
                        break  # only the name of a column has this separator in it
                    cells, body = [*packed, *cells[1:]], _unpacked(chain([first], reader), separator, len(packed))
                if _has(cells, needed):
                    columns = _names(cells, [*needed, *optional])
                    return columns, _rows(path, columns, [iter(titles if keep_titles else []), body])
                titles.append(cells)
        except csv.Error:
            continue  # its quotes do not fit this separator
    raise UserError(f"{path} has no column named {' and '.join(needed)}", "Keep the first row as mmcamo wrote it.")


def _split(line: str) -> list[str]:
    return next(csv.reader([line]), [])


def _has(header: list[str], needed: Sequence[str]) -> bool:
    return {name.casefold() for name in needed} <= {cell.strip().casefold() for cell in header}


def _names(header: list[str], known: Sequence[str]) -> list[str]:
    stated = [cell_text(cell).strip() for cell in header]
    spelling = {name.casefold(): name for name in known if name not in stated}
    names: list[str] = []
    for number, name in enumerate(stated, 1):
        name = name if name in known else spelling.pop(name.casefold(), name)
        while not name or name in names:
            name = f"{name or 'column'} {number}"
        names.append(name)
    return names


def _unpacked(rows: Iterator[list[str]], separator: str, width: int) -> Iterator[list[str]]:
    for cells in filter(None, rows):
        # A separator inside one of our cells made the line spill into the next columns.
        for used in range(1, len(cells) + 1):
            ours = _split(separator.join(cells[:used]))
            if len(ours) == width or (used == 1 and len(ours) <= 1):
                break
        else:
            raise csv.Error(f"the line that starts with {cells[0][:20]} lies in one column, and is not whole")
        yield [*ours, *[""] * (width - len(ours) + used - 1), *cells[used:]]


def _rows(path: Path, columns: list[str], parts: list[Iterator[list[str]]]) -> Iterator[dict[str, str]]:
    try:
        for part in parts:
            for cells in part:
                if len(cells) == 1 and len(packed := _split(cells[0])) == len(columns):
                    cells = packed  # a line that lay in column A, and was saved in quotes
                columns.extend(f"column {index + 1}" for index in range(len(columns), len(cells)))
                if any(cell.strip() for cell in cells):
                    yield dict(zip_longest(columns, cells, fillvalue=""))
    except csv.Error as error:
        raise UserError(f"cannot read {path}: {error}", "Repair the file, or move it away.") from None
