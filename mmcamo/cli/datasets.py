"""check, which needs neither PyTorch nor OpenMMLab."""

import argparse
from pathlib import Path
from typing import Any

from mmcamo.cli.arguments import Commands, add_command, add_reading, add_training_data, dataset_options
from mmcamo.support.errors import UserError, counted

_MOST_LISTED = 20


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "check", check)
    parser.add_argument(
        "root", type=Path, nargs="?", default=Path("data"), help="a dataset in any known layout (default: data)"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="save the findings, with every file name")
    parser.add_argument("--sheet", type=Path, metavar="FILE", help="save a contact sheet of overlays, as .jpg or .png")
    parser.add_argument("--instances", action="store_true", help="check it as DCNet would read it")
    add_reading(parser)
    add_training_data(parser)


def check(arguments: argparse.Namespace) -> int:
    """Say what a dataset holds and what is wrong with it."""
    from mmcamo.data import check as checker
    from mmcamo.data.images.photos import WRITABLE_SUFFIXES, encode_picture
    from mmcamo.support.console import say
    from mmcamo.support.outputs import OutputFile
    from mmcamo.survey.negatives import marked_no

    if arguments.sheet and arguments.sheet.suffix.lower() not in WRITABLE_SUFFIXES:
        raise UserError(f"cannot save a picture as {arguments.sheet}", "End its name in .jpg or .png.")
    table = arguments.json and OutputFile(arguments.json, "findings")
    sheet = arguments.sheet and OutputFile(arguments.sheet, "contact sheets")
    instances = arguments.instances or bool(arguments.instances_from_parts)
    findings, selection = checker.check(arguments.root, dataset_options(arguments), instances, marked_no)
    _say_findings(findings)
    if table:
        # Again with the inputs, since an empty file may be a label.
        OutputFile(table.path, "findings", selection.files()).write_json(findings)
    if sheet and (picture := checker.contact_sheet(selection)) is not None:
        OutputFile(sheet.path, "contact sheets", selection.files()).write_bytes(
            encode_picture(picture, sheet.path.suffix)
        )
        say(str(sheet.path), "Sheet")
    hint = "" if sheet else " To see the masks on the photos, add --sheet sheet.jpg."
    say("Training would refuse this dataset." if selection.problems else f"Ready to train on.{hint}")
    return int(bool(selection.problems))


def _say_findings(findings: dict[str, Any]) -> None:
    from mmcamo.support.console import complain, say

    for each in findings["sets"]:
        say(
            f"{each['name']}, {counted(each['images'], 'image')} ({each['form']}) in {each['labels']}",
            each["use"].capitalize(),
        )
        for line in each["evidence"]:
            say(line, "  Why")
        facts = [counted(each["sequences"], "sequence")] if "sequences" in each else []
        if each["empty"]:
            facts.append(f"{each['empty']} empty")
        if share := each.get("object_share"):
            facts.append(
                "objects cover {least:.1%} to {most:.1%} of an image, {median:.1%} in the median".format(**share)
            )
        facts += [f"{count} of class {name}" for name, count in each.get("instances", {}).items()]
        if facts:
            say("; ".join(facts), " ")
    unused = [f"{len(paths)} {reason.partition(' (')[0]}" for reason, paths in findings["files"]["unused"].items()]
    say(f"{findings['files']['used']} used" + (f". Not used: {'; '.join(unused)}" if unused else ""), "Files")
    for note in findings["notes"]:
        say(note, "Note")
    for copy in findings["copies"][:_MOST_LISTED]:
        turned = ", flipped or turned" if copy["flipped_or_turned"] else ""
        say(f"{copy['image']} looks like the training image {copy['training_image']}{turned}", "Copy")
    say(f"{len(findings['copies'])} validation or test images look like copies of training images", "Copies")
    for problem in findings["problems"]:
        items = problem["items"] if len(problem["items"]) > 1 else []
        listed = [f"  {item}" for item in items[:_MOST_LISTED]]
        if len(items) > _MOST_LISTED:
            listed.append(f"  and {len(items) - _MOST_LISTED} more, which --json lists")
        complain("\n".join([problem["problem"], problem["remedy"], *listed]).strip())
