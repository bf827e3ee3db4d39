"""evaluate and figure, which need neither PyTorch nor OpenMMLab."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mmcamo.cli.arguments import Commands, add_command, add_reading, dataset_options, fraction, positive, whole_number
from mmcamo.scoring.measures.names import AP_MEASURES, MEASURES
from mmcamo.support.errors import UserError, counted

if TYPE_CHECKING:
    from mmcamo.scoring.reports.tables import Savable
    from mmcamo.support.outputs import OutputFile

_FORMS = ("json", "csv", "markdown", "latex")
_MOST_ROWS = 40


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "evaluate", evaluate)
    _add_inputs(parser, "a folder of masks, a dataset, a COCO file, or the marks that review.html saved")
    for form in _FORMS:
        parser.add_argument(f"--{form}", type=Path, metavar="FILE", help=f"save the scores as {form}")
    parser.add_argument(
        "--table",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="save the papers' table, methods down and sets across, as .tex, .md or .csv; may be repeated",
    )
    parser.add_argument("--curves", type=Path, metavar="FILE", help="save the curves as .pdf, .svg or .png")
    parser.add_argument("--report", type=Path, metavar="DIR", help="write all tables, the curves and an HTML report")
    parser.add_argument(
        "--measures", nargs="+", choices=(*MEASURES, *AP_MEASURES), metavar="M", help="to show, such as S wF MAE"
    )
    parser.add_argument("--intervals", action="store_true", help="print 95%% intervals and paired differences")
    parser.add_argument("--published", action="store_true", help="add the published rows for the benchmarks")
    parser.add_argument(
        "--published-rows", type=Path, action="append", default=[], metavar="CSV", help="add these published rows too"
    )
    parser.add_argument("--recall", type=fraction, metavar="R", help="with marks: the wanted recall (default: 0.95)")
    parser.add_argument("--seed", type=whole_number(0), default=0, metavar="N", help="of the bootstrap")
    add_reading(parser)

    parser = add_command(commands, "figure", figure)
    _add_inputs(parser, "a folder of masks, a dataset or a COCO file")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="a .pdf, .svg, .png or .jpg")
    rows = parser.add_mutually_exclusive_group()
    rows.add_argument("--names", nargs="+", metavar="NAME", help="the images (default: where the methods differ most)")
    rows.add_argument("--rows", type=whole_number(1, _MOST_ROWS), default=6, metavar="N", help="how many (default: 6)")
    parser.add_argument("--methods", nargs="+", metavar="NAME", help="the columns, in this order (default: all)")
    add_reading(parser)


def _add_inputs(parser: argparse.ArgumentParser, truth: str) -> None:
    parser.add_argument("pred", type=Path, help="maps or COCO results: one folder or file, <set>/ or <method>/<set>/")
    parser.add_argument("gt", type=Path, nargs="?", help=f"{truth}; not needed with --labels")
    parser.add_argument("--one-class", action="store_true", help="score instances whatever their classes")
    parser.add_argument("--jobs", type=positive, metavar="N", help="default: all cores")


def _truth(arguments: argparse.Namespace) -> Path:
    if arguments.gt is None and not arguments.labels:
        raise UserError("the truth is not named", "Give it after the predictions, or with --labels.")
    return arguments.gt or Path("data")


def evaluate(arguments: argparse.Namespace) -> None:
    """Score saved maps or COCO results of any method, or a survey against its marks."""
    from mmcamo.support.parallel import using_cores

    with using_cores(arguments.jobs):
        _evaluate(arguments)


def _evaluate(arguments: argparse.Namespace) -> None:
    from mmcamo.scoring.evaluate import pair_with_truth
    from mmcamo.scoring.measures.statistics import interval_tables
    from mmcamo.scoring.reports.field_table import FieldTable
    from mmcamo.scoring.reports.published import compare_with_published, published_rows
    from mmcamo.scoring.reports.tables import summary_table, table_text
    from mmcamo.scoring.summaries import as_json, summaries
    from mmcamo.support.console import console, say

    if _truth(arguments).suffix.lower() == ".csv":
        _evaluate_marks(arguments)
        return
    if arguments.recall is not None:
        raise UserError("--recall needs yes and no marks", "Give the CSV that review.html saved as the truth.")
    evaluation = pair_with_truth(arguments.pred, _truth(arguments), dataset_options(arguments))
    measures = [*dict.fromkeys(arguments.measures or ())]
    known = AP_MEASURES if evaluation.instances else MEASURES
    if wrong := [measure for measure in measures if measure not in known]:
        raise UserError(f"these predictions have no measure {wrong[0]}", f"Choose from {' '.join(known)}.")
    published = published_rows(arguments.published_rows) if arguments.published or arguments.published_rows else []
    files = _output_files(arguments, [*evaluation.inputs(), *arguments.published_rows])

    results = evaluation.score(arguments.one_class)
    figures = summaries(results)
    comparison = compare_with_published(figures, published)
    table, field_table = summary_table(figures, comparison, measures), FieldTable(figures, measures, comparison)
    is_comparison = len(results) > 1 or bool(comparison.rows)
    summary_table(figures, measures=measures).show(console)
    if is_comparison:
        field_table.show(console)
    if arguments.intervals:
        for each in interval_tables(results, arguments.seed, measures):
            if each.rows:
                each.show(console)
    for note in dict.fromkeys([*evaluation.notes, *field_table.notes, *comparison.notes]):
        say(note, "Note")

    _save(arguments, files, as_json(results), table, field_table if is_comparison else table)
    for path in arguments.table:
        files[path].write_text(table_text(field_table, path.suffix))
    if arguments.curves:
        from mmcamo.scoring.reports.curves import draw_curves

        files[arguments.curves].write_bytes(draw_curves(results, arguments.curves.suffix))
    if files:
        say(", ".join(map(str, files)), "Saved")
    if arguments.report:
        from mmcamo.scoring.reports.report import write_report

        say(str(write_report(results, arguments.report, published, arguments.seed, measures)), "Report")


def _evaluate_marks(arguments: argparse.Namespace) -> None:
    from mmcamo.support.console import console, say
    from mmcamo.survey.trust import marks_table, score_marks

    for name in ("table", "curves", "report", "measures", "published", "published_rows"):
        if getattr(arguments, name):
            raise UserError(f"--{name.replace('_', '-')} needs masks as the truth", "Leave it out with marks.")
    files = _output_files(arguments, [arguments.pred, arguments.gt])
    wanted = 0.95 if arguments.recall is None else arguments.recall
    figures, notes = score_marks(arguments.pred, arguments.gt, wanted)
    table = marks_table(figures)
    table.show(console)
    if figures["threshold"] is not None:
        photos = counted(figures["photos_at_threshold"], "photo")
        say(f"For a recall of {wanted:g}, look at scores down to the threshold {figures['threshold']:g}: {photos}.")
    for note in notes:
        say(note, "Note")
    _save(arguments, files, figures, table, table)


def _output_files(arguments: argparse.Namespace, inputs: Sequence[Path]) -> dict[Path, "OutputFile"]:
    """Refuses, before the work, whatever may not be written."""
    from mmcamo.scoring.reports.tables import TABLE_SUFFIXES
    from mmcamo.support.outputs import OutputFile

    for path in arguments.table:
        if path.suffix.lower() not in TABLE_SUFFIXES:
            raise UserError(f"cannot save a table as {path}", "End its name in .tex, .md or .csv.")
    if arguments.curves:
        from mmcamo.scoring.reports.curves import check_figure_name

        check_figure_name(arguments.curves)
    if arguments.report:
        from mmcamo.scoring.reports.report import check_report

        check_report(arguments.report, inputs)
    paths = [
        path for path in (*(getattr(arguments, form) for form in _FORMS), *arguments.table, arguments.curves) if path
    ]
    places = [path.resolve() for path in paths]
    if twice := [path for path in paths if places.count(path.resolve()) > 1]:
        raise UserError(f"two options name {twice[0]}", "Give each a file of its own.")
    return {path: OutputFile(path, "scores", inputs) for path in paths}


def _save(
    arguments: argparse.Namespace, files: dict[Path, "OutputFile"], content: object, rows: "Savable", page: "Savable"
) -> None:
    """`content` and `rows` are for programs, and `page` for readers."""
    if arguments.json:
        files[arguments.json].write_json(content)
    for path, text in ((arguments.csv, rows.csv), (arguments.markdown, page.markdown), (arguments.latex, page.latex)):
        if path:
            files[path].write_text(text())


def figure(arguments: argparse.Namespace) -> None:
    """Draw photo, truth and each method side by side."""
    from mmcamo.support.parallel import using_cores

    with using_cores(arguments.jobs):
        _figure(arguments)


def _figure(arguments: argparse.Namespace) -> None:
    from mmcamo.scoring.evaluate import pair_with_truth
    from mmcamo.scoring.reports import side_by_side
    from mmcamo.scoring.reports.curves import check_figure_name
    from mmcamo.support.console import say
    from mmcamo.support.outputs import OutputFile

    check_figure_name(arguments.out)
    if len(arguments.names or ()) > _MOST_ROWS:
        raise UserError(f"a figure has at most {_MOST_ROWS} rows", "Name fewer images.")
    evaluation = pair_with_truth(arguments.pred, _truth(arguments), dataset_options(arguments))
    file = OutputFile(arguments.out, "figures", evaluation.inputs())
    evaluation = side_by_side.first_seeds(evaluation, arguments.methods)
    if arguments.names:
        chosen = side_by_side.named_images(evaluation, arguments.names)
        results = side_by_side.only(evaluation, chosen).score(arguments.one_class)
    else:
        results = evaluation.score(arguments.one_class)
        chosen = side_by_side.most_different(results, arguments.rows)
    file.write_bytes(side_by_side.draw_side_by_side(results, chosen, arguments.out.suffix))
    for note in dict.fromkeys(evaluation.notes):
        say(note, "Note")
    say(" ".join(f"{choice.set_name}/{choice.image}" for choice in chosen), "Rows")
    say(str(arguments.out), "Saved")
