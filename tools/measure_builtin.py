"""Measure a model as `predict` runs it, with its looks: `python tools/measure_builtin.py camo-base IMAGES MASKS`.

Photos and masks pair by name. With --clips, each folder in IMAGES is a clip, and the scores are means over clips.
"""

import argparse
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from mmcamo import Predictor, Scorer
from mmcamo.data.images.photos import read_image
from mmcamo.inference.result import Result

MEASURES = ("S", "wF", "MAE")
LEAST_CROP = 160  # pixels a side


def truth_of(photo: Path, masks: Path) -> np.ndarray:
    return read_image(masks / f"{photo.stem}.png")[..., 0] > 127


def map_of(result: Result, truth: np.ndarray) -> np.ndarray:
    """A model of instances is scored by all of them together."""
    predicted = result.mask.astype(np.float32) if result.probabilities is None else result.probabilities
    return cv2.resize(predicted, truth.shape[::-1])


def empty_crop(photo: np.ndarray, truth: np.ndarray) -> np.ndarray | None:
    """The largest strip beside the object's box."""
    x, y, width, height = cv2.boundingRect(truth.view(np.uint8))
    strips = (photo[:y], photo[y + height :], photo[:, :x], photo[:, x + width :])
    return max((strip for strip in strips if min(strip.shape[:2]) >= LEAST_CROP), key=np.size, default=None)


def measure_photos(predictor: Predictor, images: Path, masks: Path) -> dict[str, float]:
    scorer = Scorer()
    counts: Counter[str] = Counter()
    for photo in sorted(images.iterdir()):
        result, truth = predictor(photo), truth_of(photo, masks)
        scorer.update(map_of(result, truth), truth)
        counts.update({"photos": 1, "found": bool(result.objects), "looks": result.looks})
        if cv2.connectedComponents(truth.view(np.uint8))[0] == 2:
            counts.update({"masks of one part": 1, "counted as one": len(result.objects) == 1})
        if (crop := empty_crop(result.photo, truth)) is not None:
            counts.update({"empty crops": 1, "alarms": bool(predictor(crop).objects)})
    scores = scorer.compute()
    return {**{name: scores[name] for name in MEASURES}, **counts}


def measure_clips(predictor: Predictor, images: Path, masks: Path) -> dict[str, float]:
    by_clip = []
    for clip in sorted(images.iterdir()):
        scorer = Scorer()
        for path, finish in predictor.run_clip((path, read_image(path)) for path in sorted(clip.iterdir())):
            truth = truth_of(path, masks / clip.name)
            scorer.update(map_of(finish(), truth), truth)
        by_clip.append(scorer.compute())
    return {name: float(np.mean([scores[name] for scores in by_clip])) for name in MEASURES}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("images", type=Path)
    parser.add_argument("masks", type=Path)
    parser.add_argument("--looks", type=int)
    parser.add_argument("--clips", action="store_true")
    arguments = parser.parse_args()
    measure = measure_clips if arguments.clips else measure_photos
    predictor = Predictor(arguments.model, looks=arguments.looks)
    for name, value in measure(predictor, arguments.images, arguments.masks).items():
        print(f"{name}: {round(value, 4)}")


if __name__ == "__main__":
    main()
