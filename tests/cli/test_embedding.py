"""The examples of docs/embedding.md, as written there."""

import re
import shutil
import sys

import numpy as np
import pytest
from helpers import CONFIGS, REPOSITORY, coco, mmcamo, photo, read, run, save, write

from mmcamo import Predictor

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


def test_inheriting(project):
    assert mmcamo("train", "wider.py", "--steps", 1, "--size", 32, "--no-pretrained") == 0
    assert Predictor("work_dirs/wider/model.pth", runtime="pytorch").backend.module.model.decode_head.channels == 96


def test_our_head_through_mmsegs_script(project):
    assert "val/S" in run("mim", "train", "mmsegmentation", "our_head.py", *SHORT, cwd=project).stdout
    assert mmcamo("test", "our_head.py", "work_dirs/our_head/iter_1.pth") == 0
    assert read(project / "work_dirs/our_head/metrics.json")["val"]["images"] == 5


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
    run("mim", "train", "mmdet", "dcnet_coco.py", *SHORT, *offline, cwd=project)
    assert mmcamo("test", "dcnet_coco.py", "work_dirs/dcnet_coco/iter_1.pth") == 0
    assert "segm_mAP" in read(project / "work_dirs/dcnet_coco/metrics.json")["coco"]
    assert mmcamo("train", "dcnet_coco.py", "--steps", 1, "--no-pretrained", "--work-dir", "ours") == 0
    assert mmcamo("test", "dcnet_coco.py", "ours/model.pth", "--work-dir", "ours") == 0


@pytest.mark.parametrize(
    ("model", "example", "mask"),
    [
        ("dpsnet", "with_mmseg.py", "mask > 0"),
        ("dcnet", "with_mmdet.py", "instances.masks[instances.scores >= 0.5].any(0)"),
    ],
)
def test_openmmlabs_apis(project, request, model, example, mask):
    path = request.getfixturevalue(model)
    shutil.copytree(path.parent, project / f"work_dirs/{model}_r18")
    shutil.copy(project / "data/val/images/scene-000.png", project / "crab.png")
    shutil.rmtree(project / "data")
    other = "mmdet" if model == "dpsnet" else "mmseg"
    script = (
        f"import sys\nsys.modules[{other!r}] = None\n{EXAMPLES[example]}\nimport numpy\nnumpy.save('mask.npy', {mask})"
    )
    run(sys.executable, "-c", script, cwd=project)
    expected = Predictor(path, precision="float32", min_area=1)("crab.png").mask
    assert expected.any()
    assert (np.load("mask.npy") != expected).sum() <= 2
