"""Run a network that OpenVINO has compiled for this CPU."""

import os
import threading
from functools import cached_property
from typing import Any

import numpy as np

from mmcamo.model.spec import ModelSpec
from mmcamo.stack.processors import cpu_has_bfloat16
from mmcamo.stack.telemetry import import_openvino
from mmcamo.support.errors import counted

openvino = import_openvino()
core = openvino.Core()
_TYPES = {"float32": "f32", "bfloat16": "bf16", "float16": "f16"}


def settings(precision: str) -> dict[str, Any]:
    # In int8, only the large linear layers are; the rest takes the fastest native type.
    rest = "bfloat16" if cpu_has_bfloat16() else "float32"
    threads = os.environ.get("OMP_NUM_THREADS", "")  # as for the rest of mmcamo; OpenVINO would not read it
    return {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": _TYPES[rest if precision == "int8" else precision],
        # Inputs of unknown range are scaled in groups of this many channels, which keeps a few huge ones from the rest.
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": 128 if precision == "int8" else 0,
        "INFERENCE_NUM_THREADS": int(threads) if threads.isdigit() else 0,
        "ENABLE_CPU_PINNING": False,  # a pinned thread cannot leave a core that another program wants
    }


def target() -> str:
    """All that compiled code depends on, beside the network and the settings."""
    processor = [core.get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
    return f"{openvino.get_version()} {processor} {os.environ.get('ONEDNN_MAX_CPU_ISA')}"


class OpenVinoBackend:
    """`code` is a compiled model as OpenVINO exports it. It is kept, since an imported one cannot be exported again."""

    device = "cpu"

    def __init__(
        self, code: np.ndarray, spec: ModelSpec, fingerprint: str, precision: str, compiled: Any = None
    ) -> None:
        self.code, self.spec, self.fingerprint, self.precision = code, spec, fingerprint, precision
        compiled = compiled or self._imported()
        self.threads = compiled.get_property("INFERENCE_NUM_THREADS")
        self.description = f"CPU, {counted(self.threads, 'thread')}; {precision}; OpenVINO"
        self.request, self.lock = compiled.create_infer_request(), threading.Lock()

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        """One photo at a time: code for one fixed shape is the fastest, and a CPU gains little from a batch."""
        results = []
        with self.lock:  # a request serves one caller
            for photo in zip(*inputs, strict=True):
                # Not `infer`, which would compute in the caller's thread and so ignore the streams.
                self.request.start_async([np.ascontiguousarray(each[None]) for each in photo])
                self.request.wait()
                results.append([tensor.data.copy() for tensor in self.request.output_tensors])
        return [np.concatenate(outputs) for outputs in zip(*results, strict=True)]

    @cached_property
    def lanes(self) -> list["OpenVinoBackend"]:
        """Each has a share of the cores, so that none waits for another. Each also needs memory, hence so few."""
        count = min(self.threads, max(4, self.threads // 8))
        if count == 1:
            return [self]
        shared = self._imported(NUM_STREAMS=count, INFERENCE_NUM_THREADS=self.threads)
        return [OpenVinoBackend(self.code, self.spec, self.fingerprint, self.precision, shared) for _ in range(count)]

    def _imported(self, **options: int) -> Any:
        code = openvino.Tensor(self.code, shared_memory=True)
        return core.import_model(code, "CPU", {**settings(self.precision), **options})
