"""The DCNet authors' checkpoint to a model file."""

from pathlib import Path

from mmcamo.data.drawing import COLOURS
from mmcamo.det.dcnet.convert import convert_weights
from mmcamo.engine import configs
from mmcamo.engine.model_file import Description, read_checkpoint, save_model, weights_in
from mmcamo.errors import UserError
from mmcamo.files import configs_folder
from mmcamo.stack.checkpoints import plain


def convert(source: Path, target: Path) -> None:
    if target.exists():
        raise UserError(f"{target} exists already", "Choose another name, or remove it.")
    theirs = weights_in(read_checkpoint(source), source, key="model")
    config = configs.load_config(configs_folder() / "dcnet_r50.py")
    configs.turn_off_downloads(config.model)
    try:
        weights = convert_weights(theirs, configs.build_model("mmdet", config.model).state_dict())
    except UserError as error:
        raise UserError(f"{source}: {error.problem}", error.remedy) from None
    description = Description("mmdet", plain(config.model), configs.input_size(config), ["object"])
    save_model(target, weights, description, {"classes": ("object",), "palette": COLOURS[:1]})
