"""timm's networks as backbones with four maps. Weights are fetched in `init_weights`, so building one is offline."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import timm
import torch
from mmengine.model import BaseModule
from mmengine.registry import MODELS
from timm.layers import PatchEmbed
from torch import Tensor, nn

from mmcamo.nn.frozen_norm import fold_frozen_norms
from mmcamo.nn.layers import adopt_layers, channels_last, resize
from mmcamo.stack.autocast import autocast_type
from mmcamo.stack.pinned import PINNED, pinned_file
from mmcamo.stack.telemetry import turn_off_hub_reports
from mmcamo.support.errors import UserError, first_line


def _whole_patch_size(network: nn.Module) -> int:
    """The side of the patches that a plain vision transformer cuts its input into; 1 for any other network."""
    embedding = getattr(network, "patch_embed", None)
    # PVT's patches overlap and are padded, so it takes any size, though it too has a `patch_size`.
    return embedding.patch_size[0] if isinstance(embedding, PatchEmbed) else 1


class TimmNetwork(BaseModule):
    """What our backbones share: building a timm model, and fetching its weights."""

    is_init: bool

    def __init__(self, model_name: str, pretrained: bool | str, **options: Any) -> None:
        super().__init__()
        if not timm.is_model(model_name):
            raise UserError(f"timm has no model named {model_name!r}", "`timm.list_models()` gives the names.")
        self.model_name, self.pretrained, self.options = model_name, pretrained, options
        self.network = timm.create_model(model_name, **options)
        adopt_layers(self.network)
        self.attentions = [layer for layer in self.modules() if getattr(layer, "fused_attn", False)]
        self.patch = _whole_patch_size(self.network)

    def prepare(self, images: Tensor) -> Tensor:
        # On a CPU, PyTorch's fused attention gains nothing from bfloat16, and plain products double their speed.
        if self.attentions and images.device.type == "cpu":
            fused = autocast_type(images.device) != torch.bfloat16
            for layer in self.attentions:
                layer.fused_attn = fused
        if self.patch > 1 and any(int(side) % self.patch for side in images.shape[2:]):
            images = resize(images, tuple(max(int(side) // self.patch, 1) * self.patch for side in images.shape[2:]))
        return channels_last(images)

    def init_weights(self) -> None:
        if self.pretrained and not self.is_init:
            self.network.load_state_dict(self._pretrained_network().state_dict())
        self.is_init = True

    def _pretrained_network(self) -> nn.Module:
        turn_off_hub_reports()
        file = Path(self.pretrained).expanduser() if isinstance(self.pretrained, str) else None
        if file is None and self.model_name in PINNED:
            file = pinned_file(self.model_name)
        source = {"pretrained_cfg_overlay": {"file": str(file)}} if file else {}
        try:
            return timm.create_model(self.model_name, pretrained=True, **source, **self.options)
        except Exception as error:  # the hub, its HTTP client and the file readers share no base class
            action = f"load {file} as" if file else "download"
            reason = first_line(error)
            raise UserError(
                f"cannot {action} the pretrained weights of {self.model_name}: {reason}",
                "Name a local file with `--cfg-options model.backbone.pretrained=FILE`, "
                "or start from random weights with --no-pretrained.",
            ) from None


@MODELS.register_module()
class TimmBackbone(TimmNetwork):
    """The last four maps of any timm model.

    Args:
        model_name: timm's name for the model, with the tag of its weights.
        pretrained: Whether to fetch timm's weights, or a file that holds them.
        frozen_norm: Keep the BatchNorm layers as they were pretrained, for small batches.
        options: Passed on to timm.
    """

    def __init__(
        self, model_name: str, pretrained: bool | str = True, frozen_norm: bool = False, **options: Any
    ) -> None:
        super().__init__(model_name, pretrained, features_only=True, **{"out_indices": (-4, -3, -2, -1), **options})
        self.out_channels = self.network.feature_info.channels()
        self.frozen_norms = [layer for layer in self.modules() if frozen_norm and isinstance(layer, nn.BatchNorm2d)]
        for layer in self.frozen_norms:
            layer.requires_grad_(False).eval()
        if frozen_norm and timm.models.is_model_in_modules(model_name, ["resnet"]):
            fold_frozen_norms(self.network)

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = self.network(self.prepare(images))
        if getattr(self.network, "output_fmt", None) == "NHWC":
            return [level.permute(0, 3, 1, 2) for level in maps]
        return list(maps)

    def train(self, mode: bool = True) -> "TimmBackbone":
        super().train(mode)
        for layer in self.frozen_norms:
            layer.eval()
        return self


@MODELS.register_module()
class ViTPyramid(TimmNetwork):
    """Four maps from a plain vision transformer whose last blocks learn. FrozenViT is the quicker one to train.

    Args:
        model_name: One of timm's plain vision transformers.
        size: The side of the inputs that it is built for. Others work too.
        blocks: The blocks whose tokens are taken, counting from 1.
        scales: How much each block's grid is enlarged.
        learning_blocks: How many blocks learn, counting back from the last one taken.
        pretrained: Whether to fetch timm's weights, or a file that holds them.
        options: Passed on to timm.
    """

    def __init__(
        self,
        model_name: str,
        size: int,
        blocks: Sequence[int] = (6, 8, 10, 12),
        scales: Sequence[int] = (3, 2, 1, 1),
        learning_blocks: int = 4,
        pretrained: bool | str = True,
        **options: Any,
    ) -> None:
        super().__init__(model_name, pretrained, img_size=size, dynamic_img_size=True, num_classes=0, **options)
        self.blocks, self.scales = [block - 1 for block in blocks], scales
        self.out_channels = [self.network.embed_dim] * len(blocks)
        self.network.requires_grad_(False)
        self.network.norm.requires_grad_(True)
        for block in self.network.blocks[max(max(blocks) - learning_blocks, 0) : max(blocks)]:
            block.requires_grad_(True)

    def forward(self, images: Tensor) -> list[Tensor]:
        images = self.prepare(images)
        maps = self.network.forward_intermediates(
            images, self.blocks, norm=True, stop_early=True, intermediates_only=True
        )
        dtype = autocast_type(images.device)  # the norm leaves float32, which is twice the bytes to enlarge
        return [
            resize(channels_last(level.to(dtype)), (level.shape[2] * scale, level.shape[3] * scale))
            if scale > 1
            else level
            for level, scale in zip(maps, self.scales, strict=True)
        ]
