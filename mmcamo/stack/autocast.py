"""Ask what autocast is doing. The first branch can go with support for PyTorch before 2.4."""

import torch

_ASKS_BY_DEVICE = hasattr(torch, "get_autocast_dtype")


def autocast_type(device: torch.device) -> torch.dtype:
    """The type that matrix products take here and now."""
    if not _ASKS_BY_DEVICE:
        probe = torch.empty(1, 1, device=device)
        return (probe @ probe).dtype
    return torch.get_autocast_dtype(device.type) if torch.is_autocast_enabled(device.type) else torch.float32
