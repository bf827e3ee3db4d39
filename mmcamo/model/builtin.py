"""The built-in models. Their trained heads ship with the package; their frozen backbones come from the hub."""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from safetensors import safe_open

from mmcamo.model.spec import ModelSpec
from mmcamo.stack.pinned import PINNED, pinned_file
from mmcamo.support.console import say
from mmcamo.support.errors import UserError
from mmcamo.support.files import replacing, sha256_of

if TYPE_CHECKING:  # a compiled model starts without PyTorch
    from torch import Tensor

HEADS = Path(__file__).parent / "heads"
TERMS = "trained on CAMO; for non-commercial use only"
FROZEN = "backbone.network."  # how the names of the weights that do not ship begin
_PATCH = 14


@dataclass(frozen=True)
class BuiltIn:
    good_for: str
    cost: str
    config: str | None = None  # its recipe in configs/; an earlier version's is in that release
    init: str | None = None  # the built-in model that its training starts from
    looks: int = 8  # what a rebuilt head takes at most: enough for a panorama, while most photos take one or two
    # Release 0.2.0 hashed weights that it had computed, so its fingerprints differ by CPU. These are x86's.
    former_fingerprints: tuple[str, ...] = ()


# A bare name is the newest version.
MODELS = {
    "camo-base": BuiltIn("most photos and clips", "346 MB download", "dpsnet_dinov2_base.py", init="camo-base-v1"),
    "camo-small": BuiltIn(
        "slow computers",
        "camo-base's download, and under half of its time",
        "dpsnet_dinov2_small.py",
        init="camo-base",
        looks=6,  # few enough that a large, plain animal gets no second look
    ),
    "camo-large": BuiltIn(
        "the best outlines", "1218 MB download; three times camo-base's time", "dpsnet_dinov2_large.py"
    ),
    "camo-instances": BuiltIn(
        "counting animals that touch",
        "camo-base's download, and its time for a look",
        "dcnet_dinov2_camo.py",
        init="camo-base-v1",
    ),
    "camo-base-v1": BuiltIn(
        "surveys that release 0.2.0 began",
        "346 MB download",
        former_fingerprints=("e6ba7ee2f8dff218", "4fbee50dac55d096"),
    ),
    "camo-small-v1": BuiltIn(
        "surveys that release 0.2.0 began",
        "88 MB download",
        former_fingerprints=("1f24a5963a5b6abd", "1f1cffed0d8f3a21"),
    ),
}
NAMES = tuple(MODELS)


def versions(name: str) -> list[str]:
    """The models that a name may stand for, the newest first. A name with its version stands for that one alone."""
    return [each for each in NAMES if each == name or each.startswith(f"{name}-v")]


def newest(name: str) -> str:
    return name.partition("-v")[0]


def head_file(name: str) -> Path:
    return HEADS / f"{name}.safetensors"


def backbone_file(name: str) -> Path:
    """Downloaded if need be."""
    return pinned_file(_backbone(spec_of(name)))


def spec_of(name: str) -> ModelSpec:
    """What the model is. Downloads nothing."""
    with safe_open(head_file(name), "numpy") as head:
        return replace(ModelSpec.from_stored(json.loads(head.metadata()["mmcamo"]), name), name=name)


def fingerprint(name: str) -> str:
    """Made from the two files and not from computed weights, so that it is the same on every CPU."""
    files = sha256_of(head_file(name)) + PINNED[_backbone(spec_of(name))].sha256
    return hashlib.sha256(files.encode()).hexdigest()[:16]


def say_terms(name: str) -> None:
    say(f"{name} was {TERMS}", "Terms")


def load(name: str) -> tuple[ModelSpec, dict[str, "Tensor"]]:
    """The model's spec and all its weights, as a model file would hold them."""
    import safetensors.torch
    from timm.layers import resample_abs_pos_embed

    say_terms(name)
    spec = spec_of(name)
    head = safetensors.torch.load_file(head_file(name))
    weights = {key: tensor.float() if tensor.is_floating_point() else tensor for key, tensor in head.items()}

    backbone = safetensors.torch.load_file(backbone_file(name))
    # As timm does when it builds the network for another size than it was pretrained at.
    grid = [spec.model["backbone"]["size"] // _PATCH] * 2
    class_positions = 0 if "reg_token" in backbone else 1
    backbone["pos_embed"] = resample_abs_pos_embed(backbone["pos_embed"], grid, num_prefix_tokens=class_positions)
    return spec, weights | {FROZEN + key: tensor for key, tensor in backbone.items()}


def save_head(name: str, spec: ModelSpec, weights: dict[str, "Tensor"], path: Path) -> None:
    """Keep what training changed, in float16."""
    import safetensors.torch

    if _backbone(spec) not in PINNED:
        raise UserError(f"{_backbone(spec)} has no pinned download", f"Train configs/{MODELS[name].config}.")
    head = {
        key: (tensor.half() if tensor.is_floating_point() else tensor).contiguous()
        for key, tensor in weights.items()
        if not key.startswith(FROZEN)
    }
    stored = replace(spec, name=name, looks=MODELS[name].looks, training={**spec.training, "terms": TERMS}).stored()
    with replacing(path) as scratch:
        scratch.write_bytes(safetensors.torch.save(head, metadata={"mmcamo": json.dumps(stored)}))


def _backbone(spec: ModelSpec) -> str:
    return str(spec.model["backbone"].get("model_name"))
