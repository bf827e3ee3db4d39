"""One map of probabilities for each photo: DPS-Net, and any mmseg model with one or two output channels."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from mmcamo.support.colours import BLACK, YELLOW
from mmcamo.support.errors import UserError
from mmcamo.tasks.base import Agreement, ModelConfig, Outputs, Prediction, Task, sigmoid
from mmcamo.tasks.preprocessing import Prepared, PreprocessSpec

if TYPE_CHECKING:
    from torch import nn

    from mmcamo.data.sets import ImageSet

_MOST_MASKS_CHECKED = 2000
_STOCK_MASKS_REMEDY = "Use CamoDataset with LoadCamoMask, or save the masks with 0 for background and 1 for the object."


class MaskTask(Task):
    name = "masks"
    scope = "mmseg"
    package = "mmcamo.seg"
    base_config = "_base_/masks.py"
    metric_type = "CamoMetric"
    main_score = "S"
    preprocessor_type = "SegDataPreProcessor"
    resize_step = "ResizePhoto"
    output_names = ("logits",)
    map_outputs = ("probabilities", "logits")

    def class_names(self, train_sets: list["ImageSet"]) -> list[str]:
        return ["object"]

    def stock_class_names(self, dataset_classes: Sequence[str]) -> list[str]:
        return list(dataset_classes) if len(dataset_classes) > 2 else ["object"]

    def check_stock_labels(self, dataset: Any, model: ModelConfig) -> None:
        """mmseg takes a mask's values as class numbers, and 255 as "ignore". Most masks hold 255 for the object."""
        head = _last_head(model)
        classes, ignore = max(head.get("num_classes", 2), 2), head.get("ignore_index", 255)
        with_ignored = None
        # Through the dataset's own pipeline, which may convert the values. Most sets pass at their first mask.
        for index in np.random.default_rng(0).permutation(len(dataset))[:_MOST_MASKS_CHECKED].tolist():
            sample = dataset[index].get("data_samples", ())
            if "gt_sem_seg" not in sample:
                return
            values, name = set(sample.gt_sem_seg.data.unique().tolist()), sample.get("seg_map_path", "a mask")
            if (largest := max(values - {ignore}, default=0)) >= classes:
                problem = f"{name} holds the value {largest}, but the model's classes are 0 to {classes - 1}"
                raise UserError(problem, _STOCK_MASKS_REMEDY)
            if largest > 0:
                return
            if ignore in values:
                with_ignored = name
        if with_ignored:
            problem = f'the masks, such as {with_ignored}, hold no object: mmseg reads their {ignore} as "ignore"'
            raise UserError(problem, _STOCK_MASKS_REMEDY)

    def check_model(self, model: Any) -> None:
        from mmseg.models.losses import CrossEntropyLoss, OhemCrossEntropy

        for head in model.modules():
            if not hasattr(head, "loss_decode") or head.out_channels != 1:
                continue
            for loss in head.loss_decode.modules():
                if isinstance(loss, OhemCrossEntropy | CrossEntropyLoss) and not getattr(loss, "use_sigmoid", False):
                    raise UserError(
                        f"{type(head).__name__} has one output channel, but its {type(loss).__name__} takes a softmax",
                        "Use CrossEntropyLoss with use_sigmoid=True, or WeightedBCELoss, or set out_channels=2.",
                    )

    def dataset_meta(self, classes: list[str]) -> dict[str, Any]:
        return {"classes": ("background", *classes), "palette": [list(BLACK), list(YELLOW)]}

    def prediction_files(self, out: Path, test_set: "ImageSet") -> list[Path]:
        from mmcamo.scoring.saved.written import planned_predictions

        return planned_predictions(out, test_set, instances=False)

    def stock_output_settings(self, out: Path) -> dict[str, str]:
        return {"output_dir": str(out)}

    def require_probabilities(self, feature: str) -> None:
        return

    def unrepeatable_settings(self, model: ModelConfig, size: int | None) -> list[str]:
        settings = super().unrepeatable_settings(model, size)
        padding = (model.get("data_preprocessor") or {}).get("test_cfg") or {}
        side = size or 1  # after a stock Resize, any side is possible
        if max(padding.get("size") or [0]) > side or side % (padding.get("size_divisor") or 1):
            settings.append("the padding of data_preprocessor.test_cfg")
        head = _last_head(model)
        if head.get("num_classes", 2) > 2:
            settings.append(f"a {head['type']} of {head['num_classes']} classes")
        return settings

    def preprocess_spec(self, model: ModelConfig, size: int) -> PreprocessSpec:
        return replace(super().preprocess_spec(model, size), align_corners=bool(_last_head(model).get("align_corners")))

    def network(self, model: Any, preprocess: PreprocessSpec) -> "nn.Module":
        from mmcamo.tasks.networks import MaskNetwork

        if model.out_channels > 2:
            remedy = "Run it through mmseg.apis, with the config.py beside it."
            raise UserError(f"this model has {model.out_channels} output channels, and predicting takes two", remedy)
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
        height, width = prepared.shape
        logits = outputs[0][0, :height, :width]  # without any padding
        return Prediction(probabilities=sigmoid(_resized(logits, photo_shape, preprocess.align_corners)))

    def for_export(self, network: "nn.Module") -> tuple["nn.Module", tuple[str, ...]]:
        from mmcamo.tasks.networks import WithProbabilities

        return WithProbabilities(network).eval(), self.map_outputs

    def compare(self, pairs: Sequence[tuple[Outputs, Outputs]]) -> Agreement:
        gaps = [np.abs(sigmoid(first[0].copy()) - sigmoid(second[0].copy())).max() for first, second in pairs]
        worst = float(np.max(gaps))
        return Agreement(worst <= 1e-3, f"probabilities differ by up to {worst:.1e}")

    def object_logits(self, outputs: Outputs) -> np.ndarray:
        return outputs[0]


def _resized(logits: np.ndarray, shape: tuple[int, int], align_corners: bool) -> np.ndarray:
    """Bilinear, as mmseg's resize."""
    if not align_corners:
        return cv2.resize(logits, shape[::-1], interpolation=cv2.INTER_LINEAR)
    import torch  # OpenCV has no such resize

    maps = torch.from_numpy(logits)[None, None]
    return torch.nn.functional.interpolate(maps, shape, mode="bilinear", align_corners=True)[0, 0].numpy()


def _last_head(model: ModelConfig) -> dict[str, Any]:
    """The one that predicts. mmseg takes one head or a list of them."""
    heads = model.get("decode_head") or {}
    return heads if isinstance(heads, dict) else heads[-1]
