"""A camera trap's card: its photos against MegaDetector's network, and a clip against its frames as photos."""

import csv
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from mmcamo.data.images.photos import write_picture
from mmcamo.data.images.video import VideoReader
from mmcamo.studies.benchmark.bench import Bench
from mmcamo.studies.benchmark.inputs import CLIP_FRAMES
from mmcamo.studies.benchmark.measuring import Comparison, interleaved
from mmcamo.support.console import say

from . import megadetector

_PEERS_PHOTOS = 6  # its time does not depend on what a photo shows


def card(bench: Bench) -> Iterator[Comparison]:
    photos, network = bench.card_photos, megadetector.YoloV5x6().eval().to(bench.device)

    def peer() -> None:
        for path in photos[:_PEERS_PHOTOS]:
            megadetector.detect(network, path)

    jobs = {name: partial(bench.predict, name, bench.card_folder) for name in ("camo-base", "camo-small")}
    megadetector.detect(network, photos[0])
    for name in jobs:  # the first run compiles
        bench.predict(name, bench.photo)
    seconds = interleaved({**jobs, "peer": peer}, min(bench.repeats, 3), warm_ups=0)
    for name in jobs:
        ours, peers = seconds[name] / len(photos), seconds["peer"] / len(photos[:_PEERS_PHOTOS])
        yield Comparison(f"predict {name}, each of {len(photos)} photos", "YOLOv5x6 at 1280, eager", ours, peers)


def clip(bench: Bench) -> Iterator[Comparison]:
    video, frames = bench.clip, bench.scratch / "frames"
    for frame in VideoReader(video):
        write_picture(frames / f"{frame.number:03}.jpg", frame.pixels)
    bench.predict("camo-base", bench.photo)
    counts = {}

    def count(inputs: Path) -> None:
        with (bench.predict("camo-base", inputs) / "results.csv").open(encoding="utf-8-sig") as table:
            rows = list(csv.DictReader(table))[-CLIP_FRAMES:]  # without a clip's own row
        counts[inputs] = [row["objects"] for row in rows]

    seconds = interleaved({"clip": partial(count, video), "frames": partial(count, frames)}, 1, warm_ups=0)
    same = sum(first == second for first, second in zip(counts[video], counts[frames], strict=True))
    with_animal = sum(each != "0" for each in counts[frames])
    say(
        f"{same} of {CLIP_FRAMES} frames have the same count both ways; as photos, {with_animal} have an animal", "Clip"
    )
    yield Comparison("predict camo-base, a generated clip", "its frames as photos", seconds["clip"], seconds["frames"])
