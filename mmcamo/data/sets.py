"""A set of photos with their labels, and the known benchmarks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from mmcamo.data.fingerprints import file_hash, pixel_hash
from mmcamo.data.formats.mask_forms import MaskForm
from mmcamo.data.formats.outlines import Annotation, Outlines
from mmcamo.data.images.photos import plain_name
from mmcamo.data.options import DatasetOptions, ValueRange
from mmcamo.support.errors import UserError, counted, first_few

Split = Literal["train", "val", "test"]
# "parts" are plain masks whose connected parts count as instances. "negatives" are photos known to hold nothing.
Kind = Literal["masks", "instance masks", "parts", "COCO", "LabelMe", "YOLO", "MegaDetector", "negatives"]

BENCHMARK_SIZES = {
    "COD10K": {"train": 3040, "test": 2026},
    "CAMO": {"train": 1000, "test": 250},
    "NC4K": {"test": 4121},
    "CHAMELEON": {"test": 76},
}
_BENCHMARK_PREFIXES = {"COD10K-": "COD10K", "camourflage_": "CAMO"}


@dataclass(frozen=True, slots=True)
class Sample:
    name: str  # the photo's path below the set's root, without its suffix
    image: Path | None
    kind: Kind
    mask: Path | None = None
    form: MaskForm = field(default_factory=MaskForm)
    outlines: Outlines | None = None  # in place of a mask
    label_file: Path | None = None  # where the outlines come from
    orientation: int = 1  # the EXIF orientation that lays the labels on the photo as shown
    value_range: ValueRange | None = None  # of a deep photo, if the user named it
    sequence: str | None = None  # the subfolder, where its photos are frames of one video

    @property
    def coco(self) -> Outlines | None:
        """The photo's entry in a COCO file."""
        return self.outlines if self.kind == "COCO" else None

    @property
    def benchmark(self) -> str | None:
        """The benchmark that the file's name belongs to, if any."""
        stem = self.name.rpartition("/")[2]
        return next((name for prefix, name in _BENCHMARK_PREFIXES.items() if stem.startswith(prefix)), None)

    @property
    def annotations(self) -> tuple[Annotation, ...]:
        return self.outlines.annotations if self.outlines else ()

    def with_annotations(self, annotations: Iterable[Annotation]) -> "Sample":
        return replace(self, outlines=self.outlines and self.outlines._replace(annotations=tuple(annotations)))

    def files(self) -> list[Path]:
        return [path for path in (self.image, self.mask, self.label_file) if path]


@dataclass(frozen=True)
class ImageSet:
    name: str
    split: Split | None
    kind: Kind
    source: Path  # the folder of labels, or the COCO file
    samples: tuple[Sample, ...]
    categories: Mapping[str, int | str] = field(default_factory=lambda: {"object": 1})  # name to id
    evidence: tuple[str, ...] = ()  # why it is read this way, for `check`
    problems: tuple[UserError, ...] = ()
    notes: tuple[str, ...] = ()
    options: DatasetOptions = field(default_factory=DatasetOptions)  # what mmcamo.toml says of this set
    described_by: tuple[Path, ...] = ()  # the files that name its classes or list its photos
    unclear: bool = False  # its labels can be read in more than one way, as one of its problems says

    @property
    def names_classes(self) -> bool:
        return self.kind in ("COCO", "LabelMe", "YOLO", "MegaDetector")

    @property
    def is_benchmark(self) -> bool:
        return bool(benchmark_named(self.name)) or any(sample.benchmark for sample in self.samples[:1])

    @property
    def form(self) -> str:
        if self.unclear:
            return f"{self.kind}: unclear"
        if self.kind != "masks" or not self.samples:
            return self.kind
        forms = sorted({sample.form.description for sample in self.samples} - {""})
        return f"masks: {'; '.join(forms) or 'all blank'}"

    def files(self) -> list[Path]:
        return [*(path for sample in self.samples for path in sample.files()), *self.described_by]

    def describe(self) -> str:
        return f"{self.name}, {counted(len(self.samples), 'image')} ({self.form})"


def summed_up(errors: Sequence[UserError]) -> UserError:
    more = f" (and {counted(len(errors) - 1, 'more file')} with problems)" if len(errors) > 1 else ""
    return UserError(errors[0].problem + more, errors[0].remedy, [each.problem for each in errors])


def benchmark_named(name: str) -> str | None:
    words = name.upper().replace("_", "-").replace(" ", "-").split("-")
    return next((benchmark for benchmark in BENCHMARK_SIZES if benchmark in words), None)


def image_hash(sample: Sample) -> str:
    """What a model file keeps of each training photo. A change of metadata alone does not change it."""
    assert sample.image is not None
    return pixel_hash(sample.image)


def photo_hashes(sample: Sample) -> set[str]:
    """Every hash by which a model file may know this photo."""
    assert sample.image is not None
    return {pixel_hash(sample.image), file_hash(sample.image)}


def class_key(name: str) -> str:
    """The same for two spellings of one class."""
    return plain_name(name).strip().casefold()


def class_names(sets: Sequence[ImageSet]) -> list[str]:
    """The sets' categories, joined by name. Instance masks name none, so they join the only class there is."""
    names = list(dict.fromkeys(name for each in sets if each.names_classes for name in each.categories))
    if len(names) > 1 and any(not each.names_classes and each.kind != "negatives" for each in sets):
        raise UserError(
            f"some training sets have the classes {first_few(names)}, and others are masks that name no class",
            "Give every set a COCO file, or train on them apart.",
        )
    return names or ["object"]
