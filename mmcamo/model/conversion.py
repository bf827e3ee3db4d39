"""The DCNet authors' checkpoint to a model file."""

from pathlib import Path

from mmengine import Config

from mmcamo.det.dcnet.convert import convert_weights
from mmcamo.model.file import read_checkpoint, save_model, weights_in
from mmcamo.model.spec import ModelSpec
from mmcamo.support.errors import UserError
from mmcamo.support.files import configs_folder
from mmcamo.support.outputs import OutputFile


def convert(source: Path, target: Path) -> None:
    output = OutputFile(target, "converted models", inputs=[source])
    theirs = weights_in(read_checkpoint(source), source, key="model")
    config = Config.fromfile(configs_folder() / "dcnet_r50.py")
    spec = ModelSpec.from_config(config, ["object"], training={"converted from": source.name}, name="dcnet_r50")
    try:
        weights = convert_weights(theirs, spec.task.build(spec.model).state_dict())
    except UserError as error:
        raise UserError(f"{source}: {error.problem}", error.remedy) from None
    with output.writing() as scratch:
        save_model(scratch, weights, spec)
