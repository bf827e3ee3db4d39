"""DPS-Net as an mmseg segmentor."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.model import BaseTTAModel
from mmengine.structures import PixelData
from mmseg.models import EncoderDecoder
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from torch import Tensor

from mmcamo.nn.layers import adopt_layers
from mmcamo.support.errors import UserError


@MODELS.register_module()
class DPSNet(EncoderDecoder):
    """An EncoderDecoder whose head learns its input channels from a timm backbone.

    Its parameters are EncoderDecoder's, but `decode_head` may leave `in_channels` out.
    """

    def _init_decode_head(self, decode_head: dict[str, Any]) -> None:
        adopt_layers(self.backbone)
        in_channels = getattr(self.backbone, "out_channels", None)
        super()._init_decode_head({"in_channels": in_channels, **decode_head})

    def inference(self, inputs: Tensor, batch_img_metas: list[dict[str, Any]]) -> Tensor:
        # mmseg's version warns about every batch whose photos differed in size before resizing.
        if (self.test_cfg or {}).get("mode") == "slide":
            return self.slide_inference(inputs, batch_img_metas)
        return self.whole_inference(inputs, batch_img_metas)


def object_probabilities(seg_logits: Tensor) -> Tensor:
    """(1 or 2, H, W) -> (H, W). With one channel, mmseg's `seg_logits` are probabilities already."""
    if len(seg_logits) > 2:
        raise UserError(
            f"CamoMetric and BinaryTTAModel take a model of two classes, but this one has {len(seg_logits)}",
            "For several classes, use mmseg's IoUMetric and SegTTAModel.",
        )
    return seg_logits[0].float() if len(seg_logits) == 1 else 1 - seg_logits.float().softmax(0)[0]


@MODELS.register_module()
class BinaryTTAModel(BaseTTAModel):
    """Average the views' probabilities. mmseg's SegTTAModel would apply the sigmoid again, and call all foreground.

    Its one parameter is BaseTTAModel's `module`, the model.
    """

    def merge_preds(self, data_samples_list: Sequence[Sequence[SegDataSample]]) -> list[SegDataSample]:
        merged = []
        for views in data_samples_list:
            mean = torch.stack([object_probabilities(view.seg_logits.data) for view in views]).mean(0, keepdim=True)
            views[0].seg_logits, views[0].pred_sem_seg = PixelData(data=mean), PixelData(data=(mean > 0.5).long())
            merged.append(views[0])
        return merged
