"""Pictures of what a model's parts do with one photo."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from mmcamo.data.images.drawing import overlay, sheet, thumbnail
from mmcamo.data.images.photos import encode_picture, read_image
from mmcamo.data.options import ValueRange
from mmcamo.model.file import read_model
from mmcamo.model.names import ModelName
from mmcamo.nn.trace import Pictures, Trace
from mmcamo.support.outputs import Outputs
from mmcamo.tasks.base import Prediction
from mmcamo.tasks.networks import run_network
from mmcamo.tasks.preprocessing import batched

_SIZE = 512


@torch.no_grad()
def explain(name: ModelName, photo_file: Path, out: Path, value_range: ValueRange | None = None) -> list[Path]:
    saved = read_model(name)
    spec, network = saved.described(), saved.network()
    model: Any = network.get_submodule("model")
    photo = read_image(photo_file, value_range=value_range or spec.value_range)
    prepared = spec.prepare(photo)
    trace = Trace(model, thumbnail(photo, _SIZE), prepared.shape, prepared.padded_shape)
    outputs = [batch[0] for batch in run_network(network, batched([prepared]))]

    pictures: Pictures = {}
    if (model.test_cfg or {}).get("mode") != "slide":  # in which the parts have seen only the last window
        for part in model.modules():
            if hasattr(part, "explain"):
                pictures.update(part.explain(trace))
    prediction = spec.task.postprocess(outputs, prepared, trace.photo.shape[:2], spec.preprocess, 0.5)
    pictures["prediction"] = _prediction_panels(prediction, spec.classes, trace)
    pictures["overview"] = [("photo", trace.photo), *(panels[0] for panels in pictures.values())]

    paths = [out / f"{title}.png" for title in pictures]
    with Outputs(out, "explanations", inputs=[photo_file, Path(name)]).claimed(paths) as folder:
        for stale in folder.earlier().keys() - paths:  # of another kind of model, and perhaps of another photo
            folder.remove(stale)
        for path, panels in zip(paths, pictures.values(), strict=True):
            folder.write_bytes(path, encode_picture(sheet(panels, 4), path.suffix))
    return paths


def _prediction_panels(prediction: Prediction, classes: list[str], trace: Trace) -> list[tuple[str, np.ndarray]]:
    if prediction.probabilities is not None:
        outlined = overlay(trace.photo, [prediction.probabilities > 0.5])
        return [("prediction", outlined), ("probabilities", trace.tinted(prediction.probabilities))]
    masks, labels = [], []
    for score, label, mask in prediction.instances:
        masks.append(mask)
        labels.append(f"{classes[label]} {score:.2f}")
    return [("prediction", overlay(trace.photo, masks, labels))]
