import copy
import math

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
from mmcamo.engine.planning import configs
from mmcamo.engine.planning.optimisers import configure_optimiser
from mmcamo.model.file import read_model, save_model
from mmcamo.tasks import TASKS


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
    model = TASKS["instances"].build(config.model)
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
    model = TASKS["instances"].build(config.model)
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
    model, batch = read_model(dcnet).build(), batch_of([(96, 96), (50, 96), (96, 70), (60, 90)], [0] * 4)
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


def test_mirrored_views_are_matched_in_full_precision():
    masks, classes = torch.ones(1, 300, 300), torch.tensor([[0.9, 0.1]]).log()  # more pixels than float16 can count
    other = masks.clone()
    other[:, 90:] = -1  # an IoU of 0.3 with the first view, so no partner
    for dtype in (torch.float16, torch.bfloat16) if torch.__version__ >= "2.4" else (torch.bfloat16,):
        with torch.autocast("cpu", dtype):
            same, _ = merge_mirrored(classes, masks, classes, masks)
            different, _ = merge_mirrored(classes, masks, classes, other)
        torch.testing.assert_close(torch.cat([same, different]).exp(), torch.tensor([[0.9, 0.1], [0.45, 0.55]]))


@pytest.mark.parametrize("bad", [math.nan, math.inf, 3e38])
@pytest.mark.parametrize("layer", [0, 1])
def test_a_diverged_process_takes_part_in_every_all_reduce(bad, layer, monkeypatch):
    head, reduced = built(tiny_config("dcnet")).panoptic_head, []
    monkeypatch.setattr("mmdet.models.dense_heads.mask2former_head.reduce_mean", lambda x: reduced.append(x) or x)
    truth = [InstanceData(masks=torch.ones(1, 64, 64).long(), labels=torch.zeros(1).long())]
    classes, masks = list(torch.zeros(2, 1, 10, 2)), list(torch.zeros(2, 1, 10, 16, 16))
    sound = head.loss_by_feat(classes, masks, truth, [{}])
    masks[layer] += bad
    diverged = head.loss_by_feat(classes, masks, truth, [{}])
    assert sum(sound.values()).isfinite() and sum(diverged.values()).isnan()
    assert (len(reduced), list(diverged)) == (4, list(sound))


@pytest.mark.skipif(not hasattr(torch.compiler, "is_compiling"), reason="PyTorch cannot say that it is compiling")
def test_the_head_trains_as_one_graph_with_dropout():
    config = tiny_config("dcnet", "model.panoptic_head.pixel_decoder.dropout=0.1", "model.panoptic_head.dropout=0.1")
    config.model.panoptic_head.layers = 1
    levels = [torch.randn(1, channels, 16 >> n, 16 >> n) for n, channels in enumerate([32, 48, 192, 96])]
    head = torch.compile(built(config).panoptic_head.train(), backend="eager", fullgraph=True)
    first, second = (head(levels)[1][-1] for _ in range(2))
    assert first.requires_grad and not torch.equal(first, second)


def test_classes_and_prototypes_follow_the_data(tmp_path, dcnet, capsys):
    classes = [(7, "it's {{$HOME:x}}"), (3, "fig")]
    for split in ("train", "test"):
        content = coco(
            ["a.jpg", "b.jpg", "thin.png", "empty.jpg"],
            classes if split == "train" else [(1, classes[0][1]), (2, "fig")],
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
    saved = read_model(tmp_path / "work/model.pth")
    assert (
        saved.spec.classes
        == ["fig", classes[0][1]]
        == configs.load_config(tmp_path / "work/config.py").test_dataloader.dataset.classes
    )
    assert saved.build().panoptic_head.num_queries >= 30
    # Let every prototype find a fig, which is the model's first class and has the id 2 in the test set.
    saved.weights["panoptic_head.cls_embed.bias"][0] = 100
    save_model(tmp_path / "work/model.pth", saved.weights, saved.spec)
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
    assert {each["category_id"] for each in read(tmp_path / "out/test.json")} == {2}
