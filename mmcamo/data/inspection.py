"""Open every file of a set, to settle how it is read and to find what would stop a run half-way or mislead it."""

from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from mmcamo.data.fingerprints import file_version
from mmcamo.data.formats import mask_memory
from mmcamo.data.formats.mask_facts import MaskFacts, mask_facts
from mmcamo.data.formats.mask_forms import decide_forms, tells_instances
from mmcamo.data.formats.outlines import LONGEST_OUTLINE, CocoShape, overreach
from mmcamo.data.images.photos import Header, read_header, read_image
from mmcamo.data.options import DatasetOptions, ValueRange
from mmcamo.data.orientation import mask_evidence, orient, outline_evidence, unlikeness
from mmcamo.data.sets import ImageSet, Sample, summed_up
from mmcamo.support.console import track
from mmcamo.support.errors import UserError, counted
from mmcamo.support.parallel import in_threads

MOST_UNLIKE = 1.25
MOST_OVERREACH = 0.2


class _Opened(NamedTuple):
    photo: Header | None
    mask: MaskFacts | None
    errors: list[UserError]


def inspect_set(found: ImageSet, options: DatasetOptions, instances: bool, decode_photos: bool = True) -> ImageSet:
    """The set with its forms, its problems and, if `instances` are wanted, the kind that its masks turn out to be."""
    options = options.over(found.options)
    samples = [replace(sample, value_range=options.range) for sample in found.samples]
    opened = list(track(in_threads(partial(_open, decode_photos), samples), f"Checking {found.name}", len(samples)))
    found = replace(found, problems=list(found.problems), notes=list(found.notes))
    if errors := [error for each in opened for error in each.errors]:
        found.problems.append(summed_up(errors))
    found.samples = [sample for sample, each in zip(samples, opened, strict=True) if not each.errors]
    opened = [each for each in opened if not each.errors]
    if pages := sum(each.photo.pages - 1 for each in opened if each.photo):
        found.notes.append(f"only each photo's first page or frame is used, which leaves out {pages} in {found.name}")

    try:
        if found.names_classes:
            _settle_crowds(found, options)
        elif found.kind != "negatives":
            _settle_forms(found, [each.mask for each in opened if each.mask], options, instances)
        _settle_orientation(found, opened, options)
    except UserError as error:
        found.problems.append(error)
        found.unclear = True
    _check_fit(found, opened)
    return found


def _open(decode_photo: bool, sample: Sample) -> _Opened:
    photo, mask, errors = None, None, []
    try:
        if sample.image:
            photo = _open_photo(decode_photo, sample.value_range, *file_version(sample.image))
        if sample.outlines:
            _check_outlines(sample, photo)
    except UserError as error:
        errors.append(error)
    try:
        mask = _open_mask(*file_version(sample.mask)) if sample.mask else None
    except UserError as error:
        errors.append(error)
    return _Opened(photo, mask, errors)


# Cached, because a run builds several datasets from the same files.
@lru_cache(maxsize=1 << 17)
def _open_photo(decode: bool, value_range: ValueRange | None, path: Path, *version: int) -> Header:
    if decode:
        read_image(path, (1, 1), value_range)
    return read_header(path)


@lru_cache(maxsize=1 << 17)
def _open_mask(path: Path, *version: int) -> MaskFacts:
    return mask_facts(mask_memory.masks.load(path))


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


def _settle_forms(found: ImageSet, masks: list[MaskFacts], options: DatasetOptions, instances: bool) -> None:
    soft = [str(mask.path) for mask in masks if mask.soft and mask.storage != "alpha"]
    if found.kind == "instance masks" and soft:
        problem = f"{len(soft)} instance masks have soft edges or are JPEG files, the first being {soft[0]}"
        raise UserError(problem, "Save them as PNG, with one flat value for each instance.", soft)
    as_instances = found.kind == "instance masks"
    if instances and not as_instances and not soft and not options.instances_from_parts:
        forms, _ = decide_forms(masks, options, found.source, instances=True)
        as_instances = any(map(tells_instances, masks, forms))
    forms, notes = decide_forms(masks, options, found.source, as_instances, found.is_benchmark)
    if as_instances:
        found.kind = "instance masks"
    elif instances and options.instances_from_parts:
        found.kind = "parts"
    found.notes += notes
    found.samples = [
        replace(sample, kind=found.kind, form=form) for sample, form in zip(found.samples, forms, strict=True)
    ]


def _settle_crowds(found: ImageSet, options: DatasetOptions) -> None:
    """CVAT marks every brush mask as a crowd. True crowds are the rare exception."""
    annotations = [each for sample in found.samples if sample.outlines for each in sample.outlines.annotations]
    crowds = [each for each in annotations if each.crowd]
    if not crowds:
        return
    brushed = sum(isinstance(each.shape, CocoShape) and isinstance(each.shape.segmentation, dict) for each in crowds)
    usual = 2 * len(crowds) > len(annotations) or (brushed > 1 and 10 * brushed > len(annotations))
    share = f"{len(crowds)} of {counted(len(annotations), 'annotation')} in {found.source} are marked as crowds"
    if options.crowds == "regions" or (options.crowds is None and not usual):
        found.notes.append(f"{share}, and are not trained on as instances (--crowds instances changes that)")
        return
    found.notes.append(f"{share}, as CVAT marks its masks, and are read as instances (--crowds regions changes that)")
    for index, sample in enumerate(found.samples):
        assert sample.outlines is not None
        plain = tuple(each._replace(crowd=False) for each in sample.outlines.annotations)
        found.samples[index] = replace(sample, outlines=sample.outlines._replace(annotations=plain))


def _settle_orientation(found: ImageSet, opened: list[_Opened], options: DatasetOptions) -> None:
    turned = {}
    for index, (sample, (photo, mask, _)) in enumerate(zip(found.samples, opened, strict=True)):
        if photo and photo.orientation in range(2, 9):
            evidence = mask_evidence(mask.shape, mask.rotated, photo) if mask else outline_evidence(sample, photo)
            turned[index] = photo, evidence
        elif photo and sample.outlines and not sample.outlines.size:
            found.samples[index] = replace(sample, outlines=sample.outlines._replace(size=photo.shape))
    found.samples = orient(found.samples, turned, options.drawn_on, found.name, found.notes)


def _check_fit(found: ImageSet, opened: list[_Opened]) -> None:
    misfits = []
    for photo, mask, _ in opened:
        if (
            photo
            and mask
            and min(unlikeness(mask.shape, size) for size in (photo.shape, photo.stored_shape)) > MOST_UNLIKE
        ):
            misfits.append(f"{mask.path} ({mask.shape[1]}×{mask.shape[0]}, image {photo.shape[1]}×{photo.shape[0]})")
    if misfits:
        problem = f"{len(misfits)} masks have a shape too unlike their image's, the first being {misfits[0]}"
        if found.split == "test":
            found.notes.append(f"{problem}; they are scored at the mask's size")
        else:
            found.problems.append(UserError(problem, "Check that they belong together and are turned alike.", misfits))
