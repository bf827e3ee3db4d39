"""Whole commands: `predict`, `evaluate`, and `check`'s search for copies."""

import os
import shutil
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path
from tempfile import mkdtemp

import cv2
import numpy as np

from mmcamo.data.images.photos import read_image, write_picture
from mmcamo.data.labels import read_labels
from mmcamo.data.lookalikes import find_copies, perceptual_hash
from mmcamo.studies.benchmark.bench import Bench
from mmcamo.studies.benchmark.measuring import Comparison, interleaved
from mmcamo.support.console import say
from mmcamo.support.parallel import cores
from mmcamo.survey.run import Survey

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


def start_up(bench: Bench) -> Iterator[Comparison]:
    """A whole `predict` on one photo, from the second run on."""
    for name in ("dpsnet_dinov2", "dcnet_r18"):
        model = bench.model_file(bench.config(name))
        importing = partial(bench.python, "-c", "import mmcamo, mmseg.apis")
        seconds = interleaved(
            {"ours": partial(bench.predict, model, bench.photo), "import": importing}, min(bench.repeats, 3)
        )
        yield Comparison(f"predict on one photo, {name}", "importing mmseg.apis", seconds["ours"], seconds["import"])


def predicting_files(bench: Bench) -> Iterator[Comparison]:
    folder = bench.small_set(100) / "images"
    predictor = bench.predictor(bench.model_file(bench.config("dpsnet_res2net")))
    inputs = bench.inputs(predictor)
    predictor.backend(*inputs)

    def model_alone() -> None:
        for _ in range(100 // predictor.batch_size):
            predictor.backend(*inputs)

    def survey() -> None:
        # A new folder each time, or the survey would find its work done.
        Survey(predictor, Path(mkdtemp(dir=bench.scratch))).run([folder])

    seconds = interleaved({"model": model_alone, "files": survey}, min(bench.repeats, 3), warm_ups=0)
    yield Comparison(
        "predict with dpsnet_res2net, 100 photos written", "the model alone", seconds["files"], seconds["model"]
    )


def scoring(bench: Bench) -> Iterator[Comparison]:
    """Whole commands, start-up included. The maps are the masks, shifted, blurred and clouded."""
    maps, masks, random = bench.scratch / "maps", bench.scratch / "masks", np.random.default_rng(0)
    for index, sample in enumerate(islice(cycle(bench.samples), 200)):
        mask = (read_labels(sample) == 1) * np.uint8(255)
        clouds = cv2.resize(random.random((6, 8)) ** 8 * 120, mask.shape[::-1], interpolation=cv2.INTER_CUBIC)
        blurred = cv2.GaussianBlur(np.roll(mask, random.integers(-9, 10, 2), (0, 1)), (0, 0), 5)
        write_picture(masks / f"{index}.png", mask)
        write_picture(maps / f"{index}.png", (blurred + clouds).clip(0, 255).astype(np.uint8))

    one_core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))] if shutil.which("taskset") else []
    evaluate = partial(bench.python, "-m", "mmcamo", "evaluate", maps, masks, "--jobs")
    jobs = {"1": partial(evaluate, 1, prefix=one_core), str(cores()): partial(evaluate, cores())}
    if find_spec("py_sod_metrics"):
        jobs["peer"] = partial(bench.python, "-c", _PEER, maps, masks, prefix=one_core)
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
