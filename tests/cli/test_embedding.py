"""The examples of docs/embedding.md, as written there."""

import re
import shutil
import sys
from importlib.metadata import packages_distributions

import numpy as np
import pytest
import torch
from helpers import CONFIGS, REPOSITORY, coco, mmcamo, photo, read, run, save, write
from mmengine import Config
from mmseg.apis import MMSegInferencer
from PIL import Image

from mmcamo import Predictor
from mmcamo.tasks import TASKS

pytestmark = pytest.mark.stack

EXAMPLES = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", (REPOSITORY / "docs/embedding.md").read_text(), re.DOTALL))
SHORT = [
    "--cfg-options",
    "train_cfg.max_iters=1",
    "train_dataloader.batch_size=2",
    "train_dataloader.num_workers=0",
    "val_dataloader.num_workers=0",
]


@pytest.fixture
def project(tmp_path, scenes, monkeypatch):
    for name, text in EXAMPLES.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "mmcamo_configs").symlink_to(CONFIGS)
    for split in ("train", "val"):
        shutil.copytree(scenes / "test/generated", tmp_path / "data" / split)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def stock_train(library, package):
    """mim finds a library by its package's name, which the onedl forks have changed."""
    return (
        ["mim", "train", package]
        if package in packages_distributions()[library]
        else ["mmcamo", "run", library, "train"]
    )


def test_inheriting(project):
    Config.fromfile(project / "mmcamo_configs/dpsnet_r18.py")  # its custom_imports allow mmcamo::
    sizes = Config.fromfile("wider.py")
    pipelines = [sizes.test_pipeline, sizes.tta_pipeline, sizes.val_dataloader.dataset.pipeline]
    pipelines += [sizes.test_dataloader.dataset.pipeline, sizes.train_dataloader.dataset.pipeline]
    assert [pipeline[1].size for pipeline in pipelines] == [448, 448, 448, 448, 352]
    assert mmcamo("train", "wider.py", "--steps", 1, "--size", 32, "--no-pretrained") == 0
    assert Predictor("work_dirs/wider/model.pth", runtime="pytorch").backend.module.model.decode_head.channels == 96


def test_our_head_through_mmsegs_script(project):
    assert "val/S" in run(*stock_train("mmseg", "mmsegmentation"), "our_head.py", *SHORT, cwd=project).stdout
    assert mmcamo("test", "our_head.py", "work_dirs/our_head/iter_1.pth") == 0
    assert read(project / "work_dirs/our_head/metrics.json")["val"]["images"] == 5


def test_our_block_in_another_head(project):
    TASKS["masks"].register()
    exec(EXAMPLES["sampling_head.py"], {"__name__": "sampling_head"})
    head = TASKS["masks"].build({"type": "SamplingFCNHead", "in_channels": 8, "channels": 16, "num_classes": 3})
    logits = head([torch.randn(2, 8, 10, 12)])
    logits.square().sum().backward()
    assert logits.shape == (2, 3, 10, 12)
    assert head.transformer.local_extractor.offset_encoder[-1].weight.grad.any()


def test_several_classes(project, capsys):
    rng = np.random.default_rng(0)
    for name in ("train/{}/a", "train/{}/b", "val/{}/c"):
        labels = rng.permutation(16).reshape(4, 4).repeat(12, 0).repeat(16, 1).astype(np.uint8) % 4
        save(project / f"seabed/{name.format('labels')}.png", labels)
        save(project / f"seabed/{name.format('images')}.jpg", np.dstack([labels * 80] * 3))
    tiny = ["--cfg-options", "model.backbone.model_name=test_resnet", "model.decode_head.channels=16"]
    assert mmcamo("train", "seabed.py", "--steps", 2, "--batch-size", 2, "--no-pretrained", *tiny) == 0
    assert mmcamo("test", "seabed.py", "work_dirs/seabed/model.pth") == 0

    inferencer = MMSegInferencer("work_dirs/seabed/config.py", "work_dirs/seabed/model.pth", device="cpu")
    sample = inferencer("seabed/val/images/c.jpg", return_datasamples=True, out_dir="drawn")
    assert sample.seg_logits.data.shape == (4, 48, 64)
    (scores,) = (each for each in read(project / "work_dirs/seabed/metrics.json").values() if "mIoU" in each)
    assert scores["aAcc"] == pytest.approx(100 * (sample.pred_sem_seg.data[0].numpy() == labels).mean(), abs=0.2)

    capsys.readouterr()
    assert mmcamo("predict", "work_dirs/seabed/model.pth", "seabed/val/images", "--out", "out") == 1
    assert "4 classes" in capsys.readouterr().err


def test_stock_model(project):
    assert mmcamo("train", "stock_model.py", "--steps", 2, "--size", 64, "--batch-size", 2) == 0
    assert mmcamo("test", "stock_model.py", "work_dirs/stock_model/model.pth") == 0
    assert (
        mmcamo(
            "predict", "work_dirs/stock_model/model.pth", "data/val/images", "--out", "out", "--precision", "float32"
        )
        == 0
    )
    assert mmcamo("evaluate", "out", "data/val", "--json", "scores.json", "--jobs", 1) == 0
    tested, predicted = (
        read(project / "work_dirs/stock_model/metrics.json")["val"],
        read(project / "scores.json")["val"],
    )
    assert tested["Dice"] == pytest.approx(predicted["Dice"], abs=2e-3)


def test_dcnet_on_a_stock_dataset(project):
    content = coco(["a.jpg", "b.jpg"], [(1, "crab"), (2, "shrimp")])
    for row in content["annotations"]:
        row.update(bbox=[8, 8, 16, 24], area=384, iscrowd=0)
    for name, split in (("a", "train"), ("b", "val")):
        save(project / f"coco/images/{name}.jpg", photo())
        write(project / f"coco/{split}.json", {**content, "info": {}})
    offline = ["model.backbone.pretrained=False", "model.neck.backbone.pretrained=False", "param_scheduler=None"]
    # A first step at the full rate can leave every mask empty, and CocoMetric then reports nothing.
    offline.append("optim_wrapper.optimizer.lr=1e-7")
    run(*stock_train("mmdet", "mmdet"), "dcnet_coco.py", *SHORT, *offline, cwd=project)
    assert mmcamo("test", "dcnet_coco.py", "work_dirs/dcnet_coco/iter_1.pth") == 0
    assert "segm_mAP" in read(project / "work_dirs/dcnet_coco/metrics.json")["coco"]
    assert mmcamo("train", "dcnet_coco.py", "--steps", 1, "--no-pretrained", "--work-dir", "ours") == 0
    assert mmcamo("test", "dcnet_coco.py", "ours/model.pth", "--work-dir", "ours") == 0


@pytest.mark.parametrize(
    ("model", "exported", "examples", "mask"),
    [
        ("dpsnet", "camo-base.pth", ["draw_mask.py", "with_mmseg.py"], "mask > 0"),
        (
            "dcnet",
            "camo-instances.pth",
            ["draw_instances.py", "with_mmdet.py"],
            "instances.masks[instances.scores >= 0.5].any(0)",
        ),
    ],
)
def test_our_models_in_the_libraries(project, request, model, exported, examples, mask):
    """With a tiny model in each built-in one's place, no data, and without the other library."""
    path = request.getfixturevalue(model)
    assert mmcamo("export", path, exported) == 0
    shutil.copytree(path.parent, project / f"work_dirs/{model}_r18")
    shutil.copy(project / "data/val/images/scene-000.png", project / "crab.png")
    shutil.rmtree(project / "data")
    other = "mmdet" if model == "dpsnet" else "mmseg"
    lines = [f"import numpy, sys; sys.modules[{other!r}] = None", *map(EXAMPLES.get, examples)]
    run(sys.executable, "-c", "\n".join([*lines, f"numpy.save('mask.npy', {mask})"]), cwd=project)

    expected = Predictor(path, precision="float32", min_area=1)("crab.png").mask
    assert expected.any()
    assert (np.load("mask.npy") != expected).sum() <= 2
    tinted = (np.asarray(Image.open("drawn/vis/crab.png")) != np.asarray(Image.open("crab.png"))).any(2)
    assert tinted[expected].mean() > 0.95
