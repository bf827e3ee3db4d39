"""What `mmcamo explain` draws of DPS-Net. Blocks that a config has replaced are left out."""

from collections import defaultdict
from typing import Any

import torch.nn.functional as F
from torch import Tensor

from mmcamo.nn.layers import to_maps, to_tokens
from mmcamo.nn.trace import Pictures, Trace
from mmcamo.seg.dpsnet.transformer import DPSTransformer


def head_pictures(head: Any, trace: Trace) -> Pictures:
    pictures: Pictures = defaultdict(list)
    for level, transformer in enumerate(head.transformers, 1):
        if not isinstance(transformer, DPSTransformer):
            continue
        (features,), (templates, local) = trace.inputs[transformer], trace.inputs[transformer.aggregator]
        views = {
            "global": _cosines(features, templates),
            "local": _cosines(features, local.flatten(1, 2)),
            "aggregated": trace.outputs[transformer],
        }
        for name, view in views.items():
            pictures[name].append((f"{name} features, level {level}", trace.heat(_distance_from_mean(view))))
        starts, ends = transformer.local_extractor.locations(features)
        pictures["points"].append((f"sampling points, level {level}", trace.points(starts, ends)))
    if head.boundary_decoder is not None:
        pictures["boundary"].append(("boundary", trace.heat(trace.outputs[head.boundary_decoder].sigmoid())))
    return pictures


def _distance_from_mean(features: Tensor) -> Tensor:
    return (features - features.mean((2, 3), keepdim=True)).norm(dim=1)


def _cosines(features: Tensor, templates: Tensor) -> Tensor:
    return to_maps(F.normalize(to_tokens(features), dim=-1) @ F.normalize(templates, dim=-1).mT, features.shape[2:])
