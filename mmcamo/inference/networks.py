"""A model as a function from tensors to tensors, which is what gets tuned, exported and run."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from mmcamo.engine.model_file import Description, load_model
from mmcamo.errors import UserError
from mmcamo.inference.preprocessing import Facts
from mmcamo.inference.tuning import tune
from mmcamo.nn.layers import resize
from mmcamo.nn.precision import autocast


class MaskNetwork(nn.Module):
    """(B, 3, S, S) -> logits (B, 1, S, S)"""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> tuple[Tensor]:
        logits = self.model.decode_head(self.model.extract_feat(images)).float()
        if self.model.out_channels == 2:
            logits = logits[:, 1:] - logits[:, :1]
        return (resize(logits, images.shape[2:]),)


class InstanceNetwork(nn.Module):
    """(B, 3, H, W), twice for DCNet -> class logits (B, N, classes + 1) and mask logits (B, N, H / 4, W / 4)"""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor, camouflage: Tensor | None = None) -> tuple[Tensor, Tensor]:
        features = self.model.extract_feat(images) if camouflage is None else self.model.features(images, camouflage)
        classes, masks = self.model.panoptic_head(features, None)
        return classes[-1].float(), masks[-1].float()


def as_network(model: Any, description: Description) -> tuple[nn.Module, Facts]:
    masks = description.scope == "mmseg"
    fits = model.out_channels <= 2 if masks else type(model).__name__ in ("DCNet", "Mask2Former")
    if description.size is None or not fits:
        remedy = f"Run it through {description.scope}.apis, with the config.py beside it."
        raise UserError("this model was not trained through one of mmcamo's pipelines", remedy)
    preprocessor = model.data_preprocessor
    to_rgb = preprocessor.channel_conversion if masks else preprocessor._channel_conversion
    mean, std = (
        getattr(preprocessor, name, torch.tensor(default)).flatten().expand(3).tolist()
        for name, default in (("mean", 0.0), ("std", 1.0))
    )
    facts = Facts(
        "masks" if masks else "instances",
        description.size,
        description.classes,
        "RGB" if to_rgb else "BGR",
        mean,
        std,
        pad_to=getattr(preprocessor, "pad_size_divisor", 1),
        camouflage=getattr(getattr(model, "neck", None), "source", None),
    )
    return (MaskNetwork if masks else InstanceNetwork)(model).eval(), facts


class TorchBackend:
    def __init__(self, path: Path, device: torch.device, dtype: torch.dtype, compile: bool = False) -> None:
        network, self.facts = as_network(*load_model(path))
        self.device, self.dtype = device, dtype
        self.module = tune(network, device, prepack=not compile)
        self.network: Any = torch.compile(self.module) if compile else self.module

    @torch.no_grad()
    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        if self.device.type == "cuda":
            inputs = tuple(each.pin_memory().to(self.device, non_blocking=True) for each in inputs)
        with autocast(self.device, self.dtype):
            return self.network(*(each.to(self.device) for each in inputs))
