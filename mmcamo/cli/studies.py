"""reproduce, benchmark and info."""

import argparse
from pathlib import Path

from mmcamo.cli.arguments import Commands, add_command, add_device, input_size, positive
from mmcamo.cli.runs import add_run_options, add_training_options, options_from

TABLES = ("dpsnet-1", "dpsnet-2", "dpsnet-points", "dcnet", "dcnet-attention", "dcnet-pcd", "parts")


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "reproduce", reproduce)
    parser.add_argument("table", choices=TABLES)
    add_run_options(parser)
    add_training_options(parser)

    parser = add_command(commands, "benchmark", benchmark)
    parser.add_argument("configs", type=Path, nargs="*", metavar="config", help="default: ours, with every comparison")
    parser.add_argument(
        "--compare", nargs="*", metavar="JOB", help="the comparisons to run; docs/performance.md lists them"
    )
    parser.add_argument("--data", type=Path, metavar="ROOT", help="photos with masks (default: generated scenes)")
    parser.add_argument("--size", type=input_size, metavar="N", help="the configs' input size")
    parser.add_argument("--repeats", type=positive, default=5, metavar="N")
    parser.add_argument("--compile", action="store_true", help="predict through torch.compile")
    parser.add_argument("--json", type=Path, metavar="FILE")
    add_device(parser)

    add_command(commands, "info", info)


def reproduce(arguments: argparse.Namespace) -> None:
    """Train and test the rows of a paper's table, and print them beside the published figures."""
    from mmcamo.console import console, say
    from mmcamo.experiments import reproduce as studies
    from mmcamo.scoring.report import write_report
    from mmcamo.scoring.statistics import interval_tables

    arguments.config, arguments.work_dir = Path(), arguments.work_dir or Path("work_dirs", "reproduce")
    study = studies.STUDIES[arguments.table]
    results = studies.reproduce(study, options_from(arguments))
    if not all(results.values()):  # only the first process holds the scores
        return
    table, partial = studies.beside_published(study, results)
    for each in (*interval_tables(results, measures=study.measures[:1]), table):
        each.show(console)
    for name in partial:
        say(f"{name} is not the whole benchmark, so our figures on it do not compare with the published ones", "Note")
    say(str(write_report(results, arguments.work_dir / arguments.table)), "Report")


def benchmark(arguments: argparse.Namespace) -> None:
    """Measure speed, memory, parameters and FLOPs, beside the baselines."""
    from mmcamo.benchmark import run
    from mmcamo.console import console, say
    from mmcamo.files import write_json

    settings = {name: getattr(arguments, name) for name in ("repeats", "data", "compile")}
    results = run.run_benchmark(arguments.configs, arguments.compare, arguments.size, arguments.device, **settings)
    say(f"{results['device']}; {results['platform']}", "Device")
    for table in run.tables(results):
        table.show(console)
    if arguments.json:
        write_json(arguments.json, results)


def info(arguments: argparse.Namespace) -> None:
    """Say which versions, device and sampling path are in use."""
    import platform
    from importlib import import_module

    from mmcamo.console import say
    from mmcamo.files import configs_folder
    from mmcamo.nn.precision import choose_device, choose_precision, describe_device
    from mmcamo.nn.sampling import sampling_path
    from mmcamo.stack.compiled_ops import has_compiled_ops

    say(platform.python_version(), "Python")
    for package in ("mmcamo", "torch", "timm", "mmengine", "mmcv", "mmseg", "mmdet"):
        try:
            say(import_module(package).__version__, package)
        except (ImportError, AssertionError) as error:  # mmseg and mmdet assert their mmcv's version
            say(f"not usable: {error}", package)
    device = choose_device(None)
    say(describe_device(device, choose_precision("auto", device)) + " for predicting", "Device")
    say("compiled" if has_compiled_ops() else "not compiled", "mmcv ops")
    say(sampling_path(device), "Sampling")
    say(str(configs_folder()), "Configs")
