"""One map of probabilities for each photo: DPS-Net, and any mmseg model with one or two output channels."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from mmcamo.data.images.resizing import resize_photo
from mmcamo.stack.config_tree import nodes, unscoped_type
from mmcamo.support.errors import UserError
from mmcamo.tasks.base import Agreement, ModelConfig, Outputs, Prediction, Task
from mmcamo.tasks.preprocessing import Prepared, PreprocessSpec

if TYPE_CHECKING:
    from torch import nn

    from mmcamo.data.sets import ImageSet, Sample

_OUR_LOSSES = ("WeightedBCELoss", "WeightedIoULoss", "BoundaryBCELoss")


class MaskTask(Task):
    name = "masks"
    scope = "mmseg"
    package = "mmcamo.seg"
    dataset_type = "CamoDataset"
    metric_type = "CamoMetric"
    preprocessor_type = "SegDataPreProcessor"
    resize_step = "ResizePhoto"
    resize_in_words = "to size × size: halve bilinearly while a side is twice too large, then bilinear"
    needs_instances = False
    gives_probabilities = True
    fixed_input_shape = True
    output_names = ("logits",)

    def class_names(self, train_sets: list["ImageSet"]) -> list[str]:
        return ["object"]

    def fit_to_data(self, model: ModelConfig, classes: list[str], samples: list["Sample"]) -> None:
        """A model of masks is the same for any data."""

    def check_model(self, model: ModelConfig) -> None:
        for head in _heads(model, "decode_head") + _heads(model, "auxiliary_head"):
            for loss in nodes(head.get("loss_decode")):
                _check_loss(head, loss)

    def dataset_meta(self, classes: list[str]) -> dict[str, Any]:
        return {"classes": ("background", *classes), "palette": [[0, 0, 0], [240, 228, 66]]}

    def stock_output_settings(self, out: Path) -> dict[str, str]:
        return {"output_dir": str(out)}

    def unrepeatable_settings(self, model: ModelConfig, size: int) -> list[str]:
        settings = super().unrepeatable_settings(model, size)
        padding = (model.get("data_preprocessor") or {}).get("test_cfg") or {}
        if max(padding.get("size") or [0]) > size or size % (padding.get("size_divisor") or 1):
            settings.append("the padding of data_preprocessor.test_cfg")
        for head in _heads(model, "decode_head")[-1:]:
            if (channels := _output_channels(head) or 1) > 2:
                settings.append(f"a head of {channels} classes")
        return settings

    def preprocess_spec(self, model: ModelConfig, size: int) -> PreprocessSpec:
        last_head = [{}, *_heads(model, "decode_head")][-1]
        return replace(super().preprocess_spec(model, size), align_corners=bool(last_head.get("align_corners")))

    def resize(self, photo: np.ndarray, size: int) -> np.ndarray:
        return resize_photo(photo, (size, size))

    def network(self, model: Any, preprocess: PreprocessSpec) -> "nn.Module":
        from mmcamo.tasks.networks import MaskNetwork

        if model.out_channels > 2:
            remedy = "Run it through mmseg.apis, with the config.py beside it."
            raise UserError(f"this model has {model.out_channels} classes, and predicting takes two", remedy)
        if bool(model.align_corners) != preprocess.align_corners:
            remedy = "Name align_corners in the decode head's config, and train it again."
            raise UserError("this model's head sets align_corners in its code, where predicting cannot see it", remedy)
        return MaskNetwork(model).eval()

    def postprocess(
        self,
        outputs: Outputs,
        prepared: Prepared,
        photo_shape: tuple[int, int],
        preprocess: PreprocessSpec,
        threshold: float,
    ) -> Prediction:
        (logits,) = outputs
        return Prediction(probabilities=_sigmoid(_resized(logits[0], photo_shape, preprocess.align_corners)))

    def for_export(self, network: "nn.Module") -> tuple["nn.Module", tuple[str, ...]]:
        from mmcamo.tasks.networks import WithProbabilities

        return WithProbabilities(network).eval(), ("probabilities", "logits")

    def free_axes(self, input_names: Sequence[str]) -> dict[str, dict[int, str]]:
        return {name: {0: "batch"} for name in (*input_names, "probabilities", "logits")}

    def compare(self, pairs: Sequence[tuple[Outputs, Outputs]]) -> Agreement:
        gaps = [np.abs(_sigmoid(first[0].copy()) - _sigmoid(second[0].copy())).max() for first, second in pairs]
        worst = float(np.max(gaps))
        return Agreement(worst <= 1e-3, f"probabilities differ by up to {worst:.1e}")


def _resized(logits: np.ndarray, shape: tuple[int, int], align_corners: bool) -> np.ndarray:
    """Bilinear, as mmseg's resize."""
    if not align_corners:
        return cv2.resize(logits, shape[::-1], interpolation=cv2.INTER_LINEAR)
    import torch  # OpenCV has no such resize

    maps = torch.from_numpy(logits)[None, None]
    return torch.nn.functional.interpolate(maps, shape, mode="bilinear", align_corners=True)[0, 0].numpy()


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    """In place, since a large photo's map takes hundreds of megabytes."""
    with np.errstate(over="ignore"):  # an infinite power gives the right 0
        powers = np.exp(np.negative(logits, out=logits), out=logits)
    powers += 1
    return np.reciprocal(powers, out=powers)


def _heads(model: ModelConfig, key: str) -> list[dict[str, Any]]:
    """mmseg takes one head or a list of them."""
    heads = model.get(key) or []
    return [heads] if isinstance(heads, dict) else list(heads)


def _output_channels(head: dict[str, Any]) -> int | None:
    """None if the config leaves it to the head."""
    default = 1 if unscoped_type(head) == "DPSHead" else head.get("num_classes")
    return head.get("out_channels") or default


def _check_loss(head: dict[str, Any], loss: dict[str, Any]) -> None:
    channels, kind = _output_channels(head), unscoped_type(loss)
    takes_softmax = kind == "OhemCrossEntropy" or (kind == "CrossEntropyLoss" and not loss.get("use_sigmoid"))
    if channels == 1 and takes_softmax:
        raise UserError(
            f"{unscoped_type(head)} has one output channel, but its {kind} takes a softmax over the channels",
            'Use dict(type="CrossEntropyLoss", use_sigmoid=True) or WeightedBCELoss, or give the head out_channels=2.',
        )
    if channels and channels > 2 and kind in _OUR_LOSSES:
        raise UserError(
            f"{unscoped_type(head)} has {channels} output channels, but its {kind} takes one or two",
            "Give the head num_classes=2.",
        )
