"""Write a whole model file, and beside it the config with which mmseg's and mmdet's own tools run it."""

import sys
from pathlib import Path

from mmengine import Config

from mmcamo.engine.planning.configs import TRAINING_KEYS, load_config, set_size
from mmcamo.engine.planning.data import LOADERS, our_datasets
from mmcamo.model import builtin
from mmcamo.model.file import read_model, save_model
from mmcamo.model.names import ModelName, is_built_in
from mmcamo.model.spec import ModelSpec
from mmcamo.stack.config_text import as_text
from mmcamo.support.errors import UserError
from mmcamo.support.files import configs_folder
from mmcamo.support.outputs import OutputFile


def export_with_config(name: ModelName, target: Path) -> list[Path]:
    """Returns the two files."""
    model_file = OutputFile(target, "exported models", [Path(name)])
    config_file = OutputFile(target.with_suffix(".py"), "exported configs")
    saved = read_model(name)
    spec = saved.described()
    if spec.size is None:
        problem = f"{saved.name} is tested without a resize that mmcamo knows, so it cannot write its config"
        raise UserError(problem, "Use the file as it is, with the config.py that its training left.")
    saved.build()  # refuses weights that do not fit

    recipe = builtin.MODELS[str(name)].config if is_built_in(name) else None
    if recipe:
        text = as_text(_config_for(spec, recipe, trains=True))
        # The config fetches no backbone, so training must start from the file. mmengine fills in the folder.
        text += f"load_from = {'{{fileDirname}}/' + target.name!r}\n"
    else:
        text = as_text(_config_for(spec, spec.task.base_config, trains=False))
    with model_file.writing() as scratch:
        save_model(scratch, saved.weights, spec, saved.dataset_meta)
    config_file.write_text(text)
    return [model_file.path, config_file.path]


def _config_for(spec: ModelSpec, recipe: str, trains: bool) -> Config:
    """One of our configs, with this model and its way of preparing photos."""
    assert spec.size is not None
    config = load_config(configs_folder() / recipe)
    set_size(config, spec.size)
    config.model = spec.model
    config.pop("load_from", None)
    # Only the modules that the user has imported for this command: a model file's own list is a stranger's text.
    config.custom_imports = {"imports": [spec.task.package, *(name for name in spec.imports if name in sys.modules)]}
    if not trains:
        config.update(dict.fromkeys(TRAINING_KEYS))

    for key in ("test_pipeline", "tta_pipeline"):
        if key in config:
            config[key], _ = spec.test_pipeline(config[key])
    for loader in LOADERS:
        for dataset in our_datasets(config.get(loader), spec.task):
            dataset.update(spec.task.dataset_settings(spec.classes))
            if loader != "train_dataloader":
                dataset["pipeline"], _ = spec.test_pipeline(dataset["pipeline"])
    return config
