"""The device and the processes of a run, and the settings of a config that follow from them."""

import multiprocessing
from dataclasses import dataclass
from typing import Any

import torch
from mmengine import Config
from mmengine.dist import get_world_size, is_main_process

from mmcamo.engine.planning.data import LOADERS
from mmcamo.engine.planning.options import Options
from mmcamo.nn.precision import choose_device, describe_device
from mmcamo.stack.devices import use_device
from mmcamo.support.console import set_quiet
from mmcamo.support.parallel import cores

_CORES_FOR_WORKERS = 8  # with fewer, a model on the CPU needs them all


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    processes: int

    def describe(self, dtype: torch.dtype) -> str:
        processes = "1 process" if self.processes == 1 else f"{self.processes} processes"
        return f"{describe_device(self.device, dtype)}; {processes}"


def start_hardware(config: Config, options: Options) -> Hardware:
    """Choose the device, and join the other processes if there are any."""
    device = choose_device(options.device)
    use_device(device, options.launcher, (config.get("env_cfg") or {}).get("dist_cfg", {}))
    set_quiet(not is_main_process())  # only now: Slurm's and MPI's launchers have just set the rank
    return Hardware(device, get_world_size())


def hardware_settings(config: Config, hardware: Hardware, options: Options) -> dict[str, Any]:
    """The top-level keys of a config, as they must be on this hardware."""
    environment = dict(config.get("env_cfg") or {})
    # mmengine's default is fork everywhere, which can crash on macOS. The first method is the system's default.
    start_method = multiprocessing.get_all_start_methods()[0]
    environment["mp_cfg"] = {"mp_start_method": start_method, **environment.get("mp_cfg", {})}
    settings = {
        "env_cfg": environment,
        "launcher": options.launcher,
        "compile": options.compile or config.get("compile", False),
    }
    for name in LOADERS:
        if config.get(name):
            workers_given = f"{name}.num_workers" in options.cfg_options
            settings[name] = _loader(config[name], hardware.device, workers_given)
    return settings


def _loader(written: dict[str, Any], device: torch.device, workers_given: bool) -> dict[str, Any]:
    loader = {"pin_memory": device.type == "cuda", "persistent_workers": True, "num_workers": 0, **written}
    if not workers_given:
        spare_cores = 0 if device.type == "cpu" and cores() < _CORES_FOR_WORKERS else cores()
        loader["num_workers"] = min(loader["num_workers"], spare_cores)
    if loader["num_workers"] == 0:  # PyTorch refuses these without workers
        loader["persistent_workers"] = False
        loader.pop("prefetch_factor", None)
    return loader
