"""The table of yes, no and fix marks that a survey's review page saves."""

from pathlib import Path
from typing import NamedTuple

from mmcamo.data.spreadsheets import cell_text, read_table
from mmcamo.support.errors import UserError
from mmcamo.support.files import digest

MARKS = ("yes", "no", "fix")  # "fix" says that something is there, but that its outline is wrong


class Mark(NamedTuple):
    file: str  # as in results.csv
    output: str  # as in results.csv, where it tells photos of one name apart; "" in a table made by hand
    mark: str
    path: str = ""  # where the photo lay
    sha256: str = ""
    copy: str = ""  # the survey's reduced copy; "" for a clip

    def photo(self) -> Path | None:
        """The photo that was marked, or the survey's copy if the card has been wiped or filled anew."""
        if not self.copy:
            return None
        if self.path and Path(self.path).is_file() and digest(Path(self.path)) == self.sha256:
            return Path(self.path)
        return Path(self.copy) if Path(self.copy).is_file() else None


def read_marks(path: Path) -> list[Mark]:
    """The rows that have a mark. Any table with the columns `file` and `mark` will do."""
    marks = []
    for line, row in enumerate(read_table(path, needed=("file", "mark"))[1], 2):
        mark = row["mark"].strip().lower()
        if mark and mark not in MARKS:
            raise UserError(f"row {line} of {path} has the mark {row['mark']!r}", "Use yes, no or fix, or nothing.")
        if mark:
            cells = {name: cell_text(row.get(name, "")) for name in Mark._fields}
            marks.append(Mark(**{**cells, "mark": mark}))
    return marks
