"""The review page, and the pictures that it shows."""

from typing import Any

from mmcamo.survey.review import page
from mmcamo.survey.review.page import Find, Photo, Review
from mmcamo.survey.review.pictures import outline_of, pictures

__all__ = ["Find", "Photo", "Review", "outline_of", "pictures", "write_page"]


def write_page(*arguments: Any, **named: Any) -> None:
    """Also takes a survey's folder and store, until `run.py` gives the photos itself."""
    if len(arguments) != 2 or named:
        return page.write_page(*arguments, **named)
    folder, store = arguments
    photos = (
        Photo(f"p{n}", row["file"], row["output"], "", f"e{n}", row.get("taken", ""), 1, 1, row["score"])
        for n, (_, _, row) in enumerate(store.rows(frames=False))
        if "score" in row
    )
    with folder.outputs.writing(folder.page) as scratch:
        return page.write_page(scratch, folder.out.resolve().name, store.settings["id"], photos)
