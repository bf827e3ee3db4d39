"""Make a photo's object harder to know. A frozen backbone's features then differ nearly as another photo's would."""

import cv2
import numpy as np

from mmcamo.views.pasting import Scene
from mmcamo.views.windows import objects_in

_SHIFTS = 12  # tried, to find background that covers the object
_OPACITY = (0.15, 0.7)  # the range of the veil's, from place to place


def disguised(source: Scene, generator: np.random.Generator) -> Scene:
    """The photo on its side or its head. Half of these are veiled, and half have their colour channels shuffled."""
    photo = veiled(source, generator) if generator.random() < 0.5 else source.photo
    if generator.random() < 0.5:
        photo = photo[..., generator.permutation(3)]
    turns = int(generator.integers(1, 4))
    return Scene(np.rot90(photo, turns).copy(), np.rot90(source.labels, turns).copy())


def veiled(source: Scene, generator: np.random.Generator) -> np.ndarray:
    """The photo with its own background showing through the object, as body paint would make it."""
    objects, taken = objects_in(source.labels), source.labels != 0
    shifts = [tuple(generator.integers(taken.shape)) for _ in range(_SHIFTS)]
    shift = min(shifts, key=lambda each: np.count_nonzero(objects & np.roll(taken, each, (0, 1))))
    covered = objects & ~np.roll(taken, shift, (0, 1))
    opacity = cv2.resize(generator.uniform(*_OPACITY, (4, 4)).astype(np.float32), taken.shape[::-1])
    opacity *= cv2.GaussianBlur(covered.astype(np.float32), (0, 0), 1.5)
    return cv2.blendLinear(np.roll(source.photo, shift, (0, 1)), source.photo, opacity, 1 - opacity)
