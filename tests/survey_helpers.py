"""A stand-in for a model, whose right answers are known: whatever is red is an object."""

import csv
from functools import partial
from types import SimpleNamespace

import numpy as np

from mmcamo.inference.predictor import Predictor
from mmcamo.tasks.base import Prediction


class RedFinder(Predictor):
    """The probability is the red less the green. Its name is its fingerprint, and `seen` counts its work."""

    seen = 0
    before_each = None

    def __init__(self, model="red", threshold=0.5, tile=None, min_area=None, value_range=None, looks=None, **unused):
        self.name, self.threshold, self.tile, self.min_area = str(model), threshold, tile, min_area
        self.value_range, self.looks, self.counting = value_range, looks or 1, 1
        task = SimpleNamespace(name="masks", gives_probabilities=True)
        self.spec = SimpleNamespace(classes=["object"], task=task, prepare=lambda photo: None)
        self.backend = SimpleNamespace(description="CPU")

    @property
    def fingerprint(self):
        return self.name

    def run(self, loaded):
        for tag, photo, _ in loaded:
            if RedFinder.before_each:
                RedFinder.before_each()
            RedFinder.seen += 1
            probabilities = ((photo[..., 0].astype(np.float32) - photo[..., 1]) / 255).clip(0, 1)
            yield tag, partial(self._result, photo, Prediction(probabilities))


def scene(width=20, red=255, seed=0):
    """A 64×48 photo with a red block of `width` × 10 pixels."""
    pixels = np.random.default_rng(seed).integers(0, 100, (48, 64, 1), np.uint8).repeat(3, axis=2)
    pixels[16:26, 8 : 8 + width] = (red, 0, 0)
    return pixels


def rows(out, name="results.csv"):
    with (out / name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def column(out, *names):
    return [row[names[0]] if len(names) == 1 else tuple(row[name] for name in names) for row in rows(out)]


def contents(folder):
    """Of each file that a user sees."""
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}
