"""explain, export, convert, benchmark and info."""

import argparse
from pathlib import Path

from mmcamo.cli.arguments import Commands, add_command, add_device, add_range, dataset_options, input_size, positive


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
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="FILE.onnx, or FILE.pth for mmseg's and mmdet's own tools"
    )
    parser.add_argument("--image", type=Path, help="a photo to check an ONNX file on (default: a generated scene)")

    parser = add_command(commands, "convert", convert)
    parser.add_argument("source", type=Path, help="the authors' checkpoint")
    parser.add_argument("model", type=Path, help="the model.pth to write")

    parser = add_command(commands, "benchmark", benchmark)
    parser.add_argument("configs", type=Path, nargs="*", metavar="config", help="default: ours, and all else too")
    parser.add_argument("--interfaces", action="store_true", help="time the built-in models through every interface")
    parser.add_argument(
        "--compare", nargs="*", metavar="JOB", help="the comparisons to run; docs/performance.md lists them"
    )
    parser.add_argument("--data", type=Path, metavar="ROOT", help="photos with masks (default: generated scenes)")
    parser.add_argument("--card", type=Path, metavar="DIR", help="a camera's photos (default: generated from --data)")
    parser.add_argument("--size", type=input_size, metavar="N", help="the configs' input size")
    parser.add_argument("--repeats", type=positive, default=5, metavar="N")
    parser.add_argument("--compile", action="store_true", help="predict through torch.compile")
    parser.add_argument("--json", type=Path, metavar="FILE")
    add_device(parser)

    parser = add_command(commands, "info", info)
    parser.add_argument("model", nargs="?", help="a model file, an exported file, or the name of a built-in model")


def explain(arguments: argparse.Namespace) -> None:
    """Draw what a model's parts do with one photo."""
    from mmcamo.inference import explain as explainer
    from mmcamo.model.parts import import_parts
    from mmcamo.support.console import say

    import_parts(arguments.imports)
    paths = explainer.explain(arguments.model, arguments.image, arguments.out, dataset_options(arguments).range)
    say(f"{', '.join(path.name for path in paths)} in {arguments.out}", "Saved")


def export(arguments: argparse.Namespace) -> None:
    """Write a model as an ONNX file, checked against PyTorch, or as a whole model file with its config."""
    from mmcamo.model.parts import import_parts
    from mmcamo.support.console import say

    import_parts(arguments.imports)
    if arguments.file.suffix.lower() == ".pth":
        from mmcamo.engine.openmmlab_export import export_with_config

        say(" and ".join(map(str, export_with_config(arguments.model, arguments.file))), "Saved")
    else:
        from mmcamo.inference import export as exporter

        say(exporter.export(arguments.model, arguments.file, arguments.image), "Checked")
        say(str(arguments.file), "Saved")


def convert(arguments: argparse.Namespace) -> None:
    """Turn the DCNet authors' checkpoint into a model.pth."""
    from mmcamo.model import conversion
    from mmcamo.support.console import say

    conversion.convert(arguments.source, arguments.model)
    say(str(arguments.model), "Saved")


def benchmark(arguments: argparse.Namespace) -> None:
    """Measure speed, memory, parameters and FLOPs, beside the baselines."""
    from mmcamo.studies.benchmark import run
    from mmcamo.support.console import console, say
    from mmcamo.support.outputs import OutputFile

    output = OutputFile(arguments.json, "benchmarks", arguments.configs) if arguments.json else None
    settings = {name: getattr(arguments, name) for name in ("interfaces", "repeats", "data", "card", "compile")}
    results = run.run_benchmark(arguments.configs, arguments.compare, arguments.size, arguments.device, **settings)
    say(f"{results['device']}; {results['platform']}", "Device")
    for table in run.tables(results):
        table.show(console)
    if output:
        output.write_json(results)


def info(arguments: argparse.Namespace) -> None:
    """Say what a model is and what it was trained on; with no model, list the built-in ones and the versions."""
    if arguments.model:
        _say_model(arguments.model)
    else:
        _say_environment()
        _say_built_in_models()


def _say_built_in_models() -> None:
    from mmcamo.model.builtin import MODELS, TERMS
    from mmcamo.scoring.reports.tables import Cell, Table
    from mmcamo.support.console import console

    table = Table(f"Built-in models ({TERMS})", ["Name", "Good for", "Cost"], 3)
    table.rows += [[Cell(name), Cell(model.good_for), Cell(model.cost)] for name, model in MODELS.items()]
    table.show(console)


def _say_model(name: str) -> None:
    from mmcamo.inference.backends import export_format
    from mmcamo.model.card import describe
    from mmcamo.model.file import read_spec
    from mmcamo.scoring.reports.tables import one_line
    from mmcamo.support.console import say

    exported = export_format(name)
    spec = exported.load(Path(name), "cpu").spec if exported else read_spec(name)
    sections = describe(spec)
    width = max(len(label) for rows in sections.values() for label in rows)
    for title, rows in sections.items():
        say(title)
        for label, text in rows.items():
            say(one_line(f"  {label:<{width}}  {text}"))


def _say_environment() -> None:
    import platform
    from importlib import import_module

    from mmcamo.nn.precision import choose_device, choose_precision, describe_device
    from mmcamo.nn.sampling import sampling_path
    from mmcamo.stack.compiled_ops import has_compiled_ops
    from mmcamo.stack.processors import cpu_gains_from_int8
    from mmcamo.support.console import say
    from mmcamo.support.files import configs_folder

    say(platform.python_version(), "Python")
    for package in ("mmcamo", "torch", "timm", "mmengine", "mmcv", "mmseg", "mmdet"):
        try:
            say(import_module(package).__version__, package)
        except (ImportError, AssertionError) as error:  # mmseg and mmdet assert their mmcv's version
            say(f"not usable: {error}", package)
    device = choose_device(None)
    in_int8 = ", and int8 for the built-in models" if device.type == "cpu" and cpu_gains_from_int8() else ""
    say(f"{describe_device(device, choose_precision('auto', device))} for predicting{in_int8}", "Device")
    say("compiled" if has_compiled_ops() else "not compiled", "mmcv ops")
    say(sampling_path(device), "Sampling")
    say(str(configs_folder()), "Configs")
