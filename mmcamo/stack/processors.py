"""What the machine has, found without PyTorch, whose import takes longer than predicting a photo."""

import ctypes
import os
import platform
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mmcamo.stack.telemetry import import_openvino


@cache
def _openvino_says(name: str) -> Any:
    """It reads the CPU's features on every system, which only the newest PyTorch does."""
    return import_openvino().Core().get_property("CPU", name) if find_spec("openvino") else ()


def _is_held_back() -> bool:
    """A user can keep oneDNN, on which both PyTorch and OpenVINO compute, to older instructions."""
    limit = os.environ.get("ONEDNN_MAX_CPU_ISA", "DEFAULT").upper()
    return not any(word in limit for word in ("DEFAULT", "ALL", "BF16", "FP16", "AMX", "AVX10"))


def cpu_has_bfloat16() -> bool:
    """By the type that OpenVINO would choose, since its list of capabilities also has those that it emulates."""
    return "bfloat16" in str(_openvino_says("INFERENCE_PRECISION_HINT")) and not _is_held_back()


def cpu_has_float16() -> bool:
    return "FP16" in _openvino_says("OPTIMIZATION_CAPABILITIES")


def cpu_gains_from_int8() -> bool:
    """Every x86 does. We have not measured ARM, where OpenVINO has other kernels."""
    return platform.machine().lower() in ("x86_64", "amd64") and "INT8" in _openvino_says("OPTIMIZATION_CAPABILITIES")


def nvidia_gpus() -> int:
    """How many the driver shows to this process."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int(0)
    failed = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    return 0 if failed else count.value


def may_have_gpu() -> bool:
    """False only where PyTorch would find none."""
    has_amd_driver = Path("/dev/kfd").exists() or "HIP_PATH" in os.environ
    return has_amd_driver or nvidia_gpus() > 0
