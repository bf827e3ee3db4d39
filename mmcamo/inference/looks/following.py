"""A fixed camera's next frame mostly shows what the last one did. The model's finds are then moved along with it."""

from dataclasses import replace

import cv2
import numpy as np

from mmcamo.inference.looks.motion import difference_in_detail
from mmcamo.inference.result import Found, Result

_MOST_FOLLOWED = 7  # frames in a row; then the model looks again, whatever they show
_CAMERA_SHAKE = 0.5  # pixels of a sketch, by which half of the picture may move from one frame to the next
# The difference in detail that may be left once movement is taken out: at any spot of a frame, and over a whole animal,
# summed since the model saw it.
_MOST_NEW, _MOST_LOST = 0.45, 0.6
_OTHER_LIGHT = 12  # grey levels, by which any region's brightness may change
_MARGIN = 0.03  # of a sketch's length. This near an animal, a change is the ground that it covers or uncovers.


class Follower:
    """Follows what the model saw in one frame through the next ones, by optical flow on their sketches."""

    def __init__(self, seen: Result, sketch: np.ndarray) -> None:
        self.seen, self.last, self.steps = seen, sketch, 0
        self.flow = np.zeros((*sketch.shape, 2), np.float32)  # from each pixel to where it was in the seen frame
        size = sketch.shape[::-1]
        self.masks = [
            cv2.resize(each.mask.view(np.uint8), size, interpolation=cv2.INTER_NEAREST) for each in seen.objects
        ]
        self.lost = [0.0] * len(self.masks)

    def step(self, sketch: np.ndarray) -> bool:
        """Go on to the next frame. False if the model must look at it."""
        if self.steps == _MOST_FOLLOWED or sketch.shape != self.last.shape or min(sketch.shape) < 32:
            return False
        flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(sketch, self.last, None)
        if np.median(np.linalg.norm(flow[::8, ::8], axis=2)) > _CAMERA_SHAKE:
            return False
        sources = _sources(flow, sketch.shape)
        expected, self.flow = _moved(self.last, sources), flow + _moved(self.flow, sources)
        self.last, self.steps = sketch, self.steps + 1
        return self._explains(sketch, expected)

    def _explains(self, sketch: np.ndarray, expected: np.ndarray) -> bool:
        """Whether each animal is where the flow took it, and nothing else has changed."""
        difference, sources = difference_in_detail(sketch, expected), _sources(self.flow, sketch.shape)
        animals = np.zeros_like(sketch)
        for index, mask in enumerate(_moved(each, sources) for each in self.masks):
            self.lost[index] += cv2.mean(difference, mask)[0]
            if not mask.any() or self.lost[index] > _MOST_LOST:
                return False
            animals |= mask
        side = 2 * round(_MARGIN * max(sketch.shape)) + 1
        elsewhere = cv2.dilate(animals, np.ones((side, side), np.uint8)) == 0
        new = cv2.GaussianBlur(difference, (0, 0), max(sketch.shape) / 200) > _MOST_NEW
        other_light = cv2.absdiff(cv2.blur(sketch, (31, 31)), cv2.blur(expected, (31, 31))) > _OTHER_LIGHT
        return not (elsewhere & (new | other_light)).any()


def followed(seen: Result, flow: np.ndarray, photo: np.ndarray) -> Result:
    """The same objects with the same scores, where they are in this frame."""
    result = replace(seen, photo=photo, looks=0)
    if seen.objects:
        sources = _sources(flow, photo.shape)
        masks = [(each, _moved(each.mask.view(np.uint8), sources).view(bool)) for each in seen.objects]
        result.objects = [Found.from_mask(each.score, each.label, mask) if mask.any() else each for each, mask in masks]
        if seen.probabilities is not None:
            result.probabilities = _moved(seen.probabilities, sources)
    return result


def _sources(flow: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(H, W, 2): for each pixel of a picture of this shape, its earlier x and y."""
    height, width = shape[:2]
    scale = np.array([width / flow.shape[1], height / flow.shape[0]], np.float32)
    sources = cv2.resize(flow * scale, (width, height))
    sources[..., 0] += np.arange(width, dtype=np.float32)
    sources[..., 1] += np.arange(height, dtype=np.float32)[:, None]
    return sources


def _moved(picture: np.ndarray, sources: np.ndarray) -> np.ndarray:
    return cv2.remap(picture, sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
