"""`--init`: start from a trained model, which may have other classes or another size."""

from pathlib import Path

from mmengine import Config
from timm.layers import resample_abs_pos_embed
from torch import Tensor, nn

from mmcamo.console import say
from mmcamo.engine.configs import nodes, turn_off_downloads
from mmcamo.engine.model_file import description_in, fits, read_checkpoint, weights_in
from mmcamo.errors import UserError, first_few


class WarmStart:
    def __init__(self, path: Path, config: Config) -> None:
        content = read_checkpoint(path)
        self.path, self.weights, self.description = path, weights_in(content, path), description_in(content, path)
        if self.description and _backbones(config.model) <= _backbones(self.description.model):
            turn_off_downloads(config.model)

    def load_into(self, model: nn.Module, classes: list[str]) -> None:
        state, weights = model.state_dict(), self.weights
        if self.description and self.description.classes != classes and len(classes) > 1:
            # As many classes as before is no reason to keep their meanings.
            weights = {name: tensor for name, tensor in weights.items() if ".cls_embed." not in name}
        weights = {name: _adapted(model, name, tensor, state.get(name)) for name, tensor in weights.items()}
        loaded = {name: tensor for name, tensor in weights.items() if fits(name, weights, state)}
        if not loaded:
            raise UserError(f"no weight of {self.path} fits this model", "Use the config that it was trained with.")
        model.load_state_dict(loaded, strict=False)
        say(f"{len(loaded)} of {len(state)} tensors from {self.path}", "Init")
        if fresh := [name for name in state if name not in loaded]:
            say(f"{len(fresh)} did not fit and start anew: {first_few(fresh, 6)}", "Init")
        if unused := [name for name in weights if name not in state]:
            say(f"{len(unused)} of its tensors have no place here: {first_few(unused, 6)}", "Init")


def _backbones(model: dict) -> set[str]:
    return {str(node["backbone"].get("model_name", node["backbone"])) for node in nodes(model) if "backbone" in node}


def _adapted(model: nn.Module, name: str, tensor: Tensor, target: Tensor | None) -> Tensor:
    """A vision transformer's frozen positions must be carried over to a new size, or they would stay random."""
    if target is None or not name.endswith("network.pos_embed") or tensor.shape == target.shape:
        return tensor
    network = model.get_submodule(name.removesuffix(".pos_embed"))
    prefix = 0 if network.no_embed_class else network.num_prefix_tokens
    return resample_abs_pos_embed(tensor, network.patch_embed.grid_size, num_prefix_tokens=prefix)  # type: ignore[union-attr]
