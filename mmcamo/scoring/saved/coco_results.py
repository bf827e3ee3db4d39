"""Read a file of COCO results: a plain list, or a whole COCO file with scores such as `mmcamo predict` writes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from mmcamo.data.fingerprints import file_digest
from mmcamo.data.formats.coco import as_id, read_json, stated_path
from mmcamo.data.images.photos import plain_name
from mmcamo.data.sets import ImageSet, Sample
from mmcamo.scoring.saved.photo_names import PhotoNames
from mmcamo.support.errors import UserError

Id = int | str
REMEDY = "Each result needs an image_id and a category_id of the truth, a segmentation and a score."


class NotResults(UserError):
    """Valid JSON that is about something else."""


class ListedImage(NamedTuple):
    file_name: str
    output: str | None  # what `predict` named its map
    digest: str | None  # of the photo that `predict` saw
    copies: tuple[str, ...] = ()  # the same photo's other file names


class ResultFile:
    """A plain list has no `images` and no `classes`: its ids are the truth's."""

    def __init__(self, path: Path) -> None:
        self.path = path
        content = read_json(path)
        rows = content.get("annotations") if isinstance(content, dict) else content
        if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
            raise NotResults(f"{path} holds no list of COCO results", REMEDY)
        if rows and not any("image_id" in row for row in rows):
            raise NotResults(f"{path} holds no list of COCO results", REMEDY)
        self.rows: list[dict[str, Any]] = rows
        self.images: dict[Id, ListedImage] | None = None
        self.classes: dict[Id, str] | None = None
        self.task: str | None = None  # of the model, where `predict` says it
        try:
            self.image_ids = {row["image_id"] for row in rows}
            self.category_ids = {as_id(row["category_id"]) for row in rows}
            if isinstance(content, dict) and "images" in content:
                self.images = {as_id(row["id"]): _listed_image(row) for row in content["images"]}
                self.classes = {as_id(row["id"]): str(row.get("name") or row["id"]) for row in content["categories"]}
                self.task = content["info"].get("task") if isinstance(content.get("info"), dict) else None
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise UserError(f"{path} is not a valid file of COCO results: {error!r}", REMEDY) from None

    def __len__(self) -> int:
        return len(self.image_ids if self.images is None else self.images)

    def match(self, images: ImageSet) -> dict[str, list[Id]]:
        """This file's ids for each photo that it knows."""
        samples = images.samples
        if self.images is None:
            return self._match_ids(samples)
        # By content where both sides have one, and otherwise by path.
        known = {key: image for key, image in self.images.items() if image.digest}
        unknown = {key: image for key, image in self.images.items() if not image.digest}
        with_photo = [sample for sample in samples if sample.image]
        without_photo = [sample for sample in samples if not sample.image]
        by_path = {**_match_paths(self.images, images, without_photo), **_match_paths(unknown, images, with_photo)}
        return {**by_path, **_match_photos(known, with_photo)}

    def _match_ids(self, samples: Sequence[Sample]) -> dict[str, list[Id]]:
        """Images without a COCO id go by their names, of which "007" may have been written as 7."""
        exact = {sample.coco.id if sample.coco else sample.name: sample.name for sample in samples}
        loose = defaultdict(list)
        for key, name in exact.items():
            loose[as_id(key)].append(name)
        matched = defaultdict(list)
        for image_id in self.image_ids:
            if image_id in exact:
                matched[exact[image_id]].append(image_id)
            elif isinstance(image_id, str | int | float) and len(names := loose.get(as_id(str(image_id)), [])) == 1:
                matched[names[0]].append(image_id)
        return dict(matched)


def _listed_image(row: dict[str, Any]) -> ListedImage:
    copies = tuple(map(stated_path, row.get("copies") or ()))
    return ListedImage(stated_path(row["file_name"]), row.get("output"), row.get("sha256"), copies)


def _match_photos(images: dict[Id, ListedImage], samples: list[Sample]) -> dict[str, list[Id]]:
    """By content, so that the results of one IMG_1.jpg never pass for another's."""
    by_name: dict[str, dict[str, Id]] = defaultdict(dict)
    for image_id, image in images.items():
        # Of a file with several pages, the first is the photo.
        for file_name in (image.file_name, *image.copies):
            by_name[_base_name(file_name)].setdefault(str(image.digest), image_id)
    matched = {}
    for sample in samples:
        assert sample.image is not None
        if namesakes := by_name.get(_base_name(sample.image.name)):  # other photos need not be read
            content = file_digest(sample.image)
            if content in namesakes:
                matched[sample.name] = [namesakes[content]]
    return matched


def _base_name(file_name: str) -> str:
    return plain_name(PurePosixPath(file_name).stem).casefold()


def _match_paths(listed: dict[Id, ListedImage], images: ImageSet, samples: list[Sample]) -> dict[str, list[Id]]:
    """By name. Of several paths that end in a photo's name, the one in which the photo's own path ends counts."""
    if not samples or not listed:
        return {}
    photos = {sample.name: sample.image or Path() for sample in samples}
    for shortened in (False, True):
        names, fits = PhotoNames([replace(images, samples=tuple(samples))], shortened), defaultdict(list)
        for image_id, image in listed.items():
            for path in map(PurePosixPath, (image.file_name, *image.copies)):
                if ending := next(names.endings(path), None):
                    name = ending[1][0]
                    fits[name].append((photos[name].parts[-len(path.parts) :] == path.parts, image_id))
        if fits:
            own = {name: [image_id for is_own, image_id in each if is_own] for name, each in fits.items()}
            return {name: own[name] or [image_id for _, image_id in each] for name, each in fits.items()}
    return {}
