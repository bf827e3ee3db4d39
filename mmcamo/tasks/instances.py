"""A scored mask for each object: DCNet, and mmdet's Mask2Former."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mmcamo.data.images.drawing import COLOURS
from mmcamo.data.images.resizing import fit_photo
from mmcamo.data.labels import count_instances
from mmcamo.data.sets import BENCHMARK_SIZES, ImageSet, Sample, class_names
from mmcamo.stack.config_tree import unscoped_type
from mmcamo.support.errors import UserError
from mmcamo.support.parallel import in_threads
from mmcamo.tasks.base import Agreement, ModelConfig, Outputs, Prediction, Task
from mmcamo.tasks.preprocessing import Prepared, PreprocessSpec

if TYPE_CHECKING:
    from mmengine import Config
    from torch import nn


class InstanceTask(Task):
    name = "instances"
    scope = "mmdet"
    package = "mmcamo.det"
    dataset_type = "CamoInstanceDataset"
    metric_type = "CamoInstanceMetric"
    preprocessor_type = "DetDataPreprocessor"
    resize_step = "FitPhoto"
    resize_in_words = (
        "longer side to size with Pillow's bilinear filter; after normalising, pad right and below with zeros"
    )
    needs_instances = True
    gives_probabilities = False
    fixed_input_shape = False
    output_names = ("class_logits", "mask_logits")

    def class_names(self, train_sets: list[ImageSet]) -> list[str]:
        return class_names(train_sets)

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

    def check_model(self, model: ModelConfig) -> None:
        head = model.get("panoptic_head") or {}
        weights = (head.get("loss_cls") or {}).get("class_weight")
        if isinstance(weights, list | tuple) and {"num_things_classes", "num_stuff_classes"} <= head.keys():
            wanted = head["num_things_classes"] + head["num_stuff_classes"] + 1
            if len(weights) != wanted:
                raise UserError(
                    f"panoptic_head.loss_cls has {len(weights)} class weights, but the head needs {wanted}",
                    'Give one for each class, and a last one for "no object".',
                )

    def add_tta(self, config: "Config") -> None:
        if unscoped_type(config.model) == "DCNet":
            config.model["test_cfg"] = {**(config.model.get("test_cfg") or {}), "flip": True}
        else:
            super().add_tta(config)

    def dataset_meta(self, classes: list[str]) -> dict[str, Any]:
        return {"classes": tuple(classes), "palette": [COLOURS[index % len(COLOURS)] for index in range(len(classes))]}

    def stock_output_settings(self, out: Path) -> dict[str, str]:
        return {"outfile_prefix": str(out / "results")}

    def summary(self, model: "nn.Module") -> list[str]:
        head: Any = getattr(model, "panoptic_head", None)
        if head is None:
            return []
        classes = "1 class" if head.num_classes == 1 else f"{head.num_classes} classes"
        return [classes, f"{head.num_queries} prototypes"]

    def unrepeatable_settings(self, model: ModelConfig, size: int) -> list[str]:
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
        default_source = "amplitude" if unscoped_type(neck) == "CamouflageDecoupling" else None
        return replace(
            super().preprocess_spec(model, size),
            pad_to=(model.get("data_preprocessor") or {}).get("pad_size_divisor", 1),
            camouflage=neck.get("source", default_source),
        )

    def resize(self, photo: np.ndarray, size: int) -> np.ndarray:
        return fit_photo(photo, size)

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
        from mmcamo.nn.instances import instances
        from mmcamo.tasks.networks import as_tensors

        classes, masks = as_tensors(outputs)
        found = instances(classes, masks, prepared.padded_shape, prepared.shape, photo_shape, threshold)
        return Prediction(
            instances=((score, label, mask.numpy()) for score, label, mask in found),
            best_confidence=float(classes.softmax(-1)[:, :-1].max()),
        )

    def free_axes(self, input_names: Sequence[str]) -> dict[str, dict[int, str]]:
        axes = {name: {0: "batch", 2: "height", 3: "width"} for name in input_names}
        return {**axes, "class_logits": {0: "batch"}, "mask_logits": {0: "batch", 2: "mask_height", 3: "mask_width"}}

    def compare(self, pairs: Sequence[tuple[Outputs, Outputs]]) -> Agreement:
        """By masks, since reference attention sorts pixels and so jumps where two nearly tie."""
        from scipy.special import softmax

        ious, gaps = [], []
        for (classes, masks), (other_classes, other_masks) in pairs:
            first, second = masks > 0, other_masks > 0
            ious.append(((first & second).sum() + 1) / ((first | second).sum() + 1))
            gaps.append(np.abs(softmax(classes, -1) - softmax(other_classes, -1)).max())
        iou, gap = float(np.min(ious)), float(np.max(gaps))
        measure = f"masks overlap with an IoU of {iou:.4f}, class probabilities differ by up to {gap:.1e}"
        return Agreement(iou > 0.98 and gap < 0.05, measure)
