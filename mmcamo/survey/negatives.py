"""`train --negatives`: the photos that a person marked "no"."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from mmcamo.data.negatives import Negative
from mmcamo.support.errors import UserError, counted
from mmcamo.support.files import digest
from mmcamo.survey.entries import load_entries
from mmcamo.survey.folder import SurveyFolder
from mmcamo.survey.identity import file_at_hand
from mmcamo.survey.marks import Mark, PhotoFinder, read_marks
from mmcamo.survey.migrations import is_survey, reading
from mmcamo.survey.store import Source, Store


def marked_no(tables: Sequence[Path]) -> tuple[list[Negative], list[str]]:
    """The photos, and notes. A table is a file of marks, or a survey's folder. A later one has the last word."""
    verdicts: dict[str, tuple[str, list[Path], Path] | None] = {}
    for table in tables:
        for key, file, pictures in _of_survey(table) if table.is_dir() else _of_marks(table):
            verdicts[key] = None if pictures is None else (file, pictures, table)
    empty = list(filter(None, verdicts.values()))
    negatives = [
        Negative(f"{number}/{Path(file).stem}", pictures[0], tuple(pictures), table)
        for number, (file, pictures, table) in enumerate(empty)
        if pictures
    ]
    if not negatives:
        remedy = "Put the file beside its survey, or name the survey's folder once `predict --marks` has read it."
        raise UserError(f'{tables[0]} leads to no photo that is marked "no"', remedy)
    gone = len(empty) - len(negatives)
    note = f'{counted(gone, "row")} marked "no" are of clips, or of photos that are gone: not used'
    return negatives, [note] if gone else []


# For each marked photo: what tells it from others, its name, and its pictures, or None if something is there.
Verdicts = Iterator[tuple[str, str, list[Path] | None]]


def _of_survey(survey: Path) -> Verdicts:
    with reading(survey) as store:
        for entry in load_entries(store):
            if entry.mark:
                pictures = _pictures(entry.source, entry.position, store, survey) if entry.mark == "no" else None
                yield entry.id, entry.source.file, pictures


def _of_marks(table: Path) -> Verdicts:
    left = [mark for mark in read_marks(table) if mark.mark]
    for survey in _surveys_near(table, left):
        with reading(survey) as store:
            finder, marks, left = PhotoFinder(store.sources), left, []
            for mark in marks:
                # A name alone would fit another card's photo in whichever survey lies near.
                marked = finder.find(mark) if mark.id or mark.sha256 or mark.copy else None
                if marked is None or (mark.sha256 and not marked.source.digests):
                    left.append(mark)
                else:
                    pictures = _pictures(marked.source, marked.position, store, survey) if mark.mark == "no" else None
                    yield marked.id, mark.file, pictures
        if not left:
            return
    for mark in left:  # their survey is gone, but release 0.2.0 noted where each photo lay
        is_there = mark.copy and Path(mark.path).is_file() and digest(Path(mark.path)) == mark.sha256
        pictures = [Path(mark.path)] if is_there else []
        yield mark.id or mark.sha256 or mark.file, mark.file, pictures if mark.mark == "no" else None


def _surveys_near(table: Path, marks: list[Mark]) -> Iterator[Path]:
    """Where the page was opened; then beside the file, and in the working folder, should the survey have moved."""
    stated = [Path(each) for each in dict.fromkeys(mark.survey for mark in marks) if each]
    stated += dict.fromkeys(above for mark in marks[:100] if mark.copy for above in Path(mark.copy).parents)
    near = [each for folder in (table.absolute().parent, Path.cwd()) for each in (folder, *sorted(folder.iterdir()))]
    return filter(is_survey, dict.fromkeys([*stated, *near]))


def _pictures(source: Source, position: int, store: Store, survey: Path) -> list[Path]:
    record = store.record(source, position)
    if source.video or record is None or "score" not in record.cells:
        return []
    original = file_at_hand(source) if position == 0 else None
    copies = SurveyFolder(survey).own_copies(source.output(position), is_blank=not record.finds)
    return [original, *copies] if original else copies
