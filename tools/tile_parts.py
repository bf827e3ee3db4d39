"""Make crowds of animals from a set of masks: `python tools/tile_parts.py CAMO crowds`.

Training photos are tiled several to a picture, and each connected part of a mask counts as an instance. Those are not
true instance labels: an animal behind a twig becomes two, and two that touch become one.
"""

import argparse
import json
import random
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mmcamo.data import rle
from mmcamo.data.images.photos import read_image, write_picture
from mmcamo.data.images.resizing import resize_labels, resize_photo
from mmcamo.data.labels import read_labels
from mmcamo.data.options import DatasetOptions
from mmcamo.data.selection import select_for_training
from mmcamo.data.sets import Sample

HEIGHT, WIDTH = 480, 640
GRIDS = [(1, 1), (1, 2), (2, 2), (2, 2), (2, 3)]  # rows and columns
PICTURES = {"train": 100, "val": 40}


def tiled(samples: Iterator[Sample], rows: int, columns: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """A picture, and the mask of each part in it. Parts under a fifth of their photo's largest are left out."""
    picture, masks = np.zeros((HEIGHT, WIDTH, 3), np.uint8), []
    height, width = HEIGHT // rows, WIDTH // columns
    for row, column in np.ndindex(rows, columns):
        sample = next(samples)
        assert sample.image is not None
        window = np.s_[row * height : (row + 1) * height, column * width : (column + 1) * width]
        picture[window] = resize_photo(read_image(sample.image), (height, width))
        objects = resize_labels(read_labels(sample), (height, width)) == 1
        _, parts, statistics, _ = cv2.connectedComponentsWithStats(objects.astype(np.uint8))
        areas = statistics[1:, cv2.CC_STAT_AREA]
        for part in np.flatnonzero(areas >= max(areas.max(initial=0) / 5, 30)):
            masks.append(np.zeros((HEIGHT, WIDTH), bool))
            masks[-1][window] = parts == part + 1
    return picture, masks


def write_split(folder: Path, samples: list[Sample], pictures: int, generator: random.Random) -> None:
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    endless = cycle(samples)
    for index in range(pictures):
        picture, masks = tiled(endless, *generator.choice(GRIDS))
        name = f"{folder.name}{index}.jpg"
        write_picture(folder / name, picture)
        images.append({"id": index, "file_name": name, "width": WIDTH, "height": HEIGHT})
        for mask in masks:
            outline = {"segmentation": rle.encode(mask), "bbox": cv2.boundingRect(mask.view(np.uint8))}
            ids = {"id": len(annotations) + 1, "image_id": index, "category_id": 1}
            annotations.append({**ids, **outline, "area": int(mask.sum()), "iscrowd": 0})
    labels = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "part"}]}
    (folder / "instances.json").write_text(json.dumps(labels))
    print(f"{folder}: {len(annotations)} parts in {pictures} pictures")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="photos with masks")
    parser.add_argument("out", type=Path, help="a new folder")
    arguments = parser.parse_args()
    if arguments.out.exists():
        parser.error(f"{arguments.out} exists already")
    selection = select_for_training(arguments.data, DatasetOptions(), instances=False).raise_on_problems()
    samples = [sample for image_set in selection.train for sample in image_set.samples]
    generator = random.Random(0)
    generator.shuffle(samples)
    held_out = len(samples) // 4  # no photo is in both splits
    write_split(arguments.out / "train", samples[held_out:], PICTURES["train"], generator)
    write_split(arguments.out / "val", samples[:held_out], PICTURES["val"], generator)


if __name__ == "__main__":
    main()
