"""evaluate, which needs neither PyTorch nor OpenMMLab."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from mmcamo.cli.arguments import Commands, add_command, add_reading, positive, whole_number

if TYPE_CHECKING:
    from mmcamo.data.sets import DatasetOptions


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "evaluate", evaluate)
    parser.add_argument("pred", type=Path, help="maps or COCO results: one folder or file, <set>/ or <method>/<set>/")
    parser.add_argument("gt", type=Path, help="a folder of masks, a dataset in any known layout, or a COCO file")
    for form in ("json", "csv", "markdown", "latex"):
        parser.add_argument(f"--{form}", type=Path, metavar="FILE", help=f"save the scores as {form}")
    parser.add_argument("--report", type=Path, metavar="DIR", help="write all tables, the curves and an HTML report")
    parser.add_argument("--intervals", action="store_true", help="print 95%% intervals and paired differences")
    parser.add_argument("--published", action="store_true", help="add the papers' rows for whole benchmarks")
    parser.add_argument("--seed", type=whole_number(0), default=0, metavar="N", help="of the bootstrap")
    parser.add_argument("--jobs", type=positive, metavar="N", help="default: all cores")
    add_reading(parser)


def _reading(arguments: argparse.Namespace) -> "DatasetOptions":
    from mmcamo.data.sets import DatasetOptions

    return DatasetOptions(arguments.object_is, bool(arguments.non_camouflaged), bool(arguments.instances_from_parts))


def evaluate(arguments: argparse.Namespace) -> None:
    """Score saved maps or COCO results of any method."""
    from mmcamo.console import console, say
    from mmcamo.files import write_json, write_text
    from mmcamo.scoring import evaluate as evaluator
    from mmcamo.scoring.results import as_json, summaries
    from mmcamo.scoring.statistics import interval_tables
    from mmcamo.scoring.tables import summary_table

    results, notes = evaluator.evaluate(arguments.pred, arguments.gt, _reading(arguments), arguments.jobs)
    table = summary_table(summaries(results), arguments.published)
    table.show(console)
    for each in interval_tables(results, arguments.seed) if arguments.intervals else ():
        if each.rows:
            each.show(console)
    for note in notes:
        say(note, "Note")
    if arguments.json:
        write_json(arguments.json, as_json(results))
    for path, text in (
        (arguments.csv, table.csv),
        (arguments.markdown, table.markdown),
        (arguments.latex, table.latex),
    ):
        if path:
            write_text(path, text())
    if arguments.report:
        from mmcamo.scoring.report import write_report

        say(str(write_report(results, arguments.report, arguments.published, arguments.seed)), "Report")
