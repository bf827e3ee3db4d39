"""predict and outline."""

import argparse
import math
from pathlib import Path
from typing import TYPE_CHECKING

from mmcamo.cli.arguments import (
    Commands,
    add_command,
    add_device,
    add_range,
    add_reading,
    dataset_options,
    fraction,
    positive,
    whole_number,
)
from mmcamo.cli.models import add_model
from mmcamo.support.errors import UserError, counted, first_few

if TYPE_CHECKING:
    from mmcamo.survey.run import Count, Tally


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "predict", predict)
    add_model(parser)
    parser.add_argument("inputs", type=Path, nargs="+", metavar="input", help="photos, videos, or folders of them")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder, or a survey to add to")
    parser.add_argument("--threshold", type=fraction, default=0.5, metavar="T", help="least probability or score (0.5)")
    parser.add_argument(
        "--min-area", type=whole_number(0), metavar="N", help="the smallest object, in pixels (default: drop specks)"
    )
    parser.add_argument(
        "--tile", type=positive, metavar="N", help="DPS-Net: look at squares of N pixels, for small objects"
    )
    parser.add_argument("--every", type=seconds, metavar="SECONDS", help="the step between video frames (default: all)")
    parser.add_argument("--polygons", choices=("labelme", "yolo", "coco"), help="also write outlines in DIR/labels")
    parser.add_argument("--marks", type=Path, metavar="CSV", help="outline only the photos marked in review.html")
    add_range(parser)
    _add_running(parser)
    parser.add_argument("--compile", action="store_true", help="run the network through torch.compile")

    parser = add_command(commands, "outline", outline)
    add_model(parser)
    parser.add_argument("data", type=Path, help="photos with boxes: COCO, YOLO, LabelMe or MegaDetector's JSON")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets images/ and masks/")
    _add_running(parser)
    add_reading(parser)


def _add_running(parser: argparse.ArgumentParser) -> None:
    precision = "float32, bfloat16, float16 or int8 (default: the fastest that is known to be safe here)"
    parser.add_argument("--precision", default="auto", metavar="P", help=precision)
    runtime = "auto compiles a model of masks with OpenVINO on a CPU, once; pytorch never does"
    parser.add_argument("--runtime", default="auto", metavar="R", help=runtime)
    parser.add_argument("--batch-size", type=positive, metavar="N")
    add_device(parser)


def seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError("must be more than 0")
    return float(text)


def predict(arguments: argparse.Namespace) -> int:
    """Find objects in photos and videos, and add them to a survey."""
    from mmcamo.inference.predictor import Predictor
    from mmcamo.support.console import complain, say
    from mmcamo.survey import Survey

    if arguments.marks and not arguments.polygons:
        raise UserError("--marks says which photos get outlines", "Add --polygons labelme, yolo or coco.")
    names = ("device", "precision", "threshold", "tile", "min_area", "batch_size", "compile", "imports", "runtime")
    settings = {name: getattr(arguments, name) for name in names}
    predictor = Predictor(arguments.model, **settings, value_range=dataset_options(arguments).range)
    say(predictor.backend.description, "Device")
    survey = Survey(predictor, arguments.out, arguments.every, arguments.polygons, arguments.marks)
    try:
        tally = survey.run(arguments.inputs)
    except KeyboardInterrupt:
        say(f"what was done is kept in {arguments.out}; the same command goes on from there", "Stopped")
        raise
    for note in _notes(tally):
        say(note, "Note")
    if tally.photos.seen or tally.clips.seen:
        frames = f" ({_share(tally.frames, 'frame')})" if tally.clips.seen else ""
        say(f"something in {_shares(tally.photos, tally.clips)}{frames}", "Found")
    if (tally.all_photos, tally.all_clips) != (tally.photos, tally.clips):
        say(f"something in {_shares(tally.all_photos, tally.all_clips)}", "In all")
    if arguments.polygons:
        say(f"{counted(tally.outlined, 'more photo')} in {arguments.out / 'labels'}", "Outlines")
    say(f"{arguments.out / 'results.csv'}; to look through the finds, open {arguments.out / 'review.html'}", "Saved")
    for error in tally.failures:
        complain(error)
    return int(bool(tally.failures))


def outline(arguments: argparse.Namespace) -> int:
    """Turn boxes into masks, as a dataset to train on."""
    from mmcamo.data.boxes import read_boxes
    from mmcamo.inference import outline as outliner
    from mmcamo.inference.predictor import Predictor
    from mmcamo.support.console import complain, say

    photos, notes = read_boxes(arguments.data, dataset_options(arguments))
    settings = {name: getattr(arguments, name) for name in ("device", "precision", "batch_size", "imports", "runtime")}
    tally = outliner.outline(Predictor(arguments.model, **settings), photos, arguments.out)
    for names, text in (
        (tally.kept, "kept the corrected masks of {}"),
        (tally.unseen, "left out {} with a box in which the model sees nothing"),
    ):
        if names:
            notes.append(f"{text.format(counted(len(names), 'photo'))}: {first_few(names)}")
    for note in notes:
        say(note, "Note")
    say(f"{counted(tally.boxes, 'box', 'boxes')} in {tally.photos} of {counted(len(photos), 'photo')}", "Outlined")
    say(f"{arguments.out}; to see the masks, run `mmcamo check {arguments.out} --sheet sheet.jpg`", "Saved")
    for error in tally.failures:
        complain(error)
    return int(bool(tally.failures))


def _notes(tally: "Tally") -> list[str]:
    notes = []
    if tally.known:
        notes.append(f"passed over {counted(tally.known, 'file')} that the survey already has")
    for files, text in (
        (tally.passed_over, "passed over {} of no known photo or video format"),
        ([f"{name} ({pages})" for name, pages in tally.paged.items()], "each page counts as a photo in {}"),
        ([f"{name} ({bad})" for name, bad in tally.bad_frames.items()], "passed over the bad frames of {}"),
        (tally.kept, "kept {} that a person made or changed"),
        (tally.not_outlined, "no outlines for {} no longer at hand"),
    ):
        if files:
            notes.append(f"{text.format(counted(len(files), 'file'))}: {first_few(files)}")
    return notes


def _share(count: "Count", noun: str) -> str:
    return f"{count.found} of {counted(count.seen, noun)}"


def _shares(photos: "Count", clips: "Count") -> str:
    return " and in ".join(_share(count, noun) for count, noun in ((photos, "photo"), (clips, "clip")) if count.seen)
