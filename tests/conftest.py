import os

import pytest
from filelock import FileLock
from helpers import mmcamo, tiny
from hypothesis import settings

from mmcamo.data.scenes import write_scenes
from mmcamo.stack.telemetry import turn_off_onnxruntime_reports

turn_off_onnxruntime_reports()
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"  # the workers already take every core


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session", autouse=True)
def caches(tmp_path_factory):
    """Keep the tests out of the user's own cache."""
    os.environ["MMCAMO_FEATURE_CACHE"] = str(tmp_path_factory.mktemp("features"))
    os.environ["MMCAMO_COMPILED_CACHE"] = str(tmp_path_factory.mktemp("compiled"))


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Fill a folder once, whichever worker asks first."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def folder(name, fill):
        with FileLock(base / f"{name}.lock"):
            if not (base / name).exists():
                fill(base / name)
        return base / name

    return folder


@pytest.fixture(scope="session")
def scenes(once):
    return once("scenes", lambda root: write_scenes(root, train=32, test=5, size=96))


def _trained(once, scenes, model, steps):
    def train(work):
        overrides = ["optim_wrapper.optimizer.lr=2e-3", "optim_wrapper.paramwise_cfg.custom_keys.backbone.lr_mult=1.0"]
        assert mmcamo("train", *tiny(model, scenes, work, "--steps", steps, "--size", 96, overrides=overrides)) == 0

    return once(model, train) / "model.pth"


@pytest.fixture(scope="session")
def dpsnet(once, scenes):
    return _trained(once, scenes, "dpsnet", 100)


@pytest.fixture(scope="session")
def dcnet(once, scenes):
    return _trained(once, scenes, "dcnet", 120)
