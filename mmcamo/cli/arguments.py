"""Arguments that several commands take."""

import argparse
from collections.abc import Callable
from typing import Any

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
    group = parser.add_argument_group("reading the data")
    group.add_argument("--object-is", choices=("light", "dark"), help="which part of a mask is the object")
    group.add_argument("--non-camouflaged", action="store_true", default=None, help="take in COD10K's NonCAM images")
    group.add_argument(
        "--instances-from-parts",
        action="store_true",
        default=None,
        help="count each connected part of a mask as an instance",
    )


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", metavar="D", help="cpu, cuda or cuda:N (default: the best one present)")
