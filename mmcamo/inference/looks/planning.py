"""Where to look next. A look is taken only where it may change the result, so most photos take one or two."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from mmcamo.data.images.resizing import fitted_shape
from mmcamo.inference.looks.frames import CLEARLY, NEARLY, Frame, Shape, first_frames
from mmcamo.inference.looks.merging import Look, merged

_MAP_SIDE = 512  # of the map on which looks are planned, along the first look's longer side
_SUSPECT = 0.3  # the probability from which a spot is worth a closer look
_WORTH_ZOOMING = 1.7  # a spot is seen again only if that enlarges it this many times
_ZOOM_FOR_INSTANCES = 4
_LARGE, _LARGE_IN_BURST = 0.2, 0.1  # the size of a box, as a share of the photo's
_PLENTY = 8  # with this many looks allowed, some go to outlines that are good already
_MOST_CLOSER = 3  # looks after the first ones


def look_at(
    shape: Shape,
    take: Callable[[Frame, bool], Look],
    most: int,
    moved: Frame | None = None,
    last_seen: Sequence[Frame] = (),
    in_burst: bool = False,
) -> tuple[list[Look], list[Frame]]:
    """At most `most` looks at a photo, and the boxes of what they found, the surest first.

    `take(frame, first)` runs the model. What `moved` deserves a look though nothing is seen there, and so does the
    first of the boxes `last_seen` in a clip: an animal that stops moving is most likely still there.
    A large animal that is beyond doubt gets no second look where time counts: if few looks are allowed, or in a burst,
    which comes from a card of thousands.
    """
    looks = [take(frame, True) for frame in first_frames(shape, most)]
    in_a_hurry = in_burst or most < _PLENTY
    large = _LARGE_IN_BURST if in_burst else _LARGE
    most = min(most, len(looks) + _MOST_CLOSER)
    leads = [moved, *last_seen[:1]] if moved else last_seen[:1]
    map_shape = fitted_shape(shape, _MAP_SIDE / looks[0].frame.size ** 2)
    while True:
        suspects, gives_map = _suspects(looks, map_shape)
        sure = [box for box, peak in suspects if peak > 0.5]
        doubtful = [box for box, peak in suspects if peak <= 0.5]
        boxes = [*sure, *leads, *doubtful]
        if in_a_hurry:
            plain = [box for box, peak in suspects if peak > 0.98 and box.size > large]
            boxes = [box for box in boxes if not any(each.holds(box, NEARLY) for each in plain)]
        unsettled = [box for box in boxes if not _is_settled(box, looks, sure, shape, in_a_hurry)]
        frames = [box.with_surroundings(shape) for box in unsettled]
        if not gives_map:  # instances are not averaged, so only a small one gains from another look
            frames = [frame for frame in frames if _ZOOM_FOR_INSTANCES * frame.size < looks[0].frame.size]
        if not frames or len(looks) == most:
            return looks, sure
        looks.append(take(frames[0], False))


def _suspects(looks: list[Look], shape: Shape) -> tuple[list[tuple[Frame, float]], bool]:
    """The box and the highest probability of each spot that may be an animal, and whether the model gives a map."""
    prediction = merged(looks, shape, _SUSPECT)
    probabilities = prediction.probabilities
    if probabilities is None:
        probabilities = np.zeros(shape, np.float32)
        for score, _, mask in prediction.instances:
            probabilities[mask] = np.maximum(probabilities[mask], score)
    # Spots that nearly touch share a look.
    near = cv2.dilate((probabilities > _SUSPECT).view(np.uint8), np.ones((9, 9), np.uint8))
    count, spots = cv2.connectedComponents(near)
    spots[probabilities <= _SUSPECT] = 0
    weights = np.bincount(spots.ravel(), probabilities.ravel() ** 2, count)[1:]
    suspects = []
    for spot in 1 + np.argsort(-weights, kind="stable")[:16]:
        inside = (spots == spot).view(np.uint8)
        suspects.append((Frame.of_box(cv2.boundingRect(inside), shape), cv2.minMaxLoc(probabilities, inside)[1]))
    return suspects, prediction.probabilities is not None


def _is_settled(box: Frame, looks: list[Look], sure: list[Frame], shape: Shape, in_a_hurry: bool) -> bool:
    """Whether a closer look has shown this spot well enough, by itself or as a part of a larger animal."""
    wanted = box.with_surroundings(shape)
    part_of_larger = any(other != box and other.holds(box, NEARLY) for other in sure)
    margin = NEARLY if in_a_hurry else CLEARLY
    for look in looks:
        close_enough = part_of_larger or look.frame.size <= _WORTH_ZOOMING * wanted.size
        if not look.first and close_enough and (look.frame == wanted or look.frame.holds(box, margin)):
            return True
    return False
