"""Opening a survey, whichever release wrote it.

A migration fills the store in one transaction, which the caller commits once it has read the old results.csv too. So a
kill leaves the old survey as it was, and the next run starts the migration again.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mmcamo.support.errors import UserError
from mmcamo.survey.folder import OLD_SOURCES, SurveyFolder
from mmcamo.survey.migrations import release_0_1, release_0_2
from mmcamo.survey.store import FORMAT, STORE, Store, connected


def is_survey(folder: Path) -> bool:
    return any(os.access(folder / name, os.R_OK) for name in (STORE, OLD_SOURCES))


def import_old_results(store: Store, folder: Path) -> str | None:
    """Brings in the files and results of an earlier release, and returns which it was. None if there are none."""
    if store.format == FORMAT:
        return None
    if release_0_2.is_its_store(store):
        release_0_2.import_results(store)
        return "0.2.0"
    if (folder / OLD_SOURCES).exists():
        release_0_1.import_results(store, folder)
        return "0.1.0"
    return None


@contextmanager
def reading(folder: Path) -> Iterator[Store]:
    """For commands that must not change the survey. They get a copy in memory."""
    if not is_survey(folder):
        SurveyFolder(folder).refuse_if_store_is_lost()
        raise UserError(f"there is no survey in {folder}", "Name the folder that `mmcamo predict` wrote.")
    with connected(folder, in_memory=True) as database:
        store = Store(database)
        import_old_results(store, folder)
        yield store


def model_settings(folder: Path) -> dict[str, Any]:
    """The fingerprint and the options of the model that began a survey, if one has. It loads nothing else."""
    if not (folder / STORE).is_file():
        return {}
    with connected(folder) as database:
        tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
        if "facts" in tables:
            stored = dict(database.execute("SELECT key, value FROM facts WHERE kind = 'settings'"))
            return dict(json.loads(stored["model"])) if stored.get("has results") == "true" else {}
        return release_0_2.settings(database).get("model", {}) if "settings" in tables else {}
