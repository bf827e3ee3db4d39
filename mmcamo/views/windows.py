"""Choose a part of a photo to train on. `labels` is 0 on the background, 255 where unknown, and else an object."""

import cv2
import numpy as np

Window = tuple[slice, slice]
IGNORE = 255
_TRIES = 200
_LEAST_SIDE = 32  # pixels; a smaller crop shows nothing


def objects_in(labels: np.ndarray) -> np.ndarray:
    return (labels != 0) & (labels != IGNORE)


def random_window(shape: tuple[int, ...], share: float, generator: np.random.Generator) -> Window:
    """Rows and columns that cover about `share` of each side, stretched by up to a quarter."""
    sides = np.array(shape[:2])
    stretch = 1.25 ** generator.uniform(-0.5, 0.5, 2)
    height, width = np.clip(np.rint(sides * share * stretch).astype(int), 1, sides)
    top, left = generator.integers(sides - (height, width) + 1)
    return slice(top, top + height), slice(left, left + width)


def window_with_object(labels: np.ndarray, least: float, generator: np.random.Generator) -> Window | None:
    """A window that holds at least half of the object, and at least the share `least` of each side."""
    objects = objects_in(labels)
    for _ in range(_TRIES):
        window = random_window(labels.shape, generator.uniform(least, 0.9), generator)
        if 2 * np.count_nonzero(objects[window]) >= np.count_nonzero(objects):
            return window
    return None


def object_free_window(labels: np.ndarray, generator: np.random.Generator) -> Window | None:
    """A window of background alone. Large ones are tried first: they look most like a whole photo."""
    for share in np.linspace(0.7, 0.2, _TRIES):
        window = random_window(labels.shape, share, generator)
        if min(labels[window].shape) >= _LEAST_SIDE and not labels[window].any():
            return window
    return None


def window_round_object(labels: np.ndarray, generator: np.random.Generator) -> Window | None:
    """The object with a margin, as a closer look frames it. A side may cut into it, as a photo's edge does."""
    x, y, width, height = cv2.boundingRect(objects_in(labels).view(np.uint8))
    if min(width, height) < _LEAST_SIDE / 4:
        return None
    above, below, left, right = generator.uniform(-0.15, 0.5, 4)
    rows = slice(max(round(y - above * height), 0), round(y + (1 + below) * height))
    return rows, slice(max(round(x - left * width), 0), round(x + (1 + right) * width))


def window_round_decoy(photo: np.ndarray, labels: np.ndarray, generator: np.random.Generator) -> Window | None:
    """A window of background round the spot that stands out most, such as a dead leaf: a likely false alarm."""
    step = max(min(labels.shape) // 96, 1)
    colours = cv2.cvtColor(np.ascontiguousarray(photo[::step, ::step]), cv2.COLOR_BGR2Lab).astype(np.float32)
    colours[..., 0] /= 2  # a spot of colour is more often a thing than a spot of light is
    for share in (generator.uniform(0.25, 0.5), 0.2):
        side = round(share * min(labels.shape))
        if side < _LEAST_SIDE:
            continue
        spot, surround = (cv2.GaussianBlur(colours, (0, 0), side / step / parts) for parts in (10, 3))
        contrast = np.linalg.norm(spot - surround, axis=2)
        # The window must lie inside the photo, and hold background alone.
        taken = cv2.dilate(labels, np.ones((side, side), np.uint8), borderValue=IGNORE)[::step, ::step] > 0
        if not taken.all():
            row, column = np.unravel_index(np.where(taken, -1, contrast).argmax(), taken.shape)
            top, left = int(row) * step - side // 2, int(column) * step - side // 2
            return slice(top, top + side), slice(left, left + side)
    return None
