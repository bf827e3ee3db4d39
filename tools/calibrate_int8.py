"""Measure the ranges of the inputs of the built-in backbones' linear layers: `python tools/calibrate_int8.py CAMO`.

They depend on the frozen backbones alone, so a new head needs no new ranges.
"""

import argparse
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from mmcamo.data.images.photos import read_image
from mmcamo.data.labels import read_labels
from mmcamo.data.options import DatasetOptions
from mmcamo.data.selection import samples_of, select_for_training
from mmcamo.inference.backends import openvino_graphs
from mmcamo.inference.backends.openvino_int8 import RANGES, layer_key, linear_layers, ops
from mmcamo.inference.backends.openvino_model import core, openvino, settings
from mmcamo.model import builtin
from mmcamo.stack.native_types import fastest_precision
from mmcamo.tasks.preprocessing import batched
from mmcamo.views.choosing import WHOLE, make_view
from mmcamo.views.pasting import Scene

PHOTOS = 40
VIEWS = (WHOLE, ("close_ups", 0), WHOLE, ("distant", 0), ("decoys", 0))
# DINOv2 puts huge values into a few channels of a few layers. Bytes would lose the rest, so those layers keep floats.
MOST_UNEVEN = 25


def views(data: Path) -> Iterator[np.ndarray]:
    samples = samples_of(select_for_training(data, DatasetOptions(), instances=False).raise_on_problems().train)
    for seed, (sample, view) in enumerate(zip(samples[:: len(samples) // PHOTOS], cycle(VIEWS), strict=False)):
        source = Scene(read_image(Path(str(sample.image))), read_labels(sample))
        yield (make_view(source, view, seed, night=0.3) or source).photo


def ranges_of(name: str, photos: list[np.ndarray]) -> dict[str, np.ndarray]:
    model, spec = openvino_graphs.load(name).model, builtin.spec_of(name)
    inputs = {layer_key(weights): layer.input_value(0) for layer, weights in linear_layers(model)}
    extremes = [reduce(each, [0, 1]) for each in inputs.values() for reduce in (ops.reduce_min, ops.reduce_max)]
    probe = openvino.Model(extremes, model.get_parameters())
    compiled = core.compile_model(probe, "CPU", settings(fastest_precision("cpu")))
    by_photo = [compiled(np.ascontiguousarray(batched([spec.prepare(photo)])[0])).to_tuple() for photo in photos]
    by_output = list(zip(*by_photo, strict=True))
    ranges = {}
    for key, lows, highs in zip(inputs, by_output[::2], by_output[1::2], strict=True):
        low, high = np.min(lows, axis=0), np.max(highs, axis=0)
        if (high - low).max() < MOST_UNEVEN * np.median(high - low):
            ranges[key] = np.stack([low, high]).astype(np.float16)
    print(f"{name}: {len(ranges)} of {len(inputs)} layers can compute in int8")
    return ranges


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the CAMO benchmark; only its training photos are used")
    photos = list(views(parser.parse_args().data))
    ranges: dict[str, np.ndarray] = {}
    for name in ("camo-small-v1", "camo-base", "camo-large"):
        ranges |= ranges_of(name, photos)
    save_file(ranges, RANGES)


if __name__ == "__main__":
    main()
