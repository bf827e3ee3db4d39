"""predict and outline."""

import argparse
import gc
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
from mmcamo.support.errors import counted, first_few

if TYPE_CHECKING:
    from mmcamo.data.options import ValueRange
    from mmcamo.survey.run import Count, Tally


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "predict", predict)
    add_model(parser)
    inputs = "photos, videos, or folders of them; leave them out to only bring in marks and edits"
    # Not nargs="*", which refuses inputs that follow an option.
    parser.add_argument("inputs", type=Path, nargs="+", default=[], metavar="input", help=inputs).required = False
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder, or a survey to add to")
    parser.add_argument("--threshold", type=fraction, default=0.5, metavar="T", help="least probability or score (0.5)")
    parser.add_argument(
        "--min-area", type=whole_number(0), metavar="N", help="the smallest object, in pixels (default: drop specks)"
    )
    parser.add_argument(
        "--tile", type=positive, metavar="N", help="DPS-Net: look at squares of N pixels, for small objects"
    )
    looks = "the most looks at one photo; 1 is the whole photo alone (default: the model's, or the survey's)"
    parser.add_argument("--looks", type=positive, metavar="N", help=looks)
    parser.add_argument("--event-gap", type=seconds, metavar="SECONDS", help="the longest pause within an event (60)")
    parser.add_argument("--every", type=seconds, metavar="SECONDS", help="the step between video frames (default: all)")
    parser.add_argument("--polygons", choices=("labelme", "yolo", "coco"), help="also write outlines in DIR/labels")
    parser.add_argument("--marks", type=Path, metavar="CSV", help="bring in what was marked in review.html")
    add_range(parser)
    _add_running(parser)
    parser.add_argument("--compile", action="store_true", help="run the network through torch.compile")

    parser = add_command(commands, "outline", outline)
    add_model(parser)
    parser.add_argument("data", type=Path, help="photos with boxes: COCO, YOLO, LabelMe or MegaDetector's JSON")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets images/, masks/ and instances/")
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
    from mmcamo.survey import sharing

    if not sharing.under_torchrun():
        return _predict(arguments, shared=False)
    with sharing.joined() as is_first:
        if is_first:
            arguments.device = sharing.own_device(arguments.device)
            return _predict(arguments, shared=True)
        sharing.serve(arguments.device)
    return 0


def _predict(arguments: argparse.Namespace, shared: bool) -> int:
    from mmcamo.inference.predictor import Predictor
    from mmcamo.support.console import complain, say
    from mmcamo.survey.migrations import model_settings
    from mmcamo.survey.run import Survey
    from mmcamo.survey.sharing import Team

    gc.set_threshold(100_000)  # a season is millions of small objects, which the collector would go through often
    begun, value_range = model_settings(arguments.out), dataset_options(arguments).range
    version = _version_of_survey(arguments.model, begun.get("model"), value_range)
    names = ("device", "precision", "threshold", "tile", "min_area", "batch_size", "compile", "imports", "runtime")
    settings = {name: getattr(arguments, name) for name in names}
    looks = arguments.looks or (None if arguments.tile else begun.get("--looks"))
    settings |= {"model": version or arguments.model, "value_range": value_range, "looks": looks}
    predictor = Predictor(**settings)
    team = Team(predictor, settings) if shared else None
    say(predictor.backend.description + (f"; {len(team.members)} processes" if team else ""), "Device")
    options = {name: getattr(arguments, name) for name in ("every", "polygons", "marks", "event_gap")}
    survey = Survey(predictor, arguments.out, **options, fingerprint=begun["model"] if version else None, team=team)
    try:
        tally = survey.run(arguments.inputs)
    except KeyboardInterrupt:
        say(f"what was done is kept in {arguments.out}; the same command goes on from there", "Stopped")
        raise
    _report(tally, arguments.out)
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


def _version_of_survey(model: str, fingerprint: str | None, value_range: "ValueRange | None") -> str | None:
    """A survey goes on with the version of a built-in model that began it."""
    from mmcamo.inference.versions import version_behind
    from mmcamo.model.builtin import newest
    from mmcamo.model.names import is_built_in
    from mmcamo.support.console import say

    version = version_behind(fingerprint, str(model), value_range) if fingerprint and is_built_in(model) else None
    if version and version != newest(version):
        say(f"this survey goes on with {version}. A newer {newest(version)} exists: use it with a new --out", "Note")
    return version


def _report(tally: "Tally", out: Path) -> None:
    from mmcamo.support.console import say

    for note in _notes(tally, out):
        say(note, "Note")
    if tally.photos.seen or tally.clips.seen:
        frames = f" ({_share(tally.frames, 'frame')})" if tally.clips.seen else ""
        say(f"something in {_shares(tally.photos, tally.clips)}{frames}", "Found")
    if tally.marked:
        say(f"brought in for {counted(tally.marked, 'photo')}", "Marks")
    if (tally.all_photos, tally.all_clips) != (tally.photos, tally.clips):
        say(f"something in {_shares(tally.all_photos, tally.all_clips)}", "In all")
    if tally.events.seen < tally.all_photos.seen + tally.all_clips.seen:
        say(f"something in {_share(tally.events, 'event')}, in {out / 'events.csv'}", "Events")
    if tally.labels:
        say(f"{counted(tally.labels.written, 'photo')} added or changed in {out / 'labels'}", "Outlines")
    say(f"{out / 'results.csv'}; to look through the finds, open {out / 'review.html'}", "Saved")


def _notes(tally: "Tally", out: Path) -> list[str]:
    from mmcamo.survey.labels import UNFINISHED, LabelTally

    notes, labels = [], tally.labels or LabelTally()
    if tally.known:
        notes.append(f"passed over {counted(tally.known, 'file')} that the survey already has")
    if tally.absent:
        notes.append(f"not at hand, and not needed for marks: {first_few(tally.absent)}")
    if tally.repeated:
        notes.append(f"not counted, as leaves or stones that repeat in one place: {counted(tally.repeated, 'find')}")
    for files, text in (
        (tally.copies, "passed over {} with the same picture as another"),
        (tally.passed_over, "passed over {} of no known photo or video format"),
        (tally.unfinished, "an interrupted run did not get to {}; give their folder again to finish it"),
        ([f"{name} ({pages})" for name, pages in tally.paged.items()], "each page counts as a photo in {}"),
        ([f"{name} ({bad})" for name, bad in tally.bad_frames.items()], "passed over the bad frames of {}"),
        (list(dict.fromkeys(tally.kept)), "kept {} that a person made or changed"),
        (labels.gone, "no outlines for {} no longer at hand"),
        (labels.unfinished, f"an animal has no outline in {{}}, held back from the labels in {UNFINISHED}/"),
    ):
        if files:
            notes.append(f"{text.format(counted(len(files), 'file'))}: {first_few(files)}")
    if labels.unfinished:
        notes.append(f"drag a box round each missed animal in {out / 'review.html'}, and give the marks again")
    return notes


def _share(count: "Count", noun: str) -> str:
    return f"{count.with_objects} of {counted(count.seen, noun)}"


def _shares(photos: "Count", clips: "Count") -> str:
    return " and in ".join(_share(count, noun) for count, noun in ((photos, "photo"), (clips, "clip")) if count.seen)
