from contextlib import contextmanager
from pathlib import Path

import torch
from helpers import REPOSITORY, mmcamo, read

from mmcamo.studies.benchmark import run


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
