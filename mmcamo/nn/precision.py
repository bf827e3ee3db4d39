"""Which device to run on, and which floating-point types it runs natively."""

import torch

from mmcamo.stack.native_types import fastest_precision
from mmcamo.stack.processors import nvidia_gpus
from mmcamo.support.console import say
from mmcamo.support.errors import UserError, counted

TYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


def choose_device(name: str | None) -> torch.device:
    try:
        device = torch.device(name or _best_device())
    except RuntimeError:
        raise UserError(f"{name!r} is not a device", "Use cpu, cuda or cuda:N.") from None
    present = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": torch.backends.mps.is_available()}
    if (device.index or 0) >= present.get(device.type, 0):
        raise UserError(f"PyTorch sees no device {name}", "Leave --device out to use the best one present.")
    return device


def _best_device() -> str:
    """Never Apple's MPS, on which nothing has been tested."""
    if torch.cuda.is_available() and not _gpu_is_too_old():
        return "cuda"
    if torch.cuda.is_available():
        cause = "has no code for a GPU this old"
    elif not nvidia_gpus():
        return "cpu"
    elif torch.version.cuda is None:
        cause = "is a build for the CPU"
    else:
        cause = f"needs a driver for CUDA {torch.version.cuda}"
    remedy = "docs/install.md says which build to install; --device cpu hides this"
    say(f"there is an NVIDIA GPU, but PyTorch {torch.__version__} {cause}, so the CPU is used. {remedy}", "Warning")
    return "cpu"


def _gpu_is_too_old() -> bool:
    """PyTorch calls such a GPU available, and then fails at the first kernel."""
    built_for = [name.removeprefix("sm_") for name in torch.cuda.get_arch_list() if name.startswith("sm_")]
    major, minor = torch.cuda.get_device_capability()
    return 10 * major + minor < min((int(each) for each in built_for if each.isdigit()), default=0)


def describe_device(device: torch.device, dtype: torch.dtype) -> str:
    if device.type == "cpu":
        return f"CPU, {counted(torch.get_num_threads(), 'thread')}; {type_name(dtype)}"
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper()
    return f"{name}; {type_name(dtype)}"


def type_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def choose_precision(name: str, device: torch.device) -> torch.dtype:
    """The type by its name; "auto" is the fastest one that the device runs natively."""
    if name == "auto":
        return TYPES[fastest_precision(str(device))]
    if name not in TYPES or (name == "float16" and device.type == "cpu"):
        raise UserError(f"cannot run in {name} on {device.type}", "Use auto, float32, bfloat16, or float16 on a GPU.")
    return TYPES[name]


def mixed_type(device: torch.device) -> torch.dtype:
    """The type that --amp stands for."""
    return choose_precision("auto", device) if device.type == "cuda" else torch.bfloat16


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    return full_precision(device) if dtype == torch.float32 else torch.autocast(device.type, dtype)


def full_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, enabled=False)


def at_least_float32(tensor: torch.Tensor) -> torch.Tensor:
    """Float32, unless it is float64 already."""
    return tensor if tensor.dtype == torch.float64 else tensor.float()
