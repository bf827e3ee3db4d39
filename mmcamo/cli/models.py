"""predict, explain, export and convert."""

import argparse
from pathlib import Path

from mmcamo.cli.arguments import Commands, add_command


def add_commands(commands: Commands) -> None:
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
