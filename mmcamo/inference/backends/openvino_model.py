"""Run a network that OpenVINO has compiled for this CPU."""

import os
import threading
from typing import Any

import numpy as np

from mmcamo.model.spec import ModelSpec
from mmcamo.stack.processors import cpu_has_bfloat16
from mmcamo.stack.telemetry import import_openvino
from mmcamo.support.errors import counted

openvino = import_openvino()
core = openvino.Core()
PRECISIONS = ("float32", "bfloat16", "int8")


def settings(precision: str) -> dict[str, Any]:
    # In int8, only the large linear layers are; the rest takes the fastest native type.
    bfloat16 = precision == "bfloat16" or (precision == "int8" and cpu_has_bfloat16())
    threads = os.environ.get("OMP_NUM_THREADS", "")  # as for the rest of mmcamo; OpenVINO would not read it
    return {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "bf16" if bfloat16 else "f32",
        # Activations are scaled in groups of this many channels, which keeps DINOv2's few huge ones from the rest.
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": 128 if precision == "int8" else 0,
        "INFERENCE_NUM_THREADS": int(threads) if threads.isdigit() else 0,
        "ENABLE_CPU_PINNING": False,  # a pinned thread cannot leave a core that another program wants
    }


def target() -> str:
    """All that compiled code depends on, beside the network and the settings."""
    processor = [core.get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
    return f"{openvino.get_version()} {processor} {os.environ.get('ONEDNN_MAX_CPU_ISA')}"


class OpenVinoBackend:
    device = "cpu"

    def __init__(self, compiled: Any, spec: ModelSpec, fingerprint: str, precision: str) -> None:
        self.compiled, self.spec, self.fingerprint, self.precision = compiled, spec, fingerprint, precision
        threads = counted(compiled.get_property("INFERENCE_NUM_THREADS"), "thread")
        self.description = f"CPU, {threads}; {precision}; OpenVINO"
        self.request, self.lock = compiled.create_infer_request(), threading.Lock()

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        """One photo at a time: code for one fixed shape is the fastest, and a CPU gains little from a batch."""
        results = []
        with self.lock:  # a request serves one caller
            for photo in zip(*inputs, strict=True):
                results.append(self.request.infer([np.ascontiguousarray(each[None]) for each in photo]).to_tuple())
        return [np.concatenate(outputs) for outputs in zip(*results, strict=True)]
