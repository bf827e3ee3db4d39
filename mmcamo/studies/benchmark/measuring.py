"""Clocks and counters."""

import os
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import NamedTuple

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

Job = Callable[[], object]


class Comparison(NamedTuple):
    job: str
    against: str
    ours: float
    baseline: float
    unit: str = "s"


def now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def interleaved(jobs: Mapping[str, Job], repeats: int, warm_ups: int = 1) -> dict[str, float]:
    """Each job's median seconds. They take turns, so that a busy moment slows all alike."""
    times = defaultdict(list)
    for _ in range(warm_ups + repeats):
        for name, job in jobs.items():
            start = now()
            job()
            times[name].append(now() - start)
    return {name: statistics.median(each[warm_ups:]) for name, each in times.items()}


def peak_megabytes(job: Job, device: torch.device, held: Iterable[torch.Tensor] = ()) -> float:
    """The most tensor memory at one time: what the job allocates, and the tensors that it is `held` to need."""
    if device.type == "cuda":
        before = torch.cuda.memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        job()
        peak = torch.cuda.max_memory_allocated() - before
    else:
        os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # or the profiler prints as it starts and stops
        with torch.autograd.profiler.profile(profile_memory=True) as profile:
            job()
        assert profile.kineto_results is not None
        changes = [event.nbytes() for event in profile.kineto_results.events() if event.name() == "[memory]"]
        peak = int(torch.tensor([0, *changes]).cumsum(0).max())
    return (peak + sum(tensor.numel() * tensor.element_size() for tensor in held)) / 1e6


def multiply_adds(job: Job) -> float:
    """Of convolutions and matrix products, by PyTorch's counter. The papers' FLOPs count these too."""
    fused = torch.backends.cuda.flash_sdp_enabled()
    torch.backends.cuda.enable_flash_sdp(False)  # also a CPU's fused attention, which the counter cannot see into
    with FlopCounterMode(display=False) as counter:
        job()
    torch.backends.cuda.enable_flash_sdp(fused)
    return counter.get_total_flops() / 2


def product_rate(device: torch.device, dtype: torch.dtype) -> float:
    """The device's multiply-adds a second, by the quicker of its matrix product and its convolution."""
    side = 8192 if device.type == "cuda" else 1024
    matrix = torch.randn(side, side, device=device, dtype=dtype)
    image = matrix.repeat(4, 1).view(1, -1, 1, side).permute(0, 3, 1, 2)
    seconds = interleaved(
        {"product": lambda: matrix @ matrix, "conv": lambda: torch.conv2d(image, matrix[..., None, None])}, 7
    )
    return side**3 / min(seconds["product"], seconds["conv"] / 4)


def time_shares(job: Job, parts: Mapping[str, Iterable[nn.Module]], repeats: int) -> dict[str, float]:
    """Each part's share of the job's time."""
    spent = dict.fromkeys(parts, 0.0)

    def clock(name: str, sign: int, *_: object) -> None:
        spent[name] += sign * now()

    handles = []
    for name, modules in parts.items():
        for module in modules:
            handles += [
                module.register_forward_pre_hook(partial(clock, name, -1)),
                module.register_forward_hook(partial(clock, name, 1)),
            ]
    start = now()
    for _ in range(repeats):
        job()
    total = now() - start
    for handle in handles:
        handle.remove()
    return {name: seconds / total for name, seconds in spent.items() if seconds}
