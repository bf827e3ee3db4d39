"""review.html, which shows a survey from disk with no server."""

import os
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader

from mmcamo.survey.folder import SurveyFolder
from mmcamo.survey.store import Store


def write_page(folder: SurveyFolder, store: Store) -> None:
    environment = Environment(loader=PackageLoader("mmcamo.survey.review", "."), autoescape=True)
    survey = {"id": store.settings["id"], "copies": str(folder.out.absolute() / "review" / "photos") + os.sep}
    page = environment.get_template("page.html").generate(
        title=folder.out.resolve().name, survey=survey, items=_items(store)
    )
    with (
        folder.outputs.writing(folder.page) as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace") as file,
    ):
        file.writelines(page)


def _items(store: Store) -> Iterator[dict[str, Any]]:
    """One for each photo, page and clip."""
    for source, _, row in store.rows(frames=False):
        if "score" in row:
            yield {
                **{
                    key: row.get(key, "") for key in ("file", "output", "frame", "score", "objects", "classes", "taken")
                },
                "url": quote(os.fsencode(row["output"])),
                "path": source.path,
                "sha256": "" if row.get("frame") else source.digest,  # a later page is not what the file shows
                "clip": int(source.video),
                "seconds": row.get("best_seconds", ""),
            }
