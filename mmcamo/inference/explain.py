"""Pictures of what a model's parts do with one photo."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmcamo.data.images.drawing import COLOURS, overlay, sheet, thumbnail
from mmcamo.data.images.photos import encode_picture, read_image
from mmcamo.data.options import ValueRange
from mmcamo.model.file import read_model
from mmcamo.model.names import ModelName
from mmcamo.model.spec import ModelSpec
from mmcamo.nn.layers import resize, to_maps, to_tokens
from mmcamo.support.outputs import Outputs
from mmcamo.tasks.networks import as_tensors
from mmcamo.tasks.preprocessing import Prepared, batched

Panels = list[tuple[str, np.ndarray]]
Calls = dict[nn.Module, Any]  # each module's inputs and output
_SIZE = 512


@torch.no_grad()
def explain(name: ModelName, photo_file: Path, out: Path, value_range: ValueRange | None = None) -> list[Path]:
    saved = read_model(name)
    spec, network = saved.described(), saved.network()
    model = network.get_submodule("model")
    photo = read_image(photo_file, value_range=value_range or spec.value_range)
    prepared = spec.prepare(photo)
    calls: Calls = {}
    for module in model.modules():
        module.register_forward_hook(lambda module, inputs, output: calls.update({module: (inputs, output)}))
    outputs = network(*as_tensors(batched([prepared])))

    canvas = _Canvas(thumbnail(photo, _SIZE), prepared)
    pictures: dict[str, Panels] = {}
    for part in model.children():
        # By the names of its classes, so that a user's subclass counts, and DPS-Net needs no mmdet.
        for kind in type(part).__mro__:
            if kind.__name__ in _PARTS_OF_HEADS:
                pictures.update(_PARTS_OF_HEADS[kind.__name__](model, spec, calls, canvas, *outputs))
    pictures["prediction"] = _prediction(spec, prepared, canvas, outputs)
    pictures["overview"] = [("photo", canvas.photo), *(panels[0] for panels in pictures.values())]

    paths = [out / f"{title}.png" for title in pictures]
    with Outputs(out, "explanations", inputs=[photo_file, Path(name)]).claimed(paths) as folder:
        for stale in folder.earlier().keys() - paths:  # of another kind of model, and perhaps of another photo
            folder.remove(stale)
        for path, panels in zip(paths, pictures.values(), strict=True):
            folder.write_bytes(path, encode_picture(sheet(panels, 4), path.suffix))
    return paths


class _Canvas:
    """Draws on the photo what lies on the model's padded input."""

    def __init__(self, photo: np.ndarray, prepared: Prepared) -> None:
        self.photo, self.shape, self.padded = photo, prepared.shape, prepared.padded_shape

    def fitted(self, values: Tensor) -> np.ndarray:
        unpadded = resize(values.reshape(1, 1, *values.shape[-2:]), self.padded)[..., : self.shape[0], : self.shape[1]]
        return resize(unpadded, self.photo.shape[:2])[0, 0].numpy()

    def heat(self, values: Tensor, stretch: bool = True) -> np.ndarray:
        shown = self.fitted(values)
        low, high = np.percentile(shown, (1, 99.5)) if stretch else (0, 1)
        levels = (((shown - low) / max(high - low, 1e-12)).clip(0, 1) * 255).astype(np.uint8)
        return cv2.addWeighted(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO)[..., ::-1], 0.8, self.photo, 0.2, 0)

    def points(self, starts: Tensor, ends: Tensor) -> np.ndarray:
        """Dots at `ends`, with lines from `starts`; both (..., 2), from 0 to 1 across the padded input."""
        picture = self.photo // 2
        scale = np.divide(self.padded, self.shape)[::-1] * self.photo.shape[1::-1] * 16
        for start, end in zip(
            *((each.reshape(-1, 2).numpy() * scale).astype(int).tolist() for each in (starts, ends)), strict=True
        ):
            cv2.line(picture, start, end, COLOURS[1], 1, cv2.LINE_AA, shift=4)
            cv2.circle(picture, end, 24, COLOURS[0], cv2.FILLED, cv2.LINE_AA, shift=4)
        return picture


def _standing_out(features: Tensor) -> Tensor:
    return (features - features.mean((2, 3), keepdim=True)).norm(dim=1)


def _cosines(features: Tensor, templates: Tensor) -> Tensor:
    return to_maps(F.normalize(to_tokens(features), dim=-1) @ F.normalize(templates, dim=-1).mT, features.shape[2:])


def _prediction(spec: ModelSpec, prepared: Prepared, canvas: _Canvas, outputs: tuple[Tensor, ...]) -> Panels:
    height, width = canvas.photo.shape[:2]
    arrays = [each[0].numpy() for each in outputs]
    found = spec.task.postprocess(arrays, prepared, (height, width), spec.preprocess, 0.5)
    if found.probabilities is not None:
        heat = canvas.heat(torch.from_numpy(found.probabilities), stretch=False)
        return [("prediction", overlay(canvas.photo, [found.probabilities > 0.5])), ("probabilities", heat)]
    masks, labels = [], []
    for score, label, mask in found.instances:
        masks.append(mask)
        labels.append(f"{spec.classes[label]} {score:.2f}")
    return [("prediction", overlay(canvas.photo, masks, labels))]


def _dpsnet(model: Any, spec: ModelSpec, calls: Calls, canvas: _Canvas, logits: Tensor) -> dict[str, Panels]:
    head = model.decode_head
    pictures: dict[str, Panels] = defaultdict(list)
    if (model.test_cfg or {}).get("mode") == "slide":  # the parts have seen only the last window
        return pictures
    for level, transformer in enumerate(head.transformers, 1):
        if isinstance(transformer, nn.Identity):
            continue
        (features,), aggregated = calls[transformer]
        (templates, local), _ = calls[transformer.aggregator]
        views = {
            "global": _cosines(features, templates),
            "local": _cosines(features, local.flatten(1, 2)),
            "aggregated": aggregated,
        }
        for name, view in views.items():
            pictures[name].append((f"{name} features, level {level}", canvas.heat(_standing_out(view))))
        pictures["points"].append(
            (f"sampling points, level {level}", canvas.points(*transformer.local_extractor.locations(features)))
        )
    if head.boundary_decoder is not None:
        pictures["boundary"].append(("boundary", canvas.heat(calls[head.boundary_decoder][1].sigmoid())))
    return pictures


def _dcnet(
    model: Any, spec: ModelSpec, calls: Calls, canvas: _Canvas, classes: Tensor, masks: Tensor
) -> dict[str, Panels]:
    pictures: dict[str, Panels] = defaultdict(list)
    preprocess = spec.preprocess
    if source := preprocess.camouflage:
        normalised = calls[model.neck][0][1][0, :, : canvas.shape[0], : canvas.shape[1]].permute(1, 2, 0).numpy()
        image = np.rint(normalised * preprocess.std + preprocess.mean).clip(0, 255).astype(np.uint8)
        pictures[source].append((f"{source} image", thumbnail(np.ascontiguousarray(image), _SIZE)))
        for stride, attention in zip((8, 16, 32), model.neck.attentions, strict=True):
            pictures["difference"].append((f"difference, stride {stride}", canvas.heat(calls[attention][1])))

    head = model.panoptic_head
    height, width = calls[head.pixel_decoder][1][1][0].shape[2:]
    attention = head.layers[-1].cross_attention
    queries, keys, _, attn_mask = calls[attention][0]
    if head.attention == "reference":
        for number, chosen in enumerate(attention.choose_references(*attention.project(queries, keys))[0], 1):
            chosen = chosen[chosen < height * width]
            centres = torch.stack([(chosen % width + 0.5) / width, (chosen // width + 0.5) / height], -1)
            pictures["references"].append((f"reference points, head {number}", canvas.points(centres, centres)))
    weights = attention.weights(queries, keys, attn_mask)[0].mean(0).reshape(-1, height, width)
    confidences = classes[0].softmax(-1)[:, :-1].amax(-1)
    for index in confidences.argsort(descending=True).tolist():
        picture = canvas.heat(weights[index])
        if confidences[index] >= 0.5:
            picture = overlay(picture, [canvas.fitted(masks[0, index]) > 0])
        pictures["attention"].append((f"attention of prototype {index}, confidence {confidences[index]:.2f}", picture))
    return pictures


# Any other model gets the pictures of its prediction alone.
_PARTS_OF_HEADS: dict[str, Callable[..., dict[str, Panels]]] = {
    "DPSHead": _dpsnet,
    "DCNetHead": _dcnet,
    "SeededDCNetHead": _dcnet,
}
