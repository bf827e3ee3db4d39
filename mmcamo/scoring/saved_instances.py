"""Score a file of COCO results against one set."""

from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import Any

from mmcamo.console import track
from mmcamo.data import rle
from mmcamo.data.coco import as_id, as_number, checked_segmentation, read_json
from mmcamo.data.labels import read_instances
from mmcamo.data.sets import ImageSet
from mmcamo.errors import UserError, first_few
from mmcamo.parallel import in_threads
from mmcamo.scoring.coco_ap import Detection, ImageInstances, InstanceScores

_REMEDY = "Each result needs an image_id and a category_id of the truth, a segmentation and a score."


def score_instances(path: Path, truth: ImageSet, jobs: int | None) -> InstanceScores:
    """`path` holds a list of results, or a whole COCO file with scores, such as `mmcamo predict` writes."""
    read = track(in_threads(read_instances, truth.samples, jobs), f"DatasetOptions {truth.name}", len(truth.samples))
    images = [
        ImageInstances(sample, shape, found, []) for (found, shape), sample in zip(read, truth.samples, strict=True)
    ]
    rows, image_of, class_of = _results(path, images, truth)
    faults = defaultdict(list)
    for number, row in enumerate(rows, 1):
        try:
            image, category = image_of.get(as_id(row["image_id"])), class_of.get(as_id(row["category_id"]))
            if image is None or category is None:
                key = "image_id" if image is None else "category_id"
                faults[f"ids that {truth.source} lacks"].append(f"{key} {row[key]}")
                continue
            mask = rle.from_segmentation(checked_segmentation(row["segmentation"], image.shape), image.shape)
            image.found.append(Detection(category, mask, as_number(row["score"], "a score")))
        except (KeyError, ValueError) as error:
            faults[f"no {error}" if isinstance(error, KeyError) else str(error)].append(f"number {number}")
    for fault, labels in faults.items():
        raise UserError(f"{len(labels)} results in {path} have {fault}: {first_few([*dict.fromkeys(labels)])}", _REMEDY)
    return InstanceScores(images)


def _results(
    path: Path, images: list[ImageInstances], truth: ImageSet
) -> tuple[list[dict[str, Any]], dict[Any, ImageInstances], dict[Any, str]]:
    """The rows, and what their image and category ids stand for."""
    content = read_json(path)
    rows = content.get("annotations") if isinstance(content, dict) else content
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise UserError(f"{path} holds no list of COCO results", _REMEDY)
    image_of = {each.sample.coco.id if each.sample.coco else as_id(each.sample.name): each for each in images}
    class_of = {category_id: name for name, category_id in truth.categories.items()}
    try:
        if isinstance(content, dict) and "images" in content:
            # A whole file numbers its images and classes itself, so their names count.
            by_name = {PurePosixPath(each.sample.name).name: each for each in images}
            named = {
                as_id(row["id"]): PurePosixPath(row["file_name"].replace("\\", "/")).stem for row in content["images"]
            }
            if missing := sorted(by_name.keys() - named.values()):
                problem = f"{len(missing)} images of {truth.name} are not in {path}: {first_few(missing)}"
                raise UserError(problem, "Predict on all of them: a score of the rest would not be the set's.")
            image_of = {image_id: by_name[name] for image_id, name in named.items() if name in by_name}
            class_of = {as_id(row["id"]): str(row["name"]) for row in content["categories"]}
            rows = [
                row
                for row in rows
                if named.get(as_id(row["image_id"]), "") in by_name or as_id(row["image_id"]) not in named
            ]
        ids = {as_id(row["category_id"]) for row in rows}
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise UserError(f"{path} is not a sound file of COCO results: {error!r}", _REMEDY) from None
    if len(truth.categories) == len(ids) == 1:
        class_of = dict.fromkeys(ids, next(iter(truth.categories)))
    return rows, image_of, class_of
