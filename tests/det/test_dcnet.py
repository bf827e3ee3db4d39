import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import CONFIGS, blob, coco, mmcamo, photo, read, save, tiny, tiny_config, write
from mmdet.models.layers import MSDeformAttnPixelDecoder
from mmdet.structures import DetDataSample
from mmdet.structures.mask import BitmapMasks
from mmengine.optim import build_optim_wrapper
from mmengine.registry import DefaultScope
from mmengine.structures import InstanceData

from mmcamo.det.dcnet.flip import merge_mirrored
from mmcamo.engine import configs
from mmcamo.engine.model_file import load_model
from mmcamo.engine.optimisers import configure_optimiser


def batch_of(shapes, counts):
    samples = []
    for shape, count in zip(shapes, counts, strict=True):
        masks = BitmapMasks([np.random.default_rng(seed).random(shape) < 0.2 for seed in range(count)], *shape)
        truth = InstanceData(masks=masks, labels=torch.zeros(count, dtype=torch.long))
        samples.append(DetDataSample(metainfo={"img_shape": shape, "ori_shape": shape}, gt_instances=truth))
    return {
        "inputs": [torch.tensor(photo(index, shape)).permute(2, 0, 1) for index, shape in enumerate(shapes)],
        "data_samples": samples,
    }


def built(config):
    torch.manual_seed(0)
    model = configs.build_model("mmdet", config.model)
    model.init_weights()
    return model


def gradients(model, batch):
    losses = model(**model.train().data_preprocessor(batch, training=True), mode="loss")
    assert all(loss.isfinite() for loss in losses.values())
    sum(losses.values()).backward()
    found = {name: parameter.grad for name, parameter in model.named_parameters() if parameter.requires_grad}
    assert not [name for name, grad in found.items() if grad is None or not grad.isfinite().all()]
    return found


@pytest.mark.parametrize("amp", [False, True])
@pytest.mark.parametrize(
    ("shapes", "counts"),
    [([(64, 64)], [1]), ([(1, 3000)], [1]), ([(64, 64), (40, 90)], [0, 30]), ([(32, 32)] * 2, [0, 0])],
)
def test_awkward_batches(shapes, counts, amp):
    model = built(tiny_config("dcnet"))
    with torch.autocast("cpu", torch.bfloat16, enabled=amp):
        gradients(model, batch_of(shapes, counts))
        with torch.no_grad():
            results = model.eval().test_step(batch_of(shapes, counts))
    assert [tuple(each.pred_instances.masks.shape[1:]) for each in results] == shapes


@pytest.mark.parametrize(
    "path", [CONFIGS / "dcnet_r50.py", *sorted(CONFIGS.glob("ablations/dcnet_*.py"))], ids=lambda path: path.stem
)
def test_every_parameter_gets_a_gradient(path):
    config, ablation = tiny_config("dcnet"), configs.load_config(path).model
    config.model.panoptic_head.attention = ablation.panoptic_head.get("attention", "reference")
    config.model.neck = ablation.neck and {**config.model.neck, "source": ablation.neck.get("source", "amplitude")}
    model = built(config)
    for parameter in model.parameters():  # off the zeros that several layers start at
        parameter.data += 0.02 * torch.randn_like(parameter)
    idle = [name for name, grad in gradients(model, batch_of([(96, 96)] * 2, [1, 2])).items() if not grad.any()]
    # A softmax cancels what is added to all its inputs alike, and the first layer's prototypes are all zero.
    assert not [
        name
        for name in idle
        if not name.endswith(("key.bias", "pixel_side.3.bias", "pixel_side.2.bias"))
        and "layers.0.self_attention" not in name
    ]


@torch.no_grad()
def test_fusion_equals_mmdets_pixel_decoder():
    fusion = built(tiny_config("dcnet")).panoptic_head.pixel_decoder.eval()
    for parameter in fusion.parameters():
        parameter += 0.05 * torch.randn_like(parameter)
    levels = [torch.randn(2, channels, 24 >> n, 40 >> n) for n, channels in enumerate([32, 48, 192, 96])]
    torch.testing.assert_close(fusion(levels), MSDeformAttnPixelDecoder.forward(fusion, levels), atol=1e-4, rtol=1e-4)


def test_set_loss_is_divided_by_the_real_number_of_instances():
    head = built(
        tiny_config("dcnet", "model.panoptic_head.mask_weight=20.0", "model.panoptic_head.class_weight=1.0")
    ).panoptic_head
    truth = [InstanceData(masks=torch.ones(count, 64, 64).long(), labels=torch.zeros(count).long()) for count in (2, 0)]
    classes = torch.tensor([0.3, -0.2]).expand(2, 10, 2)
    losses = head.loss_by_feat([classes], [torch.zeros(2, 10, 16, 16)], truth, [{}, {}])
    assert losses["loss_mask"] == pytest.approx(20 * np.log(2), rel=1e-4)
    labels = torch.tensor([0] * 2 + [1] * 18)
    assert losses["loss_cls"] == pytest.approx(
        F.cross_entropy(classes.flatten(0, 1), labels, torch.tensor([1, 0.1])).item()
    )


def test_authors_optimiser_settings():
    config = configs.load_config(CONFIGS / "dcnet_r50.py")
    model = configs.build_model("mmdet", config.model)
    with DefaultScope.overwrite_default_scope("mmdet"):
        configure_optimiser(config, None, torch.device("cpu"))
        groups = build_optim_wrapper(model, config.optim_wrapper).optimizer.param_groups
    settings = {parameter: (group["lr"], group["weight_decay"]) for group in groups for parameter in group["params"]}
    for name, module in model.named_modules():
        undecayed = "Norm" in type(module).__name__ or isinstance(module, torch.nn.Embedding)
        for parameter in module.parameters(recurse=False):
            assert parameter.requires_grad != (name.startswith("backbone") and undecayed)
            if parameter.requires_grad and "level_encoding" not in name:
                assert settings[parameter] == pytest.approx(
                    (1e-5 if "backbone" in name else 1e-4, 0 if undecayed else 0.05)
                ), name


@torch.no_grad()
def test_same_result_alone_and_in_a_batch(dcnet):
    model, batch = load_model(dcnet)[0], batch_of([(96, 96), (50, 96), (96, 70), (60, 90)], [0] * 4)
    together = model.test_step(copy.deepcopy(batch))
    for index, each in enumerate(together):
        (alone,) = model.test_step({key: [values[index]] for key, values in batch.items()})
        torch.testing.assert_close(alone.pred_instances.scores, each.pred_instances.scores, atol=1e-4, rtol=0)
        assert (alone.pred_instances.masks != each.pred_instances.masks).sum() <= 2
        assert each.pred_instances.scores.tolist() == sorted(each.pred_instances.scores.tolist(), reverse=True)
    assert sum(len(each.pred_instances) for each in together)


def test_mirrored_views_are_matched_by_mask():
    masks = torch.tensor(np.stack([blob() & (np.arange(64) < 28), blob() & (np.arange(64) >= 28)])) * 2.0 - 1
    classes, merged = merge_mirrored(
        torch.tensor([[0.9, 0.1], [0.8, 0.2]]).log(),
        masks,
        torch.tensor([[0.6, 0.4], [0.9, 0.1]]).log(),
        torch.stack([3 * masks[1], -masks[0].abs()]),
    )
    torch.testing.assert_close(classes.exp(), torch.tensor([[0.45, 0.55], [0.7, 0.3]]))
    torch.testing.assert_close(merged, torch.stack([masks[0], 2 * masks[1]]))


def test_classes_and_prototypes_follow_the_data(tmp_path, dcnet, capsys):
    classes = [(7, "it's {{$HOME:x}}"), (3, "fig")]
    for split in ("train", "test"):
        content = coco(
            ["a.jpg", "b.jpg", "thin.png", "empty.jpg"],
            classes if split == "train" else [(1, "fig"), (2, classes[0][1])],
        )
        content["annotations"][2:] = [{**content["annotations"][0], "id": number} for number in range(29)]
        content["images"][2].update(width=3000, height=1)
        write(tmp_path / "data" / split / "labels.json", content)
        for each in content["images"]:
            save(tmp_path / "data" / split / each["file_name"], photo(shape=(each["height"], each["width"])))
    assert mmcamo("train", *tiny("dcnet", tmp_path / "data", tmp_path / "work", "--steps", 2, "--init", dcnet)) == 0
    assert (
        "did not fit and start anew: panoptic_head.prototype_positions.weight, panoptic_head.cls_embed"
        in capsys.readouterr().out
    )
    model, description = load_model(tmp_path / "work/model.pth")
    assert (
        description.classes
        == ["fig", classes[0][1]]
        == configs.load_config(tmp_path / "work/config.py").test_dataloader.dataset.classes
    )
    assert model.panoptic_head.num_queries >= 30
    common = [
        CONFIGS / "dcnet_r50.py",
        tmp_path / "work/model.pth",
        "--data",
        tmp_path / "data",
        "--work-dir",
        tmp_path / "work",
    ]
    assert mmcamo("test", *common, "--batch-size", 3, "--tta", "--out", tmp_path / "out") == 0
    assert read(tmp_path / "work/metrics.json")["test"]["images"] == 4
    assert {each["category_id"] for each in read(tmp_path / "out/test.json")} <= {1, 2}


def test_stock_baseline_trains_and_tests(tmp_path, scenes):
    common = ["--data", scenes, "--work-dir", tmp_path, "--size", 64]
    assert mmcamo("train", CONFIGS / "mask2former_r18.py", *common, "--steps", 1, "--no-pretrained") == 0
    assert mmcamo("test", CONFIGS / "mask2former_r18.py", tmp_path / "model.pth", *common) == 0
    assert read(tmp_path / "metrics.json")["generated"]["images"] == 5
