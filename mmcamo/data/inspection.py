"""Open every file of a set, to settle how it is read and to find what would stop a run half-way or mislead it."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from mmcamo.data.formats.coco import CocoShape
from mmcamo.data.formats.mask_facts import MaskFacts, inspect_mask
from mmcamo.data.formats.mask_forms import decide_forms, tells_instances
from mmcamo.data.formats.outlines import LONGEST_OUTLINE, overreach
from mmcamo.data.images.photos import Header, read_header, read_image
from mmcamo.data.options import DatasetOptions, ValueRange
from mmcamo.data.orientation import aspect_mismatch, mask_evidence, orient, outline_evidence
from mmcamo.data.sets import ImageSet, Kind, Sample, summed_up
from mmcamo.support.console import track
from mmcamo.support.errors import UserError, counted
from mmcamo.support.files import file_version
from mmcamo.support.parallel import in_threads

MOST_ASPECT_MISMATCH = 1.25
MOST_OVERREACH = 0.2


class _Opened(NamedTuple):
    photo: Header | None
    mask: MaskFacts | None
    errors: list[UserError]


Decoder = Callable[[Path, ValueRange | None], object]  # raises UserError for a damaged photo


def decode_smallest(path: Path, value_range: ValueRange | None) -> object:
    return read_image(path, (1, 1), value_range)


def inspect_set(
    images: ImageSet, options: DatasetOptions, instances: bool, decode: Decoder | None = decode_smallest
) -> ImageSet:
    """The set with its forms, its problems and, if `instances` are wanted, the kind that its masks turn out to be.

    Without `decode`, only the photos' headers are read.
    """
    options = options.over(images.options)
    samples = [replace(each, value_range=options.range) if options.range else each for each in images.samples]
    opened = list(track(in_threads(partial(_open, decode), samples), f"Checking {images.name}", len(samples)))
    problems, notes = list(images.problems), list(images.notes)
    if errors := [error for each in opened for error in each.errors]:
        problems.append(summed_up(errors))
    images = replace(
        images, samples=tuple(sample for sample, each in zip(samples, opened, strict=True) if not each.errors)
    )
    opened = [each for each in opened if not each.errors]
    if pages := sum(each.photo.pages - 1 for each in opened if each.photo):
        notes.append(f"only each photo's first page or frame is used, which leaves out {pages} in {images.name}")
    if dropped := sum(sample.outlines.dropped for sample in images.samples if sample.outlines):
        notes.append(
            f"dropped {counted(dropped, 'shape')} in {images.source} for having no area: points, lines, slivers"
        )

    try:
        if images.names_classes:
            images = _with_crowds(images, options, notes)
        elif images.kind != "negatives":
            images = _with_forms(images, [each.mask for each in opened if each.mask], options, instances, notes)
        images = _with_orientation(images, opened, options, notes)
    except UserError as error:
        problems.append(error)
        images = replace(images, unclear=True)
    if misfits := _misfits(opened):
        problem = f"{len(misfits)} masks have a shape too unlike their image's, the first being {misfits[0]}"
        if images.split == "test":
            notes.append(f"{problem}; they are scored at the mask's size")
        else:
            problems.append(UserError(problem, "Check that they belong together and are turned alike.", misfits))
    return replace(images, problems=tuple(problems), notes=tuple(notes))


def _open(decode: Decoder | None, sample: Sample) -> _Opened:
    photo, mask, errors = None, None, []
    try:
        if sample.image:
            photo = _open_photo(decode, sample.value_range, *file_version(sample.image))
        if sample.outlines:
            _check_outlines(sample, photo)
    except UserError as error:
        errors.append(error)
    try:
        mask = inspect_mask(sample.mask) if sample.mask else None
    except UserError as error:
        errors.append(error)
    return _Opened(photo, mask, errors)


# Cached, because a run builds several datasets from the same files.
@lru_cache(maxsize=1 << 17)
def _open_photo(decode: Decoder | None, value_range: ValueRange | None, path: Path, *version: int) -> Header:
    if decode:
        decode(path, value_range)
    return read_header(path)


def _check_outlines(sample: Sample, photo: Header | None) -> None:
    """Before anything is drawn, since drawing takes memory in proportion to the outline's length."""
    assert sample.outlines is not None
    stated, image = sample.outlines.size, f"image with id {sample.outlines.id}" if sample.coco else "image"
    sizes = [photo.shape, photo.stored_shape] if photo else [stated] if stated else []
    if not sizes:
        raise UserError(f"the {image} in {sample.label_file} has no clear size", "Give it a width and a height.")
    if stated and stated not in sizes:
        raise UserError(
            f"in {sample.label_file}, the {image} is said to be {stated[1]}×{stated[0]}, "
            f"but {sample.image} is {sizes[0][1]}×{sizes[0][0]}",
            "Use the photo that was labelled, or export the labels again.",
        )
    for each in sample.outlines.annotations:
        if (
            each.shape.length(sizes[0]) > LONGEST_OUTLINE
            or min(overreach(each.shape, size) for size in sizes) > MOST_OVERREACH
        ):
            too_long = max(overreach(each.shape, size) for size in sizes) <= MOST_OVERREACH
            fault = f"is longer than {LONGEST_OUTLINE:,} pixels" if too_long else "reaches far outside the image"
            raise UserError(
                f"{each.label} in {sample.label_file} {fault}, which is {sizes[0][1]}×{sizes[0][0]}",
                "Use the photo that was labelled, or export the labels again.",
            )


def _with_forms(
    images: ImageSet, masks: list[MaskFacts], options: DatasetOptions, instances: bool, notes: list[str]
) -> ImageSet:
    kind: Kind = images.kind
    if instances and kind == "masks" and options.instances_from_parts:
        kind = "parts"
    elif instances and kind == "masks" and not any(mask.soft and mask.storage != "alpha" for mask in masks):
        forms, _ = decide_forms(masks, options, images.source, instances=True)
        kind = "instance masks" if any(map(tells_instances, masks, forms)) else kind
    forms, form_notes = decide_forms(masks, options, images.source, kind == "instance masks", images.is_benchmark)
    notes += form_notes
    samples = (replace(sample, kind=kind, form=form) for sample, form in zip(images.samples, forms, strict=True))
    return replace(images, kind=kind, samples=tuple(samples))


def _with_crowds(images: ImageSet, options: DatasetOptions, notes: list[str]) -> ImageSet:
    """CVAT marks every brush mask as a crowd. True crowds are the rare exception."""
    annotations = [each for sample in images.samples for each in sample.annotations]
    crowds = [each for each in annotations if each.crowd]
    if not crowds:
        return images
    brushed = sum(isinstance(each.shape, CocoShape) and each.shape.is_bitmap for each in crowds)
    usual = 2 * len(crowds) > len(annotations) or (brushed > 1 and 10 * brushed > len(annotations))
    share = f"{len(crowds)} of {counted(len(annotations), 'annotation')} in {images.source} are marked as crowds"
    if options.crowds == "regions" or (options.crowds is None and not usual):
        notes.append(f"{share}, and are not trained on as instances (--crowds instances changes that)")
        return images
    notes.append(f"{share}, as CVAT marks its masks, and are read as instances (--crowds regions changes that)")
    samples = (
        sample.with_annotations(each._replace(crowd=False) for each in sample.annotations) for sample in images.samples
    )
    return replace(images, samples=tuple(samples))


def _with_orientation(images: ImageSet, opened: list[_Opened], options: DatasetOptions, notes: list[str]) -> ImageSet:
    samples, turned = list(images.samples), {}
    for index, (sample, (photo, mask, _)) in enumerate(zip(images.samples, opened, strict=True)):
        if photo and photo.orientation in range(2, 9):
            evidence = mask_evidence(mask.shape, mask.rotated, photo) if mask else outline_evidence(sample, photo)
            turned[index] = photo, evidence
        elif photo and sample.outlines and not sample.outlines.size:
            samples[index] = replace(sample, outlines=sample.outlines._replace(size=photo.shape))
    return replace(images, samples=tuple(orient(samples, turned, options.drawn_on, images.name, notes)))


def _misfits(opened: list[_Opened]) -> list[str]:
    return [
        f"{mask.path} ({mask.shape[1]}×{mask.shape[0]}, image {photo.shape[1]}×{photo.shape[0]})"
        for photo, mask, _ in opened
        if photo
        and mask
        and min(aspect_mismatch(mask.shape, size) for size in (photo.shape, photo.stored_shape)) > MOST_ASPECT_MISMATCH
    ]
