"""Train, test and predict on generated scenes, through the same code as on real ones."""

from dataclasses import replace
from itertools import count
from pathlib import Path

from mmcamo.data.images.drawing import sheet
from mmcamo.data.images.photos import encode_picture, read_image
from mmcamo.data.scenes import write_scenes
from mmcamo.engine import testing, training
from mmcamo.engine.planning.options import Options
from mmcamo.inference.predictor import Predictor
from mmcamo.scoring.reports.tables import summary_table
from mmcamo.support.console import console, say
from mmcamo.support.errors import UserError
from mmcamo.support.files import configs_folder
from mmcamo.support.outputs import Outputs
from mmcamo.survey.run import Survey


def run_demo(folder: Path | None) -> None:
    names = (Path("work_dirs", "demo" if number == 1 else f"demo-{number}") for number in count(1))
    folder = folder or next(name for name in names if not name.exists())
    if folder.is_dir() and any(folder.iterdir()):
        raise UserError(f"{folder} is not empty", "Choose another folder with --work-dir.")
    with Outputs(folder, "demo pictures").claimed() as outputs:
        _fill(folder, outputs)


def _fill(folder: Path, outputs: Outputs) -> None:
    say(f"camouflage scenes generated in {folder / 'data'}; none is a photo", "Demo")
    write_scenes(folder / "data", train=240, test=24, size=192)

    # Smaller still than dpsnet_r18.py, and from random weights, so that it needs no network.
    smaller = {"model.decode_head.channels": 32, "model.decode_head.patches": 6, "optim_wrapper.optimizer.lr": 3e-3}
    options = Options(configs_folder() / "dpsnet_r18.py", folder, folder / "data", size=128, cfg_options=smaller)
    model = training.train(replace(options, steps=200, batch_size=6, pretrained=False))
    metrics, _ = testing.test(replace(options, checkpoint=model, show_dir=folder / "pictures"))
    summary_table({"demo": metrics}).show(console)
    Survey(Predictor(model), folder / "predictions").run([folder / "data" / "test" / "generated" / "images"])

    pictures = sorted((folder / "pictures" / "generated").glob("*.jpg"))[:4]
    overview = sheet([("", read_image(path)) for path in pictures], 2)
    outputs.write_bytes(folder / "demo.png", encode_picture(overview, ".png"))
    say(f"{folder / 'demo.png'}: photo, truth and prediction. More are in {folder / 'pictures'}", "Look at")
    say(f"{folder / 'predictions'}: what `mmcamo predict` writes", "Look at")
