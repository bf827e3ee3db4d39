"""Pictures of what a model's parts do with one photo."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmcamo.data.drawing import COLOURS, overlay, sheet, thumbnail
from mmcamo.data.images import read_image, write_picture
from mmcamo.engine.model_file import load_model
from mmcamo.errors import UserError
from mmcamo.files import make_output_folder
from mmcamo.inference.networks import as_network
from mmcamo.inference.preprocessing import Facts, Prepared, batched, prepare
from mmcamo.nn.instances import instances
from mmcamo.nn.layers import resize, to_maps, to_tokens

Panels = list[tuple[str, np.ndarray]]
_SIZE = 512


@torch.no_grad()
def explain(model_file: Path, photo_file: Path, out: Path) -> list[Path]:
    model, description = load_model(model_file)
    network, facts = as_network(model, description)
    head = getattr(model, "decode_head", None) or model.panoptic_head
    if type(head).__name__ not in ("DPSHead", "DCNetHead"):
        raise UserError(f"{model_file} is neither a DPS-Net nor a DCNet", "Only their parts can be explained.")
    photo = read_image(photo_file)
    prepared = prepare(photo, facts)
    calls: dict[nn.Module, Any] = {}
    for module in model.modules():
        module.register_forward_hook(lambda module, inputs, output: calls.update({module: (inputs, output)}))
    outputs = network(*batched([prepared]))

    canvas = _Canvas(thumbnail(photo, _SIZE), prepared)
    pictures = (
        _dpsnet(head, calls, canvas, outputs[0])
        if facts.task == "masks"
        else _dcnet(model, facts, calls, canvas, *outputs)
    )
    pictures["overview"] = [("photo", canvas.photo), *(panels[0] for panels in pictures.values())]
    paths = [out / f"{name}.png" for name in pictures]
    if photo_file.resolve() in [path.resolve() for path in paths]:
        raise UserError(f"saving in {out} would overwrite {photo_file}", "Choose another folder.")
    make_output_folder(out)
    for path, panels in zip(paths, pictures.values(), strict=True):
        write_picture(path, sheet(panels, 4))
    return paths


class _Canvas:
    """Draws on the photo what lies on the model's padded input."""

    def __init__(self, photo: np.ndarray, prepared: Prepared) -> None:
        self.photo, self.shape, self.padded = photo, prepared.shape, tuple(prepared.inputs[0].shape[:2])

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


def _dpsnet(head: Any, calls: dict[nn.Module, Any], canvas: _Canvas, logits: Tensor) -> dict[str, Panels]:
    pictures: dict[str, Panels] = defaultdict(list)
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
    pictures["prediction"].append(("prediction", overlay(canvas.photo, [canvas.fitted(logits) > 0])))
    pictures["prediction"].append(("probabilities", canvas.heat(logits.sigmoid(), stretch=False)))
    return pictures


def _dcnet(
    model: Any, facts: Facts, calls: dict[nn.Module, Any], canvas: _Canvas, classes: Tensor, masks: Tensor
) -> dict[str, Panels]:
    pictures: dict[str, Panels] = defaultdict(list)
    if facts.camouflage:
        normalised = calls[model.neck][0][1][0, :, : canvas.shape[0], : canvas.shape[1]].permute(1, 2, 0).numpy()
        image = np.rint(normalised * facts.std + facts.mean).clip(0, 255).astype(np.uint8)
        pictures[facts.camouflage].append((f"{facts.camouflage} image", thumbnail(np.ascontiguousarray(image), _SIZE)))
        for stride, attention in zip((8, 16, 32), model.neck.attentions, strict=True):
            pictures["difference"].append((f"difference, stride {stride}", canvas.heat(calls[attention][1])))

    head = model.panoptic_head
    height, width = calls[head.pixel_decoder][1][1][0].shape[2:]
    attention = head.layers[-1].cross_attention
    queries, keys, _, hidden = calls[attention][0]
    if head.attention == "reference":
        for number, chosen in enumerate(attention.choose_references(*attention.project(queries, keys))[0], 1):
            chosen = chosen[chosen < height * width]
            centres = torch.stack([(chosen % width + 0.5) / width, (chosen // width + 0.5) / height], -1)
            pictures["references"].append((f"reference points, head {number}", canvas.points(centres, centres)))
    weights = attention.weights(queries, keys, hidden)[0].mean(0).reshape(-1, height, width)
    confidences = classes[0].softmax(-1)[:, :-1].amax(-1)
    for index in confidences.argsort(descending=True).tolist():
        picture = overlay(
            canvas.heat(weights[index]), [canvas.fitted(masks[0, index]) > 0] * bool(confidences[index] >= 0.5)
        )
        pictures["attention"].append((f"attention of prototype {index}, confidence {confidences[index]:.2f}", picture))
    found = list(instances(classes[0], masks[0], canvas.padded, canvas.shape, canvas.photo.shape[:2], threshold=0.5))
    labels = [f"{facts.classes[label]} {score:.2f}" for score, label, _ in found]
    pictures["prediction"].append(("prediction", overlay(canvas.photo, [mask.numpy() for *_, mask in found], labels)))
    return pictures
