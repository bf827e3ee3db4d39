"""What the command line can ask of a run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mmcamo.data.options import DatasetOptions


@dataclass
class Options:
    """None leaves a setting as the config has it. docs/training.md explains each one."""

    config: Path
    work_dir: Path | None = None
    data: Path | None = None
    dataset_options: DatasetOptions = field(default_factory=DatasetOptions)
    size: int | None = None
    batch_size: int | None = None
    seed: int | None = None
    device: str | None = None
    amp: bool | None = None
    compile: bool = False
    launcher: str = "none"
    cfg_options: dict[str, Any] = field(default_factory=dict)
    show_dir: Path | None = None
    # Training
    epochs: int | None = None
    steps: int | None = None
    init: Path | str | None = None  # a model file, or the name of a built-in model
    pretrained: bool = True
    resume: str | None = None  # a checkpoint, or "auto" for the latest
    save_best: str | None = None  # a validation score
    tensorboard: bool | None = None
    # Testing
    checkpoint: Path | str | None = None  # a model file, or the name of a built-in model
    tta: bool = False
    out: Path | None = None
    report: Path | None = None
