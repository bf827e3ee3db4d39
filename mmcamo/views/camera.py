"""Make a good photo look as a trail camera's would: by infrared flash, at dusk, or short of pixels."""

import cv2
import numpy as np


def in_other_light(photo: np.ndarray, night: float, generator: np.random.Generator) -> np.ndarray:
    """`night` is the share of photos that become night photos. Half as many become dim."""
    light = generator.random()
    if light < night:
        return by_night(photo, generator)
    if light < 1.5 * night:
        return cv2.convertScaleAbs(photo, alpha=generator.uniform(0.3, 0.6))
    return photo


def by_night(photo: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Grey and noisy, burnt out near the flash and dark far from it."""
    grey = photo.astype(np.float32) @ generator.dirichlet((1, 2, 3)).astype(np.float32) / 255
    grey = grey ** generator.uniform(0.4, 1)  # infrared shows less contrast
    rows, columns = np.ogrid[0 : 1 : grey.shape[0] * 1j, 0 : 1 : grey.shape[1] * 1j]  # type: ignore[misc]
    distances = (rows - generator.uniform(0.5, 1)) ** 2 + (columns - generator.uniform(0.3, 0.7)) ** 2
    flash = generator.uniform(0.7, 1.4) * np.exp(-distances * generator.uniform(0.3, 2.5))
    grey = 255 * grey * flash + generator.normal(0, generator.uniform(1, 6), grey.shape)
    return cv2.cvtColor(grey.clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2BGR)


def coarse(photo: np.ndarray, sides: tuple[int, int], generator: np.random.Generator) -> np.ndarray:
    """As a small part of a compressed photo looks when it is enlarged. `sides` is the range of that part's pixels."""
    scale = min(generator.uniform(*sides) / max(photo.shape[:2]), 1)
    height, width = photo.shape[:2]
    small = cv2.resize(photo, (max(round(width * scale), 1), max(round(height * scale), 1)), None, 0, 0, cv2.INTER_AREA)
    _, jpeg = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, int(generator.integers(40, 90))])
    return cv2.resize(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), (width, height))
