"""Merge several looks at one photo into one prediction. The closer a look, the more it counts."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from mmcamo.inference.looks.frames import NEARLY, Frame, Shape
from mmcamo.tasks.base import Prediction, sigmoid

_FADE = 0.08  # of a frame's side: towards its edges, where the model lacks context, its say fades
_MOST_SAY = 0.92  # that a closer look has against all before it
_EXPECTED = 1.5  # added to the logits where an animal was a frame ago, since it is then far likelier to be there
_LARGEST_LOGIT = 14.0  # a float32 probability says no more


class Look(NamedTuple):
    frame: Frame
    predict: Callable[[Shape, float], Prediction]  # what the model saw there, at a shape and a threshold
    size: int  # the side of the model's input
    first: bool = False  # one of the looks that together cover the photo
    expected: bool = False  # whether a clip's last frame had an animal there


def expecting(looks: list[Look], animals: list[Frame]) -> list[Look]:
    """Mark the closer looks that take in one of the animals which counted a moment ago."""
    return [
        look._replace(expected=not look.first and any(look.frame.holds(box, NEARLY) for box in animals))
        for look in looks
    ]


def mirrored(prediction: Prediction) -> Prediction:
    if prediction.probabilities is not None:
        return prediction._replace(probabilities=prediction.probabilities[:, ::-1])
    return prediction._replace(instances=((score, label, mask[:, ::-1]) for score, label, mask in prediction.instances))


def merged(looks: list[Look], shape: Shape, threshold: float) -> Prediction:
    prediction = looks[0].predict((1, 1), 1.0)  # only to see what the model gives
    if prediction.probabilities is None:
        return _merged_instances(looks, shape, threshold)
    return Prediction(probabilities=sigmoid(_merged_logits(looks, shape)))


def _merged_logits(looks: list[Look], shape: Shape) -> np.ndarray:
    logits = np.zeros(shape, np.float32)
    first_size = looks[0].frame.size
    for index, look in enumerate(looks):
        window, part = look.frame.window(shape), look.frame.shape_in(shape)
        probabilities = look.predict((min(part[0], look.size), min(part[1], look.size)), 0.0).probabilities
        assert probabilities is not None
        with np.errstate(divide="ignore"):
            seen = np.log(probabilities / (1 - probabilities)).clip(-_LARGEST_LOGIT, _LARGEST_LOGIT)
        seen = cv2.resize(seen + _EXPECTED * look.expected, part[::-1], interpolation=cv2.INTER_LINEAR)
        if index == 0:
            logits[window] = seen
            continue
        if look.first:  # the next part of a panorama takes over across the overlap
            say = _fading(look.frame._replace(bottom=1, right=1), part, 0.25)
        else:
            detail = (first_size / look.frame.size) ** 2  # its pixels on a spot, for each of the first look's
            say = min(detail / (1 + detail), _MOST_SAY) * _fading(look.frame, part, _FADE)
        logits[window] += say * (seen - logits[window])
    return logits


def _fading(frame: Frame, shape: Shape, width: float) -> np.ndarray:
    """1 in the middle, falling to 0 at each edge that is not the photo's own."""

    def along(length: int, start: float, end: float) -> np.ndarray:
        ramp = ((np.arange(length, dtype=np.float32) + 0.5) / (width * length)).clip(max=1)
        return (ramp if start > 0 else np.ones_like(ramp)) * (ramp[::-1] if end < 1 else 1)

    return np.outer(along(shape[0], frame.top, frame.bottom), along(shape[1], frame.left, frame.right))


class _Instance(NamedTuple):
    score: float
    label: int
    box: tuple[int, int, int, int]  # x, y, width, height in the photo
    patch: np.ndarray  # its mask inside its box
    look: Look
    cut: bool  # whether it reaches an edge of its frame, and may go on beyond it


def _merged_instances(looks: list[Look], shape: Shape, threshold: float) -> Prediction:
    """Each object is taken from the closest look that saw all of it."""
    candidates, best_confidence = [], 0.0
    for look in looks:
        prediction = look.predict(look.frame.shape_in(shape), threshold)
        best_confidence = max(best_confidence, prediction.best_confidence)
        rows, columns = look.frame.window(shape)
        for score, label, mask in prediction.instances:
            x, y, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
            box = (columns.start + x, rows.start + y, width, height)
            cut = not look.frame.holds(Frame.of_box(box, shape), margin=0.005)
            candidates.append(_Instance(score, label, box, mask[y : y + height, x : x + width].copy(), look, cut))

    def rivals_of(each: _Instance) -> list[_Instance]:
        return [other for other in candidates if other.look is not each.look and _overlap(each, other) > 0.4]

    def is_partial(each: _Instance) -> bool:
        """A look at an animal's foot must not put that foot in the animal's place."""
        boxes = (Frame.of_box(rival.box, shape) for rival in rivals_of(each) if not rival.cut)
        return each.cut or not all(each.look.frame.holds(box, NEARLY) for box in boxes)

    kept: list[_Instance] = []
    for each in sorted(candidates, key=lambda each: (is_partial(each), each.look.frame.size, -each.score)):
        rivals = rivals_of(each)
        seen_closer = any(
            look.frame.size < each.look.frame.size / 1.01 and look.frame.holds(Frame.of_box(each.box, shape))
            for look in looks
        )
        # What a closer look took in and did not confirm is gone.
        if not any(other is rival for other in kept for rival in rivals) and (rivals or not seen_closer):
            kept.append(each)
    return Prediction(instances=_at_full_size(kept, shape), best_confidence=min(best_confidence, threshold))


def _overlap(first: _Instance, second: _Instance) -> float:
    """The share of the smaller one that lies in the other."""
    left, top = max(first.box[0], second.box[0]), max(first.box[1], second.box[1])
    right, bottom = (min(each.box[axis] + each.box[axis + 2] for each in (first, second)) for axis in (0, 1))
    if right <= left or bottom <= top:
        return 0.0
    one, other = (
        each.patch[top - each.box[1] : bottom - each.box[1], left - each.box[0] : right - each.box[0]]
        for each in (first, second)
    )
    return np.count_nonzero(one & other) / min(np.count_nonzero(first.patch), np.count_nonzero(second.patch))


def _at_full_size(instances: list[_Instance], shape: Shape) -> Iterator[tuple[float, int, np.ndarray]]:
    for each in instances:
        x, y, width, height = each.box
        mask = np.zeros(shape, bool)
        mask[y : y + height, x : x + width] = each.patch
        yield each.score, each.label, mask
