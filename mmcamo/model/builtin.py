"""The built-in models. Their trained heads ship with the package; their frozen backbones come from the hub."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from safetensors import safe_open

from mmcamo.model.spec import ModelSpec
from mmcamo.stack.telemetry import turn_off_hub_reports
from mmcamo.support.console import say
from mmcamo.support.errors import UserError, first_line
from mmcamo.support.files import replacing, sha256_of

if TYPE_CHECKING:  # a compiled model starts without PyTorch
    from torch import Tensor

HEADS = Path(__file__).parent / "heads"
TERMS = "trained on CAMO; for non-commercial use only"
FROZEN = "backbone.network."  # how the names of the weights that do not ship begin
_FILE = "model.safetensors"
_PATCH = 14


@dataclass(frozen=True)
class BuiltIn:
    config: str  # the recipe, in configs/
    backbone: str  # timm's name, which is also the repository's
    revision: str
    sha256: str  # of the backbone's file


MODELS = {
    "camo-base": BuiltIn(
        "dpsnet_dinov2_base.py",
        "vit_base_patch14_dinov2.lvd142m",
        revision="4685c99dabffe5affac90bd99dbffd25801ae58d",
        sha256="55cbb5d887b336d430e649c277b85a1429e724871f9d02ac16203235886d8c7b",
    ),
    "camo-small": BuiltIn(
        "dpsnet_dinov2_small.py",
        "vit_small_patch14_dinov2.lvd142m",
        revision="4610ca143709d58a633b6397a74412c2c3842454",
        sha256="04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081",
    ),
}
NAMES = tuple(MODELS)


def head_file(name: str) -> Path:
    return HEADS / f"{name}.safetensors"


def spec_of(name: str) -> ModelSpec:
    """What the model is. Downloads nothing."""
    with safe_open(head_file(name), "numpy") as head:
        return ModelSpec.from_stored(json.loads(head.metadata()["mmcamo"]), name)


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
    backbone["pos_embed"] = resample_abs_pos_embed(backbone["pos_embed"], grid, num_prefix_tokens=1)
    return spec, weights | {FROZEN + key: tensor for key, tensor in backbone.items()}


def backbone_file(name: str) -> Path:
    """Fetch the backbone unless it is in the hub's cache already, and check it."""
    from huggingface_hub import hf_hub_download

    model = MODELS[name]
    repository = f"timm/{model.backbone}"
    turn_off_hub_reports()
    try:
        # For a revision that is a commit, the client makes no request once it has the file.
        path = Path(hf_hub_download(repository, _FILE, revision=model.revision))
    except Exception as error:  # the hub and its HTTP client share no base class
        reason = first_line(error)
        remedy = (
            f"Connect once. Or run `hf download {repository} {_FILE} --revision {model.revision}` on another "
            "machine, and copy its ~/.cache/huggingface to this one (or to where HF_HOME points)."
        )
        raise UserError(f"{name} needs its backbone, {repository}, and cannot download it: {reason}", remedy) from None

    if sha256_of(path) != model.sha256:
        problem = f"{path} is not the backbone that {name} was trained on: its checksum differs"
        raise UserError(problem, f"Delete {path.resolve()}, and it will be downloaded again.")
    return path


def save_head(name: str, spec: ModelSpec, weights: dict[str, "Tensor"], path: Path) -> None:
    """Keep what training changed, in float16."""
    import safetensors.torch

    if spec.model["backbone"].get("model_name") != MODELS[name].backbone:
        raise UserError(f"{name} stands on {MODELS[name].backbone}", f"Train configs/{MODELS[name].config}.")
    head = {
        key: (tensor.half() if tensor.is_floating_point() else tensor).contiguous()
        for key, tensor in weights.items()
        if not key.startswith(FROZEN)
    }
    stored = replace(spec, name=name, training={**spec.training, "terms": TERMS}).stored()
    with replacing(path) as scratch:
        scratch.write_bytes(safetensors.torch.save(head, metadata={"mmcamo": json.dumps(stored)}))
