"""Where a training run's first weights come from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmengine import Config

from mmcamo.engine.resuming import Checkpoint
from mmcamo.model.downloads import TIMM_TYPES
from mmcamo.model.file import SavedModel, read_model
from mmcamo.model.names import is_built_in
from mmcamo.model.warm_start import covers_backbones
from mmcamo.stack.config_tree import nodes, nodes_of_type, unscoped_type


@dataclass(frozen=True)
class Start:
    downloads: bool  # whether the backbones fetch their own pretrained weights
    # At most one of these is set.
    checkpoint: Checkpoint | None = None
    init: SavedModel | None = None
    url: str | None = None

    @property
    def model(self) -> SavedModel | None:
        return self.checkpoint.model if self.checkpoint else self.init

    def describe(self, model: dict[str, Any]) -> str | None:
        """For the model card. `model` is the config's."""
        if self.checkpoint:
            spec = self.checkpoint.model.spec
            return spec.training.get("started from") if spec else None
        if source := self.init.name if self.init else self.url:
            return Path(source).name
        sources = [each.get("checkpoint") for each in nodes_of_type(model, "Pretrained")]
        for node in nodes(model):
            pretrained = node.get("pretrained", unscoped_type(node) in TIMM_TYPES)
            sources.append(node.get("model_name") if pretrained is True else pretrained)
        names = [Path(source).name for source in sources if isinstance(source, str)]
        return f"the pretrained {' and '.join(names)}" if names and self.downloads else "random weights"


def fresh_start(config: Config, init: Path | str | None, pretrained: bool) -> Start:
    """From --init, or else from the config's `load_from`. Either names a file, a built-in model or a URL."""
    source = str(init or config.get("load_from") or "none")
    needs_download = "://" in source or is_built_in(source)
    if source == "none" or (needs_download and not init and not pretrained):
        return Start(pretrained)
    if "://" in source:
        return Start(pretrained, url=source)
    saved = read_model(source, foreign=True, vetted=False)  # only its weights are used, so its parts may be unknown
    return Start(pretrained and not covers_backbones(saved, config.model), init=saved)
