"""DPS-Net's decode head (figure 2)."""

from collections.abc import Sequence
from typing import Any

from mmengine.model import ModuleList
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from torch import Tensor, nn

from mmcamo.nn.layers import channels_last, resize
from mmcamo.nn.precision import at_least_float32
from mmcamo.nn.trace import Pictures, Trace
from mmcamo.seg.dpsnet.blocks import conv_bn_relu
from mmcamo.seg.dpsnet.decoder import FPNDecoder
from mmcamo.seg.dpsnet.pictures import head_pictures
from mmcamo.seg.presence import Presence, both
from mmcamo.stack.config_tree import unscoped_type

BlockConfig = dict[str, Any]


@MODELS.register_module()
class DPSHead(BaseDecodeHead):
    """A backbone's maps, finest first -> logits (B, out_channels, H, W) at the finest one's size.

    The paper's ablations are `mffm`, `transformer`, `boundary`, `points` and `deformable`. To replace a block, give a
    config such as `transformer=dict(type="MyBlock")`; it is built with the arguments named below.

    Args:
        in_channels: The channels of the backbone's maps.
        channels: The width of all that follows.
        mffm: What brings each map to that width: true for an MFFM, false for a 1×1 convolution, or a config, which
            gets `in_channels` and `channels`.
        transformer: What follows on each level: true for a DPSTransformer, false for nothing, or a config, which gets
            `channels`.
        boundary: How the boundary map is used: "fuse" through BFMs, "concat" into the decoder, or None for no map.
        patches: As for DPSTransformer, and so are the next three. Another kind of transformer does not get them.
        points: The points along each side of a patch.
        deformable: Move those points by learned offsets.
        offset_scale: The largest offset.
        loss_boundary: The config of the boundary map's loss. By default BoundaryBCELoss.
        boundary_decoder: A config in place of BoundaryDecoder. It gets `channels` and `levels`.
        bfm: A config in place of BFM. It gets `channels`.
        num_classes: With the background. Two classes share one output channel; more get one each.
        calibration: Outside training, the logits are multiplied by the first number, and the second is added. The
            losses leave outlines soft and a little too wide; choose the two on validation photos.
        presence: The arguments of a `mmcamo.seg.presence.Presence`, which says whether the photo holds an object. It
            takes the backbone's last map for itself. The mask then learns from photos with an object alone, and outside
            training it is multiplied by that probability.
        kwargs: BaseDecodeHead's. `loss_decode` is by default WeightedBCELoss and WeightedIoULoss for two classes, and
            mmseg's CrossEntropyLoss for more.
    """

    compiled_method = "mask_and_boundary"  # what --compile wraps: both `forward` and `loss` call it

    def __init__(
        self,
        in_channels: Sequence[int],
        channels: int = 256,
        mffm: bool | BlockConfig = True,
        transformer: bool | BlockConfig = True,
        boundary: str | None = "fuse",
        patches: int = 12,
        points: int | None = 3,
        deformable: bool = True,
        offset_scale: float = 1 / 3,
        loss_boundary: dict[str, Any] | None = None,
        boundary_decoder: BlockConfig | None = None,
        bfm: BlockConfig | None = None,
        num_classes: int = 2,
        calibration: Sequence[float] | None = None,
        presence: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        if not in_channels:
            raise ValueError("DPSHead needs in_channels: the channels of the backbone's maps")
        if presence is not None and len(in_channels) < 3:
            raise ValueError("with `presence`, DPSHead needs at least three maps, since the last is that branch's")
        if boundary not in ("fuse", "concat", None):
            raise ValueError(f'boundary must be "fuse", "concat" or None, not {boundary!r}')
        if (bfm and boundary != "fuse") or (boundary_decoder and not boundary):
            raise ValueError(f"with boundary={boundary!r}, DPSHead would not use the given bfm or boundary_decoder")
        settings = {**_default_settings(len(in_channels), num_classes), **kwargs}
        super().__init__(list(in_channels), channels, num_classes=num_classes, **settings)
        presence_channels = in_channels[-1]
        if presence is not None:
            in_channels = in_channels[:-1]

        self.mffms = ModuleList(
            _build(mffm, "MFFM", in_channels=inputs, channels=channels) if mffm else conv_bn_relu(inputs, channels)
            for inputs in in_channels
        )
        sampling = {"patches": patches, "points": points, "deformable": deformable, "offset_scale": offset_scale}
        if isinstance(transformer, dict) and "type" in transformer and unscoped_type(transformer) != "DPSTransformer":
            sampling = {}
        self.transformers = ModuleList(
            _build(transformer, "DPSTransformer", channels=channels, **sampling) if transformer else nn.Identity()
            for _ in in_channels
        )
        self.boundary_decoder = self.bfms = None
        if boundary:
            levels = len(in_channels)
            self.boundary_decoder = _build(boundary_decoder, "BoundaryDecoder", channels=channels, levels=levels)
        if boundary == "fuse":
            self.bfms = ModuleList(_build(bfm, "BFM", channels=channels) for _ in in_channels)
        self.decoder = FPNDecoder(channels, len(in_channels), guided=boundary == "concat")
        self.calibration = calibration
        self.presence = None if presence is None else Presence(presence_channels, **presence)
        self.loss_boundary = MODELS.build(loss_boundary or {"type": "BoundaryBCELoss"})

        if presence is not None and self.out_channels > 1:
            raise ValueError("DPSHead takes `presence` only with one output channel")
        if self.out_channels == 1:
            if num_classes > 2:
                raise ValueError(f"DPSHead cannot tell {num_classes} classes apart with out_channels=1")
            # Adam moves a weight by about the learning rate each step, so from mmseg's tiny start the maps stay near
            # 0.5 for thousands of steps. Signs alternate so that the first maps show only the bias: background.
            self.conv_seg.weight.data.fill_(2 / channels**0.5)[:, ::2].neg_()
            nn.init.constant_(self.conv_seg.bias, -2)

    def mask_and_boundary(self, inputs: Sequence[Tensor]) -> tuple[Tensor, Tensor | None]:
        """What `forward` gives and, if there is a boundary decoder, the boundary's logits (B, 1, H, W)."""
        levels = []
        maps = self._transform_inputs(inputs)[: len(self.mffms)]
        for level, mffm, transformer in zip(maps, self.mffms, self.transformers, strict=True):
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
        logits = self.mask_and_boundary(inputs)[0]
        if self.training:
            return logits
        calibrated = logits if self.calibration is None else self.calibration[0] * logits + self.calibration[1]
        if self.presence is None:
            return calibrated
        return both(calibrated, self.presence(self._transform_inputs(inputs)[-1], logits))

    def loss(
        self, inputs: Sequence[Tensor], batch_data_samples: list[SegDataSample], train_cfg: Any
    ) -> dict[str, Tensor]:
        mask, boundary = self.mask_and_boundary(inputs)
        labels = self._stack_batch_gt(batch_data_samples)[:, 0]
        losses: dict[str, Any] = {}
        terms: list[tuple[Any, Tensor]] = []
        if self.presence is not None:
            is_present = ((labels > 0) & (labels != self.ignore_index)).flatten(1).any(1)
            features = self._transform_inputs(inputs)[-1]
            losses["loss_presence"] = self.presence.loss(features, mask, is_present, labels[:, None] != 0)
            labels = labels.masked_fill(~is_present[:, None, None], self.ignore_index)
        if self.out_channels > 1:
            losses = self.loss_by_feat(mask, batch_data_samples)
        else:  # mmseg's method also logs an accuracy, which is wrong for one channel
            mask = resize(mask, labels.shape[1:])
            mask_losses = self.loss_decode if isinstance(self.loss_decode, nn.ModuleList) else [self.loss_decode]
            terms = [(loss, mask) for loss in mask_losses]
        if boundary is not None:
            terms.append((self.loss_boundary, resize(boundary, labels.shape[1:])))
        for loss, logits in terms:
            value = loss(logits, labels, ignore_index=self.ignore_index)
            losses[loss.loss_name] = losses.get(loss.loss_name, 0) + value
        return losses

    def explain(self, trace: Trace) -> Pictures:
        return head_pictures(self, trace)


def _default_settings(levels: int, num_classes: int) -> dict[str, Any]:
    """Where DPSHead's defaults differ from BaseDecodeHead's."""
    settings = {
        "in_index": list(range(levels)),
        "input_transform": "multiple_select",
        "dropout_ratio": 0,
        "init_cfg": None,
    }
    if num_classes > 2:
        return settings
    losses = [{"type": "WeightedBCELoss"}, {"type": "WeightedIoULoss"}]
    return {**settings, "out_channels": 1, "threshold": 0.5, "loss_decode": losses}


def _build(config: bool | BlockConfig | None, default_type: str, **arguments: Any) -> nn.Module:
    """The paper's block, with whatever `config` changes about it."""
    changes = config if isinstance(config, dict) else {}
    return MODELS.build({"type": default_type, **arguments, **changes})
