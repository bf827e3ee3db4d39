"""Decide whether labels were drawn on a photo as shown, or on its stored pixels, where EXIF turns or mirrors it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from mmcamo.data.formats.outlines import Size, overreach
from mmcamo.data.images.photos import Header, read_image
from mmcamo.data.images.resizing import fitted_shape, resize_labels, resize_photo
from mmcamo.data.labels import read_labels
from mmcamo.data.sets import Sample
from mmcamo.support.errors import UserError, counted
from mmcamo.support.parallel import in_threads

_MOST_COMPARED = 40
_CLEAR_ADVANTAGE = 0.3


class Evidence(NamedTuple):
    """Each is "shown", "stored" or None."""

    proof: str | None = None  # the labels fit only that way
    hint: str | None = None  # the size that a file states


def aspect_mismatch(first: tuple[int, ...], second: tuple[int, ...]) -> float:
    """How many times more elongated one shape is than the other."""
    return math.exp(abs(math.log(first[0] * second[1] / (first[1] * second[0]))))


def mask_evidence(size: Size, has_own_tag: bool, photo: Header) -> Evidence:
    shown, stored = aspect_mismatch(size, photo.shape), aspect_mismatch(size, photo.stored_shape)
    if stored < shown:
        return Evidence("stored")
    return Evidence("shown" if has_own_tag or shown < stored else None)


def outline_evidence(sample: Sample, photo: Header) -> Evidence:
    """Some converters state the stored size beside upright polygons, so a stated size is only a hint."""
    assert sample.outlines is not None
    if photo.shape == photo.stored_shape:
        return Evidence()
    stated = {photo.shape: "shown", photo.stored_shape: "stored"}.get(sample.outlines.size or (0, 0))
    if sample.outlines.exact_size:
        return Evidence(stated)
    shown, stored = (
        max((overreach(each.shape, size) for each in sample.outlines.annotations), default=0)
        for size in (photo.shape, photo.stored_shape)
    )
    if stated != "shown" and shown == 0 < stored:
        return Evidence("shown")
    if stored == 0 and shown > (0.1 if stated == "shown" else 0):
        return Evidence("stored")
    return Evidence(hint=stated)


def orient(
    samples: Sequence[Sample],
    turned: dict[int, tuple[Header, Evidence]],
    drawn_on: str | None,
    where: object,
    notes: list[str],
) -> list[Sample]:
    """Lay each label on its photo. `turned` has the samples whose photo has an orientation, by position."""
    proofs = {evidence.proof for _, evidence in turned.values()} - {None}
    hints = {evidence.hint for _, evidence in turned.values()} - {None}
    # Assume that every label in a set uses the same orientation.
    agreed = proofs or hints
    usual = agreed.pop() if len(agreed) == 1 else None
    oriented, unproven, on_stored = list(samples), defaultdict(list), 0
    for index, (photo, evidence) in turned.items():
        stated_upright = "shown" if evidence.hint == "shown" else None
        frame = evidence.proof or drawn_on or stated_upright or usual or evidence.hint or "shown"
        sample = samples[index]
        oriented[index] = _drawn_on(sample, photo, frame)
        on_stored += frame == "stored"
        if not (evidence.proof or drawn_on or stated_upright) and (
            sample.outlines is None or sample.outlines.annotations
        ):
            other = _drawn_on(sample, photo, "shown" if frame == "stored" else "stored")
            unproven[photo.orientation, frame].append((oriented[index], other))

    for (orientation, frame), choices in unproven.items():
        gains = [gain for gain in in_threads(_advantage_of_second, choices[:_MOST_COMPARED]) if gain is not None]
        if gains and sum(gains) / math.sqrt(len(gains)) > _CLEAR_ADVANTAGE:
            pixels = "unrotated pixels" if frame == "shown" else "pixels as shown"
            raise UserError(
                f"the labels of {counted(len(choices), 'photo')} with the EXIF orientation {orientation} in {where} "
                f"seem to lie on their {pixels}, the first being {choices[0][0].image}",
                "Say which it is with `--drawn-on stored` or `--drawn-on shown`; `mmcamo check --sheet` shows them.",
            )
    if turned:
        notes.append(
            f"EXIF rotates or mirrors {counted(len(turned), 'photo')} of {where}; the labels of {on_stored} are "
            "turned with them, and the others are taken as drawn on the photo as shown"
        )
    return oriented


def _drawn_on(sample: Sample, photo: Header, frame: str) -> Sample:
    size, orientation = (photo.stored_shape, photo.orientation) if frame == "stored" else (photo.shape, 1)
    return replace(sample, orientation=orientation, outlines=sample.outlines and sample.outlines._replace(size=size))


def _advantage_of_second(choices: tuple[Sample, Sample]) -> float | None:
    """The log of how much better the second sample's outline follows the photo's edges than the first's."""
    first = choices[0]
    assert first.image is not None
    photo = read_image(first.image, (256, 256), first.value_range)
    photo = resize_photo(photo, fitted_shape(photo.shape, min(256, max(photo.shape))))
    fits = [_edge_fit(photo, resize_labels(read_labels(sample), photo.shape) == 1) for sample in choices]
    return math.log(fits[1] / fits[0]) if min(fits) > 0 else None


def _edge_fit(photo: np.ndarray, mask: np.ndarray) -> float:
    """The mean change of colour across a mask's outline, over that along it."""
    smooth = cv2.GaussianBlur(photo.astype(np.float32), (0, 0), 1)
    shape = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 1.5)
    across_x, across_y = cv2.Sobel(shape, -1, 1, 0)[..., None], cv2.Sobel(shape, -1, 0, 1)[..., None]
    x, y = cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)
    weight = np.hypot(across_x, across_y).sum()
    if not weight:
        return 0
    across, along = np.abs(x * across_x + y * across_y).sum(), np.abs(x * across_y - y * across_x).sum()
    return float((across / weight + 4) / (along / weight + 4))
