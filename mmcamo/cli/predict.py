"""predict and outline."""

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
