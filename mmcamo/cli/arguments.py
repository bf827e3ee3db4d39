"""Arguments that several commands take."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mmcamo.data.options import CHOICES, PATH_OPTIONS, DatasetOptions

Commands = Any  # argparse does not name the type that add_subparsers returns


def add_command(
    commands: Commands, name: str, run: Callable[[argparse.Namespace], int | None]
) -> argparse.ArgumentParser:
    """The function's docstring is the command's help."""
    parser = commands.add_parser(name, help=run.__doc__, description=run.__doc__, allow_abbrev=False)
    parser.set_defaults(run=run)
    return parser


def whole_number(least: int, most: int = 2**31 - 1) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least} to {most}")
        return int(text)

    return number


positive = whole_number(1)
input_size = whole_number(16, 8192)


def fraction(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError("must be from 0 to 1")
    return float(text)


def add_reading(parser: argparse.ArgumentParser) -> None:
    """The options of every command that reads a dataset. `dataset_options` gathers them."""
    group = parser.add_argument_group("reading the data (mmcamo.toml in the dataset takes the same keys)")
    group.add_argument("--images", action="append", metavar="DIR", help="where the photos are; may be repeated")
    group.add_argument("--labels", action="append", metavar="PATH", help="their labels: a folder or a COCO file")
    group.add_argument(
        "--split-lists",
        action="append",
        metavar="PATH",
        help="the data.yaml, or folder of train.txt and val.txt, to follow",
    )
    for name, meaning in (("object", "the object"), ("background", "background"), ("ignore", "to be ignored")):
        help_text = f"mask values or colours that are {meaning}, such as 2, 1-5 or '#ff0000'"
        group.add_argument(f"--{name}", nargs="*", action="extend", metavar="V", help=help_text)
    group.add_argument("--object-is", **_one_of("object_is"), help="which part of a mask is the object")
    add_range(group)
    group.add_argument(
        "--drawn-on", **_one_of("drawn_on"), help="labels follow a photo as shown, or its unrotated pixels"
    )
    group.add_argument("--crowds", **_one_of("crowds"), help="what iscrowd marks in a COCO file")
    group.add_argument(
        "--non-camouflaged", action=argparse.BooleanOptionalAction, help="take in COD10K's NonCAM images"
    )
    group.add_argument(
        "--instances-from-parts",
        action=argparse.BooleanOptionalAction,
        help="count each connected part of a mask as an instance",
    )


def _one_of(key: str) -> dict[str, Any]:
    """An empty value is allowed too, to set aside what mmcamo.toml says."""
    return {"choices": (*CHOICES[key], ""), "metavar": "|".join(CHOICES[key])}


def add_range(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--range", nargs="+", metavar="N", help="black and white of deep photos, such as 0 4095")


def add_training_data(parser: argparse.ArgumentParser) -> None:
    """The further options of commands that choose a training set. `dataset_options` gathers these too."""
    parser.add_argument("--val-share", type=fraction, metavar="F", help="share of training photos to validate on")
    parser.add_argument("--val-seed", type=whole_number(0), metavar="N", help="chooses them (default: 0)")
    parser.add_argument(
        "--negatives", action="append", metavar="CSV", help="also train on the photos marked no in review.html's table"
    )


def dataset_options(arguments: argparse.Namespace) -> DatasetOptions:
    """With paths that hold from any folder, since a run remembers them. Others may lie below the dataset."""
    paths = {
        key: [Path(each).absolute() if each and Path(each).exists() else each for each in given]
        for key in PATH_OPTIONS
        if (given := getattr(arguments, key, None))
    }
    return DatasetOptions.from_mapping({**vars(arguments), **paths})


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", metavar="D", help="cpu, cuda or cuda:N (default: the best one present)")
