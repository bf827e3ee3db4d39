"""Through the real mim and torchrun."""

import subprocess
import sys
import time

import pytest
import torch
from helpers import TINY, blob, mmcamo, photo, read, run, save, tiny

from mmcamo import Predictor


@pytest.mark.stack
def test_train_resume_and_test_through_mim(scenes, tmp_path):
    config, *options = tiny("dpsnet", scenes, "work")
    by_name = f"configs/{config.name}"  # no such file here, so mim looks in the package
    started = run("mim", "train", "mmcamo", by_name, "--steps", 2, *options, cwd=tmp_path).stdout
    assert len(started.splitlines()) < 12
    assert all(words in started for words in ("CPU", "generated, 32 images", "DPSNet"))
    assert "step 2" in run("mim", "train", "mmcamo", by_name, "--steps", 3, "--resume", *options, cwd=tmp_path).stdout
    assert torch.load(tmp_path / "work/iter_3.pth", weights_only=True)["meta"]["iter"] == 3
    run("mim", "test", "mmcamo", by_name, "--checkpoint", "work/model.pth", "--data", scenes, cwd=tmp_path)
    assert read(tmp_path / "work/metrics.json")["generated"]["images"] == 5


@pytest.mark.stack
def test_full_width_dcnet_does_not_hang_on_two_threads(scenes, tmp_path):
    options = ["--data", scenes, "--steps", 1, "--no-pretrained"]
    run("mmcamo", "train", "dcnet_r18.py", *options, cwd=tmp_path, OMP_NUM_THREADS="2")
    assert (tmp_path / "work_dirs/dcnet_r18/model.pth").exists()


def test_killed_while_saving(scenes, tmp_path):
    def arguments(work, *options):
        saving = ["default_hooks.checkpoint.interval=1"]
        return ["train", *map(str, tiny("dpsnet", scenes, tmp_path / work, "--steps", 12, *options, overrides=saving))]

    with subprocess.Popen([sys.executable, "-m", "mmcamo", *arguments("killed")], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not (
            (tmp_path / "killed/iter_2.pth").exists() and any(tmp_path.glob("killed/.*.partial"))
        ):
            time.sleep(0.0002)
        process.kill()
    assert not (tmp_path / "killed/model.pth").exists()
    assert mmcamo(*arguments("killed", "--resume")) == mmcamo(*arguments("whole")) == 0
    torch.testing.assert_close(
        *(torch.load(tmp_path / work / "model.pth")["state_dict"] for work in ("killed", "whole")), atol=0, rtol=0
    )


SAVE_EACH_RANK = """
import torch
from mmengine.hooks import Hook
from mmengine.registry import HOOKS

@HOOKS.register_module()
class SaveEachRank(Hook):
    def after_train(self, runner):
        torch.save([each.detach() for each in runner.model.parameters()], f"rank{runner.rank}.pt")
"""


@pytest.mark.parametrize("model", TINY)
def test_two_processes(model, scenes, tmp_path, request):
    # One image each for the two processes, so that at every step one of them has no instance.
    for index in range(2):
        save(tmp_path / f"data/train/images/{index}.jpg", photo(index))
        save(tmp_path / f"data/train/instances/{index}.png", (blob() * index).astype("uint8"))
    (tmp_path / "spy.py").write_text(SAVE_EACH_RANK)
    config, *options = tiny(model, "data", "work", "--steps", 3, "--batch-size", 2)
    (tmp_path / "spied.py").write_text(
        f"_base_ = {str(config)!r}\ncustom_imports = dict(imports=['spy'])\ncustom_hooks = [dict(type='SaveEachRank')]"
    )
    launch = ["--launcher", "pytorch", "--gpus", 2]
    said = run("mim", "train", "mmcamo", "spied.py", *launch, *options, cwd=tmp_path).stdout
    assert said.count("2 processes") == said.count("3 steps of 2 images") == 1
    torch.testing.assert_close(torch.load(tmp_path / "rank0.pt"), torch.load(tmp_path / "rank1.pt"), atol=0, rtol=0)

    test = ["test", config, request.getfixturevalue(model), "--data", scenes, "--device", "cpu", "--work-dir"]
    torchrun = ["torchrun", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", 2, "-m", "mmcamo"]
    threads = str(torch.get_num_threads())  # PyTorch's sums depend on it
    run(*torchrun, *test, "two", "--out", "maps", cwd=tmp_path, OMP_NUM_THREADS=threads)
    assert not (tmp_path / ".dist_test").exists()  # two machines may share no folder
    assert len(list((tmp_path / "maps").rglob("[!.]*.*"))) == {"dpsnet": 5, "dcnet": 1}[model]
    assert mmcamo(*test, tmp_path / "one") == 0
    assert read(tmp_path / "two/metrics.json") == read(tmp_path / "one/metrics.json")


@pytest.mark.parametrize("order", [1, -1])
def test_both_models_in_one_process(order, dpsnet, dcnet, scenes, tmp_path):
    script = """
import sys
from mmcamo import Predictor
predictors = [Predictor(model) for model in sys.argv[2:]]
print(*(predictor(sys.argv[1]).mask.sum() for predictor in predictors))
"""
    models, scene = [dpsnet, dcnet][::order], scenes / "test/generated/images/scene-000.png"
    areas = run(sys.executable, "-c", script, scene, *models, cwd=tmp_path).stdout.split()
    assert list(map(int, areas)) == pytest.approx([Predictor(model)(scene).mask.sum() for model in models], rel=0.02)
