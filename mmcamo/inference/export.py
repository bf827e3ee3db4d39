"""Write an ONNX file, and keep it only if it agrees with PyTorch."""

import inspect
import json
import warnings
from dataclasses import asdict
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from mmcamo.data.images import read_image
from mmcamo.data.resizing import resize_photo
from mmcamo.data.scenes import generate_scene
from mmcamo.engine.model_file import load_model
from mmcamo.errors import UserError
from mmcamo.files import replacing
from mmcamo.inference.networks import as_network
from mmcamo.inference.onnx_file import FORMAT, OUTPUTS, OnnxBackend
from mmcamo.inference.preprocessing import Facts, batched, prepare

_RESIZE = {
    "masks": "to size × size: halve bilinearly while a side is twice too large, then bilinear",
    "instances": "longer side to size with Pillow's bilinear filter; after normalising, pad right and below with zeros",
}


class _WithProbabilities(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        (logits,) = self.network(images)
        return logits.sigmoid(), logits


@torch.no_grad()
def export(model: Path, target: Path, photo: Path | None = None) -> str:
    """Checks on `photo`, or else on generated scenes, at batch sizes 1 and 3. Returns how closely they agreed."""
    if target.suffix != ".onnx":
        raise UserError(f"{target} does not end in .onnx", "`mmcamo predict` knows an ONNX file by that ending.")
    network, facts = as_network(*load_model(model))
    scene = read_image(photo) if photo else generate_scene(np.random.default_rng(0), 256)[0]
    wide = resize_photo(scene, (3 * facts.size // 4, facts.size))
    single = batched([prepare(scene, facts)])
    triple = batched([prepare(np.ascontiguousarray(view), facts) for view in (wide, wide[::-1], wide[:, ::-1])])
    with replacing(target) as scratch:
        _write(network, facts, [each[:2] for each in triple], scratch)
        backend = OnnxBackend(scratch, torch.device("cpu"))
        try:
            outputs = [(network(*inputs), backend(*inputs)) for inputs in (single, triple)]
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise UserError(
                f"the exported model fails at another input size: {error}", "Nothing was written."
            ) from None
        agrees, measure = (_compare_maps if facts.task == "masks" else _compare_instances)(outputs)
        if not agrees:
            raise UserError(f"the exported model disagrees with PyTorch: {measure}", "Nothing was written.")
    return measure


def _write(network: nn.Module, facts: Facts, inputs: list[Tensor], path: Path) -> None:
    names, outputs = ["image", facts.camouflage or ""][: len(inputs)], OUTPUTS[facts.task]
    if facts.task == "masks":
        network, outputs = _WithProbabilities(network).eval(), ["probabilities", *outputs]
        axes = {name: {0: "batch"} for name in names + outputs}
    else:
        axes = {name: {0: "batch", 2: "height", 3: "width"} for name in names}
        axes.update(class_logits={0: "batch"}, mask_logits={0: "batch", 2: "mask_height", 3: "mask_width"})
    # The tracing exporter is the one that every supported PyTorch has.
    tracer = {"dynamo": False} if "dynamo" in inspect.signature(torch.onnx.export).parameters else {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            tuple(each.contiguous() for each in inputs),
            str(path),
            input_names=names,
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=17,
            **tracer,  # type: ignore[arg-type]
        )
    written = onnx.load_from_string(path.read_bytes())
    metadata = {"mmcamo_format": FORMAT, **asdict(facts), "resize": _RESIZE[facts.task]}
    onnx.helper.set_model_props(written, {key: json.dumps(value) for key, value in metadata.items()})
    path.write_bytes(written.SerializeToString())


_Outputs = list[tuple[tuple[Tensor, ...], tuple[Tensor, ...]]]


def _compare_maps(outputs: _Outputs) -> tuple[bool, str]:
    worst = float(
        torch.stack([(ours[0].sigmoid() - theirs[0].sigmoid()).abs().max() for ours, theirs in outputs]).max()
    )
    return worst <= 1e-3, f"probabilities differ by up to {worst:.1e}"


def _compare_instances(outputs: _Outputs) -> tuple[bool, str]:
    """By masks, since reference attention sorts pixels and so jumps where two nearly tie."""
    ious, gaps = [], []
    for ours, theirs in outputs:
        first, second = ours[1] > 0, theirs[1] > 0
        ious.append(((first & second).sum() + 1) / ((first | second).sum() + 1))
        gaps.append((ours[0].softmax(-1) - theirs[0].softmax(-1)).abs().max())
    iou, gap = float(torch.stack(ious).min()), float(torch.stack(gaps).max())
    return (
        iou > 0.98 and gap < 0.05,
        f"masks overlap with an IoU of {iou:.4f}, class probabilities differ by up to {gap:.1e}",
    )
