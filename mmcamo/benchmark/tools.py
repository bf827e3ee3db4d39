"""The speed of `mmcamo evaluate` and of the search for copies."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np

from mmcamo.benchmark.baselines import Comparison
from mmcamo.benchmark.bench import Bench
from mmcamo.benchmark.measuring import interleaved
from mmcamo.console import say
from mmcamo.data.copies import find_copies, perceptual_hash
from mmcamo.data.images import read_image, write_picture
from mmcamo.data.labels import read_labels
from mmcamo.parallel import cores

_PEER = """
import pathlib, sys, cv2, py_sod_metrics as peer
cv2.setNumThreads(1)
measures = [peer.Smeasure(), peer.WeightedFmeasure(), peer.MAE(), peer.Emeasure(), peer.Fmeasure()]
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    grey, mask = cv2.imread(str(path), 0), cv2.imread(str(pathlib.Path(sys.argv[2], path.name)), 0)
    for measure in measures:
        measure.step(grey, mask)
print([measure.get_results() for measure in measures])
"""


def scoring(bench: Bench) -> Iterator[Comparison]:
    """Whole commands, start-up included. The maps are the masks, shifted, blurred and clouded."""
    maps, masks, random = bench.scratch / "maps", bench.scratch / "masks", np.random.default_rng(0)
    for index, sample in enumerate(islice(cycle(bench.samples), 200)):
        mask = (read_labels(sample) == 1) * np.uint8(255)
        clouds = cv2.resize(random.random((6, 8)) ** 8 * 120, mask.shape[::-1], interpolation=cv2.INTER_CUBIC)
        blurred = cv2.GaussianBlur(np.roll(mask, random.integers(-9, 10, 2), (0, 1)), (0, 0), 5)
        write_picture(masks / f"{index}.png", mask)
        write_picture(maps / f"{index}.png", (blurred + clouds).clip(0, 255).astype(np.uint8))

    def run(*arguments: object) -> None:
        subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)

    jobs = {
        str(count): partial(run, "-m", "mmcamo", "evaluate", maps, masks, "--jobs", count) for count in (1, cores())
    }
    if find_spec("py_sod_metrics"):
        jobs["peer"] = partial(run, "-c", _PEER, maps, masks)
    else:
        say("PySODMetrics is not installed, so scoring is not compared with it", "Note")
    seconds = interleaved(jobs, min(bench.repeats, 3), warm_ups=0)
    if "peer" in seconds:
        yield Comparison("evaluate, 200 maps, 1 job", "PySODMetrics", seconds["1"], seconds["peer"])
    yield Comparison(f"evaluate, 200 maps, {cores()} jobs", "1 job", seconds[str(cores())], seconds["1"])


def copies(bench: Bench) -> Iterator[Comparison]:
    paths = [Path(str(sample.image)) for sample in islice(cycle(bench.samples), 10_000)]

    def decode() -> None:
        for path in paths:
            read_image(path)

    def search() -> None:
        hashes = np.array([perceptual_hash(path) for path in paths])
        list(find_copies(hashes[:5000], hashes[5000:]))

    seconds = interleaved({"decode": decode, "search": search}, 1, warm_ups=0)
    yield Comparison("Search for copies, 10,000 photos", "decoding them", seconds["search"], seconds["decode"])
