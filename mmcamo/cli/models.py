"""explain, export and convert."""

import argparse
from pathlib import Path

from mmcamo.cli.arguments import Commands, add_command, add_range, dataset_options


def add_model(parser: argparse.ArgumentParser) -> None:
    """The arguments of a command that takes a model and no config."""
    parser.add_argument("model", help="a model file, or the name of a built-in model")
    parser.add_argument(
        "--import",
        dest="imports",
        action="append",
        default=[],
        metavar="MODULE",
        help="a module or a Python file that registers your own parts; may be repeated",
    )


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "explain", explain)
    add_model(parser)
    parser.add_argument("image", type=Path)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    add_range(parser)

    parser = add_command(commands, "export", export)
    add_model(parser)
    parser.add_argument("file", type=Path, metavar="FILE.onnx")
    parser.add_argument("--image", type=Path, help="a photo to check it on (default: a generated scene)")

    parser = add_command(commands, "convert", convert)
    parser.add_argument("source", type=Path, help="the authors' checkpoint")
    parser.add_argument("model", type=Path, help="the model.pth to write")


def explain(arguments: argparse.Namespace) -> None:
    """Draw what a model's parts do with one photo."""
    from mmcamo.console import say
    from mmcamo.inference import explain as explainer
    from mmcamo.model.parts import import_parts

    import_parts(arguments.imports)
    paths = explainer.explain(arguments.model, arguments.image, arguments.out, dataset_options(arguments).range)
    say(f"{', '.join(path.name for path in paths)} in {arguments.out}", "Saved")


def export(arguments: argparse.Namespace) -> None:
    """Write a model as an ONNX file, checked against PyTorch."""
    from mmcamo.console import say
    from mmcamo.inference import export as exporter
    from mmcamo.model.parts import import_parts

    import_parts(arguments.imports)
    say(exporter.export(arguments.model, arguments.file, arguments.image), "Checked")
    say(str(arguments.file), "Saved")


def convert(arguments: argparse.Namespace) -> None:
    """Turn the DCNet authors' checkpoint into a model.pth."""
    from mmcamo.console import say
    from mmcamo.model import conversion

    conversion.convert(arguments.source, arguments.model)
    say(str(arguments.model), "Saved")
