"""reproduce, benchmark and info."""

import argparse
from pathlib import Path

from mmcamo.cli.arguments import Commands, add_command, add_device, input_size, positive, whole_number
from mmcamo.cli.runs import add_run_options, add_training_options, options_from
from mmcamo.errors import UserError

TABLES = ("dpsnet-1", "dpsnet-2", "dpsnet-points", "dcnet", "dcnet-attention", "dcnet-pcd", "parts")
_MOST_SEEDS = 20


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "reproduce", reproduce)
    parser.add_argument("table", nargs="+", help=f"one of {', '.join(TABLES)}; or configs, for a row each")
    parser.add_argument(
        "--seeds", nargs="+", type=_seed_list, metavar="N", help="train each row with these seeds; one N means 0 to N-1"
    )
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


def _seed_list(text: str) -> list[int]:
    return [whole_number(0)(part) for part in text.split(",")]


def _seeds(arguments: argparse.Namespace) -> list[int]:
    seeds = [seed for part in arguments.seeds or () for seed in part]
    if seeds and arguments.seed is not None:
        raise UserError("--seed and --seeds are both given", "Keep one of them.")
    if len(seeds) == 1 and seeds[0] > _MOST_SEEDS:
        raise UserError(f"--seeds {seeds[0]} would train that many times", f"For one run, pass --seed {seeds[0]}.")
    return list(range(max(seeds[0], 1)) if len(seeds) == 1 else dict.fromkeys(seeds))


def reproduce(arguments: argparse.Namespace) -> None:
    """Train and test the rows of a paper's table, or your own configs, and print them beside the published figures."""
    from mmcamo.console import console, say
    from mmcamo.experiments import reproduce as studies
    from mmcamo.scoring.field_table import FieldTable
    from mmcamo.scoring.published import compare_with_published, published_rows
    from mmcamo.scoring.report import check_report, write_report
    from mmcamo.scoring.results import summaries
    from mmcamo.scoring.statistics import interval_tables

    arguments.config, arguments.work_dir = Path(), arguments.work_dir or Path("work_dirs", "reproduce")
    names, seeds = arguments.table, _seeds(arguments)
    if len(names) == 1 and names[0] in studies.STUDIES:
        study, report = studies.STUDIES[names[0]], arguments.work_dir / names[0]
        published = study.published_rows()
    elif all(name.endswith(".py") for name in names):
        study, report = studies.study_of_configs(names), arguments.work_dir / "report"
        published = published_rows()
    else:
        raise UserError(f"there is no table {' '.join(names)}", f"Name one of {', '.join(TABLES)}, or config files.")
    check_report(report)

    results = studies.reproduce(study, options_from(arguments), seeds)
    if not all(results.values()):  # only the first process holds the scores
        return
    page = write_report(results, report, published, measures=study.measures)
    figures = summaries(results)
    comparison = compare_with_published(figures, published)
    for each in interval_tables(results, measures=study.measures[:1] or ("S", "AP")):
        if each.rows:
            each.show(console)
    if study.measures and not seeds:
        studies.beside_published(study, results).show(console)
    else:
        FieldTable(figures, study.measures, comparison).show(console)
    for note in comparison.notes:
        say(note, "Note")
    say(f"{page}; table.tex, table.md and table.csv are beside it", "Report")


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
