"""Ask whether torch.compile is tracing. This can go with support for PyTorch before 2.3, which cannot say."""

import torch

_CAN_SAY = hasattr(torch.compiler, "is_compiling")


def is_compiling() -> bool:
    return _CAN_SAY and torch.compiler.is_compiling()
