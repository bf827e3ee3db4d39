"""One config's size and speed."""

from functools import partial
from pathlib import Path
from typing import Any

from torch import nn

from mmcamo.inference.backends.pytorch import TorchBackend
from mmcamo.model.file import read_model
from mmcamo.studies.benchmark.bench import Bench
from mmcamo.studies.benchmark.measuring import interleaved, multiply_adds, peak_megabytes, product_rate, time_shares
from mmcamo.tasks.networks import run_network

_PARTS = {
    "backbone": "backbone",
    "neck": "neck",
    "MFFMs": "decode_head.mffms",
    "DPS transformers": "decode_head.transformers",
    "boundary decoder": "decode_head.boundary_decoder",
    "BFMs": "decode_head.bfms",
    "FPN decoder": "decode_head.decoder",
    "pixel decoder": "panoptic_head.pixel_decoder",
    "ICS decoder": "panoptic_head.layers",
}


def measure_model(bench: Bench, path: Path, size: int | None) -> dict[str, Any]:
    config = bench.config(path, size)
    model_file = bench.model_file(config)
    predictor = bench.predictor(model_file)
    inputs = bench.inputs(predictor)
    plain_network = read_model(model_file).network().requires_grad_(False)
    cost = multiply_adds(lambda: run_network(plain_network, [each[:1] for each in inputs]))
    seconds = interleaved({"predict": partial(predictor.backend, *inputs)}, bench.repeats)["predict"]
    speed = predictor.batch_size / seconds

    # Only PyTorch lets us look inside, at the memory and at each part's time.
    backend = bench.predictor(model_file, runtime="pytorch").backend
    assert isinstance(backend, TorchBackend)
    predict = partial(backend, *inputs)
    modules = dict(backend.module.get_submodule("model").named_modules())
    parts = {
        name: modules[key] if isinstance(modules[key], nn.ModuleList) else [modules[key]]
        for name, key in _PARTS.items()
        if key in modules
    }
    images = config.train_dataloader.batch_size if bench.device.type == "cuda" else 2
    step, kept = bench.training_step(config, bench.batch(config, images), tuned=True, amp=None)
    return {
        "parameters": sum(parameter.numel() for parameter in plain_network.parameters()),
        "input": list(inputs[0].shape[2:]),
        "multiply_adds": cost,
        "predicting": {
            "precision": predictor.backend.precision,
            "batch": predictor.batch_size,
            "images_per_second": speed,
            "peak_megabytes": peak_megabytes(predict, bench.device, backend.module.state_dict().values()),
            "share_of_product_rate": cost * speed / product_rate(bench.device, backend.dtype),
            "time_by_part": {} if bench.compile else time_shares(predict, parts, bench.repeats),
        },
        "training": {
            "batch": images,
            "images_per_second": images / interleaved({"step": step}, min(bench.repeats, 2), warm_ups=0)["step"],
            "peak_megabytes": peak_megabytes(step, bench.device, kept),
        },
    }
