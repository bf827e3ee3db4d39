"""The shipped heads on their real backbones, which are downloaded once."""

import csv
import json
import sys

import cv2
import numpy as np
import pytest
import timm
import torch
from helpers import CONFIGS, mmcamo, run, save, shared
from mmengine import Config
from safetensors.numpy import load_file

from mmcamo import Predictor, Scorer
from mmcamo.data.images.photos import read_image
from mmcamo.inference.backends import openvino_graphs, openvino_int8
from mmcamo.inference.backends.openvino_compiler import scene_inputs
from mmcamo.inference.predictor import fingerprint_of
from mmcamo.inference.versions import version_behind
from mmcamo.model import builtin
from mmcamo.model.file import read_model
from mmcamo.model.fingerprint import weights_fingerprint
from mmcamo.model.spec import ModelSpec
from mmcamo.stack.pinned import PINNED, pinned_file
from mmcamo.stack.processors import cpu_has_bfloat16
from mmcamo.support.errors import UserError
from mmcamo.support.parallel import cores
from mmcamo.tasks.networks import run_network

SMALL = "vit_small_patch14_dinov2.lvd142m"
pytestmark = pytest.mark.xdist_group("builtin")
every_model = pytest.mark.parametrize("name", [name for name in builtin.NAMES if builtin.MODELS[name].config])


@pytest.fixture(scope="module", params=builtin.NAMES)
def predictor(request):
    return Predictor(request.param, device="cpu")


def test_it_finds_a_cats_face_on_gravel_and_nothing_on_the_gravel_alone(predictor):
    samples = pytest.importorskip("skimage.data")  # public-domain photos that come with the package
    gravel = (samples.gravel()[..., None] / 255 * np.array([230, 200, 150])).astype(np.uint8)
    cat = np.zeros_like(gravel)
    cat[156:356, 116:416] = cv2.resize(samples.chelsea(), (300, 200))
    y, x = np.mgrid[:512, :512]
    face = ((x - 256) / 110) ** 2 + ((y - 256) / 90) ** 2 < 1

    result = predictor(np.where(face[..., None], cat, gravel))
    assert len(result.objects) == 1
    # Calibration draws outlines a little inside this made-up edge. A blank's score is, for instances, a prototype's.
    bounds = {"camo-instances": (0.9, 0.2)}
    least_iou, most_score = bounds.get(predictor.spec.name, (0.95, 0.05))
    assert (result.mask & face).sum() / (result.mask | face).sum() > least_iou
    assert predictor(gravel).score < most_score


def test_it_finds_real_animals_that_it_has_never_seen(predictor):
    folder, scorer = shared("data/cod10k-sample/TestDataset"), Scorer()
    for path in sorted(folder.rglob("*.jpg"))[:4]:
        (mask,) = folder.rglob(f"GT/{path.stem}.png")
        scorer.update(predictor(path).mask, read_image(mask)[..., 0] > 127)
    scores = scorer.compute()
    assert scores["images"] == 4
    assert scores["S"] > 0.8


@every_model
def test_a_head_is_small_and_is_what_its_config_trains(name):
    assert builtin.head_file(name).stat().st_size < 5_000_000
    spec, config = builtin.spec_of(name), Config.fromfile(CONFIGS / builtin.MODELS[name].config)
    assert spec.model == json.loads(json.dumps(ModelSpec.from_config(config, spec.classes).model))
    assert spec.training["steps"] == config.train_cfg.max_iters
    assert len(spec.trained_on) == 883


@pytest.mark.parametrize("name", builtin.NAMES)
def test_a_stored_graph_is_the_model_that_pytorch_runs(name):
    """After a change to a model's code, `openvino_graphs.save(name)` writes its graph anew."""
    graph, saved = openvino_graphs.load(name), read_model(name)
    logits = saved.spec.task.object_logits(run_network(saved.network(), scene_inputs(saved.spec)))
    assert np.abs(logits - graph.expected).mean() < 0.002 * np.abs(logits).mean()
    layers = len(list(openvino_int8.linear_layers(graph.model)))
    assert openvino_int8.quantise_with_ranges(graph.model, load_file(openvino_int8.RANGES)) > 0.9 * layers


@pytest.mark.parametrize("instructions", ["ALL", "AVX2"])
def test_the_first_run_needs_no_pytorch_and_int8_agrees_with_it(instructions, tmp_path):
    cat = cv2.resize(pytest.importorskip("skimage.data").chelsea(), (450, 300))
    script = """
import sys
from mmcamo.cli import main
assert main(["predict", "camo-small", "cat.png", "--out", "out", "--device", "cpu", "--looks", "1"]) == 0
assert not {"torch", "mmengine"} & sys.modules.keys()
"""
    save(tmp_path / "cat.png", cat)
    environment = {"ONEDNN_MAX_CPU_ISA": instructions, "MMCAMO_COMPILED_CACHE": str(tmp_path / "cache")}
    assert "OpenVINO" in run(sys.executable, "-c", script, cwd=tmp_path, **environment).stdout
    expected = Predictor("camo-small", "cpu", "float32", runtime="pytorch", looks=1)(cat).probabilities
    assert expected.mean() > 0.1
    assert np.abs(read_image(tmp_path / "out/maps/cat.png")[..., 0] / 255 - expected).mean() < 0.03


def test_photos_side_by_side_get_the_result_of_one_alone(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    Predictor("camo-small", "cpu")  # so that the next one comes from the cache
    samples, predictor = pytest.importorskip("skimage.data"), Predictor("camo-small", "cpu")
    photos = [samples.chelsea(), samples.astronaut(), samples.coffee()]
    assert len(predictor.backend.lanes) == min(cores(), 2)
    rounding = 0.04 if cpu_has_bfloat16() else 1e-5
    for together, photo in zip(predictor(photos), photos, strict=True):
        np.testing.assert_allclose(together.probabilities, predictor(photo).probabilities, atol=rounding)


def test_the_model_of_instances_counts_owls_that_touch():
    predictor = Predictor("camo-instances", device="cpu")
    counts = {row["file"]: int(row["animals"]) for row in csv.DictReader(shared("data/field/owls.csv").open())}
    huddles = ["owls-18.jpg", "owls-20.jpg", "owls-26.jpg"]  # camo-base counts each too low
    assert sum(len(predictor(shared("data/field/owls") / name).objects) == counts[name] for name in huddles) >= 2


def test_a_survey_of_release_0_2_0_is_traced_to_the_first_version():
    spec = builtin.spec_of("camo-small-v1")
    assert (spec.looks, spec.counting) == (1, 1)
    # As that release computed it: from the weights as they are loaded on this CPU.
    former = fingerprint_of(weights_fingerprint(builtin.load("camo-small-v1")[1]), spec, None)
    assert version_behind(former, "camo-small") == "camo-small-v1"
    assert version_behind(former, "camo-large") is None


def test_the_fingerprint_does_not_depend_on_the_cpu(tmp_path):
    script = "from mmcamo.model.file import read_model; print(read_model('camo-small', vetted=False).fingerprint())"
    plainest = run(sys.executable, "-c", script, cwd=tmp_path, ATEN_CPU_CAPABILITY="default").stdout.split()[-1]
    assert plainest == read_model("camo-small").fingerprint() != read_model("camo-small-v1").fingerprint()


def test_the_backbone_is_timms_own_and_the_terms_are_said(capsys):
    weights = read_model("camo-small-v1").weights
    assert "non-commercial" in capsys.readouterr().out
    theirs = timm.create_model(SMALL, pretrained=True, img_size=560).state_dict()
    assert all(torch.equal(weights[builtin.FROZEN + key], tensor) for key, tensor in theirs.items())


def test_a_cached_backbone_needs_no_request(tmp_path):
    path = pinned_file(SMALL)
    script = """
import os, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(1))
from mmcamo.nn.backbones import TimmNetwork
from mmcamo.stack.pinned import pinned_file
TimmNetwork(sys.argv[1], True).init_weights()  # as training does
print(pinned_file(sys.argv[1]))
"""
    # With a new home, in which the client has not yet kept anything that it would otherwise ask for.
    places = {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(path.parents[3])}
    assert run(sys.executable, "-c", script, SMALL, cwd=tmp_path, **places).stdout.strip() == str(path)


def test_another_backbone_is_refused(monkeypatch):
    monkeypatch.setitem(PINNED, SMALL, PINNED[SMALL]._replace(sha256="0" * 64))
    with pytest.raises(UserError, match="checksum differs"):
        read_model("camo-small-v1")


def test_offline_the_message_names_the_remedy(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(UserError, match="hf download timm/vit_small"):
        read_model("camo-small-v1")
    assert mmcamo("info", "camo-small-v1") == 0
    assert "non-commercial" in capsys.readouterr().out


def test_a_file_of_that_name_wins(dpsnet, tmp_path, monkeypatch):
    (tmp_path / "camo-base").write_bytes(dpsnet.read_bytes())
    monkeypatch.chdir(tmp_path)
    assert read_model("camo-base").fingerprint() == read_model(dpsnet).fingerprint()
