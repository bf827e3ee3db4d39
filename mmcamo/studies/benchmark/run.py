"""What `mmcamo benchmark` does."""

import gc
import logging
import os
import platform
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar
from unittest.mock import patch

import torch
from mmengine.logging import MMLogger

import mmcamo
from mmcamo.engine.planning.configs import find_config
from mmcamo.nn.precision import choose_device, choose_precision, describe_device
from mmcamo.scoring.reports.published import DPSNET_TABLE_3
from mmcamo.scoring.reports.tables import Cell, Table
from mmcamo.stack.runtime import release_freed_memory
from mmcamo.studies.benchmark.bench import Bench
from mmcamo.studies.benchmark.interfaces import time_interfaces
from mmcamo.studies.benchmark.measuring import Comparison
from mmcamo.studies.benchmark.model_costs import measure_model
from mmcamo.support.console import say, track
from mmcamo.support.errors import UserError

T = TypeVar("T")
CONFIGS = (
    "dpsnet_res2net",
    "dpsnet_swin",
    "dpsnet_pvt",
    "dpsnet_r18",
    "dpsnet_dinov2_base",
    "dcnet_r50",
    "dcnet_r18",
)
_BASELINES_OF = {
    "dcnet_r50": ("dcnet-predict", "dcnet-train"),
    "dpsnet_res2net": ("dpsnet-predict",),
    "dpsnet_pvt": ("dpsnet-predict",),
}


def run_benchmark(
    configs: Sequence[Path],
    comparisons: Sequence[str] | None,
    size: int | None,
    device: str | None,
    interfaces: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """By default, everything. A config brings its own baselines unless `comparisons` is given."""
    available = load_comparisons()
    if interfaces and not configs and comparisons is None:
        comparisons = []
    if not available and comparisons:
        raise UserError("the comparisons are in tools/ of mmcamo's repository", "Run this command in a clone of it.")
    if not available and comparisons is None:
        say("the comparisons with other projects run only in a clone of mmcamo's repository", "Note")
    if not configs and comparisons is None:
        configs, comparisons, interfaces = [*map(Path, CONFIGS)], [*available], True
    configs = [find_config(path) for path in configs]
    if comparisons is None:
        brought = {name for path in configs if not size for name in _BASELINES_OF.get(path.stem, ())}
        comparisons = [name for name in available if name in brought]
    if unknown := set(comparisons) - available.keys():
        raise UserError(f"there is no comparison named {unknown.pop()}", f"Choose from {', '.join(available)}.")
    MMLogger.get_instance("benchmark", log_level=logging.ERROR)
    chosen = choose_device(device)
    # The clock waits for the current GPU and the memory counters read it, so it must be the chosen one.
    with _scratch_folder() as scratch, torch.cuda.device(chosen) if chosen.type == "cuda" else nullcontext():
        bench = Bench(scratch, chosen, **settings)
        timings = list(track(time_interfaces(bench), "Interfaces", None)) if interfaces else []
        models = {path.stem: measure_model(bench, path, size) for path in _with_clean_memory(configs, "Models")}
        compared = [each for name in _with_clean_memory(comparisons, "Baselines") for each in available[name](bench)]
    return {
        "device": describe_device(bench.device, choose_precision("auto", bench.device)),
        "platform": f"{platform.machine()}, torch {torch.__version__}",
        "photos": str(bench.data or "generated"),
        "interfaces": [each._asdict() for each in timings],
        "models": models,
        "baselines": [{**each._asdict(), "ratio": each.baseline / each.ours} for each in compared],
    }


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    """It takes the compiled models too, so that untrained ones do not push the user's own out of the cache."""
    with TemporaryDirectory() as scratch, patch.dict(os.environ, MMCAMO_COMPILED_CACHE=str(Path(scratch, "compiled"))):
        yield Path(scratch)


def load_comparisons() -> dict[str, Callable[[Bench], Iterable[Comparison]]]:
    """From the clone that mmcamo runs from, or else the one that the user is in. Empty if there is neither."""
    for clone in (Path(mmcamo.__file__).parent.parent, Path.cwd()):
        file = clone / "tools" / "comparisons" / "__init__.py"
        if file.is_file() and (clone / "mmcamo" / "studies").is_dir():
            spec = spec_from_file_location("mmcamo_comparisons", file)
            assert spec is not None and spec.loader is not None
            module = sys.modules[spec.name] = module_from_spec(spec)
            spec.loader.exec_module(module)
            return module.COMPARISONS
    return {}


def _with_clean_memory(jobs: Sequence[T], title: str) -> Iterator[T]:
    """So that no job runs in the heap that a larger one left."""
    for job in track(jobs, title, len(jobs)):
        gc.collect()
        release_freed_memory()
        yield job


def tables(results: dict[str, Any]) -> list[Table]:
    columns = ["Config", "Input", "Parameters", "Multiply-adds", "Predict/s", "MB", "Of peak", "Train/s", "MB"]
    models, parts = Table("Models", columns, 2), Table("Time by part, predicting", ["Config", "Parts"], 2)
    for name, each in results["models"].items():
        predicting, training = each["predicting"], each["training"]
        row = [
            name,
            "{1}×{0}".format(*each["input"]),
            f"{each['parameters'] / 1e6:.1f}M",
            f"{each['multiply_adds'] / 1e9:.1f}G",
            f"{predicting['images_per_second']:.1f}",
            f"{predicting['peak_megabytes']:.0f}",
            f"{predicting['share_of_product_rate']:.0%}",
            f"{training['images_per_second']:.2f}",
            f"{training['peak_megabytes']:.0f}",
        ]
        models.rows.append([*map(Cell, row)])
        if name in DPSNET_TABLE_3:
            parameters, speed = DPSNET_TABLE_3[name]
            models.rows.append(
                [*map(Cell, ["  published, RTX 3090", "352×352", f"{parameters}M", "", str(speed), *[""] * 4])]
            )
        shares = ", ".join(f"{part} {share:.0%}" for part, share in predicting["time_by_part"].items())
        parts.rows.append([Cell(name), Cell(shares)])
    ratios = Table("Against baselines", ["Job", "Against", "Ours", "Baseline", "Ratio"], 2)
    for each in results["baselines"]:
        figures = (f"{each[side]:.{3 if each['unit'] == 's' else 0}f} {each['unit']}" for side in ("ours", "baseline"))
        ratios.rows.append([*map(Cell, (each["job"], each["against"], *figures, f"{each['ratio']:.2f}×"))])
    timings = Table("Interfaces, start-up included", ["Job", "Inputs", "Seconds", "Peak MB"], 2)
    for each in results["interfaces"]:
        memory = f"{each['megabytes']:.0f}" if each["megabytes"] else ""
        timings.rows.append([*map(Cell, (each["job"], each["inputs"], f"{each['seconds']:.1f}", memory))])
    return [table for table in (timings, models, parts, ratios) if table.rows]
