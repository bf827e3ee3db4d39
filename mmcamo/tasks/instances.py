"""A scored mask for each object: DCNet, and mmdet's Mask2Former."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from mmcamo.data.labels import count_instances
from mmcamo.data.sets import BENCHMARK_SIZES, ImageSet, Sample, class_names
from mmcamo.stack.config_tree import unscoped_type
from mmcamo.support.colours import COLOURS
from mmcamo.support.errors import UserError, counted
from mmcamo.support.parallel import in_threads
from mmcamo.tasks.base import Agreement, ModelConfig, Outputs, Prediction, Task, sigmoid
from mmcamo.tasks.preprocessing import Prepared, PreprocessSpec

if TYPE_CHECKING:
    from torch import nn

# An exported file is read without mmdet, so a neck cannot be asked for its default.
_DEFAULT_SOURCES = {"CamouflageDecoupling": "amplitude"}


class InstanceTask(Task):
    name = "instances"
    scope = "mmdet"
    package = "mmcamo.det"
    base_config = "_base_/instances.py"
    metric_type = "CamoInstanceMetric"
    main_score = "AP"
    preprocessor_type = "DetDataPreprocessor"
    resize_step = "FitPhoto"
    output_names = ("class_logits", "mask_logits")
    map_outputs = ("mask_logits",)

    def class_names(self, train_sets: list[ImageSet]) -> list[str]:
        return class_names(train_sets)

    def stock_class_names(self, dataset_classes: Sequence[str]) -> list[str]:
        return list(dataset_classes or ["object"])

    def fit_to_data(self, model: ModelConfig, classes: list[str], samples: list[Sample]) -> None:
        """Give the head a label for each class, and enough prototypes for the fullest photo."""
        head = model.get("panoptic_head")
        if head is None:  # another kind of detector, which its config sizes
            return
        head["num_things_classes"] = len(classes)
        if "loss_cls" in head and head["loss_cls"].get("class_weight"):
            weights = head["loss_cls"]["class_weight"]
            if len(weights) != len(classes) + 1:  # the last is the weight of "no object"
                head["loss_cls"]["class_weight"] = [1.0] * len(classes) + [weights[-1]]
        if "panoptic_fusion_head" in model:
            model["panoptic_fusion_head"]["num_things_classes"] = len(classes)

        # COD10K keeps the paper's number, although a few of its photos hold more.
        on_benchmark = len(samples) == BENCHMARK_SIZES["COD10K"]["train"] and samples[0].benchmark == "COD10K"
        if "num_queries" in head and not on_benchmark:
            fullest = max(in_threads(count_instances, samples))
            if fullest > head["num_queries"]:
                head["num_queries"] = math.ceil(1.25 * fullest)  # unseen photos may be fuller still
                if "max_per_image" in (model.get("test_cfg") or {}):
                    model["test_cfg"]["max_per_image"] = head["num_queries"]
        if "max_per_image" in (model.get("test_cfg") or {}) and "num_queries" in head:
            # mmdet fails when asked for more instances than there are pairs of a query and a class.
            most = head["num_queries"] * len(classes)
            model["test_cfg"]["max_per_image"] = min(model["test_cfg"]["max_per_image"], most)

    def dataset_settings(self, classes: list[str]) -> dict[str, Any]:
        return {"classes": list(classes)}

    def class_notes(self, classes: list[str], test_set: ImageSet) -> list[str]:
        from mmcamo.scoring.saved.classes import match_classes

        return match_classes(classes, test_set.categories, test_set.name).notes if test_set.names_classes else []

    def check_model(self, model: Any) -> None:
        head: Any = getattr(model, "panoptic_head", None)
        weights = getattr(head, "class_weight", None)
        if isinstance(weights, list | tuple) and len(weights) != head.num_classes + 1:
            raise UserError(
                f"panoptic_head.loss_cls has {len(weights)} class weights, but the head needs {head.num_classes + 1}",
                'Give one for each class, and a last one for "no object".',
            )

    def dataset_meta(self, classes: list[str]) -> dict[str, Any]:
        return {"classes": tuple(classes), "palette": [COLOURS[index % len(COLOURS)] for index in range(len(classes))]}

    def prediction_files(self, out: Path, test_set: ImageSet) -> list[Path]:
        from mmcamo.scoring.saved.written import planned_predictions

        return planned_predictions(out, test_set, instances=True)

    def stock_output_settings(self, out: Path) -> dict[str, str]:
        return {"outfile_prefix": str(out / "results")}

    def summary(self, model: "nn.Module") -> list[str]:
        head: Any = getattr(model, "panoptic_head", None)
        if head is None:
            return []
        return [counted(head.num_classes, "class", "classes"), f"{head.num_queries} prototypes"]

    def unrepeatable_settings(self, model: ModelConfig, size: int | None) -> list[str]:
        settings = super().unrepeatable_settings(model, size)
        if "panoptic_head" not in model:
            settings.append(f"the postprocessing of {unscoped_type(model)}")
        if (model.get("data_preprocessor") or {}).get("pad_value"):
            settings.append("data_preprocessor.pad_value")
        if (model.get("test_cfg") or {}).get("flip"):
            settings.append("test_cfg.flip, for which `test` has --tta")
        return settings

    def preprocess_spec(self, model: ModelConfig, size: int) -> PreprocessSpec:
        neck = model.get("neck") or {}
        return replace(
            super().preprocess_spec(model, size),
            pad_to=(model.get("data_preprocessor") or {}).get("pad_size_divisor", 1),
            camouflage=neck.get("source", _DEFAULT_SOURCES.get(unscoped_type(neck))),
        )

    def network(self, model: Any, preprocess: PreprocessSpec) -> "nn.Module":
        from mmdet.models import Mask2Former

        from mmcamo.tasks.networks import InstanceNetwork

        if not isinstance(model, Mask2Former):
            remedy = "Run it through mmdet.apis, with the config.py beside it."
            raise UserError(f"predicting takes DCNet and Mask2Former, but this is a {type(model).__name__}", remedy)
        if getattr(getattr(model, "neck", None), "source", None) != preprocess.camouflage:
            remedy = "Name the source in the neck's config, and train it again."
            raise UserError("this model's neck sets its source in its code, where predicting cannot see it", remedy)
        return InstanceNetwork(model).eval()

    def postprocess(
        self,
        outputs: Outputs,
        prepared: Prepared,
        photo_shape: tuple[int, int],
        preprocess: PreprocessSpec,
        threshold: float,
    ) -> Prediction:
        class_logits, mask_logits = outputs
        probabilities = _class_probabilities(class_logits)
        instances = _instances(probabilities, mask_logits, prepared, photo_shape, threshold)
        return Prediction(instances=instances, best_confidence=float(probabilities.max()))

    def compare(self, pairs: Sequence[tuple[Outputs, Outputs]]) -> Agreement:
        """By masks, since reference attention sorts pixels and so jumps where two nearly tie."""
        ious, gaps = [], []
        for (classes, masks), (other_classes, other_masks) in pairs:
            first, second = masks > 0, other_masks > 0
            ious.append(((first & second).sum() + 1) / ((first | second).sum() + 1))
            gaps.append(np.abs(_class_probabilities(classes) - _class_probabilities(other_classes)).max())
        iou, gap = float(np.min(ious)), float(np.max(gaps))
        measure = f"masks overlap with an IoU of {iou:.4f}, class probabilities differ by up to {gap:.1e}"
        return Agreement(iou > 0.98 and gap < 0.05, measure)

    def object_logits(self, outputs: Outputs) -> np.ndarray:
        """Over all prototypes together, since rounding may change their order."""
        class_logits, mask_logits = outputs
        log_confidences = np.log(_class_probabilities(class_logits).max(-1) + 1e-9)
        return (mask_logits + log_confidences[..., None, None]).max(1)


def _class_probabilities(logits: np.ndarray) -> np.ndarray:
    """(..., classes + 1) -> (..., classes), without "no object"."""
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    return powers[..., :-1] / powers.sum(-1, keepdims=True)


def _instances(
    probabilities: np.ndarray, masks: np.ndarray, prepared: Prepared, photo_shape: tuple[int, int], threshold: float
) -> Iterator[tuple[float, int, np.ndarray]]:
    """What DCNet gives in testing, but without PyTorch. The contract's tests hold the two together."""
    height, width = prepared.shape
    for by_class, coarse in zip(probabilities, masks, strict=True):
        if by_class.max() < threshold:
            continue
        unpadded = cv2.resize(coarse, prepared.padded_shape[::-1], interpolation=cv2.INTER_LINEAR)[:height, :width]
        logits = cv2.resize(unpadded, photo_shape[::-1], interpolation=cv2.INTER_LINEAR)
        mask = logits > 0
        if mask.any():
            score = float(by_class.max() * sigmoid(logits[mask]).mean())
            if score >= threshold:
                yield score, int(by_class.argmax()), mask
