"""Training and predicting while other programs want the same cores."""

import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from mmcamo.studies.benchmark.bench import Bench
from mmcamo.studies.benchmark.measuring import Comparison, Job, interleaved

_LOADS = (0, 1, 3)
_ROUNDS = 3


@contextmanager
def _busy_processes(count: int) -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(count):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-S", "-c", "while True: pass"]))
            stack.callback(process.kill)
        yield


def beside_other_programs(bench: Bench) -> Iterator[Comparison]:
    config = bench.config("dpsnet_r18")
    jobs: dict[str, Job] = {
        "dpsnet_r18 training step": bench.training_step(config, bench.batch(config, 2), tuned=True, amp=None)[0]
    }
    for name in ("dpsnet_res2net", "dcnet_r18"):  # one in OpenVINO, one in PyTorch
        jobs[f"{name} predicting"] = partial(bench.predictor(bench.model_file(bench.config(name))), bench.photo)

    for name, job in jobs.items():
        times = defaultdict(list)
        for load in _LOADS * _ROUNDS:
            with _busy_processes(load):
                times[load].append(interleaved({name: job}, min(bench.repeats, 3))[name])
        idle = statistics.median(times[0])
        for load in _LOADS[1:]:
            yield Comparison(f"{name}, beside {load} busy", "an idle machine", statistics.median(times[load]), idle)
