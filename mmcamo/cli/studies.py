"""reproduce."""

import argparse
from pathlib import Path

from mmcamo.cli.arguments import Commands, add_command, whole_number
from mmcamo.cli.runs import add_run_options, add_training_options, options_from
from mmcamo.support.errors import UserError

TABLES = (
    "dpsnet-1",
    "dpsnet-2",
    "dpsnet-points",
    "dcnet",
    "dcnet-attention",
    "dcnet-pcd",
    "dpsnet-2-laptop",
    "dcnet-laptop",
    "parts",
)
_MOST_SEEDS = 20


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "reproduce", reproduce)
    parser.add_argument("table", nargs="+", help=f"one of {', '.join(TABLES)}; or configs, for a row each")
    parser.add_argument(
        "--seeds", nargs="+", type=_seed_list, metavar="N", help="train each row with these seeds; one N means 0 to N-1"
    )
    add_run_options(parser)
    add_training_options(parser)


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
    from mmcamo.scoring.measures.statistics import interval_tables
    from mmcamo.scoring.reports.field_table import FieldTable
    from mmcamo.scoring.reports.published import compare_with_published, published_rows
    from mmcamo.scoring.reports.report import check_report, write_report
    from mmcamo.scoring.summaries import summaries
    from mmcamo.studies import reproduce as studies
    from mmcamo.support.console import console, say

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
