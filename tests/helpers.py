"""What many tests need."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

REPOSITORY = Path(__file__).parent.parent
CONFIGS = REPOSITORY / "configs"
SHARED = Path(os.environ.get("MMCAMO_TEST_DATA", REPOSITORY.parent / "shared"))
SMALL = REPOSITORY / "tests/fixtures/release-0.1.0/dpsnet/model.pth"  # a trained model that is ready at once

# The small configs, smaller still.
TINY = {
    "dpsnet": [
        "dpsnet_r18.py",
        "model.backbone.model_name=test_resnet",
        "model.decode_head.channels=32",
        "model.decode_head.patches=4",
    ],
    "dcnet": [
        "dcnet_r18.py",
        "model.backbone.model_name=test_resnet",
        "model.backbone.frozen_norm=False",
        "model.neck.backbone.model_name=test_resnet",
        "model.neck.channels=32",
        "model.panoptic_head.in_channels=[32,48,192,96]",
        "model.panoptic_head.channels=64",
        "model.panoptic_head.layers=2",
        "model.panoptic_head.feedforward=64",
        "model.panoptic_head.pixel_decoder.layers=1",
        "model.panoptic_head.pixel_decoder.feedforward=64",
        "model.train_cfg.num_points=256",
    ],
}


def shared(relative):
    if not (SHARED / relative).exists():
        pytest.skip(f"needs {relative} under MMCAMO_TEST_DATA")
    return SHARED / relative


def mmcamo(*arguments):
    """Run a command in this process, and return its exit status."""
    from mmcamo.cli import main

    return main([str(each) for each in arguments])


def tiny(model, data, work, *options, overrides=()):
    """The arguments that train a tiny model."""
    config, *settings = TINY[model]
    common = ["--data", data, "--work-dir", work, "--size", 64, "--batch-size", 4, "--no-pretrained", "--device", "cpu"]
    return [CONFIGS / config, *common, *options, "--cfg-options", *settings, *overrides]


def tiny_config(model, *overrides):
    from mmengine import DictAction

    from mmcamo.engine.planning import configs
    from mmcamo.model.downloads import turn_off_downloads

    name, *settings = TINY[model]
    pairs = (each.split("=") for each in [*settings, *overrides])
    config = configs.load_config(CONFIGS / name, {key: DictAction._parse_iterable(value) for key, value in pairs})
    turn_off_downloads(config.model)
    return config


def run(*command, cwd, check=True, **environment):
    """Run a program of this environment in a process of its own."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, **environment}
    done = subprocess.run(
        [str(each) for each in command], cwd=cwd, env=environment, capture_output=True, text=True, timeout=400
    )
    assert not check or done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
    return done


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def photo(seed=0, shape=(48, 64)):
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    return np.asarray(Image.fromarray(coarse).resize(shape[::-1], Image.Resampling.BICUBIC))


def blob(shape=(48, 64)):
    mask = np.zeros(shape, bool)
    mask[8:32, 8:24] = mask[16:40, 32:56] = True
    return mask


def white(mask):
    return mask * np.uint8(255)


def exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags


def coco(names, categories=((1, "crab"),)):
    """A COCO file in which each 64×48 image has one rectangle."""
    polygon = [[8, 8, 24, 8, 24, 32, 8, 32]]
    return {
        "images": [{"id": index, "file_name": name, "width": 64, "height": 48} for index, name in enumerate(names)],
        "annotations": [
            {
                "id": 100 + index,
                "image_id": index,
                "category_id": categories[index % len(categories)][0],
                "segmentation": polygon,
            }
            for index in range(len(names))
        ],
        "categories": [{"id": number, "name": name} for number, name in categories],
    }


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def read(path):
    return json.loads(path.read_text())


def own_config(path, model, text=""):
    """Write a user's config that inherits a tiny model's, and return its path."""
    from mmengine import DictAction

    name, *settings = TINY[model]
    tree = {}
    for key, value in (each.split("=") for each in settings):
        *parents, last = key.split(".")
        node = tree
        for parent in parents:
            node = node.setdefault(parent, {})
        node[last] = DictAction._parse_iterable(value)
    path.parent.mkdir(parents=True, exist_ok=True)
    (path.parent / "tiny_base.py").write_text(f"_base_ = 'mmcamo::{name}'\nmodel = {tree['model']}\n")
    path.write_text(f"_base_ = 'tiny_base.py'\n{text}\n")
    return path
