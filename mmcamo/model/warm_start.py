"""`--init`: start from a trained model, which may have other classes or another size."""

from typing import Any

from timm.layers import resample_abs_pos_embed
from torch import Tensor, nn

from mmcamo.model.file import SavedModel, fits
from mmcamo.stack.config_tree import nodes
from mmcamo.support.console import say
from mmcamo.support.errors import UserError, first_few


def covers_backbones(saved: SavedModel, model: dict[str, Any]) -> bool:
    """Whether it holds each backbone of this model's config, so that none need be downloaded."""
    return saved.spec is not None and _backbones(model) <= _backbones(saved.spec.model)


def load_what_fits(saved: SavedModel, model: nn.Module, classes: list[str]) -> None:
    state, weights = model.state_dict(), saved.weights
    if saved.spec and saved.spec.classes != classes and len(classes) > 1:
        # Reset the class layer when the names differ, even if their number is the same.
        weights = {name: tensor for name, tensor in weights.items() if ".cls_embed." not in name}
    weights = {name: _resized_positions(model, name, tensor, state.get(name)) for name, tensor in weights.items()}
    loaded = {name: tensor for name, tensor in weights.items() if fits(name, weights, state)}
    if not loaded:
        raise UserError(f"no weight of {saved.name} fits this model", "Use the config that it was trained with.")
    model.load_state_dict(loaded, strict=False)
    say(f"{len(loaded)} of {len(state)} tensors from {saved.name}", "Init")
    if fresh := [name for name in state if name not in loaded]:
        say(f"{len(fresh)} did not fit and start anew: {first_few(fresh, 6)}", "Init")
    if unused := [name for name in weights if name not in state]:
        say(f"{len(unused)} of its tensors have no place here: {first_few(unused, 6)}", "Init")


def _backbones(model: dict[str, Any]) -> set[str]:
    backbones = [node["backbone"] for node in nodes(model) if isinstance(node.get("backbone"), dict)]
    return {str(backbone.get("model_name", backbone)) for backbone in backbones}


def _resized_positions(model: nn.Module, name: str, tensor: Tensor, target: Tensor | None) -> Tensor:
    """A vision transformer's frozen positions must be carried over to a new size, or they would stay random."""
    if target is None or not name.endswith("network.pos_embed") or tensor.shape == target.shape:
        return tensor
    if tensor.shape[-1] != target.shape[-1]:  # another network altogether
        return tensor
    network: Any = model.get_submodule(name.removesuffix(".pos_embed"))
    prefix = 0 if network.no_embed_class else network.num_prefix_tokens
    return resample_abs_pos_embed(tensor, network.patch_embed.grid_size, num_prefix_tokens=prefix)
