"""Decide how a set's masks are read, by the user's options or else by each mask's kind. And read them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mmcamo.data.formats.mask_checks import Doubt, doubts_about_borders, doubts_about_kinds, doubts_about_names
from mmcamo.data.formats.mask_facts import CUT_AT_128, Kind, Level, MaskFacts, is_soft, meant_values, value_counts
from mmcamo.data.formats.mask_files import MaskFile, as_grey, load_mask, painted_colours
from mmcamo.data.formats.mask_values import IGNORE, NamedValues, named_by_brightness, named_by_options
from mmcamo.data.options import DatasetOptions
from mmcamo.support.errors import UserError, counted, first_few


@dataclass(frozen=True)
class MaskForm:
    """How to read one file."""

    kind: Kind = Kind.IDS
    description: str = "0 and 255"
    named: NamedValues | None = None  # the user's word, which outranks the kind


def decide_forms(
    masks: Sequence[MaskFacts], options: DatasetOptions, where: Path, instances: bool = False, benchmark: bool = False
) -> tuple[list[MaskForm], list[str]]:
    """A form for each mask, and notes. With `instances`, every value but the background's is an object."""

    def stop_for(doubts: Iterable[Doubt]) -> None:
        for doubtful, reason, remedy in doubts:
            if doubtful:
                problem = f"{len(doubtful)} of {len(masks)} masks in {where} have {reason}, the first being "
                problem += f"{doubtful[0].path}\n{doubtful[0].describe_values()}"
                raise UserError(problem.strip(), remedy, [str(mask.path) for mask in doubtful])

    photos, paged = [mask for mask in masks if mask.is_photo], [mask for mask in masks if mask.pages > 1]
    soft = [mask for mask in masks if instances and mask.soft and mask.storage != "alpha"]
    stop_for(
        [
            Doubt(photos, "so many shades that they look like photos", "Name the folder of masks, with --labels."),
            Doubt(paged, "several pages or frames", "Save each photo and its mask as files of their own."),
            Doubt(soft, "soft edges or are JPEG files", "Save them as PNG, with one flat value for each instance."),
        ]
    )
    named = named_by_options(options, masks)
    if named is None and options.object_is and (named := named_by_brightness(options.object_is, masks)):
        lacking = [mask for mask in masks if len(mask.levels) > 1 and 0 not in named.labels_in(mask)]
        stop_for([Doubt(lacking, "another background than the rest")])
    if named:
        stop_for(doubts_about_names(masks, named))
        empty = sum(len(mask.levels) > 1 and named.labels_in(mask) in ({0}, {0, IGNORE}) for mask in masks)
        note = f"with {named.description}, {counted(empty, 'mask')} with other values count as empty"
        return [MaskForm(description=named.description, named=named)] * len(masks), [note] if empty else []

    masks = [mask._replace(kind=_kind_in_set(mask, instances, benchmark)) for mask in masks]
    stop_for(doubts_about_kinds(masks, benchmark))
    if options.object_is:
        return [plain_form(mask) for mask in masks], []
    stop_for(doubts_about_borders(masks))
    enclosing = [mask.path for mask in masks if len(mask.levels) > 1 and mask.object_at_border > 0.99]
    note = f"in {counted(len(enclosing), 'mask')} the object fills the whole border: {first_few(enclosing)}"
    return [plain_form(mask) for mask in masks], [note] if enclosing else []


def _kind_in_set(mask: MaskFacts, instances: bool, benchmark: bool) -> Kind:
    if instances and mask.kind in CUT_AT_128 and mask.storage != "alpha":
        return Kind.COLOURS if mask.storage == "colours" else Kind.IDS
    if benchmark and not instances and mask.kind == Kind.IDS_AND_VOID:  # no benchmark has void
        return Kind.GREY_LEVELS
    return mask.kind


def plain_form(mask: MaskFacts) -> MaskForm:
    if mask.storage == "alpha" and mask.kind != Kind.EMPTY:
        return MaskForm(mask.kind, "cut-outs")
    return MaskForm(mask.kind, f"0 and {mask.levels[-1]}" if mask.kind == Kind.TWO_VALUES else mask.kind.value)


def tells_instances(mask: MaskFacts, form: MaskForm) -> bool:
    """Whether a mask has several objects' values, and not merely a fringe around one."""
    if mask.soft or mask.storage == "alpha":
        return False
    if form.named:
        return sum(form.named.label_of(level, soft=False) == 1 for level in mask.levels) > 1
    if mask.kind in CUT_AT_128:
        return sum(level.solid for level in mask.levels if level.value) > 1
    return len(mask.objects) > 1


def read_mask(path: Path, form: MaskForm) -> np.ndarray:
    return object_labels(load_mask(path), form)


def read_instance_ids(path: Path, form: MaskForm) -> np.ndarray:
    """A different number for each instance, and 0 for the rest."""
    mask = load_mask(path)
    is_object = object_labels(mask, form) == 1
    if mask.storage == "alpha":
        return is_object.view(np.uint8)
    return np.where(is_object, mask.values.astype(np.int32) - min(0, int(mask.values.min())) + 1, 0)


def object_labels(mask: MaskFile, form: MaskForm) -> np.ndarray:
    """Bytes: 0 for background, 1 for object, IGNORE for pixels that take no loss."""
    if form.named:
        return _named_labels(mask, form.named)
    labels = (as_grey(mask) > 128 if form.kind in CUT_AT_128 else mask.values != 0).view(np.uint8)
    if form.kind == Kind.IDS_AND_VOID:
        labels[mask.values == mask.white] = IGNORE
    return labels


def _named_labels(mask: MaskFile, named: NamedValues) -> np.ndarray:
    is_painted = mask.storage == "alpha" and named.has_colours
    mask = painted_colours(mask) if is_painted else mask
    values, counts = value_counts(mask.values)
    soft = not is_painted and is_soft(mask, values, counts)
    meant = (meant_values(mask, values)[0] if soft else values).tolist()
    label_of = {value: named.label_of(Level.of(mask, value), soft) or 0 for value in set(meant)}
    labels = np.array([label_of[value] for value in meant], np.uint8)
    if mask.values.dtype == np.uint8:  # a table of all 256 is far quicker than a search
        return np.bincount(values, labels, 256).astype(np.uint8)[mask.values]
    return labels[np.searchsorted(values, mask.values)]
