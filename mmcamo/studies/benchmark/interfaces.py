"""Each feature through each interface, with the built-in models. Every row is a new process, as a user starts one."""

import os
import sys
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple
from unittest.mock import patch

from mmcamo.engine.planning.configs import find_config
from mmcamo.model import builtin
from mmcamo.studies.benchmark.bench import Bench
from mmcamo.studies.benchmark.inputs import CLIP_FRAMES

MANY = 2000  # small photos
FEW = 20  # for what runs in PyTorch
_TRAINING_STEPS = 20

# A child's peak would include the memory of the process that started it, so a small one starts it.
_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""
_PREDICTOR = """
import sys, mmcamo
mmcamo.Predictor("camo-base", sys.argv[1])(sys.argv[2:])
"""
_SCORER = """
import pathlib, sys, cv2, mmcamo
scorer = mmcamo.Scorer()
for path in pathlib.Path(sys.argv[1]).iterdir():
    truth = cv2.imread(str(path), 0) > 127
    scorer.update(cv2.blur(truth.astype("float32"), (9, 9)).clip(0, 1), truth)
scorer.compute()
"""
_INFERENCER = """
import importlib, sys, mmcamo
library, kind, model, device, *photos = sys.argv[1:]
getattr(importlib.import_module(f"{library}.apis"), kind)(f"{model}.py", f"{model}.pth", device=device)(photos)
"""


class Row(NamedTuple):
    job: str
    inputs: str
    arguments: list[object]  # of Python


class Timing(NamedTuple):
    job: str
    inputs: str
    seconds: float
    megabytes: float | None


def time_interfaces(bench: Bench) -> Iterator[Timing]:
    for name in builtin.NAMES:
        builtin.backbone_file(name)  # a download is not timed
    # An empty cache, so that each model's first run compiles it.
    with patch.dict(os.environ, MMCAMO_COMPILED_CACHE=mkdtemp(dir=bench.scratch)):
        for row in (*_predicting(bench), *_scoring(bench), *_in_pytorch(bench)):
            yield Timing(row.job, row.inputs, *_measure(bench, row.arguments))


def _measure(bench: Bench, arguments: list[object]) -> tuple[float, float | None]:
    start = time.perf_counter()
    if not find_spec("resource"):  # Windows
        bench.python(*arguments)
        return time.perf_counter() - start, None
    peak = bench.python("-c", _PEAK, sys.executable, *arguments)
    return time.perf_counter() - start, int(peak) / 1e6


def _predicting(bench: Bench) -> Iterator[Row]:
    def predict(model: str, inputs: Path, out: str, *options: object) -> list[object]:
        out_option = ["--out", bench.scratch / "surveys" / out]
        return ["-m", "mmcamo", "predict", model, inputs, *out_option, "--device", bench.device, *options]

    for name in ("camo-base", "camo-instances", "camo-small", "camo-large"):
        yield Row(f"mmcamo predict {name}", "1 photo, first run", predict(name, bench.photo, f"{name}-first"))
        yield Row(f"mmcamo predict {name}", "1 photo", predict(name, bench.photo, name))
    card = bench.card_photos
    of_card = f"{len(card)} of the card"
    yield Row("mmcamo predict camo-base", of_card, predict("camo-base", bench.card_folder, "card"))
    yield Row("mmcamo predict camo-base", f"a clip of {CLIP_FRAMES} frames", predict("camo-base", bench.clip, "clip"))
    for count in (MANY // 10, MANY):
        arguments = predict("camo-small", bench.small_set(count) / "images", str(count), "--looks", 1)
        yield Row("mmcamo predict camo-small --looks 1", f"{count} small", arguments)
    yield Row("mmcamo predict camo-small --looks 1", f"{MANY} small, all done before", arguments)
    yield Row("Predictor, camo-base", "1 photo", ["-c", _PREDICTOR, bench.device, bench.photo])
    yield Row("Predictor, camo-base", f"{len(card[:12])} of the card", ["-c", _PREDICTOR, bench.device, *card[:12]])


def _scoring(bench: Bench) -> Iterator[Row]:
    yield Row("mmcamo check", f"{MANY} small", ["-m", "mmcamo", "check", bench.small_set(MANY).parent])
    for count in (1, MANY):
        yield Row("Scorer", f"{count} small", ["-c", _SCORER, bench.small_set(count) / "masks"])
    for count in (MANY // 10, MANY):
        maps, masks = bench.scratch / "surveys" / str(count), bench.small_set(count) / "masks"
        yield Row("mmcamo evaluate", f"{count} small", ["-m", "mmcamo", "evaluate", maps, masks])


def _in_pytorch(bench: Bench) -> Iterator[Row]:
    scratch, device, data = bench.scratch, ["--device", bench.device], bench.small_set(FEW).parent
    photos = sorted((bench.small_set(FEW) / "images").iterdir())
    inferencers = {"camo-base": ("mmseg", "MMSegInferencer"), "camo-instances": ("mmdet", "DetInferencer")}
    for name, (library, kind) in inferencers.items():
        yield Row(f"mmcamo export {name}", "", ["-m", "mmcamo", "export", name, scratch / f"{name}.pth"])
        for count in (1, FEW):
            arguments = ["-c", _INFERENCER, library, kind, scratch / name, bench.device, *photos[:count]]
            yield Row(f"{kind}, {name}", f"{count} small", arguments)
    explain = ["-m", "mmcamo", "explain", "camo-base", bench.photo, "--out", scratch / "explained"]
    yield Row("mmcamo explain camo-base", "1 photo", explain)

    starters: dict[str, tuple[list[object], list[object]]] = {"mmcamo": (["-m", "mmcamo"], [])}
    if find_spec("mim"):
        starters["mim"] = ["-m", "mim"], ["mmcamo"]
    for name, (start, package) in starters.items():
        options = ["--work-dir", scratch / f"work-{name}", *device]
        config = find_config(Path("dpsnet_dinov2_small.py"))
        train = [*start, "train", *package, config, "--data", data, *options, "--steps", _TRAINING_STEPS]
        # Each has a cache of its own, or the second would find the features done.
        train += ["--cfg-options", f"custom_hooks.0.folder={scratch / name}"]
        yield Row(f"{name} train {config.name}", f"{FEW} small, {_TRAINING_STEPS} steps", train)
        model = [scratch / "camo-base.py", *["--checkpoint"] * bool(package), scratch / "camo-base.pth"]
        options += ["--data", bench.small_set(FEW, "test").parent]
        yield Row(f"{name} test camo-base", f"{FEW} small", [*start, "test", *package, *model, *options])
