"""Runs of a user's config, watched from inside by a hook of their own."""

import shutil
import sys
import time

import numpy as np
import pytest
import torch
from helpers import coco, mmcamo, own_config, photo, read, save, write
from PIL import Image

from mmcamo.engine.hooks.steps import ProgressHook

SPY = """
from mmengine.hooks import Hook
from mmseg.models import FCNHead
from mmseg.registry import HOOKS, MODELS

SEEN = []

@HOOKS.register_module(force=True)
class Spy(Hook):
    def before_train_iter(self, runner, batch_idx, data_batch):
        photos = [int(each.img_path[-7:-4]) for each in data_batch["data_samples"]]
        SEEN.append(("step", runner.epoch, runner.optim_wrapper.get_lr()["lr"][-1], photos))

    def after_val_epoch(self, runner, metrics):
        SEEN.append(("validation", runner.iter, metrics))

@MODELS.register_module(force=True)
class MyHead(FCNHead):
    pass

@MODELS.register_module(force=True)
class BrokenHead(FCNHead):
    def forward(self, inputs):
        return inputs[7]
"""
WATCHED = """
custom_imports = dict(imports=["spy_parts"])
custom_hooks = [dict(type="Spy")]
input_size = 32
train_dataloader = dict(batch_size=2, sampler=dict(shuffle=False))
"""


@pytest.fixture
def project(tmp_path, scenes, monkeypatch):
    """Five training photos and five others, with the config and its module in a folder that is not the current one."""
    shutil.copytree(scenes / "test/generated", tmp_path / "data/train")
    for source in sorted(scenes.glob("train/generated/*/scene-00[0-4].png")):
        (tmp_path / "data/val" / source.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(source, tmp_path / "data/val" / source.parent.name)
    (tmp_path / "code").mkdir()
    (tmp_path / "code/spy_parts.py").write_text(SPY)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield tmp_path
    sys.modules.pop("spy_parts", None)


def train(project, text, *options, work="work"):
    config = own_config(project / "code/mine.py", "dpsnet", WATCHED + text)
    return mmcamo("train", config, "--work-dir", work, "--no-pretrained", "--device", "cpu", *options)


def seen(kind):
    """What the hook has seen of this kind since the last call."""
    events = sys.modules["spy_parts"].SEEN
    taken = [event[1:] for event in events if event[0] == kind]
    events[:] = [event for event in events if event[0] != kind]
    return taken


def stop_at(patch, step):
    def interrupt(self, runner, **_):
        if runner.iter + 1 == step:
            raise KeyboardInterrupt

    patch.setattr(ProgressHook, "after_train_iter", interrupt)


def test_scheduler_sampler_and_val_begin_mean_what_they_say_also_after_resuming(project, monkeypatch):
    text = """
train_cfg = dict(_delete_=True, type="EpochBasedTrainLoop", max_epochs=4, val_begin=3, val_interval=1)
optim_wrapper = dict(optimizer=dict(lr=0.001))
param_scheduler = [dict(type="ExponentialLR", gamma=0.5, by_epoch=True)]
default_hooks = dict(checkpoint=dict(interval=7))
"""
    with monkeypatch.context() as patch:
        stop_at(patch, 8)
        assert train(project, text) == 130
    before = seen("step")[:7]
    assert train(project, text, "--resume") == 0
    epochs, rates, batches = zip(*before, *seen("step"), strict=True)
    assert list(epochs) == [step // 3 for step in range(12)]
    assert list(rates) == pytest.approx([0.001 * 0.5**epoch for epoch in epochs])
    assert np.ravel(batches).tolist() == [index % 5 for index in range(24)]
    assert [step for step, _ in seen("validation")] == [9, 12]


def test_best_checkpoint_curves_and_logs(project, capsys):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    text = "train_cfg = dict(max_iters=6, val_interval=2)"
    assert train(project, text, "--save-best", "MAE", "--tensorboard") == 0
    scores = {step: metrics["MAE"] for step, metrics in seen("validation")}
    best_step = min(scores, key=scores.get)
    assert len(set(scores.values())) == 3
    (best,) = (project / "work").glob("best_*.pth")
    assert best.name == f"best_MAE_iter_{best_step}.pth" and best.name in capsys.readouterr().out
    assert mmcamo("test", "code/mine.py", best) == 0
    assert read(project / "work/metrics.json")["val"]["MAE"] == pytest.approx(scores[best_step], abs=1e-6)

    history = torch.load(project / "work/iter_6.pth", weights_only=True)["meta"]["history"]
    (event_file,) = (project / "work").rglob("events.out.tfevents.*")
    board = events.EventAccumulator(str(event_file)).Reload()
    assert {each.step: each.value for each in board.Scalars("MAE")} == pytest.approx(scores)
    last_loss = board.Scalars("loss")[-1]  # the interval of 50 steps is never reached
    assert (last_loss.step, last_loss.value) == (6, pytest.approx(float(history["losses"].mean()), rel=1e-5))
    with Image.open(project / "work/curves.png") as curves:
        assert curves.width > 2.5 * curves.height  # two panels

    # A copy of the folder goes on by itself.
    shutil.copytree(project / "work", project / "copy")
    checkpoint = torch.load(project / "copy/iter_6.pth", weights_only=True)
    checkpoint["message_hub"]["runtime_info"]["best_score"] = 9.0
    torch.save(checkpoint, project / "copy/iter_6.pth")
    assert train(project, text, "--resume", "--steps", 7, work="copy") == 0
    assert best.exists() and len(list((project / "copy").glob("best_*.pth"))) == 1
    assert not (project / "copy/metrics.json").exists()


def test_early_stop_leaves_the_last_steps_model(project):
    text = """
train_cfg = dict(max_iters=50, val_interval=2)
custom_hooks = [dict(type="EarlyStoppingHook", monitor="S", rule="greater", stopping_threshold=-1)]
"""
    assert train(project, text) == 0
    model, last = (torch.load(project / "work" / name, weights_only=True) for name in ("model.pth", "iter_2.pth"))
    torch.testing.assert_close(model["state_dict"], last["state_dict"], atol=0, rtol=0)
    assert model["mmcamo"]["training"]["steps"] == 2


HEAD = "model = dict(decode_head=dict(_delete_=True, type={!r}, in_channels=96, channels=8, num_classes=2))"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("default_hooks = dict(checkpoint=dict(save_best='Smeasure'))", "'Smeasure', which validation does not give"),
        ("param_scheduler = [dict(type='ReduceOnPlateauLR')]", "ReduceOnPlateauLR waits for the score 'loss'"),
        ("visualizer = dict(type='Visualizer', vis_backends=[dict(type='AimVisBackend')])", "pip install aim"),
        ("custom_hooks = [dict(type='Spyy')]", "Spyy is not in"),
        ("param_scheduler = [dict(type='StepLR', stepsize=3)]", "stepsize"),
        (HEAD.format("BrokenHead").replace("dict(decode", "dict(type='EncoderDecoder', decode"), "spy_parts.py, line"),
        ("model = dict(decode_head=dict(loss_decode=[dict(type='CrossEntropyLoss')]))", "takes a softmax"),
        ("model = dict(decode_head=dict(loss_decode=[dict(type='BoundaryLoss')]))", "BoundaryLoss.forward"),
    ],
)
def test_mistakes_stop_the_run_before_its_first_step(project, capsys, monkeypatch, text, words):
    monkeypatch.setitem(sys.modules, "aim", None)  # as if it were not installed
    assert train(project, text, "--steps", 2) == 1
    said = capsys.readouterr().err
    assert words in said and "Step 1" not in said and len(said.splitlines()) <= 3
    assert not list(project.glob("work/*.pth"))


def test_own_head_is_tested_through_the_configs_imports(project, capsys):
    from mmseg.registry import MODELS

    text = HEAD.format("MyHead").replace("dict(decode", "dict(type='EncoderDecoder', decode")
    (project / "work").mkdir()
    (project / "work/config.py").write_text("# my notes")
    assert train(project, text, "--steps", 1) == 0
    assert (project / "work/config.py").read_text() == "# my notes"
    assert "config.py exists, and mmcamo did not write it" in capsys.readouterr().out

    del MODELS.module_dict["MyHead"], sys.modules["spy_parts"]  # as in a new process
    assert mmcamo("test", "dpsnet_r18.py", "work/model.pth") == 1
    assert "MyHead" in capsys.readouterr().err
    assert mmcamo("test", "work/config.resolved.py", "work/model.pth") == 0
    scores, card = read(project / "work/metrics.json")["val"], (project / "work/model-card.md").read_text()
    validation, test = card.split("## Validation scores")[1].split("## Test scores")
    assert scores["images"] == 5 and f"MAE {scores['MAE']:.3f}" in validation and f"MAE {scores['MAE']:.3f}" in test
    assert "train: 5 photos" in card and "random weights" in card


def test_runs_that_start_in_the_same_second_share_no_log(project, monkeypatch):
    monkeypatch.setattr(time, "strftime", lambda *_: "same_second")
    for work in ("first", "second"):
        assert train(project, "", "--steps", 1, work=work) == 0
    for work in ("first", "second"):
        assert (project / work / "same_second/vis_data/scalars.json").read_text().count('"loss"') == 1


def test_resume_refuses_other_data_and_another_seed(project, capsys):
    def refusal(*options):
        assert train(project, "", "--resume", "--steps", 2, *options) == 1
        return capsys.readouterr().err

    assert train(project, "", "--steps", 1) == 0
    assert "a run with seed 0" in refusal("--seed", 1)
    shutil.copytree(project / "data", project / "fewer", ignore=shutil.ignore_patterns("scene-004.png"))
    assert "it had 5 training photos, and now has 4" in refusal("--data", "fewer")
    shutil.copytree(project / "data/train", project / "unvalidated/train")
    assert "it had 5 validation photos, and now has 0" in refusal("--data", "unvalidated")
    shutil.copytree(project / "data", project / "edited")
    save(project / "edited/train/images/scene-000.png", photo(shape=(96, 96)))
    assert "not all of them the same" in refusal("--data", "edited")
    (project / "data").rename(project / "moved")
    assert train(project, "", "--resume", "--steps", 2, "--data", "moved") == 0


def test_resume_refuses_other_classes(tmp_path, capsys):
    config = own_config(tmp_path / "mine.py", "dcnet")
    options = ["--data", tmp_path / "data", "--work-dir", tmp_path / "work", "--size", 64, "--no-pretrained"]
    for index in range(2):
        save(tmp_path / f"data/train/{index}.jpg", photo(index))
    for status, names in enumerate([("crab", "shrimp"), ("crab", "eel")]):
        write(tmp_path / "data/train/labels.json", coco(["0.jpg", "1.jpg"], list(enumerate(names, 1))))
        assert mmcamo("train", config, *options, "--steps", 1 + status, "--resume") == status
    assert "its classes were crab, shrimp, and are now crab, eel" in capsys.readouterr().err
