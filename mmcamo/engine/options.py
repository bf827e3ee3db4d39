"""What the command line can ask of a run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class Options:
    """None leaves a setting as the config has it."""

    config: Path
    work_dir: Path | None = None
    data: Path | None = None
    object_is: str | None = None
    non_camouflaged: bool | None = None
    instances_from_parts: bool | None = None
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
    init: Path | None = None
    pretrained: bool = True
    resume: str | None = None  # a checkpoint, or "auto" for the latest
    # Testing
    checkpoint: Path | None = None
    tta: bool = False
    out: Path | None = None
    report: Path | None = None
