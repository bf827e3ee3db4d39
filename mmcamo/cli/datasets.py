"""check and evaluate, which need neither PyTorch nor OpenMMLab."""

import argparse
from pathlib import Path

from mmcamo.cli.arguments import Commands, add_command, add_reading, dataset_options

_MOST_LISTED = 20


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "check", check)
    parser.add_argument("root", type=Path, help="a dataset in any known layout")
    parser.add_argument("--json", type=Path, metavar="FILE", help="save the findings, with every file name")
    parser.add_argument("--sheet", type=Path, metavar="FILE", help="save a contact sheet of overlays, as .jpg or .png")
    parser.add_argument("--instances", action="store_true", help="check it as DCNet would read it")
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
