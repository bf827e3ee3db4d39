"""Find a config, load it with the user's own modules, and set its input size."""

from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.registry import DATASETS, MODELS, TRANSFORMS, DefaultScope, Registry

from mmcamo.stack.config_scope import allow_mmcamo_bases
from mmcamo.stack.config_tree import nodes, nodes_of_type
from mmcamo.stack.user_modules import describe_error, import_user_modules
from mmcamo.support.errors import UserError
from mmcamo.support.files import configs_folder
from mmcamo.tasks import task_for_scope
from mmcamo.tasks.resize_steps import OUR_RESIZES

Node = dict[str, Any]  # a part of a config
SIZES = range(16, 8193)
TRAINING_KEYS = ("train_dataloader", "train_cfg", "optim_wrapper", "param_scheduler")


def find_config(path: Path) -> Path:
    """The file itself, or else our config of that name, as mim would find it."""
    if path.is_file():
        return path
    ours = [each for each in configs_folder().rglob("*.py") if path.name in (each.name, each.stem)]
    if not ours:
        names = ", ".join(sorted(each.name for each in configs_folder().glob("*.py")))
        raise UserError(f"there is no config {path}", f"Ours are {names}.")
    return ours[0]


def load_config(path: Path, overrides: dict[str, Any] | None = None) -> Config:
    """The config as the user wrote it, with every part that it names registered."""
    allow_mmcamo_bases()
    path = find_config(path)
    try:
        config = Config.fromfile(path, import_custom_modules=False)
        config.merge_from_dict(overrides or {})
    except Exception as error:  # a config is the user's code, and can raise anything
        problem = f"cannot load the config {path}: {describe_error(error)}"
        raise UserError(problem, "Correct it, or the --cfg-options.") from error
    if not config.get("default_scope") or "model" not in config:
        raise UserError(f"{path} is not an mmseg or mmdet config", "It needs a model and a default_scope.")
    task_for_scope(config.default_scope).register()
    _import_custom_modules(config.get("custom_imports") or {}, path.parent)
    # A stock config may have a variable of this name for its own transforms.
    if config.get("input_size") is not None and input_size(config):
        set_size(config, config.input_size)
    return config


def _import_custom_modules(custom_imports: dict[str, Any], folder: Path) -> None:
    names = custom_imports.get("imports") or []
    for name in [names] if isinstance(names, str) else names:
        try:
            import_user_modules([name], [folder])
        except UserError:
            if not custom_imports.get("allow_failed_imports"):
                raise


def registered_class(node: Node, scope: str, *registries: Registry) -> type | None:
    """The class that a node's `type` names in the first of these mmengine registries to know it."""
    name = node.get("type")
    if not isinstance(name, str):
        return name if isinstance(name, type) else None
    with DefaultScope.overwrite_default_scope(scope):
        for root in registries:
            with root.switch_scope_and_registry(None) as registry:
                if isinstance(part := registry.get(name), type):
                    return part
    return None


def build_part(node: Node, scope: str, registry: Registry, **arguments: Any) -> Any:
    """Build a node as a Runner would, before there is one."""
    with DefaultScope.overwrite_default_scope(scope):
        return registry.build(node, default_args=arguments)


def input_size(config: Config) -> int | None:
    """The side to which testing resizes photos, or None if it does so with other transforms than ours."""
    resizes = nodes_of_type(config.get("test_dataloader"), *OUR_RESIZES)
    return resizes[0]["size"] if resizes else None


def set_size(config: Config, size: int) -> None:
    """Set the `size` of each of our parts, and of any other part whose `size` agreed with theirs.

    Another part's `size` can mean anything, such as the side of a blur's kernel.
    """
    if input_size(config) is None:
        raise UserError("--size needs a config with our transforms", "Set this one's sizes with --cfg-options.")
    if size not in SIZES:
        raise UserError(f"the input size cannot be {size!r}", f"Give a whole number from {SIZES[0]} to {SIZES[-1]}.")
    sized = [node for node in nodes(config) if "type" in node and node.get("size")]
    ours = [node for node in sized if _is_ours(node, config.default_scope)]
    old_sizes = [node["size"] for node in ours]
    for node in sized:
        if node["size"] in old_sizes:
            node["size"] = size
        elif any(node["size"] in ((old, old), [old, old]) for old in old_sizes):
            node["size"] = (size, size)
    if "input_size" in config:
        config.input_size = size


def _is_ours(node: Node, scope: str) -> bool:
    part = registered_class(node, scope, TRANSFORMS, MODELS, DATASETS)
    return part is not None and any(base.__module__.startswith("mmcamo.") for base in part.__mro__)
