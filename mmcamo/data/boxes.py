"""The boxes of a dataset, for `mmcamo outline`. A photo is left out if its labels leave doubt about it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mmcamo.data import rle
from mmcamo.data.discovery.manifest import read_manifest
from mmcamo.data.formats.coco import NO_BOX, CocoShape
from mmcamo.data.formats.megadetector import USUAL_THRESHOLD
from mmcamo.data.formats.outlines import Annotation, Extent, Size
from mmcamo.data.images.photos import Header, read_header
from mmcamo.data.inspection import MOST_OVERREACH, inspect_set
from mmcamo.data.labels import read_instances
from mmcamo.data.options import DatasetOptions, ValueRange
from mmcamo.data.selection import unused_notes
from mmcamo.data.sets import ImageSet, Sample, class_key
from mmcamo.support.errors import UserError, counted, first_few

_NOT_ANIMALS = {"person", "human", "vehicle", "car"}  # what else sets off a camera trap


class Box(NamedTuple):
    """In pixels of the photo as shown."""

    label: str  # the name of its class
    x: float
    y: float
    width: float
    height: float


class BoxedPhoto(NamedTuple):
    image: Path
    name: str
    boxes: list[Box]  # none for a photo that is known to be blank
    value_range: ValueRange | None


def read_boxes(data: Path, options: DatasetOptions) -> tuple[list[BoxedPhoto], list[str]]:
    """The photos that have boxes or are known to be blank, and notes. `data` is a folder or one JSON file."""
    manifest = read_manifest(data, options, "boxes")
    # Masks give boxes only where nothing else does.
    sets = [each for each in manifest.sets if each.names_classes] or list(manifest.sets)
    if problems := [*manifest.problems, *(problem for each in sets for problem in each.problems)]:
        raise problems[0]
    _refuse_two_sources(sets)
    photos, notes = [], list(manifest.notes)
    for images in sets:
        reading = options.over(images.options)
        boxed = _from_outlines(images, reading, notes) if images.names_classes else _from_masks(images, reading)
        notes += images.notes
        photos += [each._replace(name=_name(each, images, sets)) for each in boxed]
    notes += unused_notes(manifest)
    if not any(each.boxes for each in photos):
        remedy = (
            "Give photos with a COCO file, YOLO or LabelMe labels, or MegaDetector's JSON; see --images and --labels."
        )
        raise UserError("; ".join([f"found no boxes to outline in {data}", *notes]), remedy)
    return sorted(photos, key=lambda each: each.name), notes


def _refuse_two_sources(sets: Sequence[ImageSet]) -> None:
    sources: dict[Path | None, Path] = {}
    for images in sets:
        for sample in images.samples:
            if (rival := sources.setdefault(sample.image, images.source)) != images.source:
                problem = f"both {rival} and {images.source} have boxes for {sample.image}"
                raise UserError(problem, "Name the right one with --labels.")


def _name(photo: BoxedPhoto, images: ImageSet, sets: Sequence[ImageSet]) -> str:
    """With several sets, each gets a subfolder, which keeps their photos and their splits apart."""
    if len(sets) == 1:
        return photo.name
    namesakes = [each for each in sets if (each.split, each.name) == (images.split, images.name)]
    number = "" if len(namesakes) == 1 else f"-{[each.source for each in namesakes].index(images.source) + 1}"
    folders: list[str] = [images.split] if images.split else []
    if not images.split or sum(each.split == images.split for each in sets) > 1:
        folders.append(images.name + number)
    return "/".join([*folders, photo.name])


def _from_masks(images: ImageSet, options: DatasetOptions) -> list[BoxedPhoto]:
    """A box around each instance, or around each connected part of a plain mask."""
    opened = inspect_set(images, options, instances=True, decode=None)
    if opened.problems:
        raise opened.problems[0]
    photos = []
    for sample in opened.samples:
        assert sample.image is not None
        instances, (rows, columns) = read_instances(replace(sample, kind="parts") if sample.kind == "masks" else sample)
        height, width = read_header(sample.image).shape
        scale = (width / columns, height / rows) * 2
        boxes = [
            Box(each.category, *(side * factor for side, factor in zip(rle.box(each.rle), scale, strict=True)))
            for each in instances
        ]
        photos.append(BoxedPhoto(sample.image, sample.name, boxes, options.range))
    return photos


def _from_outlines(images: ImageSet, options: DatasetOptions, notes: list[str]) -> list[BoxedPhoto]:
    wanted, background = _classes(images, options)
    photos, left_out, unused_boxes = [], defaultdict(list), Counter[str]()
    for sample in images.samples:
        assert sample.image is not None and sample.outlines is not None
        threshold = USUAL_THRESHOLD if sample.outlines.threshold is None else sample.outlines.threshold
        stated = [each for each in sample.annotations if class_key(each.category) not in background]
        doubts = [_doubt(each, wanted, threshold, options) for each in stated]
        sure = [each for each, doubt in zip(stated, doubts, strict=True) if doubt is None]
        for doubt in filter(None, doubts):
            unused_boxes[doubt] += 1
        # An empty mask says that nothing is there, and a mask with a gap that all else is background.
        has_gap = any(each.shape == NO_BOX or (each.crowd and options.crowds == "regions") for each in stated)
        if has_gap or (stated and not sure):
            left_out[next(filter(None, doubts))].append(sample.name)
        else:
            photos.append(BoxedPhoto(sample.image, sample.name, _upright(sure, sample, options), options.range))
    for doubt, count in unused_boxes.items():
        names = left_out[doubt]
        with_them = f", and with them {counted(len(names), 'photo')}: {first_few(names)}" if names else ""
        notes.append(f"left out {counted(count, 'box', 'boxes')} {doubt}{with_them}")
    return photos


def _doubt(annotation: Annotation, wanted: set[str], threshold: float, options: DatasetOptions) -> str | None:
    """Why an annotation is not outlined, or None if it is."""
    if annotation.void or class_key(annotation.category) not in wanted:
        return f"of the class {annotation.category}"
    if annotation.shape == NO_BOX:
        return "with a class but no corners"
    if annotation.score is not None and annotation.score < threshold:
        return f"with a confidence below {threshold:g}"
    return "around crowds" if annotation.crowd and options.crowds == "regions" else None


def _classes(images: ImageSet, options: DatasetOptions) -> tuple[set[str], set[str]]:
    """The classes to outline, and those that say that nothing is there. The options name them or their numbers."""
    names = set(map(class_key, images.categories))
    known = {str(number): class_key(name) for name, number in images.categories.items()} | {
        name: name for name in names
    }

    def named(values: Sequence[str]) -> set[str]:
        keys = [class_key(each) for value in values for each in value.split(",")]
        if unknown := [key for key in keys if key not in known]:
            problem = f"{images.source} has no class {unknown[0]}"
            raise UserError(problem, f"Its classes are {first_few(list(images.categories), 10)}.")
        return {known[key] for key in keys}

    if options.object_is:
        raise UserError(f"--object-is is for masks, but {images.source} has boxes", "Name a class with --object.")
    background = named(options.background) | ({"empty"} - named(options.object))
    is_from_camera_traps = "animal" in names or "empty" in names
    wanted = named(options.object) or (names - _NOT_ANIMALS if is_from_camera_traps else names)
    return wanted - named(options.ignore), background


def _upright(annotations: Sequence[Annotation], sample: Sample, options: DatasetOptions) -> list[Box]:
    assert sample.image is not None and sample.outlines is not None
    header, stated, source = read_header(sample.image), sample.outlines.size, sample.label_file
    if stated not in (None, header.shape, header.stored_shape):
        problem = f"{source} gives {sample.image} another size than its {header.shape[1]}×{header.shape[0]}"
        raise UserError(problem, "Use the photo that was labelled.")
    if options.drawn_on is None and stated == header.stored_shape != header.shape and annotations:
        problem = f"{source} states the unrotated size of {sample.image}, so its boxes may be turned or not"
        raise UserError(problem, "Say which it is with `--drawn-on stored` or `--drawn-on shown`.")
    frame = header if options.drawn_on == "stored" else Header(header.shape, 1)
    rows, columns = frame.shape
    boxes = []
    for each in annotations:
        left, top, right, bottom = shares = _shares(each, frame.stored_shape)
        is_empty = min(right, 1) <= max(left, 0) or min(bottom, 1) <= max(top, 0)
        if is_empty or min(shares) < -MOST_OVERREACH or max(shares) > 1 + MOST_OVERREACH:
            problem = f"a box of {sample.image} in {source} is empty or lies far outside the photo"
            raise UserError(problem, "Mend the file, or export the boxes again.")
        inside = max(left, 0), max(top, 0), min(right, 1), min(bottom, 1)
        left, top, right, bottom = _turned(inside, frame.orientation)
        boxes.append(Box(each.category, left * columns, top * rows, (right - left) * columns, (bottom - top) * rows))
    return boxes


def _shares(annotation: Annotation, size: Size) -> Extent:
    """Its corners, as shares of the photo's sides."""
    left, top, right, bottom = annotation.shape.extent(size)
    if isinstance(annotation.shape, CocoShape) and annotation.shape.is_bitmap:
        left, top, width, height = rle.box(annotation.shape.draw(size))
        right, bottom = left + width, top + height
    return left / size[1], top / size[0], right / size[1], bottom / size[0]


def _turned(shares: Extent, orientation: int) -> Extent:
    """As `photos.turn` does to pixels."""
    left, top, right, bottom = shares
    if orientation in (5, 6, 7, 8):
        left, top, right, bottom = top, left, bottom, right
    if orientation in (2, 3, 6, 7):
        left, right = 1 - right, 1 - left
    if orientation in (3, 4, 7, 8):
        top, bottom = 1 - bottom, 1 - top
    return left, top, right, bottom
