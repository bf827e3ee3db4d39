"""DCNet as an mmdet detector."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from mmdet.models import Mask2Former, MaskFormerFusionHead
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmdet.structures.mask import mask2bbox
from mmengine import ConfigDict
from mmengine.structures import InstanceData
from torch import Tensor

from mmcamo.det.dcnet.flip import merge_mirrored
from mmcamo.det.dcnet.pictures import detector_pictures
from mmcamo.nn.fourier import camouflage_image
from mmcamo.nn.instances import instances, unpadded_logits
from mmcamo.nn.trace import Pictures, Trace

Shape = tuple[int, int]


@MODELS.register_module()
class InstanceFusionHead(MaskFormerFusionHead):
    """Unlike mmdet's: sorted by score, one label for each prototype, no empty masks, one mask in memory at a time.

    DCNet builds it itself. Its parameters are MaskFormerFusionHead's.
    """

    def instances(self, classes: Tensor, masks: Tensor, padded: Shape, shape: Shape, out_shape: Shape) -> InstanceData:
        ranked = sorted(instances(classes, masks, padded, shape, out_shape), key=lambda each: -each[0])
        stacked = torch.stack([mask for _, _, mask in ranked]) if ranked else masks.new_zeros(0, *out_shape).bool()
        return InstanceData(
            scores=classes.new_tensor([score for score, _, _ in ranked]),
            labels=classes.new_tensor([label for _, label, _ in ranked]).long(),
            masks=stacked,
            bboxes=mask2bbox(stacked),
        )


@MODELS.register_module()
class DCNet(Mask2Former):
    """A backbone, pixel-level decoupling as the neck, and a head with the fusion layer and the ICS decoder.

    Args:
        backbone: The config of a backbone with four maps, at strides 4 to 32.
        panoptic_head: The config of a DCNetHead.
        neck: The config of a CamouflageDecoupling, or None to leave the maps as they are.
        kwargs: mmdet's `data_preprocessor`, `train_cfg`, `test_cfg` and `init_cfg`. `test_cfg=dict(flip=True)`
            averages over a mirrored copy.
    """

    tta_test_cfg: ClassVar[dict[str, Any]] = {"flip": True}  # what --tta adds to `test_cfg`

    def __init__(
        self, backbone: dict[str, Any], panoptic_head: dict[str, Any], neck: dict[str, Any] | None = None, **kwargs: Any
    ) -> None:
        head = ConfigDict(panoptic_head)
        fusion = {"type": "InstanceFusionHead", "num_things_classes": head.get("num_things_classes", 1)}
        neck = {"in_channels": head.in_channels, **neck} if neck else None
        super().__init__(backbone, neck, head, ConfigDict(fusion, num_stuff_classes=0), **kwargs)

    def camouflage(self, inputs: Tensor, shapes: Sequence[Shape] | None = None) -> Tensor | None:
        """The second branch's input, made from the normalised batch so that any pipeline can feed the model."""
        if not self.with_neck:
            return None
        mean, std = getattr(self.data_preprocessor, "mean", 0), getattr(self.data_preprocessor, "std", 1)
        camouflage = torch.zeros_like(inputs)
        for index, (height, width) in enumerate(shapes or [inputs.shape[2:]] * len(inputs)):
            photo = (inputs[index, :, :height, :width] * std + mean).round()
            camouflage[index, :, :height, :width] = (camouflage_image(photo, self.neck.source) - mean) / std
        return camouflage

    def features(self, inputs: Tensor, camouflage: Tensor | None) -> list[Tensor]:
        levels = self.backbone(inputs)
        return self.neck(levels, camouflage) if self.with_neck else levels

    def extract_feat(self, batch_inputs: Tensor, shapes: Sequence[Shape] | None = None) -> list[Tensor]:
        return self.features(batch_inputs, self.camouflage(batch_inputs, shapes))

    def _forward(self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample] | None = None) -> Any:
        shapes = [sample.img_shape[:2] for sample in batch_data_samples or ()]
        return self.panoptic_head(self.extract_feat(batch_inputs, shapes))

    def loss(self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample]) -> dict[str, Tensor]:
        features = self.extract_feat(batch_inputs, [sample.img_shape[:2] for sample in batch_data_samples])
        return self.panoptic_head.loss(features, batch_data_samples)

    def predict(
        self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample], rescale: bool = True
    ) -> list[DetDataSample]:
        # Extra padding changes DCNet's result, so only images of one padded size go together.
        groups = defaultdict(list)
        for index, sample in enumerate(batch_data_samples):
            groups[tuple(sample.get("pad_shape", batch_inputs.shape[2:]))[:2]].append(index)
        for padded, indices in groups.items():
            inputs = batch_inputs[indices, :, : padded[0], : padded[1]]
            samples = [batch_data_samples[index] for index in indices]
            classes, masks = self._forward(inputs, samples)
            for index, sample in enumerate(samples):
                class_logits, mask_logits = classes[-1][index], masks[-1][index]
                shape = sample.img_shape[:2]
                covered = padded  # the part of the input that the mask logits span
                if (self.test_cfg or {}).get("flip"):
                    class_logits, mask_logits = self._with_mirror(inputs[index], sample, class_logits, mask_logits)
                    covered = shape
                out_shape = sample.ori_shape[:2] if rescale else shape
                sample.pred_instances = self.panoptic_fusion_head.instances(
                    class_logits, mask_logits, covered, shape, out_shape
                )
        return batch_data_samples

    def explain(self, trace: Trace) -> Pictures:
        return detector_pictures(self, trace)

    def _with_mirror(
        self, image: Tensor, sample: DetDataSample, classes: Tensor, masks: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Merge one image's outputs with its mirror image's. The masks come back without padding."""
        padded, shape = image.shape[1:], sample.img_shape[:2]
        mirrored = F.pad(image[..., : shape[1]].flip(-1), (0, padded[1] - shape[1]))
        class_layers, mask_layers = self._forward(mirrored[None], [sample])
        other_classes = class_layers[-1][0]
        other_masks = unpadded_logits(mask_layers[-1][0], padded, shape).flip(-1)
        return merge_mirrored(classes, unpadded_logits(masks, padded, shape), other_classes, other_masks)
