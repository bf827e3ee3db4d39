"""What the benchmarks share: photos, commands, untrained model files and training steps."""

import copy
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
import torch
from mmengine import Config
from mmengine.dataset import pseudo_collate
from mmengine.optim import build_optim_wrapper
from mmengine.registry import DATASETS, DefaultScope
from PIL import Image

from mmcamo.data.images.photos import read_image, write_picture
from mmcamo.data.images.resizing import resize_labels, resize_photo
from mmcamo.data.labels import read_labels
from mmcamo.data.listing import is_picture, list_files
from mmcamo.data.options import DatasetOptions
from mmcamo.data.scenes import generate_scene
from mmcamo.data.selection import samples_of, select_for_training
from mmcamo.data.sets import Sample
from mmcamo.engine.planning import configs
from mmcamo.engine.planning.optimisers import configure_optimiser
from mmcamo.inference.predictor import Predictor
from mmcamo.model.downloads import turn_off_downloads
from mmcamo.model.file import save_model
from mmcamo.model.names import ModelName
from mmcamo.model.spec import ModelSpec
from mmcamo.studies.benchmark.inputs import write_card, write_clip, write_small_set
from mmcamo.studies.benchmark.measuring import Job
from mmcamo.support.errors import UserError
from mmcamo.tasks import task_for_scope
from mmcamo.tasks.preprocessing import batched


@dataclass
class Bench:
    scratch: Path
    device: torch.device
    repeats: int
    data: Path | None = None
    compile: bool = False
    card: Path | None = None

    @cached_property
    def root(self) -> Path:
        """The user's dataset, or else generated scenes of 1024×600."""
        if self.data:
            return self.data
        random, root = np.random.default_rng(0), self.scratch / "scenes"
        for index in range(8):
            photo, ids = generate_scene(random, 512)
            write_picture(root / "train" / "images" / f"{index}.jpg", resize_photo(photo, (600, 1024)))
            write_picture(
                root / "train" / "masks" / f"{index}.png", resize_labels(ids > 0, (600, 1024)) * np.uint8(255)
            )
        return root

    @cached_property
    def samples(self) -> list[Sample]:
        selection = select_for_training(self.root, DatasetOptions(), instances=False).raise_on_problems()
        return samples_of(selection.train)

    @cached_property
    def photo(self) -> Path:
        """A JPEG of 1024×600."""
        with Image.open(str(self.samples[0].image)) as image:
            image.convert("RGB").resize((1024, 600)).save(self.scratch / "photo.jpg", quality=90)
        return self.scratch / "photo.jpg"

    @cached_property
    def card_folder(self) -> Path:
        """The user's, or else a generated one."""
        if self.card is None:
            write_card(self.scratch / "card", self.samples)
        return self.card or self.scratch / "card"

    @cached_property
    def card_photos(self) -> list[Path]:
        if not (photos := list(filter(is_picture, list_files(self.card_folder)))):
            raise UserError(f"there are no photos in {self.card}", "Give --card a folder of photos.")
        return photos

    @cached_property
    def clip(self) -> Path:
        largest = max(self.samples[:8], key=lambda sample: np.mean(read_labels(sample) == 1))
        write_clip(self.scratch / "clip.mp4", largest)
        return self.scratch / "clip.mp4"

    def small_set(self, count: int, split: str = "train") -> Path:
        """The one folder of a dataset with this many photos of 512×384."""
        folder = self.scratch / f"small-{split}-{count}" / split
        if not folder.exists():
            write_small_set(folder, self.samples, count)
        return folder

    def python(self, *arguments: object, prefix: Sequence[str] = ()) -> str:
        """Run Python in a new process. Returns what it printed."""
        # An installed package has its bytecode, and so should a clone.
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
        command = [*prefix, sys.executable, *map(str, arguments)]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if done.returncode:
            raise UserError("a command of the benchmark failed", done.stderr[-2000:])
        return done.stdout

    def predict(self, model: ModelName, inputs: Path) -> Path:
        """The whole command, start-up included, into a new folder."""
        out = Path(mkdtemp(dir=self.scratch))
        self.python("-m", "mmcamo", "predict", model, inputs, "--out", out, "--device", self.device)
        return out

    def config(self, path: Path | str, size: int | None = None) -> Config:
        config = configs.load_config(Path(path))
        turn_off_downloads(config.model)
        if size:
            configs.set_size(config, size)
        return config

    def model_file(self, config: Config) -> Path:
        """With random weights, which take the same time as trained ones."""
        spec = ModelSpec.from_config(config, ["object"])
        path = self.scratch / f"{Path(config.filename).stem}-{spec.size}.pth"
        if not path.exists():
            save_model(path, initialised(config).state_dict(), spec)
        return path

    def predictor(self, model: ModelName, **settings: Any) -> Predictor:
        return Predictor(model, str(self.device), compile=self.compile, looks=1, **settings)

    def inputs(self, predictor: Predictor) -> list[np.ndarray]:
        """A full batch of the photo, as the network takes it."""
        return batched([predictor.spec.prepare(read_image(self.photo))] * predictor.batch_size)

    def dataset(self, config: Config) -> Any:
        settings = {**config.train_dataloader.dataset, "data_root": str(self.root), "instances_from_parts": True}
        return configs.build_part(settings, config.default_scope, DATASETS)

    def batch(self, config: Config, images: int) -> dict[str, Any]:
        np.random.seed(0)
        dataset = self.dataset(config)
        return pseudo_collate([dataset[index % len(dataset)] for index in range(images)])

    def training_step(
        self, config: Config, batch: dict[str, Any], tuned: bool, amp: bool | None
    ) -> tuple[Job, list[torch.Tensor]]:
        """The step, and the weights and optimiser state that it keeps. `tuned` is as `mim train mmcamo` runs it."""
        config, model = copy.deepcopy(config), initialised(config).to(self.device).train()
        if tuned:
            model.to(memory_format=torch.channels_last)
            configure_optimiser(config, amp, self.device)
        with DefaultScope.overwrite_default_scope(config.default_scope):
            wrapper = build_optim_wrapper(model, config.optim_wrapper)

        def step() -> None:
            model.train_step(copy.deepcopy(batch), wrapper)

        step()
        state = [
            value for each in wrapper.optimizer.state.values() for value in each.values() if torch.is_tensor(value)
        ]
        return step, [*model.parameters(), *state]


def initialised(config: Config) -> Any:
    torch.manual_seed(0)
    model = task_for_scope(config.default_scope).build(config.model)
    model.init_weights()
    return model
