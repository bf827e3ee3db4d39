"""The field's measures for anyone's own training loop."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mmcamo.data.formats.mask_checks import doubt_about, has_background
from mmcamo.data.formats.mask_facts import mask_facts
from mmcamo.data.formats.mask_files import from_array
from mmcamo.data.formats.mask_forms import object_labels, plain_form
from mmcamo.scoring.measures.map_scores import MapScore, score_map, stretched
from mmcamo.scoring.measures.set_scores import Case, SetScores, Summary
from mmcamo.support.errors import UserError, counted

_SHAPES = "Give one map as (H, W), or a batch as (N, H, W), (N, 1, H, W) or a list of maps."


class _Scored(NamedTuple):
    name: Hashable | None
    score: MapScore
    # Whole numbers up to 1 are a mask of 0 and 1 if all the maps are so, and otherwise a very dark map.
    as_zero_and_one: MapScore | None


class Scorer:
    """Scores maps against masks, as `mmcamo evaluate` does. It can be pickled, and so gathered from other processes.

    >>> scorer = Scorer()
    >>> scorer.update(logits.sigmoid(), masks)
    >>> scorer.compute()["S"]
    """

    def __init__(self) -> None:
        self._scored: list[_Scored] = []

    def update(self, prediction: Any, truth: Any, names: Sequence[Hashable] | str | None = None) -> None:
        """Add one map or a batch. After an error, nothing of the batch has been added.

        Args:
            prediction: Probabilities from 0 to 1, or bytes, at the mask's size: NumPy, PIL, or torch on any device.
            truth: The masks: booleans, or numbers, which are read as those of a mask file are.
            names: One for each map. An image that comes twice, as distributed samplers pad, then counts once.
        """
        maps, masks = _as_images(prediction, "prediction"), _as_images(truth, "truth")
        keys: list[Hashable | None] = [None] * len(maps)
        if names is not None:
            keys = [names] if isinstance(names, str) else np.atleast_1d(_as_array(names)).tolist()
        if len(maps) != len(masks) or len(maps) != len(keys):
            problem = f"the prediction holds {counted(len(maps), 'map')} and the truth {counted(len(masks), 'mask')}"
            raise UserError(problem + ("" if names is None else f", with {counted(len(keys), 'name')}"), _SHAPES)
        self._scored += [_score(*each) for each in zip(keys, maps, masks, strict=True)]

    def merge(self, *others: "Scorer") -> "Scorer":
        """Take in the images of other scorers. Returns this one."""
        for other in others:
            if other is not self:
                self._scored += other._scored
        return self

    def reset(self) -> None:
        self._scored = []

    def compute(self) -> Summary:
        """The figures of metrics.json: `images`, `S`, `wF`, `MAE` and the rest."""
        return self._set_scores().summary()

    def curves(self) -> dict[str, np.ndarray]:
        """`E`, `F`, `precision` and `recall` at the 256 rising thresholds."""
        return self._set_scores().curves()

    def _set_scores(self) -> SetScores:
        if not self._scored:
            raise UserError("this Scorer has no maps yet", "Call update(prediction, truth) first.")
        scores, seen = SetScores(), set()
        alternatives = [each.as_zero_and_one for each in self._scored if each.as_zero_and_one]
        chosen = alternatives if len(alternatives) == len(self._scored) else [each.score for each in self._scored]
        for each, score in zip(self._scored, chosen, strict=True):
            if each.name is None or each.name not in seen:
                seen.add(each.name)
                scores.add(Case(str(each.name)), score)
        return scores


def _as_array(values: Any) -> np.ndarray:
    if hasattr(values, "detach"):  # a tensor
        values = values.detach().cpu()
        if values.is_floating_point() and values.element_size() < 4:  # NumPy has no bfloat16
            values = values.float()
    return np.asarray(values)


def _as_images(values: Any, what: str) -> list[np.ndarray]:
    """Arrays of (H, W)."""
    if isinstance(values, list | tuple) and all(_as_array(each).ndim >= 2 for each in values):
        return [image for each in values for image in _as_images(each, what)]
    array = _as_array(values)
    shape = array.shape
    if array.dtype.kind not in "buif":
        raise UserError(f"the {what} is a {type(values).__name__} that holds no numbers", _SHAPES)
    if array.ndim in (3, 4) and shape[-1] <= 4:
        array = _one_channel(np.moveaxis(array, -1, 0), shape, what)
    elif array.ndim == 4:
        array = _one_channel(np.moveaxis(array, 1, 0), shape, what)
    if array.ndim not in (2, 3) or 0 in array.shape[-2:]:
        raise UserError(f"the {what} has the shape {shape}", _SHAPES)
    return [array] if array.ndim == 2 else list(array)


def _one_channel(channels: np.ndarray, shape: tuple[int, ...], what: str) -> np.ndarray:
    is_grey = len(channels) == 3 and (channels == channels[0]).all()  # as cv2.imread gives a grey file
    if len(channels) != 1 and not is_grey:
        problem = f"the {what} has the shape {shape}, with {len(channels)} channels"
        raise UserError(problem, "Give the object's channel alone, such as logits.softmax(1)[:, 1].")
    return channels[0]


def _score(name: Hashable | None, prediction: np.ndarray, mask: np.ndarray) -> _Scored:
    if prediction.shape != mask.shape:
        problem = f"the prediction has the shape {prediction.shape}, but its mask {mask.shape}"
        raise UserError(problem, "Resize the logits to the mask's size, bilinearly, and then take the sigmoid.")
    truth = _object_in(mask)
    if prediction.dtype == np.uint16 and prediction.max() > 255:
        prediction = prediction / 65535
    low, high = float(prediction.min()), float(prediction.max())
    is_float = prediction.dtype.kind == "f"
    if not (np.isfinite(low) and np.isfinite(high)):
        raise UserError("the prediction holds NaN or infinite values", "Has the training diverged?")
    if low < -1e-5 or high > (1 + 1e-5 if is_float else 255):  # resizing may overshoot by a rounding
        problem = f"the prediction runs from {low:g} to {high:g}, so it is neither probabilities nor bytes"
        raise UserError(problem, "If these are logits, take their sigmoid; give 0 to 255 as uint8.")
    if is_float:
        score = _score_probabilities(prediction.clip(0, 1), truth)
        return _Scored(name, score, None)
    grey = prediction.astype(np.uint8)
    if high > 1:
        return _Scored(name, score_map(grey, truth), None)
    as_mask = score_map(grey * np.uint8(255), truth)
    return _Scored(name, as_mask if prediction.dtype == bool else score_map(grey, truth), as_mask)


def _score_probabilities(probabilities: np.ndarray, truth: np.ndarray) -> MapScore:
    probabilities = probabilities.astype(np.result_type(probabilities, np.float32))
    grey = np.rint(probabilities * 255)
    # A saved map that was divided by 255 has been cut to 8 bits already, and a second cut would change it.
    if np.allclose(probabilities * 255, grey, rtol=1e-6, atol=0):
        return score_map(grey.astype(np.uint8), truth)
    return score_map(stretched(probabilities), truth, probabilities > 0.5)


def _object_in(values: np.ndarray) -> np.ndarray:
    """Read an array as a file with the same values is read."""
    mask = from_array(values)
    facts = mask_facts(mask)
    if doubt := doubt_about(facts) or (not has_background(facts) and "a background that is not 0"):
        remedy = "Say which pixels are the object, as in `truth == 1`."
        raise UserError(f"a mask has {doubt}\n{facts.describe_values()}".strip(), remedy)
    return object_labels(mask, plain_form(facts)) == 1
