import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from helpers import REPOSITORY, mmcamo, read

from mmcamo.studies.benchmark import interfaces, run
from mmcamo.studies.benchmark.bench import Bench
from mmcamo.studies.benchmark.measuring import multiply_adds


def test_benchmark_measures_on_the_chosen_gpu(monkeypatch):
    """With a stand-in for CUDA's current device, which the clock and the memory counters use."""
    current = [0]

    @contextmanager
    def as_current(device):
        current.append(device.index)
        yield
        current.pop()

    monkeypatch.setattr(torch.cuda, "device", as_current)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: f"GPU {device.index}")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (8, 0))
    monkeypatch.setattr(run, "measure_model", lambda *arguments: current[-1])
    results = run.run_benchmark([Path("dpsnet_r18.py")], [], None, "cuda:1", repeats=1)
    assert (results["device"], results["models"]) == ("GPU 1; bfloat16", {"dpsnet_r18": 1})


def test_benchmark_replaces_only_its_own_results(tmp_path, capsys):
    (tmp_path / "notes.json").write_text('{"device": "mine"}')
    assert mmcamo("benchmark", "--compare", "--json", tmp_path / "notes.json") == 1
    assert "did not write it" in capsys.readouterr().err
    assert read(tmp_path / "notes.json") == {"device": "mine"}
    for _ in range(2):
        assert mmcamo("benchmark", "--compare", "--json", tmp_path / "timings.json") == 0


def test_comparisons_come_from_the_clone(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert mmcamo("benchmark", "--compare", "loading", "--repeats", 1, "--json", "timings.json") == 0
    assert [each["against"] for each in read(tmp_path / "timings.json")["baselines"]] == ["mmseg's pipeline"]

    monkeypatch.setattr("mmcamo.__file__", str(tmp_path / "site-packages/mmcamo/__init__.py"))
    assert mmcamo("benchmark", "--compare", "loading") == 1
    assert "in a clone" in capsys.readouterr().err
    monkeypatch.chdir(REPOSITORY)
    assert "loading" in run.load_comparisons()


def test_the_peer_has_the_published_size_of_yolov5x6():
    run.load_comparisons()
    with torch.device("meta"):
        network, image = sys.modules["mmcamo_comparisons.megadetector"].YoloV5x6(80), torch.zeros(1, 3, 640, 640)
    assert sum(each.numel() for each in network.parameters()) == pytest.approx(140.7e6, rel=0.001)
    assert 2 * multiply_adds(lambda: network(image)) == pytest.approx(209.8e9, rel=0.005)


def test_the_table_of_interfaces_has_each_commands_own_memory(tmp_path, monkeypatch):
    rows = [interfaces.Row(f"{size} MB", "", ["-c", f"b'x' * {size}_000_000"]) for size in (300, 1)]
    monkeypatch.setattr(interfaces, "_predicting", lambda bench: rows)
    monkeypatch.setattr(interfaces, "_scoring", lambda bench: [])
    monkeypatch.setattr(interfaces, "_in_pytorch", lambda bench: [])
    assert mmcamo("benchmark", "--interfaces", "--json", tmp_path / "timings.json") == 0
    large, small = (each["megabytes"] for each in read(tmp_path / "timings.json")["interfaces"])
    assert large == pytest.approx(310, abs=20)
    assert small < 30


def test_generated_photos_all_differ(tmp_path):
    """A survey would pass over copies, and so seem quick."""
    folder = Bench(tmp_path, torch.device("cpu"), 1).small_set(40) / "images"
    assert len({path.read_bytes() for path in folder.iterdir()}) == 40
