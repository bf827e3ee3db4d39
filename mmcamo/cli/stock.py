"""run."""

import argparse

from mmcamo.cli.arguments import Commands, add_command


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "run", run)
    parser.add_argument("library", choices=("mmseg", "mmdet"))
    parser.add_argument("tool", help="a script in its tools folder, such as test, browse_dataset or get_flops")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="that script's own")


def run(arguments: argparse.Namespace) -> None:
    """Run one of mmseg's or mmdet's own tools, also without compiled ops and on configs that inherit mmcamo::…"""
    from mmcamo.stack.stock_tools import run_tool

    run_tool(arguments.library, arguments.tool, arguments.arguments)
