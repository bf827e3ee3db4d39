"""Read back the tables that people edited, then write every table, export and the page from the store."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from mmcamo.model.spec import ModelSpec
from mmcamo.support.errors import UserError, WriteError
from mmcamo.survey import events, exports, tables
from mmcamo.survey.edits import Changes, Sheet, keep_edits, read_edits, write_sheet
from mmcamo.survey.entries import Entry, correct, load_entries
from mmcamo.survey.folder import SurveyFolder
from mmcamo.survey.migrations.old_table import is_old_table, read_old_edits
from mmcamo.survey.review import write_page
from mmcamo.survey.store import Store
from mmcamo.survey.tables import EVENTS, OBJECTS, RESULTS

SHEETS = (RESULTS, EVENTS, OBJECTS)


def read_back(sheet: Sheet, folder: SurveyFolder, store: Store, just_migrated: bool = False) -> None:
    """Afterwards the table may be replaced, since all that was typed in it is in the store."""
    path = folder.out / sheet.name
    if not path.is_file() or not path.stat().st_size or not folder.outputs.records.written(path):
        return
    if not just_migrated and folder.outputs.records.untouched(path):
        return
    if just_migrated or (sheet is RESULTS and "migrated from" in store.settings and is_old_table(path, store)):
        edits = read_old_edits(path, store)
    else:
        edits = read_edits(path, sheet, store)
    keep_edits(edits, sheet, store, _keeper(sheet, store))
    store.commit()
    folder.outputs.adopt(path)


def _keeper(sheet: Sheet, store: Store) -> Callable[[str, Changes], None]:
    if sheet is EVENTS:
        by_key = {key: event for event in events.group(load_entries(store), store) for key in event.keys}
        return partial(tables.keep_event, store, by_key)
    return partial(correct if sheet is RESULTS else tables.keep_object, store)


def publish(
    entries: list[Entry], visits: list[events.Event], folder: SurveyFolder, store: Store, spec: ModelSpec
) -> list[UserError]:
    """Returns the files that could not be replaced. The others are still written, and the next run tries again."""
    settings = store.settings["model"]
    left_out = () if any(entry.source.video for entry in entries) else tables.CLIP_COLUMNS
    writers: dict[str, Callable[[Path], None]] = {
        RESULTS.name: lambda path: write_sheet(path, RESULTS, tables.result_rows(entries, store), store, left_out),
        EVENTS.name: lambda path: write_sheet(path, EVENTS, tables.event_rows(visits), store),
        OBJECTS.name: lambda path: write_sheet(path, OBJECTS, tables.object_rows(entries, store), store),
        "results.json": lambda path: exports.write_results(
            path, entries, store, spec.classes, task=spec.task.name, settings=settings
        ),
        "megadetector.json": lambda path: exports.write_megadetector(
            path, entries, store, settings["--threshold"], f"#{settings['model'][:8]}"
        ),
        "review.html": lambda path: write_page(
            path, folder.out.resolve().name, store.settings["id"], exports.page_photos(entries)
        ),
    }
    failures: list[UserError] = []
    for name, write in writers.items():
        try:
            with folder.outputs.writing(folder.out / name) as scratch:
                write(scratch)
        except WriteError as error:
            remedy = "Close it if a spreadsheet has it open, then run the command again. Nothing is predicted twice."
            is_locked = isinstance(error.__context__, PermissionError)
            failures.append(WriteError(error.problem, remedy) if is_locked else error)
    return failures
