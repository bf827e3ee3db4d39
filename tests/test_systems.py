"""Faults of other systems and processors, brought about on this one."""

import sys

import pytest
import torch
from helpers import run

from mmcamo import console


def test_only_the_first_process_speaks_once_the_launcher_has_set_the_rank(monkeypatch):
    from mmengine import Config

    from mmcamo.engine import hardware
    from mmcamo.engine.options import Options

    launched = []
    monkeypatch.setattr(hardware, "use_device", lambda device, launcher, settings: launched.append(launcher))
    monkeypatch.setattr(hardware, "is_main_process", lambda: not launched)
    try:
        hardware.start_hardware(Config(), Options(None, launcher="slurm"))
        assert console.console.quiet
    finally:
        console.set_quiet(False)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
def test_bfloat16_under_avx2(tmp_path):
    script = """
import torch
from mmcamo.nn.precision import choose_precision
from mmcamo.stack.packed_layers import PackedLayer

weight, maps = torch.randn(8, 3, 3, 3), torch.randn(1, 3, 8, 8)
result = PackedLayer(lambda: weight, None, lambda: torch.bfloat16).convolve(maps)
torch.testing.assert_close(result, torch.conv2d(maps, weight).bfloat16(), atol=0.1, rtol=0.02)
print(choose_precision("auto", torch.device("cpu")))
"""
    assert run(sys.executable, "-c", script, cwd=tmp_path, ONEDNN_MAX_CPU_ISA="AVX2").stdout.strip() == "torch.float32"
