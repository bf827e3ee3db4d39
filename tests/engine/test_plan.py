"""What a config and the options become. Nothing here builds a model."""

import copy
import math
import multiprocessing
import shutil
from dataclasses import replace

import pytest
import torch
from helpers import CONFIGS, blob, coco, own_config, photo, save, white, write

from mmcamo import UserError
from mmcamo.data.options import DatasetOptions
from mmcamo.data.selection import samples_of
from mmcamo.engine.photos_seen import UNKNOWN_KEY, notes_for_testing
from mmcamo.engine.planning import configs
from mmcamo.engine.planning.data import fingerprints
from mmcamo.engine.planning.optimisers import optimiser_settings, training_type
from mmcamo.engine.planning.options import Options
from mmcamo.engine.planning.plan import plan_training
from mmcamo.engine.planning.schedule import plan_schedule
from mmcamo.engine.planning.training_config import resolved_config, runner_config
from mmcamo.engine.planning.watched_scores import check_watched_scores, watched_scores
from mmcamo.engine.resuming import Checkpoint, continue_config
from mmcamo.model.file import SavedModel, read_model
from mmcamo.model.spec import ModelSpec
from mmcamo.tasks import TASKS

CPU = torch.device("cpu")
OURS = "_base_.train_dataloader.dataset"
TWICE = f"dict(type='RepeatDataset', times=2, dataset={OURS})"


@pytest.fixture
def planned(scenes, tmp_path, monkeypatch):
    """A user's additions to a tiny config -> its plan, and the config that mmengine gets."""
    monkeypatch.chdir(tmp_path)

    def plan(text="", model="dpsnet", **options):
        path = own_config(tmp_path / "mine.py", model, text)
        plan = plan_training(Options(path, **{"data": scenes, "batch_size": 4, "device": "cpu", **options}))
        resolved = resolved_config(plan)
        check_watched_scores(plan, watched_scores(resolved))
        return plan, runner_config(plan, resolved)

    return plan


def test_the_papers_schedules_stretch():
    epoch = math.ceil(4040 / 16)
    schedule = plan_schedule(configs.load_config(CONFIGS / "dpsnet_pvt.py"), Options(CONFIGS), epoch)
    assert schedule.steps == schedule.schedulers[0]["end"] == 200 * epoch
    assert not schedule.schedulers[0]["by_epoch"]
    schedule = plan_schedule(configs.load_config(CONFIGS / "dcnet_r50.py"), Options(CONFIGS, epochs=10), 100)
    assert (schedule.steps, schedule.validation["val_interval"]) == (1000, 100)
    assert schedule.schedulers[0]["milestones"] == [700, 900]


def test_times_stretch_and_rates_do_not():
    written = {
        "train_cfg": {"max_epochs": 200, "val_begin": 100, "val_interval": 20, "dynamic_intervals": [(180, 10)]},
        "param_scheduler": [
            {"type": "ExponentialLR", "gamma": 0.9, "begin": 20},
            {"type": "CosineRestartLR", "periods": [80, 120], "restart_weights": [1, 0.5], "eta_min": 0},
        ],
    }
    schedule = plan_schedule(configs.load_config(CONFIGS / "dpsnet_pvt.py", written), Options(CONFIGS, epochs=100), 30)
    assert schedule.validation == {"val_begin": 1500, "val_interval": 300, "dynamic_intervals": [(2700, 150)]}
    assert schedule.schedulers[0] == {"type": "ExponentialLR", "gamma": 0.9, "begin": 10, "end": 100}
    assert schedule.schedulers[1]["periods"] == [40, 60]


@pytest.mark.parametrize(("written", "steps", "val_begin"), [(6, 8, 6), (900, 8, 8), (900, 100, 90), (900, 2000, 1800)])
def test_val_begin_outlasts_a_shorter_run(written, steps, val_begin):
    config = configs.load_config(CONFIGS / "dpsnet_r18.py", {"train_cfg.val_begin": written})
    assert plan_schedule(config, Options(CONFIGS, steps=steps), 4).validation["val_begin"] == val_begin


def test_a_run_of_the_first_release_keeps_its_res2net():
    for began_on, goes_on_with in [("res2net50_26w_4s.in1k",) * 2, ("resnet18.tv_in1k", "res2net50d.in1k")]:
        config = configs.load_config(CONFIGS / "dpsnet_res2net.py")
        spec = ModelSpec(TASKS["masks"], {"backbone": {"model_name": began_on}}, 352, ["object"])
        continue_config(config, Checkpoint(CONFIGS, SavedModel("iter_1.pth", spec, {}), {}))
        assert config.model.backbone.model_name == goes_on_with


@pytest.mark.parametrize(
    ("dataset", "photos"),
    [
        (f"dict(_delete_=True, type='RepeatDataset', times=3, dataset={OURS})", 96),
        (f"dict(_delete_=True, type='ConcatDataset', datasets=[{OURS}, {OURS}])", 64),
        (
            f"dict(_delete_=True, type='ConcatDataset', datasets=[{TWICE}])",
            64,
        ),
        ("dict(type='mmseg.CamoDataset')", 32),
    ],
)
def test_wrapped_photos_are_known_and_counted(planned, dataset, photos):
    plan, config = planned(f"train_dataloader = dict(dataset={dataset})", epochs=2)
    assert len(plan.photos_seen.known) == 32 and plan.photos_seen.known == planned()[0].photos_seen.known
    assert config.train_cfg.max_iters == 2 * photos // 4


def test_joined_folders_stay_apart(planned, scenes, tmp_path):
    shutil.copytree(scenes / "test", tmp_path / "more/train")
    both = f"[dict({OURS}, data_root=root) for root in ({str(scenes)!r}, 'more')]"
    text = f"train_dataloader = dict(dataset=dict(_delete_=True, type='ConcatDataset', datasets={both}))"
    assert len(planned(text, data=None)[0].photos_seen.known) == 32 + 5
    with pytest.raises(UserError, match="--data names one folder, but train_dataloader joins"):
        planned(text)


def test_a_start_passes_its_photos_on_and_unknown_is_not_none(planned, dpsnet, scenes, tmp_path):
    shutil.copytree(scenes / "test", tmp_path / "more/train")
    plan, _ = planned(f"load_from = {str(dpsnet)!r}", data=tmp_path / "more")
    assert (len(plan.photos_seen.known), plan.photos_seen.unknown) == (32 + 5, [])
    assert len(planned(f"load_from = {str(dpsnet)!r}", data=tmp_path / "more", init="none")[0].photos_seen.known) == 5

    torch.save(torch.load(dpsnet, weights_only=True)["state_dict"], tmp_path / "bare.pth")
    plan, _ = planned(init="bare.pth")
    assert (len(plan.photos_seen.known), plan.photos_seen.unknown) == (32, ["the photos of bare.pth"])


def test_photos_of_a_stock_dataset_are_known_too(planned, dpsnet, scenes):
    stock = {
        "type": "BaseSegDataset",
        "data_prefix": {"img_path": str(scenes / "train/generated/images")},
        "img_suffix": ".png",
        "metainfo": {"classes": ("background", "object")},
    }
    plan, _ = planned(f"train_dataloader = dict(dataset=dict({stock}, _delete_=True))", data=None)
    assert plan.photos_seen == planned()[0].photos_seen

    spec = read_model(dpsnet).spec
    assert notes_for_testing(stock, plan.task, spec) == [
        "the model was trained on 32 of the 32 images of this BaseSegDataset"
    ]
    assert "not known" in notes_for_testing(stock, plan.task, replace(spec, trained_on=None))[0]
    spec.training[UNKNOWN_KEY] = ["the photos of bare.pth"]
    assert "also trained on the photos of bare.pth" in notes_for_testing(stock, plan.task, spec)[0]


def test_validation_takes_the_split_that_the_config_names(planned):
    assert planned()[1].val_dataloader is None
    plan, config = planned("val_dataloader = dict(dataset=dict(split='test'))")
    assert config.val_dataloader.dataset.split == "test" and len(samples_of(plan.data.val)) == 5


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("", {"dataset_options": DatasetOptions(val_share=0.25)}),
        ("train_dataloader = dict(dataset=dict(val_share=0.25))", {}),
        ("val_dataloader = dict(dataset=dict(val_share=0.25))", {}),
    ],
)
def test_held_out_photos_are_not_trained_on(planned, text, options):
    plan, _ = planned(text, **options)
    held_out = fingerprints(plan.data.val)
    assert (len(held_out), len(plan.photos_seen.known)) == (8, 24) and held_out.isdisjoint(plan.photos_seen.known)


def test_the_configs_own_classes_are_kept(planned, tmp_path):
    for index in range(2):
        save(tmp_path / f"coco/train/{index}.jpg", photo(index))
    write(tmp_path / "coco/train/labels.json", coco(["0.jpg", "1.jpg"], [(1, "crab"), (2, "shrimp")]))
    text = "train_dataloader = dict(dataset=dict(classes={}))"
    plan, config = planned(text.format(["eel", "shrimp", "crab"]), "dcnet", data=tmp_path / "coco")
    assert plan.classes == config.test_dataloader.dataset.classes == ["eel", "shrimp", "crab"]
    assert config.model.panoptic_head.num_things_classes == 3
    with pytest.raises(UserError, match="has the class crab"):
        planned(text.format(["eel", "shrimp"]), "dcnet", data=tmp_path / "coco")


def test_names_and_metadata_do_not_make_a_photo_unseen(planned, tmp_path):
    for name, comment in (("first", b""), ("second", b"tagged")):
        save(tmp_path / f"{name}/train/images/{name}.jpg", photo(), comment=comment)
        save(tmp_path / f"{name}/train/masks/{name}.png", white(blob()))
    assert (
        planned(data=tmp_path / "first")[0].photos_seen.known == planned(data=tmp_path / "second")[0].photos_seen.known
    )


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("train_cfg = dict(max_epochs=3)", {}, "both max_epochs and max_iters"),
        ("train_cfg = dict(val_intervall=3)", {}, "no setting val_intervall"),
        ("train_cfg = dict(type='MyLoop')", {"steps": 3}, "length of the config's MyLoop"),
        ("default_hooks = dict(checkpoint=dict(type='EMAHook'))", {}, "checkpoint is a EMAHook"),
        ("optim_wrapper = dict(type='DeepSpeedOptimWrapper')", {"amp": True}, "replace the config's DeepSpeed"),
        ("optim_wrapper = dict(type='AmpOptimWrapper')", {}, "AmpOptimWrapper needs a GPU"),
        ("val_dataloader = dict(dataset=dict(split='valid'))", {}, "split cannot be 'valid'"),
        ("val_dataloader = None", {"dataset_options": DatasetOptions(val_share=0.1)}, "does not validate on them"),
        ("", {"save_best": "S"}, "no validation set"),
        ("val_dataloader = dict(dataset=dict(split='test'))", {"save_best": "S"}, "reads a test set"),
        ("custom_hooks = [dict(type='EarlyStoppingHook', monitor='S')]", {}, "EarlyStoppingHook waits"),
        ("custom_imports = dict(imports=['absent_module'])", {}, "no module 'absent_module'"),
        ("input_size = '384'", {}, "input size cannot be '384'"),
        ("model = dict(depth=1 / 0)", {}, r"ZeroDivisionError.*mine.py, line 2"),
    ],
)
def test_what_cannot_be_kept_is_refused_by_name(planned, text, options, words):
    with pytest.raises(UserError, match=words):
        planned(text, **options)


def test_size_reaches_our_parts_and_those_that_agreed_with_them(tmp_path):
    text = """
input_size = 96
train_dataloader = dict(dataset=dict(pipeline=[
    dict(type="LoadPhoto", size=400), dict(type="Pad", size=(352, 352)), dict(type="mmseg.CLAHE", size=32)
]))
"""
    config = configs.load_config(own_config(tmp_path / "mine.py", "dpsnet", text))
    assert [step.size for step in config.train_dataloader.dataset.pipeline] == [96, (96, 96), 32]
    assert configs.input_size(config) == config.tta_pipeline[1].size == 96


def test_a_size_set_by_index_still_counts(tmp_path):
    text = """
test_pipeline = _base_.test_pipeline
test_pipeline[1].size = 128
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
"""
    assert configs.input_size(configs.load_config(own_config(tmp_path / "mine.py", "dcnet", text))) == 128


def test_workers_start_as_the_system_starts_them(planned, monkeypatch):
    monkeypatch.setattr(multiprocessing, "get_all_start_methods", lambda: ["spawn", "fork", "forkserver"])  # macOS
    assert planned()[1].env_cfg.mp_cfg.mp_start_method == "spawn"
    assert planned("env_cfg = dict(mp_cfg=dict(mp_start_method='fork'))")[1].env_cfg.mp_cfg.mp_start_method == "fork"
    assert planned(cfg_options={"train_dataloader.num_workers": 99})[1].train_dataloader.num_workers == 99


def test_no_amp_outranks_the_configs_wrapper():
    config = configs.load_config(
        CONFIGS / "dpsnet_r18.py", {"optim_wrapper": {"type": "AmpOptimWrapper", "loss_scale": 8}}
    )
    written = copy.deepcopy(config.optim_wrapper)
    settings = optimiser_settings(config.optim_wrapper, training_type(config, False, CPU), CPU)
    assert settings["type"] == "OptimWrapper" and "loss_scale" not in settings
    assert optimiser_settings(written, torch.float16, CPU)["loss_scale"] == 8
