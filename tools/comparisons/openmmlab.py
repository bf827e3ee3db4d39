"""Against stock mmdet, mmseg and mmcv."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch
from mmcv.ops.multi_scale_deform_attn import multi_scale_deformable_attn_pytorch
from mmengine import Config
from mmengine.dataset import Compose
from mmengine.registry import DefaultScope

from mmcamo.nn.sampling import sample_deformable
from mmcamo.studies.benchmark.bench import Bench
from mmcamo.studies.benchmark.measuring import Comparison, Job, interleaved, peak_megabytes
from mmcamo.support.parallel import opencv_on_one_core


def _predictors(bench: Bench, model_file: Path, threshold: float) -> dict[str, Job]:
    predictors = [bench.predictor(model_file, precision=name, threshold=threshold) for name in ("float32", "auto")]
    return {each.backend.precision: partial(each, bench.photo) for each in predictors}


def _against(job: str, against: str, baseline: Job, ours: dict[str, Job], repeats: int) -> Iterator[Comparison]:
    seconds = interleaved({"baseline": baseline, **ours}, repeats)
    return (Comparison(f"{job}, {name}", against, seconds[name], seconds["baseline"]) for name in ours)


def _stock_mask2former(bench: Bench) -> Config:
    """mmdet's own config, for one class and 10 queries."""
    (bench.scratch / "stock.py").write_text('_base_ = "mmdet::mask2former/mask2former_r50_8xb2-lsj-50e_coco.py"\n')
    config = bench.config(bench.scratch / "stock.py")
    for head in (config.model.panoptic_head, config.model.panoptic_fusion_head):
        head.num_things_classes = 1
    config.model.panoptic_head.num_queries = config.model.test_cfg.max_per_image = 10
    config.model.panoptic_head.loss_cls.class_weight = [1.0, 0.1]
    config.model.data_preprocessor.batch_augments = None
    config.test_dataloader.dataset.pipeline[1].scale = (1024, 1024)
    return config


def dcnet_predicting(bench: Bench) -> Iterator[Comparison]:
    from mmdet.apis import inference_detector, init_detector

    # With no threshold, both sides make all ten masks.
    ours = _predictors(bench, bench.model_file(bench.config("dcnet_r50.py")), threshold=0)
    with warnings.catch_warnings(record=True):  # it warns of having no checkpoint, and turns all warnings on
        stock = init_detector(_stock_mask2former(bench), device=str(bench.device))

    def baseline() -> None:
        with DefaultScope.overwrite_default_scope("mmdet"):
            inference_detector(stock, str(bench.photo))

    return _against("DCNet-R50 predicting 1024×600", "stock Mask2Former-R50", baseline, ours, bench.repeats)


def dcnet_training(bench: Bench) -> Iterator[Comparison]:
    config = bench.config("dcnet_r50.py", size=512)
    batch = bench.batch(config, 2)
    ours = bench.training_step(config, batch, tuned=True, amp=None)
    stock = bench.training_step(_stock_mask2former(bench), batch, tuned=False, amp=False)
    # The baseline's first steps are slowed by a heap that is still growing.
    seconds = interleaved({"ours": ours[0], "stock": stock[0]}, bench.repeats, warm_ups=3)
    job, against = "DCNet-R50 training step, 2 of 512×512", "stock Mask2Former-R50"
    yield Comparison(job, against, seconds["ours"], seconds["stock"])
    memory = [peak_megabytes(step, bench.device, kept) for step, kept in (ours, stock)]
    yield Comparison(f"{job}, memory", against, memory[0], memory[1], "MB")


def dpsnet_predicting(bench: Bench) -> Iterator[Comparison]:
    from mmseg.apis import inference_model, init_model

    for name in ("dpsnet_res2net", "dpsnet_pvt"):
        config = bench.config(name)
        model_file = bench.model_file(config)
        with DefaultScope.overwrite_default_scope("mmseg"):
            baseline = partial(
                inference_model, init_model(config, str(model_file), str(bench.device)), str(bench.photo)
            )
            ours = _predictors(bench, model_file, threshold=0.5)
            yield from _against(f"{name} predicting 352×352", "mmseg.apis", baseline, ours, 3 * bench.repeats)


def dpsnet_training(bench: Bench) -> Iterator[Comparison]:
    config = bench.config("dpsnet_res2net")
    batch = bench.batch(config, 16 if bench.device.type == "cuda" else 2)
    ours, eager = (bench.training_step(config, batch, tuned=tuned, amp=True)[0] for tuned in (True, False))
    return _against("dpsnet_res2net training step", "eager float32", eager, {"--amp": ours}, bench.repeats)


def sampling(bench: Bench) -> Iterator[Comparison]:
    shapes = [(19, 32), (38, 64), (76, 128)]  # as in the fusion layer, for a 1024×600 photo
    grids = [torch.cartesian_prod(*((torch.arange(side) + 0.5) / side for side in shape)).flip(-1) for shape in shapes]
    centres = torch.cat(grids)[None, :, None, None, None]
    by_point = (1, centres.shape[1], 8, 3, 4)
    tensors = torch.randn(*by_point[:3], 32), centres + 0.03 * torch.randn(*by_point, 2), torch.rand(by_point)
    values, locations, weights = (each.to(bench.device).requires_grad_() for each in tensors)

    def run(sample: Callable[..., torch.Tensor], backward: bool) -> None:
        with torch.set_grad_enabled(backward):
            sums = sample(values, shapes, locations, weights)
        if backward:
            torch.autograd.grad(sums, (values, locations, weights), sums.detach())

    for name, backward in (("forward", False), ("with backward", True)):
        stock, ours = (
            partial(run, sample, backward) for sample in (multi_scale_deformable_attn_pytorch, sample_deformable)
        )
        yield from _against("Deformable sampling", "mmcv's fallback", stock, {name: ours}, bench.repeats)


def loading(bench: Bench) -> Iterator[Comparison]:
    dataset = bench.dataset(bench.config("dpsnet_pvt"))
    samples = [sample for sample in bench.samples[:40] if sample.mask]
    steps = [{"type": "Resize", "scale": (352, 352)}, {"type": "RandomFlip", "prob": 0.5}, {"type": "PackSegInputs"}]
    with DefaultScope.overwrite_default_scope("mmseg"):
        stock = Compose([{"type": "LoadImageFromFile"}, {"type": "LoadAnnotations"}, *steps])

    def baseline() -> None:
        for each in samples:
            stock(
                {
                    "img_path": str(each.image),
                    "seg_map_path": str(each.mask),
                    "reduce_zero_label": False,
                    "seg_fields": [],
                }
            )

    def ours() -> None:
        for index in range(len(samples)):
            dataset[index]

    with opencv_on_one_core():  # as in a loader's worker
        yield from _against(
            "Loading and augmenting", "mmseg's pipeline", baseline, {f"{len(samples)} photos": ours}, bench.repeats
        )
