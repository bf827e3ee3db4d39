"""The one reader of the marks that the review page saves. docs/reviewing.md describes the file."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mmcamo.data.images.photos import plain_name
from mmcamo.data.spreadsheets import cell_text, read_table
from mmcamo.support.errors import UserError, counted, first_few
from mmcamo.survey.cells import as_written
from mmcamo.survey.entries import MARKS, correct, count_in
from mmcamo.survey.identity import id_of
from mmcamo.survey.store import SUMMARY, Source, Store

_CELLS = {"mark": "mark", "count": "objects", "species": "species"}  # and their columns in results.csv
_GEOMETRY = ("boxes", "rejected", "restored")
_BOX = re.compile(r"x(\d+) y(\d+) w([1-9]\d*) h([1-9]\d*)")


class Mark(NamedTuple):
    """A row. A table made by hand needs only `mark`, and `file` or `id`."""

    said: dict[str, Any]  # by column; None where the reviewer took something back
    id: str
    file: str
    output: str
    sha256: str
    survey: str  # the folder from which the page was opened
    survey_id: str
    path: str  # release 0.2.0: where the photo lay
    copy: str  # release 0.2.0: the survey's copy of it

    @property
    def mark(self) -> str:
        return self.said.get("mark") or ""


class Marked(NamedTuple):
    mark: Mark
    source: Source
    position: int

    @property
    def id(self) -> str:
        return self.source.row_id(self.position)


def read_marks(path: Path) -> list[Mark]:
    """The rows that say something."""
    if not path.is_file():
        raise UserError(f"there is no table of marks at {path}", "Save it from the survey's review.html.")
    names = Mark._fields[1:]
    columns, rows = read_table(path, ["mark"], [*names, *_CELLS, *_GEOMETRY, "cleared"])
    if "file" not in columns and "id" not in columns:
        raise UserError(f"{path} has no column named file or id", "Keep the first row as the page wrote it.")
    marks = []
    for row in rows:
        cells = defaultdict(str, {column: cell_text(cell) for column, cell in row.items()})
        said: dict[str, Any] = {name: None for name in cells["cleared"].split() if name in (*_CELLS, *_GEOMETRY)}
        for column in (*_CELLS, *_GEOMETRY):
            if cell := cells[column].strip():
                said[column] = _parsed(column, cell, f"{path} gives {cells['file'] or cells['id']}")
        if said:
            marks.append(Mark(said, *(cells[name].strip() if name == "id" else cells[name] for name in names)))
    return marks


def _parsed(column: str, cell: str, where: str) -> Any:
    if column == "species":
        return cell
    value: Any
    if column == "mark":
        value, form = cell.lower() if cell.lower() in MARKS else None, "yes, no or fix"
    elif column == "count":
        value, form = None if count_in(cell) is None else str(count_in(cell)), "a whole number"
    elif column == "boxes":
        matches = [_BOX.fullmatch(each.strip()) for each in cell.split(";")]
        value = [list(map(int, match.groups())) for match in matches if match] if all(matches) else None
        form = "the form `x10 y20 w30 h40; x5 y6 w7 h8`"
    else:
        value = [int(each) for each in re.findall(r"\d+", cell)] if re.fullmatch(r"(#?\d+\b\s*)+", cell) else None
        form = "the form `#1 #3`"
    if value is None:
        raise UserError(f"{where} the {column} {cell!r}", f"Use {form}, or leave it empty.")
    return value


class PhotoFinder:
    """Finds the photo that a mark is about, also in another model's survey of the same photos."""

    def __init__(self, sources: Sequence[Source]) -> None:
        sources = [source for source in sources if source.state != "dropped"]
        self.by_id = {id_of(source.content, source.video): source for source in reversed(sources) if source.content}
        self.by_id |= {source.id: source for source in sources}
        self.by_digest, self.by_file = defaultdict(list), defaultdict(list)
        for source in sources:
            for digest in source.digests:
                self.by_digest[digest].append(source)
            for file in {place.file for place in source.places}:
                self.by_file[_spelling(file)].append(source)
        self.by_name = {_spelling(source.name): source for source in sources}

    def find(self, mark: Mark) -> Marked | None:
        id, _, page = mark.id.partition("-")
        name, *page_in_name = re.split(r"\.page-(?=\d+$)", _spelling(mark.output))
        if id in self.by_id:
            sources = [self.by_id[id]]
        elif mark.sha256 in self.by_digest:
            sources = self.by_digest[mark.sha256]
        elif mark.id or mark.sha256:
            # The next card's IMG_1.jpg is another photo. Only release 0.1.0 left files whose content is unknown.
            sources = [each for each in self.by_file[_spelling(mark.file)] if not each.digests and not mark.id]
        else:
            sources = self.by_file[_spelling(mark.file)]
        if len(sources) > 1:
            # A spreadsheet turns an output such as 0001 into 1.
            named = [each for each in sources if each is self.by_name.get(name)]
            sources = named or [
                each for each in sources if name.isdigit() and each.name.lstrip("0") == name.lstrip("0")
            ]
        if len(sources) != 1:
            return None
        number = int(page) if page.isdecimal() else int(page_in_name[0]) if page_in_name else 0
        return Marked(mark, sources[0], SUMMARY if sources[0].video else number)


def _spelling(name: str) -> str:
    return plain_name(as_written(name)).replace("\\", "/")


def match_marks(marks: Sequence[Mark], path: Path, store: Store, survey: Path) -> list[Marked]:
    """Refuses marks that are not all of this survey's photos."""
    finder = PhotoFinder(store.sources)
    matches = [finder.find(mark) for mark in marks]
    if unknown := [mark.file or mark.id for mark, match in zip(marks, matches, strict=True) if match is None]:
        problem = f"{counted(len(unknown), 'mark')} in {path} fit no single photo of {survey}: {first_few(unknown)}"
        raise UserError(problem, "Name the survey whose photos were marked, or remove those rows.", unknown)
    is_empty: dict[str, bool] = {}
    for each in filter(None, matches):
        if each.mark.mark and is_empty.setdefault(each.id, each.mark.mark == "no") != (each.mark.mark == "no"):
            raise UserError(f"{path} marks {each.source.file} both yes and no", "Keep one row for each photo.")
    return list(filter(None, matches))


def store_marks(marked: Sequence[Marked], store: Store) -> None:
    """An empty cell changes nothing, so the files of two reviewers add up."""
    for each in marked:
        said = each.mark.said
        correct(store, each.id, {_CELLS[column]: value for column, value in said.items() if column in _CELLS})
        # The numbers of finds mean nothing in another model's survey.
        columns = _GEOMETRY if each.mark.survey_id in ("", f"s{store.settings['id']}") else ["boxes"]
        if changes := {column: said[column] for column in columns if column in said}:
            geometry = store.get("geometry", each.id, {}) | changes
            store.put("geometry", each.id, {column: value for column, value in geometry.items() if value})
