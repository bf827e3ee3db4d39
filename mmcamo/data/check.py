"""All that can be said about a dataset before training: what `mmcamo check` does."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from mmcamo.data import rle
from mmcamo.data.images.drawing import overlay, sheet, thumbnail
from mmcamo.data.images.photos import read_image
from mmcamo.data.images.resizing import resize_labels
from mmcamo.data.labels import read_instances, read_labels
from mmcamo.data.lookalikes import find_copies, perceptual_hash
from mmcamo.data.negatives import MarksReader
from mmcamo.data.options import DatasetOptions
from mmcamo.data.selection import Selection, select_for_training
from mmcamo.data.sequences import LONGEST_PAUSE, time_of
from mmcamo.data.sets import BENCHMARK_SIZES, ImageSet, Sample, benchmark_named
from mmcamo.support.console import track
from mmcamo.support.errors import UserError
from mmcamo.support.parallel import in_threads


def check(
    root: Path, options: DatasetOptions, instances: bool, read_marks: MarksReader
) -> tuple[dict[str, Any], Selection]:
    """The findings as plain data, and the sets that training would use."""
    # Hashing decodes a photo, which also shows whether it is damaged, so each is decoded once.
    hash_of = cache(perceptual_hash)
    selection = select_for_training(root, options, instances, read_marks, hash_of)
    sets, notes = [], list(selection.notes)
    hashes: dict[bool, list[tuple[Sample, np.ndarray]]] = {True: [], False: []}
    for use in ("train", "val", "test"):
        for images in getattr(selection, use):
            looks = list(
                track(
                    in_threads(partial(_look, hash_of, not images.unclear), images.samples),
                    f"Measuring {images.name}",
                    len(images.samples),
                )
            )
            pairs = zip(images.samples, looks, strict=True)
            hashes[use == "train"] += [(sample, look[0]) for sample, look in pairs if look[0] is not None]
            sets.append(_describe(images, use, [share for _, share in looks if share is not None]))
    for use in ("train", "test"):
        notes += _against_benchmarks(getattr(selection, use), use)

    suspects, originals = hashes[False], hashes[True]
    copies = [
        {
            "image": str(suspects[copy.suspect][0].image),
            "training_image": str(originals[copy.original][0].image),
            "similarity": round(copy.similarity, 3),
            "flipped_or_turned": copy.turned,
        }
        for copy in find_copies(*(np.array([each for _, each in group]) for group in (suspects, originals)))
        if not _taken_apart(suspects[copy.suspect][0], originals[copy.original][0])
    ]
    problems = [{"problem": each.problem, "remedy": each.remedy, "items": each.items} for each in selection.problems]
    unused = {reason: [str(path) for path in paths] for reason, paths in selection.unused().items()}
    findings = {"root": str(root), "sets": sets, "problems": problems, "notes": notes, "copies": copies}
    return {**findings, "files": {"used": len(selection.files()), "unused": unused}}, selection


def _taken_apart(first: Sample, second: Sample) -> bool:
    """The photos of a fixed camera look alike, but are no copies."""
    times = time_of(first), time_of(second)
    return times[0] is not None and times[1] is not None and abs(times[0] - times[1]) > LONGEST_PAUSE


def _look(hash_of: Callable[..., np.ndarray], measure: bool, sample: Sample) -> tuple[np.ndarray | None, float | None]:
    """A photo's hash and its object's share of it. What cannot be read is among the problems already."""
    signature = share = None
    with suppress(UserError):
        signature = hash_of(sample.image, sample.value_range) if sample.image else None
        if measure:
            labels = read_labels(sample)
            share = np.count_nonzero(labels == 1) / labels.size
    return signature, share


def _describe(images: ImageSet, use: str, shares: list[float]) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "name": images.name,
        "use": use,
        "images": len(images.samples),
        "labels": str(images.source),
        "form": images.form,
        "evidence": [*images.evidence, *_benchmark_evidence(images)],
        "empty": shares.count(0),
    }
    if filled := [share for share in shares if share]:
        entry["object_share"] = dict(
            zip(("least", "median", "most"), np.percentile(filled, (0, 50, 100)).tolist(), strict=True)
        )
    if images.names_classes:
        counts = Counter(each.category for sample in images.samples for each in sample.annotations if not each.void)
        entry["instances"] = {name: counts[name] for name in images.categories}
    if sequences := {sample.sequence for sample in images.samples} - {None}:
        entry["sequences"] = len(sequences)
    return entry


def _benchmark_evidence(images: ImageSet) -> list[str]:
    names = {sample.benchmark for sample in images.samples} - {None} or {benchmark_named(images.name)}
    return [f"photos of the benchmark {name}, by their names or their folder's" for name in sorted(filter(None, names))]


def _against_benchmarks(sets: list[ImageSet], split: str) -> list[str]:
    counts = Counter(
        benchmark
        for images in sets
        for sample in images.samples
        if (benchmark := sample.benchmark or benchmark_named(images.name)) and "-NonCAM-" not in sample.name
    )
    notes = []
    for benchmark, count in counts.items():
        if full := BENCHMARK_SIZES[benchmark].get(split):
            verdict = (
                "the whole benchmark" if count == full else f"the benchmark has {full}, so scores will not compare"
            )
            notes.append(f"{count} {split} images of {benchmark}: {verdict}")
    return notes


def contact_sheet(selection: Selection, each_set: int = 12, most: int = 240) -> np.ndarray | None:
    """Overlays of images spread evenly over each set. Of very many sets, only some are shown."""
    chosen = []
    for use in ("train", "val", "test"):
        for images in getattr(selection, use):
            spread = images.samples[:: max(len(images.samples) // each_set, 1)][:each_set]
            chosen += [(use, sample) for sample in spread]
    panels = []
    for use, sample in chosen[:: -(-len(chosen) // most) or 1]:
        with suppress(UserError):
            panels.append((f"{use} {sample.name[-26:]}", _overlay(sample)))
    return sheet(panels, 6) if panels else None


def _overlay(sample: Sample) -> np.ndarray:
    assert sample.image is not None
    photo = thumbnail(read_image(sample.image, (256, 256), sample.value_range), 256)
    if sample.kind == "masks":
        return overlay(photo, [read_labels(sample) == 1])
    # One at a time, since each is as large as the photo.
    return overlay(photo, (resize_labels(rle.decode(each.rle), photo.shape) for each in read_instances(sample)[0]))
