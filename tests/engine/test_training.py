import errno
import shutil

import pytest
import torch
from filelock import FileLock
from helpers import CONFIGS, TINY, mmcamo, read, tiny
from mmengine.runner import runner

from mmcamo.engine.hooks.steps import ProgressHook
from mmcamo.loading import LoadPhoto
from mmcamo.nn.precision import mixed_type, type_name
from mmcamo.support.outputs import LOCK

EVERY_2 = ["default_hooks.checkpoint.interval=2"]


def load(path):
    return torch.load(path, weights_only=True)


def stop_at(monkeypatch, step):
    def interrupt(self, runner, **_):
        if runner.iter + 1 == step:
            raise KeyboardInterrupt

    monkeypatch.setattr(ProgressHook, "after_train_iter", interrupt)


@pytest.mark.stack
@pytest.mark.parametrize("model", TINY)
def test_resumed_run_equals_an_unbroken_one(model, scenes, tmp_path, monkeypatch, capsys):
    def train(work, *options):
        return mmcamo("train", *tiny(model, scenes, tmp_path / work, *options, overrides=EVERY_2))

    assert train("whole", "--steps", 7, "--seed", 3) == 0
    with monkeypatch.context() as patch:
        stop_at(patch, 5)
        assert train("broken", "--steps", 7, "--seed", 3) == 130
    assert "--resume" in capsys.readouterr().out
    (tmp_path / "broken/iter_6.pth").write_bytes(b"damaged")
    (tmp_path / "broken/.mmcamo-1-0.partial").write_bytes(b"killed while saving")

    loads, stock = [], LoadPhoto.transform
    monkeypatch.setattr(LoadPhoto, "transform", lambda self, results: loads.append(1) or stock(self, results))
    assert train("broken", "--resume") == 0
    assert len(loads) == 3 * 4
    whole, resumed = (load(tmp_path / work / "iter_7.pth") for work in ("whole", "broken"))
    torch.testing.assert_close(resumed["state_dict"], whole["state_dict"], atol=0, rtol=0)
    torch.testing.assert_close(resumed["optimizer"]["state"], whole["optimizer"]["state"], atol=0, rtol=0)
    torch.testing.assert_close(resumed["meta"]["history"], whole["meta"]["history"], atol=0, rtol=0)
    assert sorted(path.name for path in (tmp_path / "broken").glob("*.p*")) == [
        "config.py",
        "curves.png",
        "iter_6.pth",
        "iter_7.pth",
        "model.pth",
    ]


def test_lengthened_run_follows_the_longer_schedule(scenes, tmp_path):
    for work, options in [("long", ("--steps", 8)), ("short", ("--steps", 4)), ("short", ("--steps", 8, "--resume"))]:
        assert mmcamo("train", *tiny("dpsnet", scenes, tmp_path / work, *options)) == 0
    rates = [
        [group["lr"] for group in load(tmp_path / work / "iter_8.pth")["optimizer"]["param_groups"]]
        for work in ("long", "short")
    ]
    assert rates[0] == rates[1]


def test_another_runs_model_is_not_overwritten(dpsnet, scenes, tmp_path, capsys):
    shutil.copy(dpsnet, tmp_path)
    for options in ((), ("--resume",), ("--resume", dpsnet.with_name("iter_100.pth"))):
        assert mmcamo("train", *tiny("dpsnet", scenes, tmp_path, "--steps", 1, *options)) == 1
        assert "--work-dir" in capsys.readouterr().err
    assert (tmp_path / "model.pth").read_bytes() == dpsnet.read_bytes()
    (tmp_path / "busy").mkdir()
    with FileLock(tmp_path / "busy" / LOCK):
        assert mmcamo("train", *tiny("dpsnet", scenes, tmp_path / "busy", "--steps", 1)) == 1
    assert "another run" in capsys.readouterr().err


def test_full_disk_leaves_the_earlier_checkpoint(scenes, tmp_path, monkeypatch, capsys):
    stock = runner.save_checkpoint

    def save(checkpoint, path, **options):
        stock(checkpoint, path, **options)
        if checkpoint["meta"]["iter"] == 4:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(runner, "save_checkpoint", save)
    overrides = [*EVERY_2, "default_hooks.checkpoint.max_keep_ckpts=1"]
    assert mmcamo("train", *tiny("dpsnet", scenes, tmp_path, "--steps", 6, overrides=overrides)) == 1
    assert "No space left" in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.glob("*.p*")) == ["curves.png", "iter_2.pth"]
    assert load(tmp_path / "iter_2.pth")["meta"]["iter"] == 2


@pytest.mark.parametrize("model", TINY)
def test_loss_that_is_not_finite_stops_the_run(model, scenes, tmp_path, capsys):
    assert (
        mmcamo("train", *tiny(model, scenes, tmp_path, "--steps", 6, overrides=["optim_wrapper.optimizer.lr=1e30"]))
        == 1
    )
    assert "not finite" in capsys.readouterr().err
    assert not list(tmp_path.glob("*.pth"))


def test_weights_that_cannot_be_had(scenes, tmp_path, monkeypatch, capsys):
    import timm.models._builder

    def offline(*args, **kwargs):
        raise ConnectionError("no route to the hub")

    monkeypatch.setattr(timm.models._builder, "load_state_dict_from_hf", offline)
    arguments = ["train", "dpsnet_r18.py", "--data", scenes, "--work-dir", tmp_path, "--steps", 1, "--size", 32]
    assert mmcamo(*arguments) == 1
    assert (
        "model.backbone.pretrained=FILE`, or start from random weights with --no-pretrained" in capsys.readouterr().err
    )

    local = timm.create_model("resnet18").state_dict()
    torch.save(local, tmp_path / "local.bin")
    overrides = [f"model.backbone.pretrained={tmp_path}/local.bin", "optim_wrapper.optimizer.lr=0.0"]
    assert mmcamo(*arguments, "--cfg-options", *overrides) == 0
    assert torch.equal(
        load(tmp_path / "model.pth")["state_dict"]["backbone.network.conv1.weight"], local["conv1.weight"]
    )


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("model", TINY)
def test_mixed_precision(model, device, scenes, tmp_path, capsys):
    options = ["--amp", "--device", device]
    assert mmcamo("train", *tiny(model, scenes, tmp_path, "--epochs", 1, *options)) == 0
    options += ["--data", scenes, "--work-dir", tmp_path]
    assert mmcamo("test", CONFIGS / TINY[model][0], tmp_path / "iter_8.pth", *options) == 0
    assert capsys.readouterr().out.count(f"; {type_name(mixed_type(torch.device(device)))}; 1 process") == 2
    assert read(tmp_path / "metrics.json")["generated"]["images"] == 5


def test_init_carries_a_transformers_positions_to_a_new_size(scenes, tmp_path):
    def train(work, size, *options):
        small = ["model.backbone.model_name=test_vit", "model.backbone.blocks=(3,4,5,6)", "model.decode_head.patches=2"]
        common = ["--data", scenes, "--work-dir", tmp_path / work, "--size", size, "--steps", 1]
        assert mmcamo("train", "dpsnet_dinov2_finetune.py", *common, *options, "--cfg-options", *small) == 0
        return load(tmp_path / work / "model.pth")["state_dict"]["backbone.network.pos_embed"]

    small, large = (
        train("small", 32, "--no-pretrained"),
        train("large", 64, "--init", tmp_path / "small/model.pth", "--seed", 1),
    )
    assert large.shape[1] == 1 + 16
    assert torch.equal(large[:, 0], small[:, 0])
