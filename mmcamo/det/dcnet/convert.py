"""Rename the weights of the authors' release (USTCL/DCNet) to ours."""

import re
from collections.abc import Mapping

import torch
from torch import Tensor

from mmcamo.support.errors import UserError, first_few

_UNUSED = re.compile(
    r"criterion\.empty_weight|PCD\.cam_extractor\.(backbone\.fc|attention\.\d\.out_proj)\.(weight|bias)"
)
_FUSION, _LAYER = "panoptic_head.pixel_decoder.", r"ICP\.transformer\.decoder\.layers\.(\d)\."
# Applied in turn, each to the result of the one before.
_RENAMES = [
    (r"^backbone\.stem\.", "backbone.network."),
    (r"^backbone\.res(\d)\.", lambda match: f"backbone.network.layer{int(match[1]) - 1}."),
    (r"(?<=\.)conv(\d)\.norm\.", r"bn\1."),
    (r"\.shortcut\.norm\.", ".downsample.1."),
    (r"\.shortcut\.", ".downsample.0."),
    (r"^PCD\.cam_extractor\.backbone\.", "neck.backbone.network."),
    (r"^PCD\.cam_extractor\.input_proj1\.(\d)\.", r"neck.attentions.\1.pixel_projection."),
    (r"^PCD\.cam_extractor\.input_proj2\.(\d)\.", r"neck.attentions.\1.vector_projection."),
    (r"^PCD\.cam_extractor\.attention\.", "neck.attentions."),
    (r"^PCD\.fusion_layer\.(transformer\.)?", _FUSION),
    (r"\.input_proj\.(\d)\.0\.", r".input_convs.\1.conv."),
    (r"\.input_proj\.(\d)\.1\.", r".input_convs.\1.gn."),
    (r"\.level_embed$", ".level_encoding.weight"),
    (r"\.mask_features\.", ".mask_feature."),
    (r"\.adapter_1\.", ".lateral_convs.0."),
    (r"\.layer_1\.", ".output_convs.0."),
    (r"_convs\.0\.weight$", "_convs.0.conv.weight"),
    (r"_convs\.0\.norm\.", "_convs.0.gn."),
    (r"(encoder\.layers\.\d)\.linear1\.", r"\1.ffn.layers.0.0."),
    (r"(encoder\.layers\.\d)\.linear2\.", r"\1.ffn.layers.1."),
    (r"\.norm(\d)\.", lambda match: f".norms.{int(match[1]) - 1}."),
    (_LAYER + r"self_attn\.", r"panoptic_head.layers.\1.self_attention."),
    (_LAYER + r"(multihead_attn|reference)\.", r"panoptic_head.layers.\1.cross_attention."),
    (_LAYER, r"panoptic_head.layers.\1."),
    (r"\.linear1\.", ".feedforward.0."),
    (r"\.linear2\.", ".feedforward.3."),
    (r"\.out_proj\.", ".out."),
    (r"\.k_proj_weight2$", ".second_key.weight"),
    (r"\.b_k2$", ".second_key.bias"),
    (r"\.(corr_proj|LN|proj_high)_q\.", r".prototype_side.\1."),
    (r"\.(corr_proj|LN|proj_high)_k\.", r".pixel_side.\1."),
    (r"_side\.(corr_proj|LN|proj_high)\.", lambda match: f"_side.{dict(corr_proj=0, LN=2, proj_high=3)[match[1]]}."),
    (r"^ICP\.transformer\.decoder\.norm\.", "panoptic_head.norm."),
    (r"^ICP\.query_embed\.", "panoptic_head.prototype_positions."),
    (r"^ICP\.class_embed\.", "panoptic_head.cls_embed."),
    (r"^ICP\.mask_embed\.layers\.(\d)\.", lambda match: f"panoptic_head.mask_embed.{2 * int(match[1])}."),
]


def convert_weights(theirs: Mapping[str, Tensor], ours: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Weights for the model whose state is `ours`. Every key on either side must be accounted for."""
    converted, strays = {}, []
    for key, value in theirs.items():
        if _UNUSED.fullmatch(key):
            continue
        for name, tensor in _renamed(key, value).items():
            if name in ours and tensor.shape == ours[name].shape:
                converted[name] = tensor.to(ours[name].dtype).clone()
            else:
                strays.append(key)
    # Their frozen BatchNorm keeps no count of batches.
    converted.update({name: torch.tensor(0) for name in ours.keys() - converted.keys() if name.endswith("_tracked")})
    missing = sorted(ours.keys() - converted.keys())
    if strays or missing:
        faults = []
        if strays:
            faults.append(f"{len(strays)} keys are unknown or of another shape ({first_few(strays)})")
        if missing:
            faults.append(f"nothing fills {len(missing)} of our weights ({first_few(missing)})")
        raise UserError(
            f"this is not the authors' DCNet-R50: {'; '.join(faults)}", "See docs/dcnet.md for where to get it."
        )
    return converted


def _renamed(key: str, value: Tensor) -> dict[str, Tensor]:
    for pattern, replacement in _RENAMES:
        key = re.sub(pattern, replacement, key)  # type: ignore[call-overload]
    if key.endswith("vector_projection.weight") and value.ndim == 4:
        return {key: value.flatten(1)}
    module, packed, kind = key.rpartition(".in_proj_")
    if not packed or value.ndim == 0:
        return {key: value}
    # The difference attention never uses its values.
    parts = ("query", "key") if module.startswith("neck.") else ("query", "key", "value")
    return {f"{module}.{part}.{kind}": tensor for part, tensor in zip(parts, value.chunk(3), strict=False)}
