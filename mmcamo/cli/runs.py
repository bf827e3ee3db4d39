"""train, test and demo."""

import argparse
import os
from dataclasses import fields
from pathlib import Path

from mmcamo.cli.arguments import (
    Commands,
    add_command,
    add_device,
    add_reading,
    add_training_data,
    dataset_options,
    input_size,
    positive,
    whole_number,
)
from mmcamo.engine.planning.options import Options
from mmcamo.support.errors import UserError


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "demo", demo)
    parser.add_argument("--work-dir", type=Path, metavar="DIR", help="default: a new folder under work_dirs")

    parser = add_command(commands, "train", train)
    parser.add_argument("config", type=Path, help="a config file, or the name of one of ours")
    add_run_options(parser)
    add_training_options(parser)
    parser.add_argument("--resume", nargs="?", const="auto", metavar="FILE", help="go on from the last checkpoint")
    parser.add_argument("--init", metavar="MODEL", help="start from a model file or a built-in model, or from none")
    parser.add_argument("--save-best", metavar="SCORE", help="also keep the best checkpoint by a validation score")

    parser = add_command(commands, "test", test)
    parser.add_argument("config", type=Path, help="a config file, or the name of one of ours")
    parser.add_argument("checkpoint", help="a model.pth, a checkpoint or a built-in model")
    add_run_options(parser)
    parser.add_argument("--tta", action="store_true", help="average over a mirrored copy of each photo")
    parser.add_argument("--out", type=Path, metavar="DIR", help="save maps as DIR/<set>/<name>.png, or COCO results")
    parser.add_argument("--report", type=Path, metavar="DIR", help="write tables, curves and an HTML report")
    parser.add_argument("--no-pretrained", action="store_true", help=argparse.SUPPRESS)  # testing downloads nothing


def add_training_options(parser: argparse.ArgumentParser) -> None:
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--epochs", type=positive, metavar="N", help="length of training; the schedule follows it")
    length.add_argument("--steps", type=positive, metavar="N", help="the same, in steps")
    parser.add_argument("--no-pretrained", dest="pretrained", action="store_false", help="start with no download")
    parser.add_argument("--tensorboard", action="store_true", default=None, help="also log for TensorBoard")
    add_training_data(parser)


def add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, metavar="ROOT", help="a dataset in any known layout (default: data)")
    parser.add_argument(
        "--work-dir", type=Path, metavar="DIR", help="default: work_dirs/<config name>; in testing, the model's folder"
    )
    parser.add_argument("--size", type=input_size, metavar="N", help="the side of the model's input")
    parser.add_argument("--batch-size", type=positive, metavar="N", help="images a step, over all processes")
    parser.add_argument("--seed", type=whole_number(0), metavar="N")
    add_device(parser)
    parser.add_argument("--amp", action=argparse.BooleanOptionalAction, help="mixed precision; bfloat16 on a CPU")
    parser.add_argument("--compile", action="store_true", help="run the network through torch.compile")
    parser.add_argument("--show-dir", type=Path, metavar="DIR", help="save pictures of photo, truth and prediction")
    parser.add_argument(
        "--cfg-options", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="change the config"
    )
    parser.add_argument("--launcher", choices=("none", "pytorch", "slurm", "mpi"), default="none")
    parser.add_argument("--local-rank", "--local_rank", type=int, help=argparse.SUPPRESS)
    add_reading(parser)


def options_from(arguments: argparse.Namespace) -> Options:
    from mmengine import DictAction

    if malformed := [pair for pair in arguments.cfg_options if "=" not in pair]:
        raise UserError(f"--cfg-options takes KEY=VALUE, not {malformed[0]!r}", "Put it after the other arguments.")
    DictAction([], "cfg_options")(None, arguments, arguments.__dict__.pop("cfg_options"))
    if arguments.launcher == "none" and int(os.environ.get("WORLD_SIZE", 1)) > 1:  # plain torchrun
        arguments.launcher = "pytorch"
    given = {each.name: getattr(arguments, each.name) for each in fields(Options) if each.name in arguments}
    return Options(**given, dataset_options=dataset_options(arguments))


def train(arguments: argparse.Namespace) -> None:
    """Train a model."""
    from mmcamo.engine import training

    training.train(options_from(arguments))


def test(arguments: argparse.Namespace) -> None:
    """Score a trained model on every test set of a dataset."""
    from mmcamo.engine import testing
    from mmcamo.scoring.reports.tables import summary_table
    from mmcamo.support.console import console, say

    options = options_from(arguments)
    if options.report and not options.out:
        options.out = options.report / "predictions"
    metrics, _ = testing.test(options)
    if metrics:
        summary_table({"ours": metrics}).show(console)
    else:
        say("the config's metric gave no scores", "Note")


def demo(arguments: argparse.Namespace) -> None:
    """Train, test and predict on generated scenes."""
    from mmcamo.studies.demo import run_demo

    run_demo(arguments.work_dir)
