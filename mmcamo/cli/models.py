"""predict, explain, export and convert."""

import argparse
from pathlib import Path

from mmcamo.cli.arguments import Commands, add_command, add_device, fraction, positive


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "predict", predict)
    parser.add_argument("model", type=Path, help="a model.pth or an ONNX file")
    parser.add_argument("inputs", type=Path, nargs="+", metavar="input", help="photos, videos, or folders of them")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--threshold", type=fraction, default=0.5, metavar="T", help="least probability or score (0.5)")
    parser.add_argument(
        "--precision",
        default="auto",
        metavar="P",
        help="float32, bfloat16 or float16 (default: the fastest native one)",
    )
    parser.add_argument(
        "--tile", type=positive, metavar="N", help="DPS-Net: look at squares of N pixels, for small objects"
    )
    parser.add_argument("--batch-size", type=positive, metavar="N")
    parser.add_argument("--compile", action="store_true", help="run the network through torch.compile")
    add_device(parser)

    parser = add_command(commands, "explain", explain)
    parser.add_argument("model", type=Path)
    parser.add_argument("image", type=Path)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")

    parser = add_command(commands, "export", export)
    parser.add_argument("model", type=Path)
    parser.add_argument("file", type=Path, metavar="FILE.onnx")
    parser.add_argument("--image", type=Path, help="a photo to check it on (default: a generated scene)")

    parser = add_command(commands, "convert", convert)
    parser.add_argument("source", type=Path, help="the authors' checkpoint")
    parser.add_argument("model", type=Path, help="the model.pth to write")


def predict(arguments: argparse.Namespace) -> int:
    """Find objects in photos and videos."""
    from mmcamo.console import complain, say
    from mmcamo.errors import first_few
    from mmcamo.inference.predictor import Predictor
    from mmcamo.inference.survey import Survey
    from mmcamo.nn.precision import describe_device

    settings = {
        name: getattr(arguments, name) for name in ("device", "precision", "threshold", "tile", "batch_size", "compile")
    }
    predictor = Predictor(arguments.model, **settings)
    say(describe_device(predictor.backend.device, predictor.backend.dtype), "Device")
    tally = Survey(predictor, arguments.out).run(arguments.inputs)
    if tally.passed_over:
        say(
            f"{len(tally.passed_over)} files are not of a known photo or video format: {first_few(tally.passed_over)}",
            "Note",
        )
    looked_at = " and ".join(
        f"{count} {what}" for count, what in ((tally.photos, "photos"), (tally.frames, "frames")) if count
    )
    say(f"something in {tally.with_objects} of {looked_at or 'no photos'}", "Found")
    say(f"{arguments.out}; results.csv has a row for each", "Saved")
    for _, error in tally.failures:
        complain(error)
    return int(bool(tally.failures))


def explain(arguments: argparse.Namespace) -> None:
    """Draw what a model's parts do with one photo."""
    from mmcamo.console import say
    from mmcamo.inference import explain as explainer

    paths = explainer.explain(arguments.model, arguments.image, arguments.out)
    say(f"{', '.join(path.name for path in paths)} in {arguments.out}", "Saved")


def export(arguments: argparse.Namespace) -> None:
    """Write a model as an ONNX file, checked against PyTorch."""
    from mmcamo.console import say
    from mmcamo.inference import export as exporter

    say(exporter.export(arguments.model, arguments.file, arguments.image), "Checked")
    say(str(arguments.file), "Saved")


def convert(arguments: argparse.Namespace) -> None:
    """Turn the DCNet authors' checkpoint into a model.pth."""
    from mmcamo.console import say
    from mmcamo.engine import conversion

    conversion.convert(arguments.source, arguments.model)
    say(str(arguments.model), "Saved")
