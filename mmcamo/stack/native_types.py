"""The one choice of an automatic precision. It needs no PyTorch on a CPU, so that a compiled model starts at once."""

from mmcamo.stack.processors import cpu_has_bfloat16


def fastest_precision(device: str) -> str:
    """The fastest floating-point type that this device runs natively. `device` is a name such as "cuda:1"."""
    if device.startswith("cuda"):
        import torch

        major, _ = torch.cuda.get_device_capability(torch.device(device))
        return "bfloat16" if major >= 8 else "float16"
    return "bfloat16" if device.startswith("cpu") and cpu_has_bfloat16() else "float32"
