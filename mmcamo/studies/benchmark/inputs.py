"""Inputs that are generated from a few labelled photos: a card, a large set, and a clip."""

from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path

import av
import cv2
import numpy as np

from mmcamo.data.images.photos import read_image, write_picture
from mmcamo.data.images.resizing import resize_labels, resize_photo
from mmcamo.data.labels import read_labels
from mmcamo.data.sets import Sample
from mmcamo.views.pasting import Scene, ground
from mmcamo.views.windows import random_window

CLIP_FRAMES = 90
_CLIP_SHAPE, _CARD_SHAPE, _SMALL_SHAPE = (720, 1280), (3000, 4000), (384, 512)


def write_card(folder: Path, samples: Sequence[Sample], count: int = 24) -> None:
    """Photos of 12 megapixels. They have no time of capture, and so form no bursts."""
    for index, scene in enumerate(_crops(samples, count)):
        write_picture(folder / f"{index}.jpg", resize_photo(scene.photo, _CARD_SHAPE))


def write_small_set(folder: Path, samples: Sequence[Sample], count: int) -> None:
    for index, scene in enumerate(_crops(samples, count)):
        write_picture(folder / "images" / f"{index}.jpg", resize_photo(scene.photo, _SMALL_SHAPE))
        write_picture(folder / "masks" / f"{index}.png", resize_labels(scene.labels == 1, _SMALL_SHAPE) * np.uint8(255))


def write_clip(path: Path, sample: Sample) -> None:
    """Three seconds from a fixed camera, with sensor noise. The animal walks in over its own ground, swaying."""
    (height, width), random, source = _CLIP_SHAPE, np.random.default_rng(0), _scene(sample)
    empty = resize_photo(ground(source, 1, random).photo, _CLIP_SHAPE)
    animal = cv2.GaussianBlur((source.labels == 1).astype(np.float32), (0, 0), 1)
    x, y, box_width, box_height = cv2.boundingRect((animal > 0.5).view(np.uint8))
    middle, length = (x + box_width / 2, y + box_height / 2), 0.5 * height
    with av.open(str(path), "w") as container:
        stream = container.add_stream("h264", 30, {"crf": "20", "preset": "veryfast"})
        stream.width, stream.height = width, height
        for number in range(CLIP_FRAMES):
            matrix = cv2.getRotationMatrix2D(middle, 6 * np.sin(number / 5), length / max(box_width, box_height))
            matrix[:, 2] += (10 * number - 0.75 * length - middle[0], 0.55 * height - middle[1])
            copy, opacity = (cv2.warpAffine(each, matrix, (width, height)) for each in (source.photo, animal))
            pixels = cv2.blendLinear(copy, empty, opacity, 1 - opacity) + random.normal(0, 3, (height, width, 1))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels.clip(0, 255).astype(np.uint8), "rgb24")))
        container.mux(stream.encode())


def _scene(sample: Sample) -> Scene:
    photo = read_image(Path(str(sample.image)))
    return Scene(photo, resize_labels(read_labels(sample), photo.shape))


def _crops(samples: Sequence[Sample], count: int) -> list[Scene]:
    """All differ, since a survey predicts a picture only once."""
    random, crops = np.random.default_rng(count), []
    for scene in islice(cycle(map(_scene, samples[:40])), count):
        window = random_window(scene.labels.shape, random.uniform(0.75, 0.9), random)
        crops.append(Scene(scene.photo[window], scene.labels[window]))
    return crops
