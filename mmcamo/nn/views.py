"""What the fixed views of both models share: randomness that is the same each time a photo comes round."""

import zlib

import numpy as np


def photo_seed(photo: np.ndarray) -> int:
    """A number that follows the pixels, and so survives renaming and reordering."""
    return zlib.crc32(photo[::8, ::8].tobytes())


def round_at_random(mean: float, generator: np.random.Generator) -> int:
    """One of the two nearest whole numbers, with that mean."""
    return int(mean + generator.random())


def random_window(shape: tuple[int, ...], share: float, generator: np.random.Generator) -> tuple[slice, slice]:
    """Rows and columns that cover about `share` of each side, stretched by up to a quarter."""
    sides = np.array(shape[:2])
    stretch = 1.25 ** generator.uniform(-0.5, 0.5, 2)
    height, width = np.clip(np.rint(sides * share * stretch).astype(int), 1, sides)
    top, left = generator.integers(sides - (height, width) + 1)
    return slice(top, top + height), slice(left, left + width)
