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

    The paper's ablations are `mffm`, `transformer`, `boundary`, `points` and `deformable`.

    Args:
        in_channels: The channels of the backbone's maps.
        channels: The width of all that follows.
        mffm: Bring each map to that width with an MFFM. If false, with a 1×1 convolution.
        transformer: Put a DPS transformer on each level.
        boundary: How the boundary map is used: "fuse" through BFMs, "concat" into the decoder, or None for no map.
        patches: The local extractor's patches along each side of a map.
        points: The points that it samples along each side of a patch. None takes every pixel.
        deformable: Move those points by learned offsets.
        offset_scale: The largest offset, as a share of a patch's side.
        loss_boundary: The config of the boundary map's loss. By default BoundaryBCELoss.
        kwargs: BaseDecodeHead's. `loss_decode` is by default WeightedBCELoss and WeightedIoULoss.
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

        first_block = MFFM if mffm else conv_bn_relu
        self.mffms = nn.ModuleList(first_block(inputs, channels) for inputs in in_channels)
        if transformer:
            self.transformers = each_level(lambda: DPSTransformer(channels, patches, points, deformable, offset_scale))
        else:
            self.transformers = each_level(nn.Identity)
        self.boundary_decoder = BoundaryDecoder(channels, len(in_channels)) if boundary else None
        self.bfms = each_level(lambda: BFM(channels)) if boundary == "fuse" else None
        self.decoder = FPNDecoder(channels, len(in_channels), guided=boundary == "concat")
        self.loss_boundary = MODELS.build(loss_boundary or {"type": "BoundaryBCELoss"})

        # Adam moves a weight by about the learning rate each step, so from mmseg's tiny start the maps stay timid
        # for thousands of steps. Signs alternate so that the first maps show only the prior: mostly background.
        self.conv_seg.weight.data.fill_(2 / channels**0.5)[:, ::2].neg_()
        nn.init.constant_(self.conv_seg.bias, -2)

    def mask_and_boundary(self, inputs: Sequence[Tensor]) -> tuple[Tensor, Tensor | None]:
        """Logits of the mask and, if there is a boundary decoder, of the boundary; each (B, 1, H, W)."""
        levels = []
        for level, mffm, transformer in zip(self._transform_inputs(inputs), self.mffms, self.transformers, strict=True):
            levels.append(transformer(mffm(channels_last(level))))
        boundary = guide = None
        if self.boundary_decoder is not None:
            boundary = at_least_float32(self.boundary_decoder(levels))
            guide = boundary.sigmoid()
        if self.bfms is not None:
            levels = [bfm(level, guide) for bfm, level in zip(self.bfms, levels, strict=True)]
            guide = None  # the decoder takes it only where there are no BFMs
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
            value = loss(logits, labels, ignore_index=self.ignore_index)
            losses[loss.loss_name] = losses.get(loss.loss_name, 0) + value
        return losses
