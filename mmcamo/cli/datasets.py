"""check and evaluate, which need neither PyTorch nor OpenMMLab."""

import argparse
from pathlib import Path

from mmcamo.cli.arguments import Commands, add_command, add_reading, dataset_options, positive, whole_number

_MOST_LISTED = 20


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "check", check)
    parser.add_argument("root", type=Path, help="a dataset in any known layout")
    parser.add_argument("--json", type=Path, metavar="FILE", help="save the findings, with every file name")
    parser.add_argument("--sheet", type=Path, metavar="FILE", help="save a contact sheet of overlays, as .jpg or .png")
    parser.add_argument("--instances", action="store_true", help="check it as DCNet would read it")
    add_reading(parser)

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


def check(arguments: argparse.Namespace) -> int:
    """Say what a dataset holds and what is wrong with it."""
    from mmcamo.console import complain, say
    from mmcamo.data import check as checker
    from mmcamo.data.images import write_picture
    from mmcamo.files import write_json

    instances = arguments.instances or bool(arguments.instances_from_parts)
    findings, selection = checker.check(arguments.root, dataset_options(arguments), instances)
    for each in findings["sets"]:
        say(f"{each['name']}, {each['images']} images ({each['form']}) in {each['labels']}", each["use"].capitalize())
        facts = [f"{each['empty']} empty"] * bool(each["empty"])
        if share := each.get("object_share"):
            facts.append(
                "objects cover {least:.1%} to {most:.1%} of an image, {median:.1%} in the median".format(**share)
            )
        facts += [f"{count} {name}" for name, count in each.get("instances", {}).items()]
        say("; ".join(facts), " ")
    for note in findings["notes"]:
        say(note, "Note")
    for copy in findings["copies"][:_MOST_LISTED]:
        turned = ", flipped or turned" * copy["flipped_or_turned"]
        say(f"{copy['image']} looks like the training image {copy['training_image']}{turned}", "Copy")
    say(f"{len(findings['copies'])} validation or test images look like copies of training images", "Copies")
    for problem in selection.problems:
        items = problem.items if len(problem.items) > 1 else []
        more = [f"and {len(items) - _MOST_LISTED} more, which --json lists"] * (len(items) > _MOST_LISTED)
        complain("\n".join([str(problem), *(f"  {item}" for item in items[:_MOST_LISTED] + more)]))
    if arguments.json:
        write_json(arguments.json, findings)
    if arguments.sheet and (picture := checker.contact_sheet(selection)) is not None:
        write_picture(arguments.sheet, picture)
        say(str(arguments.sheet), "Sheet")
    hint = "" if arguments.sheet else " To see the masks on the photos, add --sheet sheet.jpg."
    say("Training would refuse this dataset." if selection.problems else f"Ready to train on.{hint}")
    return int(bool(selection.problems))


def evaluate(arguments: argparse.Namespace) -> None:
    """Score saved maps or COCO results of any method."""
    from mmcamo.console import console, say
    from mmcamo.files import write_json, write_text
    from mmcamo.scoring import evaluate as evaluator
    from mmcamo.scoring.results import as_json, summaries
    from mmcamo.scoring.statistics import interval_tables
    from mmcamo.scoring.tables import summary_table

    results, notes = evaluator.evaluate(arguments.pred, arguments.gt, dataset_options(arguments), arguments.jobs)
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
