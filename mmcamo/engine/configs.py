"""Load a config, and apply options everywhere it needs them."""

import copy
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from mmengine import Config, ConfigDict
from mmengine.registry import DefaultScope

from mmcamo.data.sets import DatasetOptions
from mmcamo.engine.options import Options
from mmcamo.errors import UserError
from mmcamo.files import configs_folder
from mmcamo.stack.config_scope import allow_mmcamo_bases

PACKAGES = {"mmseg": "mmcamo.seg", "mmdet": "mmcamo.det"}
LOADERS = ("train_dataloader", "val_dataloader", "test_dataloader")
DATASET_TYPES = ("CamoDataset", "CamoInstanceDataset")
_TEST_RESIZES = ("ResizePhoto", "FitPhoto")
_SIZED = (*_TEST_RESIZES, "LoadPhoto", "ScaleCropPad", "ViTPyramid")
TIMM_TYPES = ("TimmBackbone", "ViTPyramid")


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
    allow_mmcamo_bases()
    path = find_config(path)
    try:
        config = Config.fromfile(path)
        config.merge_from_dict(overrides or {})
    except (OSError, SyntaxError, NameError, KeyError, TypeError) as error:
        raise UserError(f"cannot load the config {path}: {error}", "Mend it, or the --cfg-options.") from None
    if config.get("default_scope") not in PACKAGES or "model" not in config:
        raise UserError(f"{path} is not an mmseg or mmdet config", "It needs a model and a default_scope.")
    import_module(PACKAGES[config.default_scope])
    return config


def build_model(scope: str, model: dict[str, Any]) -> Any:
    """Build under the model's own scope, whichever one the process was in."""
    import_module(PACKAGES[scope])
    with DefaultScope.overwrite_default_scope(scope):
        return import_module(f"{scope}.registry").MODELS.build(ConfigDict(copy.deepcopy(model)))


def nodes(tree: Any) -> Iterator[dict[str, Any]]:
    """Every dict in a nest of dicts and lists."""
    tree = tree._cfg_dict if isinstance(tree, Config) else tree
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    if isinstance(tree, list | tuple):
        for item in tree:
            yield from nodes(item)


def unscoped_type(node: dict[str, Any]) -> str:
    return str(node.get("type")).rpartition(".")[2]


def nodes_of_type(tree: Any, *types: str) -> list[dict[str, Any]]:
    return [node for node in nodes(tree) if unscoped_type(node) in types]


def our_dataset(config: Config, loader: str) -> ConfigDict | None:
    dataset = (config.get(loader) or {}).get("dataset", {})
    return dataset if dataset.get("type") in DATASET_TYPES else None


def data_source(dataset: ConfigDict) -> tuple[Path, DatasetOptions, bool]:
    """Where a dataset of ours lies, how to read it, and whether instances are wanted."""
    flags = (bool(dataset.get(key)) for key in ("non_camouflaged", "instances_from_parts"))
    reading = DatasetOptions(dataset.get("object_is"), *flags)
    return Path(dataset.get("data_root", "data")), reading, dataset.type == "CamoInstanceDataset"


def apply_options(config: Config, options: Options) -> None:
    config.work_dir = str(options.work_dir or config.get("work_dir") or Path("work_dirs", Path(config.filename).stem))
    config.launcher = options.launcher
    about_data = {
        "data_root": options.data and str(options.data),
        "object_is": options.object_is,
        "non_camouflaged": options.non_camouflaged,
        "instances_from_parts": options.instances_from_parts,
    }
    if given := {key: value for key, value in about_data.items() if value is not None}:
        datasets = nodes_of_type(config, *DATASET_TYPES)
        if not datasets:
            raise UserError(
                "--data needs a config with one of our datasets", "Set this one's paths with --cfg-options."
            )
        for dataset in datasets:
            dataset.update(given)
    if options.size:
        set_size(config, options.size)
    if options.seed is not None:
        config.randomness = {**config.get("randomness", {}), "seed": options.seed}
    if not options.pretrained:
        turn_off_downloads(config.model)


def set_size(config: Config, size: int) -> None:
    if input_size(config) is None:
        raise UserError("--size needs a config with our transforms", "Set this one's sizes with --cfg-options.")
    for node in nodes_of_type(config, *_SIZED):
        if node.get("size"):
            node["size"] = size


def input_size(config: Config) -> int | None:
    resizes = nodes_of_type(config.get("test_dataloader"), *_TEST_RESIZES)
    return resizes[0]["size"] if resizes else None


def set_classes(config: Config, classes: list[str]) -> None:
    for dataset in nodes_of_type(config, "CamoInstanceDataset"):
        dataset["classes"] = list(classes)


def fit_detector(model: ConfigDict, classes: int, prototypes: int) -> None:
    """Size a DCNet or a stock Mask2Former."""
    head = model.panoptic_head
    head.update(num_things_classes=classes, num_queries=prototypes)
    if "loss_cls" in head:
        head.loss_cls.class_weight = [1.0] * classes + [head.loss_cls.class_weight[-1]]
        model.panoptic_fusion_head.num_things_classes = classes
        model.test_cfg.max_per_image = prototypes


def turn_off_downloads(model: dict[str, Any]) -> None:
    for node in nodes(model):
        if unscoped_type(node) in TIMM_TYPES:
            node["pretrained"] = False
        elif node.get("pretrained"):
            node["pretrained"] = None
        if nodes_of_type(node.get("init_cfg"), "Pretrained", "Pretrained_Part"):
            node["init_cfg"] = None


def as_text(config: Config) -> str:
    # mmengine expands {{…}} before it parses a config, also inside a class name from a user's data.
    return str(config.pretty_text).replace("{{", r"{\x7b")
