"""Score a file of COCO results against one set."""

from collections import defaultdict

from mmcamo.data import rle
from mmcamo.data.formats.coco import as_id, checked_segmentation
from mmcamo.data.formats.outlines import as_number
from mmcamo.data.labels import read_instances
from mmcamo.data.sets import ImageSet
from mmcamo.scoring.measures.coco_ap import Detection, ImageInstances, InstanceScores, as_one_class
from mmcamo.scoring.saved.classes import match_classes
from mmcamo.scoring.saved.coco_results import REMEDY, Id, ResultFile
from mmcamo.scoring.saved.predictions import Predictions
from mmcamo.scoring.saved.written import read_tested
from mmcamo.support.console import track
from mmcamo.support.errors import UserError, first_few
from mmcamo.support.parallel import in_threads


def score_instances(predictions: Predictions, one_class: bool, notes: list[str]) -> InstanceScores:
    results, truth = predictions.source, predictions.truth
    assert isinstance(results, ResultFile)
    if truth.source.is_file() and results.path.samefile(truth.source):
        raise UserError(f"{results.path} would be scored against itself", "Name the true labels as the truth.")
    tested = read_tested(results.path)
    class_of, one_class = _classes(results, truth, one_class or bool(tested and tested.one_class), notes)

    read = track(in_threads(read_instances, truth.samples), f"Reading {truth.name}", len(truth.samples))
    images, image_of = [], {}
    for (instances, shape), sample in zip(read, truth.samples, strict=True):
        images.append(
            ImageInstances(sample, shape, as_one_class(instances, truth.categories) if one_class else instances, [])
        )
        image_of.update(dict.fromkeys(predictions.matched.get(sample.name, []), images[-1]))
    known = results.images or {image_id for ids in predictions.matched.values() for image_id in ids}

    faults = defaultdict(list)
    owner = results.path if results.images else truth.source
    for number, row in enumerate(results.rows, 1):
        try:
            image_id = as_id(row["image_id"]) if results.images else row["image_id"]
            category = class_of.get(as_id(row["category_id"]))
            if image_id not in known or category is None:
                key = "category_id" if image_id in known else "image_id"
                faults[f"ids that {owner} lacks"].append(f"{key} {row[key]}")
            elif image := image_of.get(image_id):
                mask = rle.from_segmentation(checked_segmentation(row["segmentation"], image.shape), image.shape)
                image.detections.append(Detection(category, mask, as_number(row["score"], "a score")))
        except (KeyError, ValueError) as error:
            faults[f"no {error}" if isinstance(error, KeyError) else str(error)].append(f"number {number}")
    for fault, labels in faults.items():
        problem = f"{len(labels)} results in {results.path} have {fault}: {first_few([*dict.fromkeys(labels)])}"
        raise UserError(problem, REMEDY)
    return InstanceScores(images)


def _classes(results: ResultFile, truth: ImageSet, one_class: bool, notes: list[str]) -> tuple[dict[Id, str], bool]:
    """The truth's name for each category_id of the results, and whether all classes are scored as one."""
    if results.classes:
        match = match_classes([*dict.fromkeys(results.classes.values())], truth.categories, truth.name, one_class)
        notes += match.notes
        return {key: match.names[name] for key, name in results.classes.items()}, match.one_class

    # A plain list names no class: its numbers are the truth's own.
    names = {category_id: name for name, category_id in truth.categories.items()}
    first = next(iter(truth.categories), "object")
    if one_class:
        if len(names) > 1:
            notes.append(f"on {truth.name}, {first_few([*names.values()])} are scored as one class")
        return dict.fromkeys(results.category_ids, first), True
    if len(names) == len(results.category_ids) == 1 and names.keys() != results.category_ids:
        notes.append(f"the only category_id in {results.path} is taken for {first}, the only class of {truth.name}")
        return dict.fromkeys(results.category_ids, first), False
    return names, False
