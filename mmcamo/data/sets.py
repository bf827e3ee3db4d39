"""What a dataset is, once found."""

import hashlib
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from mmcamo.data.masks import MaskForm
from mmcamo.data.options import DatasetOptions as DatasetOptions
from mmcamo.data.options import ValueRange
from mmcamo.errors import UserError, first_few

Split = Literal["train", "val", "test"]
# "parts" are plain masks whose connected parts count as instances.
Kind = Literal["masks", "instance masks", "parts", "COCO"]

BENCHMARK_SIZES = {
    "COD10K": {"train": 3040, "test": 2026},
    "CAMO": {"train": 1000, "test": 250},
    "NC4K": {"test": 4121},
    "CHAMELEON": {"test": 76},
}
_BENCHMARK_PREFIXES = {"COD10K-": "COD10K", "camourflage_": "CAMO"}


class Annotation(NamedTuple):
    category: str
    segmentation: Any  # polygons or RLE, as COCO stores them
    crowd: bool
    area: float | None


class CocoEntry(NamedTuple):
    id: int | str
    shape: tuple[int, int] | None
    annotations: tuple[Annotation, ...]


@dataclass(frozen=True, slots=True)
class Sample:
    name: str
    image: Path | None
    kind: Kind
    mask: Path | None = None
    form: MaskForm = field(default_factory=MaskForm)
    coco: CocoEntry | None = None
    value_range: ValueRange | None = None  # of a deep photo, if the user named it
    sequence: str | None = None  # the subfolder, where its photos are frames of one video

    @property
    def benchmark(self) -> str | None:
        """The benchmark that the file's name belongs to, where names tell."""
        return next((name for prefix, name in _BENCHMARK_PREFIXES.items() if self.name.startswith(prefix)), None)


@dataclass
class ImageSet:
    name: str
    split: Split | None
    kind: Kind
    source: Path  # the folder of masks, or the COCO file
    samples: list[Sample]
    categories: dict[str, int | str] = field(default_factory=lambda: {"object": 1})  # name to COCO id
    problems: list[UserError] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def form(self) -> str:
        return f"masks: {self.samples[0].form.description}" if self.samples and self.kind == "masks" else self.kind

    def describe(self) -> str:
        return f"{self.name}, {len(self.samples)} images ({self.form})"


def benchmark_named(name: str) -> str | None:
    words = name.upper().replace("_", "-").replace(" ", "-").split("-")
    return next((benchmark for benchmark in BENCHMARK_SIZES if benchmark in words), None)


def file_version(path: Path) -> tuple[Path, int, int]:
    """A cache key that changes with the file."""
    try:
        status = path.stat()
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}", "Replace the file or remove it.") from None
    return path, status.st_mtime_ns, status.st_size


def image_hash(sample: Sample) -> str:
    assert sample.image is not None
    return _hash_file(*file_version(sample.image))


def photo_hashes(sample: Sample) -> set[str]:
    """Every hash by which a model file may know this photo."""
    return {image_hash(sample)}


@lru_cache(maxsize=1 << 17)
def _hash_file(path: Path, *version: int) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]


def class_names(sets: list[ImageSet]) -> list[str]:
    """The sets' categories, joined by name. Instance masks name none, so they join the only class there is."""
    names = list(dict.fromkeys(name for found in sets if found.kind == "COCO" for name in found.categories))
    if len(names) > 1 and any(found.kind != "COCO" for found in sets):
        raise UserError(
            f"some training sets have the classes {first_few(names)}, and others are masks that name no class",
            "Give every set a COCO file, or train on them apart.",
        )
    return names or ["object"]
