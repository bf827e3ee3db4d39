"""Choose the device and start the processes ourselves.

mmengine fixes its device at import, and its launchers assume a GPU. This can go when it takes a device.
"""

import os
from typing import Any

import torch
from mmengine.device import utils
from mmengine.dist import init_dist, is_distributed

from mmcamo.support.errors import UserError


def use_device(device: torch.device, launcher: str, dist_cfg: dict[str, Any]) -> None:
    utils.DEVICE = device.type
    if launcher == "none":
        if device.type == "cuda":
            torch.cuda.set_device(device.index or 0)
    elif launcher == "pytorch" and "RANK" not in os.environ:
        raise UserError(
            "--launcher pytorch needs a launcher", "Start it with `mim train … --gpus N`, or with torchrun."
        )
    elif is_distributed():
        return
    elif device.type == "cuda":
        init_dist(launcher, **dist_cfg)
    elif launcher == "pytorch":
        torch.distributed.init_process_group("gloo")
    else:
        raise UserError(f"--launcher {launcher} needs GPUs", "On CPUs, use torchrun or --launcher pytorch.")
