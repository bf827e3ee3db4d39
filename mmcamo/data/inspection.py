"""Open every file of a set, to settle its mask form and to find what would stop a run half-way."""

from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from mmcamo.console import track
from mmcamo.data.images import Header, read_header, read_image
from mmcamo.data.labels import coco_shape, orientation_for, unlikeness
from mmcamo.data.masks import MaskFacts, decide_form, has_soft_edges, load_mask, mask_facts
from mmcamo.data.sets import DatasetOptions, ImageSet, Sample, file_version
from mmcamo.errors import UserError
from mmcamo.parallel import in_threads

MOST_UNLIKE = 1.25


class _Findings(NamedTuple):
    errors: list[UserError]
    facts: MaskFacts | None = None
    soft: bool = False
    misfit: str | None = None


def inspect_set(found: ImageSet, reading: DatasetOptions, instances: bool) -> ImageSet:
    """The set with its form, its problems and, if `instances` are wanted, the kind that its masks turn out to be."""
    look = partial(_look, instances or found.kind == "instance masks")
    findings = list(track(in_threads(look, found.samples), f"Checking {found.name}", len(found.samples)))
    found = replace(found, problems=list(found.problems), notes=list(found.notes))

    if errors := [error for each in findings for error in each.errors]:
        more = f" ({len(errors) - 1} more files have problems)" if len(errors) > 1 else ""
        found.problems.append(UserError(errors[0].problem + more, errors[0].remedy, [each.problem for each in errors]))
    if misfits := [each.misfit for each in findings if each.misfit]:
        problem = f"{len(misfits)} masks have a shape too unlike their image's, the first being {misfits[0]}"
        if found.split == "test":
            found.notes.append(f"{problem}; they are scored at the mask's size")
        else:
            found.problems.append(UserError(problem, "Check that they belong together and are turned alike.", misfits))
    facts = [each.facts for each in findings if each.facts]
    if facts:
        soft = [str(sample.mask) for sample, each in zip(found.samples, findings, strict=True) if each.soft]
        _settle_form(found, facts, soft, reading, instances)
    return found


def _settle_form(
    found: ImageSet, facts: list[MaskFacts], soft: list[str], reading: DatasetOptions, instances: bool
) -> None:
    try:
        form = decide_form(facts, reading.object_is, str(found.source))
    except UserError as error:
        found.problems.append(error)
        return
    if found.kind == "instance masks" and soft:
        problem = f"{len(soft)} instance masks have soft edges or are JPEG files, the first being {soft[0]}"
        found.problems.append(UserError(problem, "Save them as PNG, with one flat value for each instance.", soft))
    if instances and found.kind == "masks":
        several = any(
            fact.levels - (form.ignores_255 and fact.pixels_at_255 > 0) > 1 and fact.storage != "alpha"
            for fact in facts
        )
        if reading.instances_from_parts:
            found.kind = "parts"
        elif several and not soft:
            found.kind = "instance masks"
    found.samples = [replace(sample, kind=found.kind, form=form) for sample in found.samples]


def _look(judge_edges: bool, sample: Sample) -> _Findings:
    errors, photo = [], None
    try:
        photo = _decodable(*file_version(sample.image)) if sample.image else None
        if sample.coco is not None:
            coco_shape(sample)
    except UserError as error:
        errors.append(error)
    if sample.mask is None:
        return _Findings(errors)
    try:
        facts, soft, shape = _mask_summary(judge_edges, *file_version(sample.mask))
    except UserError as error:
        return _Findings([*errors, error])
    shape = Header(shape, orientation_for(shape, photo)).shape
    if photo and unlikeness(shape, photo.shape) > MOST_UNLIKE:
        misfit = f"{sample.mask} ({shape[1]}×{shape[0]}, image {photo.shape[1]}×{photo.shape[0]})"
        return _Findings(errors, facts, soft, misfit)
    return _Findings(errors, facts, soft)


# Cached, because a run builds several datasets from the same files.
@lru_cache(maxsize=1 << 17)
def _decodable(path: Path, *version: int) -> Header:
    read_image(path, at_least=(1, 1))
    return read_header(path)


@lru_cache(maxsize=1 << 17)
def _mask_summary(judge_edges: bool, path: Path, *version: int) -> tuple[MaskFacts, bool, tuple[int, int]]:
    mask = load_mask(path)
    facts = mask_facts(mask)
    soft = judge_edges and (mask.lossy or (facts.levels > 2 and has_soft_edges(mask.values)))
    return facts, soft, mask.values.shape[:2]
