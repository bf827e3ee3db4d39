"""What the machine has, found without PyTorch, whose import takes longer than predicting a photo."""

import ctypes
import os
import sys
from functools import cache
from pathlib import Path


@cache
def _cpu_flags() -> frozenset[str]:
    """Empty except on Linux."""
    listing = Path("/proc/cpuinfo")
    return frozenset(listing.read_text().split() if listing.exists() else ())


def _is_held_back() -> bool:
    """A user can keep oneDNN, on which both PyTorch and OpenVINO compute, to older instructions."""
    limit = os.environ.get("ONEDNN_MAX_CPU_ISA", "DEFAULT").upper()
    return not any(word in limit for word in ("DEFAULT", "ALL", "BF16", "FP16", "AMX", "AVX10"))


def cpu_has_bfloat16() -> bool:
    """PyTorch's own check also says yes to processors that only emulate the type, slowly."""
    return bool({"avx512_bf16", "amx_bf16"} & _cpu_flags()) and not _is_held_back()


def cpu_has_int8() -> bool:
    return bool({"avx512_vnni", "avx_vnni"} & _cpu_flags()) and not _is_held_back()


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
