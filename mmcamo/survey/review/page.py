"""Write review.html: one file with its styles, its scripts and the survey's data, which needs no server."""

import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from jinja2 import Environment, PackageLoader

Box = Sequence[int]  # x, y, width and height, in pixels of the upright photo


class Find(NamedTuple):
    """An object that the model found. A photo's finds are numbered from 1."""

    box: Box
    score: float
    label: str = "object"
    repeated: bool = False  # by the rule, even if a person has restored it
    outline: str = ""  # from `outline_of`


class Review(NamedTuple):
    """What people have said about a photo."""

    mark: str = ""
    count: int | None = None  # type: ignore[assignment]  # it hides tuple.count, which nothing needs
    species: str = ""
    boxes: Sequence[Box] = ()  # round animals that the model missed
    rejected: Sequence[int] = ()  # numbers of finds
    restored: Sequence[int] = ()


class Photo(NamedTuple):
    """A photo, a page of a file that has several, or a clip's best frame. It holds no absolute path and no position."""

    id: str
    file: str
    output: str  # the name of its pictures
    folder: str  # relative, with "/"
    event: str
    taken: str  # ISO 8601, or ""
    width: int
    height: int
    score: float  # the model's
    finds: Sequence[Find] = ()
    review: Review = Review()
    page: int | None = None
    seconds: float | None = None  # where in a clip the frame is; None for a photo
    sha256: str = ""  # of the file, so that marks can be told from those of another survey with the same names


def write_page(path: Path, title: str, survey_id: str, photos: Iterable[Photo]) -> None:
    """Browsers keep unsaved marks under `survey_id`, so it must stay the same as the survey grows."""
    environment = Environment(loader=PackageLoader("mmcamo.survey.review", "."), autoescape=True)
    parts = environment.get_template("page.html").generate(
        title=title, survey_id=survey_id, photos=map(_as_json, photos)
    )
    with path.open("w", encoding="utf-8", errors="backslashreplace") as file:
        file.writelines(parts)


def _as_json(photo: Photo) -> str:
    entry = _without_defaults(photo)
    entry["url"] = quote(os.fsencode(photo.output))
    entry["finds"] = [_without_defaults(find._replace(score=round(find.score, 4))) for find in photo.finds]
    if "review" in entry:
        entry["review"] = _without_defaults(photo.review)
    # A name with "</script>" in it must not end the element that holds the data.
    return json.dumps(entry, separators=(",", ":")).replace("<", "\\u003c")


def _without_defaults(record: Photo | Find | Review) -> dict[str, Any]:
    """A smaller page opens sooner."""
    entry = record._asdict()
    for name, default in record._field_defaults.items():
        if entry[name] == default:
            del entry[name]
    return entry
