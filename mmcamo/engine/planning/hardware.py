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
from mmcamo.support.errors import counted
from mmcamo.support.parallel import cores

_CORES_FOR_WORKERS = 8  # with fewer, a model on the CPU needs them all


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    processes: int
    launcher: str
    compile: bool
    fixed_loaders: list[str]  # those whose number of workers the command line has set

    def describe(self, dtype: torch.dtype) -> str:
        return f"{describe_device(self.device, dtype)}; {counted(self.processes, 'process', 'processes')}"

    def configure(self, config: Config) -> None:
        """Fit a config to this hardware, in place."""
        environment = dict(config.get("env_cfg") or {})
        # mmengine's default is fork everywhere, which can crash on macOS. The first method is the system's default.
        start_method = multiprocessing.get_all_start_methods()[0]
        environment["mp_cfg"] = {"mp_start_method": start_method, **environment.get("mp_cfg", {})}
        config.update(env_cfg=environment, launcher=self.launcher, compile=self.compile or config.get("compile", False))
        for name in LOADERS:
            if config.get(name):
                config[name] = _loader(config[name], self.device, name in self.fixed_loaders)


def start_hardware(config: Config, options: Options) -> Hardware:
    """Choose the device, and join the other processes if there are any."""
    device = choose_device(options.device)
    use_device(device, options.launcher, (config.get("env_cfg") or {}).get("dist_cfg", {}))
    set_quiet(not is_main_process())  # only now: Slurm's and MPI's launchers have just set the rank
    fixed_loaders = [name for name in LOADERS if f"{name}.num_workers" in options.cfg_options]
    return Hardware(device, get_world_size(), options.launcher, options.compile, fixed_loaders)


def _loader(written: dict[str, Any], device: torch.device, workers_given: bool) -> dict[str, Any]:
    loader = {"pin_memory": device.type == "cuda", "persistent_workers": True, "num_workers": 0, **written}
    if not workers_given:
        spare_cores = 0 if device.type == "cpu" and cores() < _CORES_FOR_WORKERS else cores()
        loader["num_workers"] = min(loader["num_workers"], spare_cores)
    if loader["num_workers"] == 0:  # PyTorch refuses these without workers
        loader["persistent_workers"] = False
        loader.pop("prefetch_factor", None)
    return loader
