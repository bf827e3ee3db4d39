"""COCO mask AP, by pycocotools."""

import io
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mmcamo.data import rle
from mmcamo.data.labels import Instance
from mmcamo.data.sets import Sample
from mmcamo.scoring.measures.names import AP_MEASURES
from mmcamo.scoring.measures.set_scores import Summary, sequences_of


class Detection(NamedTuple):
    category: str
    rle: rle.Rle
    score: float


@dataclass(frozen=True, slots=True)
class ImageInstances:
    sample: Sample
    shape: tuple[int, int]
    truth: list[Instance]
    detections: list[Detection]


class InstanceScores:
    """The scores of one method on one set."""

    def __init__(self, images: Sequence[ImageInstances]) -> None:
        self.images = images
        names = {each.category for image in images for each in image.truth}
        names |= {each.category for image in images for each in image.detections}
        ids = {name: number for number, name in enumerate(sorted(names))} or {"object": 0}
        truth, detections = [], []
        for number, image in enumerate(images):
            truth += [_row(number, ids[each.category], each.rle, each.area, iscrowd=each.crowd) for each in image.truth]
            detections += [
                _row(number, ids[each.category], each.rle, None, score=each.score) for each in image.detections
            ]
        with redirect_stdout(io.StringIO()):
            self._evaluation = COCOeval(_index(images, ids, truth), _index(images, ids, detections), "segm")
            self._evaluation.evaluate()
            self._evaluation.accumulate()
            self._evaluation.summarize()

    def __len__(self) -> int:
        return len(self.images)

    @property
    def names(self) -> list[str]:
        return [image.sample.name for image in self.images]

    def summary(self) -> Summary:
        """A score for a size of object that the set lacks is None."""
        scores = zip(AP_MEASURES, self._evaluation.stats, strict=True)
        summary: Summary = {"images": len(self), **{name: float(each) if each >= 0 else None for name, each in scores}}
        if self._by_sequence:
            summary["sequences"] = self._by_sequence
        return summary

    def sequences(self) -> dict[str, list[int]]:
        return sequences_of(image.sample for image in self.images)

    @cached_property
    def _by_sequence(self) -> dict[str, Summary]:
        frames = {name: [self.images[each] for each in positions] for name, positions in self.sequences().items()}
        return {name: InstanceScores(images).summary() for name, images in frames.items()}

    def curves(self) -> dict[str, np.ndarray]:
        """Precision at an IoU of 0.5, averaged over the classes."""
        precision = np.ma.masked_less(self._evaluation.eval["precision"][0, :, :, 0, -1], 0).mean(1).filled(0)
        return {"recall": self._evaluation.params.recThrs, "precision": precision}

    def by_image(self) -> dict[str, np.ndarray]:
        """Counts of instances and, among detections that score 0.5 or more, of misses and false alarms at IoU 0.5."""
        counts = np.zeros((3, len(self)), int)
        for matches in self._matches:
            sure = (matches.scores >= 0.5) & matches.counted[0]
            hits = np.bincount(matches.image[sure & matches.hit[0]], minlength=len(self))
            counts += [
                matches.instances,
                matches.instances - hits,
                np.bincount(matches.image[sure], minlength=len(self)) - hits,
            ]
        return dict(zip(("instances", "missed", "false_alarms"), counts, strict=True))

    def weighted(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        """AP, AP50 and AP75 where each image counts as often as a row of `weights` (rows, images) says."""
        by_threshold = np.full((len(weights), 10), np.nan)
        for row, times in enumerate(weights):
            present = [_precision(matches, times) for matches in self._matches if matches.instances @ times]
            if present:
                by_threshold[row] = np.mean(present, axis=0)
        return {"AP": by_threshold.mean(1), "AP50": by_threshold[:, 0], "AP75": by_threshold[:, 5]}

    @cached_property
    def _matches(self) -> list["_Matches"]:
        by_class = defaultdict(list)
        for each in self._evaluation.evalImgs:
            if each and each["aRng"] == self._evaluation.params.areaRng[0]:
                by_class[each["category_id"]].append(each)
        matches = []
        for rows in by_class.values():
            instances = np.zeros(len(self), int)
            instances[[row["image_id"] for row in rows]] = [np.count_nonzero(row["gtIgnore"] == 0) for row in rows]
            scores = np.concatenate([row["dtScores"] for row in rows])
            order = np.argsort(-scores, kind="stable")
            image = np.repeat([row["image_id"] for row in rows], [len(row["dtScores"]) for row in rows])
            hit, ignored = (np.hstack([row[key] for row in rows])[:, order] > 0 for key in ("dtMatches", "dtIgnore"))
            matches.append(_Matches(instances, image[order], scores[order], hit & ~ignored, ~ignored))
        return matches


class _Matches(NamedTuple):
    """One class's detections by falling score."""

    instances: np.ndarray  # (images,)
    image: np.ndarray  # (detections,)
    scores: np.ndarray
    hit: np.ndarray  # (IoU thresholds, detections)
    counted: np.ndarray


def _precision(matches: _Matches, times: np.ndarray) -> list[float]:
    """COCO's mean precision over 101 recalls, at each IoU threshold. Far quicker than accumulating anew."""
    counts = times[matches.image]
    hits, said = (matches.hit * counts).cumsum(1), (matches.counted * counts).cumsum(1)
    best = np.maximum.accumulate((hits / np.maximum(said, 1))[:, ::-1], axis=1)[:, ::-1]
    recalls = hits / (matches.instances @ times)
    return [
        np.append(precision, 0)[np.searchsorted(recall, np.linspace(0, 1, 101))].mean()
        for precision, recall in zip(best, recalls, strict=True)
    ]


def as_one_class(instances: list[Instance], classes: Iterable[str]) -> list[Instance]:
    """All named as the first of the classes."""
    name = next(iter(classes), "object")
    return [instance._replace(category=name) for instance in instances]


def coco_results(images: Sequence[ImageInstances], categories: dict[str, int | str]) -> list[dict[str, Any]]:
    """Detections in COCO's results format. Images without a COCO id go by their names."""
    return [
        {
            "image_id": image.sample.coco.id if image.sample.coco else image.sample.name,
            "category_id": categories[each.category],
            "segmentation": each.rle,
            "bbox": rle.box(each.rle),
            "score": each.score,
        }
        for image in images
        for each in image.detections
        if each.category in categories
    ]


def _row(image: int, category: int, mask: rle.Rle, area: float | None, **more: Any) -> dict[str, Any]:
    return {"image_id": image, "category_id": category, "segmentation": mask, "area": area or rle.area(mask), **more}


def _index(images: Sequence[ImageInstances], ids: dict[str, int], rows: list[dict[str, Any]]) -> COCO:
    coco = COCO()
    coco.dataset = {
        "images": [{"id": index, "height": each.shape[0], "width": each.shape[1]} for index, each in enumerate(images)],
        "categories": [{"id": number, "name": name} for name, number in ids.items()],
        # From 1: pycocotools takes a match with id 0 for no match.
        "annotations": [{"id": number, **row} for number, row in enumerate(rows, 1)],
    }
    coco.createIndex()
    return coco
