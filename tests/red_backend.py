"""A network with known answers, for the real Predictor: whatever is red, and large enough, is an animal."""

from types import SimpleNamespace

import cv2
import numpy as np

from mmcamo import Predictor
from mmcamo.model.spec import ModelSpec
from mmcamo.tasks import TASKS

SIZE = 96
RED, PINK = (255, 0, 0), (255, 0, 255)  # pink passes for an animal until it is seen from close by


def _logits(image):
    """Like a real model, it is blind to what covers only a few of its pixels."""
    red, green, blue = image / 255
    redness = cv2.morphologyEx(red - green, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    plainly_pink = cv2.morphologyEx(blue - green, cv2.MORPH_OPEN, np.ones((15, 15), np.uint8))
    return 16 * (redness - 0.5) * (plainly_pink < 0.2) - 8 * (plainly_pink >= 0.2)


class RedBackend(SimpleNamespace):
    device, precision, description, fingerprint = "cpu", "float32", "CPU", "red"

    @property
    def lanes(self):
        return [self, self]

    def __call__(self, images):
        self.looks += len(images)
        logits = np.stack([_logits(image) for image in images])[:, None].astype(np.float32)
        if self.spec.task.name == "masks":
            return [logits]
        parts = np.stack([cv2.connectedComponents((each[0] > 0).view(np.uint8))[1] for each in logits])
        masks = np.stack([np.where(parts == number, 8, -8) for number in range(1, 7)], 1).astype(np.float32)
        return [np.tile(np.float32([8, 0]), (len(images), 6, 1)), masks]


def use_red_backend(monkeypatch, task="masks", **settings):
    model = {"data_preprocessor": {"bgr_to_rgb": True}}
    steps = [{"type": "ResizePhoto", "size": SIZE}]
    spec = ModelSpec(TASKS[task], model, SIZE, ["object"], photo_steps=steps, **{"looks": 8, **settings})
    backend = RedBackend(spec=spec, looks=0)
    monkeypatch.setattr("mmcamo.inference.predictor.open_backend", lambda *_: backend)
    return backend


def red_predictor(monkeypatch, task="masks", **options):
    use_red_backend(monkeypatch, task)
    return Predictor("red", **options)


def ground(height=600, width=800, seed=0):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(height, width)), (0, 0), 3)
    return (150 + 25 * noise / noise.std()).clip(0, 255).astype(np.uint8)[..., None].repeat(3, axis=2)


def with_discs(photo, *discs, colour=RED):
    """Each disc is x, y and a radius."""
    photo = photo.copy()
    for x, y, radius in discs:
        cv2.circle(photo, (x, y), radius, colour, -1)
    return photo
