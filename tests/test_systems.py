"""Faults of other systems and processors, brought about on this one."""

import sys

import pytest
import torch
from helpers import SMALL, photo, run, save

from mmcamo.nn import precision
from mmcamo.support import console


def test_only_the_first_process_speaks_once_the_launcher_has_set_the_rank(monkeypatch):
    from mmengine import Config

    from mmcamo.engine.planning import hardware
    from mmcamo.engine.planning.options import Options

    launched = []
    monkeypatch.setattr(hardware, "use_device", lambda device, launcher, settings: launched.append(launcher))
    monkeypatch.setattr(hardware, "is_main_process", lambda: not launched)
    try:
        hardware.start_hardware(Config(), Options(None, launcher="slurm"))
        assert console.console.quiet
    finally:
        console.set_quiet(False)


def test_a_cpu_held_to_avx2_predicts_in_float32(tmp_path):
    save(tmp_path / "photo.png", photo())
    command = [sys.executable, "-m", "mmcamo", "predict", SMALL, "photo.png", "--out", "found"]
    assert "float32; OpenVINO" in run(*command, cwd=tmp_path, ONEDNN_MAX_CPU_ISA="AVX2").stdout


@pytest.mark.parametrize(
    ("gpus", "cuda", "available", "capability", "device", "said"),
    [
        (0, "13.0", False, None, "cpu", ""),
        (1, None, False, None, "cpu", "is a build for the CPU"),
        (1, "13.0", False, None, "cpu", "needs a driver for CUDA 13.0"),
        (1, "13.0", True, (6, 1), "cpu", "no code for a GPU this old"),
        (1, "13.0", True, (7, 5), "cuda", ""),
        (1, "13.0", True, (13, 0), "cuda", ""),
    ],
)
def test_a_gpu_that_pytorch_cannot_use_is_named(gpus, cuda, available, capability, device, said, monkeypatch, capsys):
    monkeypatch.setattr(precision, "nvidia_gpus", lambda: gpus)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: available)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: int(available))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "sm_120", "compute_120"])
    assert precision.choose_device("cpu").type == "cpu" and not capsys.readouterr().out
    assert precision.choose_device(None).type == device
    printed = capsys.readouterr().out
    assert said in printed and bool(printed) == bool(said)


def test_mps_is_used_only_when_asked_for(monkeypatch):
    from mmengine import Config
    from mmengine.device import get_device, utils

    from mmcamo.engine.planning.hardware import start_hardware
    from mmcamo.engine.planning.options import Options

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(utils, "DEVICE", "mps")  # as mmengine chooses on a Mac
    assert start_hardware(Config(), Options(None)).device.type == get_device() == "cpu"
    assert start_hardware(Config(), Options(None, device="mps")).device.type == get_device() == "mps"


@pytest.mark.skipif(sys.platform != "linux", reason="asks GNU's OpenMP")
@pytest.mark.parametrize(("chosen", "spins"), [({}, "1000"), ({"OMP_WAIT_POLICY": "PASSIVE"}, "0")])
def test_openmp_spins_briefly_unless_the_user_has_chosen(chosen, spins, tmp_path, monkeypatch):
    for name in ("OMP_WAIT_POLICY", "GOMP_SPINCOUNT"):
        monkeypatch.delenv(name, raising=False)
    script = "from mmcamo.cli import main; main(['info', 'absent.pth'])"
    said = run(sys.executable, "-c", script, cwd=tmp_path, OMP_DISPLAY_ENV="VERBOSE", **chosen).stderr
    assert f"GOMP_SPINCOUNT = '{spins}'" in said
