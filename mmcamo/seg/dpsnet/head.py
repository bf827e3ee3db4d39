"""DPS-Net's decode head (figure 2)."""

from collections.abc import Callable, Sequence
from typing import Any

from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from torch import Tensor, nn

from mmcamo.nn.layers import channels_last, resize
from mmcamo.nn.precision import at_least_float32
from mmcamo.seg.dpsnet.blocks import conv_bn_relu
from mmcamo.seg.dpsnet.boundary import BFM, BoundaryDecoder
from mmcamo.seg.dpsnet.decoder import FPNDecoder
from mmcamo.seg.dpsnet.mffm import MFFM
from mmcamo.seg.dpsnet.transformer import DPSTransformer


@MODELS.register_module()
class DPSHead(BaseDecodeHead):
    """A backbone's maps, finest first -> mask logits (B, 1, H, W) at the finest one's size.

    The paper's ablations are settings: `mffm`, `transformer`, `boundary` ("fuse" through BFMs, "concat" into the
    decoder, or None), `points` along a patch's side (None for every pixel) and `deformable`.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        channels: int = 256,
        mffm: bool = True,
        transformer: bool = True,
        boundary: str | None = "fuse",
        patches: int = 12,
        points: int | None = 3,
        deformable: bool = True,
        offset_scale: float = 1 / 3,
        loss_boundary: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        if not in_channels:
            raise ValueError("DPSHead needs in_channels: the channels of the backbone's maps")
        if boundary not in ("fuse", "concat", None):
            raise ValueError(f'boundary must be "fuse", "concat" or None, not {boundary!r}')
        defaults = {
            "num_classes": 2,
            "out_channels": 1,
            "threshold": 0.5,
            "dropout_ratio": 0,
            "in_index": list(range(len(in_channels))),
            "input_transform": "multiple_select",
            "loss_decode": [{"type": "WeightedBCELoss"}, {"type": "WeightedIoULoss"}],
            "init_cfg": None,
        }
        super().__init__(list(in_channels), channels, **{**defaults, **kwargs})

        def each_level(block: Callable[[], nn.Module]) -> nn.ModuleList:
            return nn.ModuleList(block() for _ in in_channels)

        self.mffms = nn.ModuleList((MFFM if mffm else conv_bn_relu)(inputs, channels) for inputs in in_channels)
        self.transformers = each_level(
            lambda: (
                DPSTransformer(channels, patches, points, deformable, offset_scale) if transformer else nn.Identity()
            )
        )
        self.boundary_decoder = BoundaryDecoder(channels, len(in_channels)) if boundary else None
        self.bfms = each_level(lambda: BFM(channels)) if boundary == "fuse" else None
        self.decoder = FPNDecoder(channels, len(in_channels), guided=boundary == "concat")
        self.loss_boundary = MODELS.build(loss_boundary or {"type": "BoundaryBCELoss"})

        # Adam moves a weight by about the learning rate each step, so from mmseg's tiny start the maps stay timid
        # for thousands of steps. Signs alternate so that the first maps show only the prior: mostly background.
        self.conv_seg.weight.data.fill_(2 / channels**0.5)[:, ::2].neg_()
        nn.init.constant_(self.conv_seg.bias, -2)

    def mask_and_boundary(self, inputs: Sequence[Tensor]) -> tuple[Tensor, Tensor | None]:
        levels = [
            transformer(mffm(channels_last(level)))
            for level, mffm, transformer in zip(
                self._transform_inputs(inputs), self.mffms, self.transformers, strict=True
            )
        ]
        boundary = guide = None
        if self.boundary_decoder is not None:
            boundary = at_least_float32(self.boundary_decoder(levels))
            guide = boundary.sigmoid()
        if self.bfms is not None:
            levels, guide = [bfm(level, guide) for bfm, level in zip(self.bfms, levels, strict=True)], None
        return at_least_float32(self.cls_seg(self.decoder(levels, guide))), boundary

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        return self.mask_and_boundary(inputs)[0]

    def loss(
        self, inputs: Sequence[Tensor], batch_data_samples: list[SegDataSample], train_cfg: Any
    ) -> dict[str, Tensor]:
        mask, boundary = self.mask_and_boundary(inputs)
        labels = self._stack_batch_gt(batch_data_samples)[:, 0]
        mask = resize(mask, labels.shape[1:])
        mask_losses = self.loss_decode if isinstance(self.loss_decode, nn.ModuleList) else [self.loss_decode]
        terms: list[tuple[Any, Tensor]] = [(loss, mask) for loss in mask_losses]
        if boundary is not None:
            terms.append((self.loss_boundary, resize(boundary, labels.shape[1:])))
        losses: dict[str, Any] = {}
        for loss, logits in terms:
            losses[loss.loss_name] = losses.get(loss.loss_name, 0) + loss(
                logits, labels, ignore_index=self.ignore_index
            )
        return losses
