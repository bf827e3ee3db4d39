"""The photos that a person marked "no", for --negatives."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mmcamo.data.marks import read_marks
from mmcamo.support.errors import UserError, counted


class Negative(NamedTuple):
    name: str
    photo: Path
    copies: tuple[Path, ...]
    table: Path


def marked_no(tables: Sequence[Path]) -> tuple[list[Negative], list[str]]:
    marked, gone = {}, 0
    for table in tables:
        if not table.is_file():
            raise UserError(f"there is no table of marks at {table}", "Save it from the survey's review.html.")
        for mark in read_marks(table):
            if photo := mark.photo():  # a later table has the last word
                marked[photo] = (mark, table)
            gone += photo is None and mark.mark == "no"
    negatives = [
        Negative(
            f"{number}/{Path(mark.file).stem}", photo, tuple(filter(Path.is_file, (photo, Path(mark.copy)))), table
        )
        for number, (photo, (mark, table)) in enumerate(marked.items())
        if mark.mark == "no"
    ]
    if not negatives:
        raise UserError(f'{tables[0]} leads to no photo that is marked "no"', "Save it from review.html again.")
    note = f'{counted(gone, "row")} marked "no" are of clips, or of photos that are gone: not used'
    return negatives, [note] if gone else []
