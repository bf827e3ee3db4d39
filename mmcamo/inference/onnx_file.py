"""Run an exported model with ONNX Runtime. Needs no OpenMMLab."""

import json
from dataclasses import fields
from pathlib import Path

import onnxruntime
import torch
from torch import Tensor

from mmcamo.errors import UserError
from mmcamo.inference.preprocessing import Facts
from mmcamo.parallel import cores

FORMAT = 1
OUTPUTS = {"masks": ["logits"], "instances": ["class_logits", "mask_logits"]}


class OnnxBackend:
    dtype = torch.float32

    def __init__(self, path: Path, device: torch.device) -> None:
        if not path.is_file():
            raise UserError(f"there is no file {path}", "`mmcamo export` writes ONNX files.")
        on_gpu = device.type == "cuda" and "CUDAExecutionProvider" in onnxruntime.get_available_providers()
        self.device = device if on_gpu else torch.device("cpu")
        providers = [("CUDAExecutionProvider", {"device_id": device.index or 0})] * on_gpu + ["CPUExecutionProvider"]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = cores(), 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # decoding and writing want the cores
        try:
            self.session = onnxruntime.InferenceSession(path.read_bytes(), options, providers=providers)
        except Exception:  # ONNX Runtime's errors share no base class
            raise UserError(f"{path} is truncated, damaged or not an ONNX file", "Export it again.") from None
        metadata = self.session.get_modelmeta().custom_metadata_map
        try:
            if int(metadata["mmcamo_format"]) > FORMAT:
                raise UserError(f"{path} is of a newer format than this mmcamo reads", "Upgrade mmcamo.")
            self.facts = Facts(**{each.name: json.loads(metadata[each.name]) for each in fields(Facts)})
        except (KeyError, ValueError):
            raise UserError(f"{path} does not say how to prepare its input", "Write it with `mmcamo export`.") from None

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        feed = {
            each.name: tensor.contiguous().numpy()
            for each, tensor in zip(self.session.get_inputs(), inputs, strict=True)
        }
        return tuple(map(torch.from_numpy, self.session.run(OUTPUTS[self.facts.task], feed)))
