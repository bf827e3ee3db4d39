"""Read a method's saved maps. Grey levels are probabilities; ids, colours and cut-outs are read as masks are."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from mmcamo.data.formats.mask_facts import MaskFacts, mask_facts
from mmcamo.data.formats.mask_files import SMALL_ID, MaskFile, has_soft_edges, load_mask, strength
from mmcamo.data.formats.mask_forms import MaskForm, decide_forms, form_alone, object_labels
from mmcamo.data.images.files import has_alpha, open_picture, upright
from mmcamo.data.options import DatasetOptions
from mmcamo.support.errors import UserError, counted
from mmcamo.support.parallel import in_threads

_FIRST_LOOK = 8


class MapForm(NamedTuple):
    """The default says that grey levels are probabilities."""

    ids: bool = False  # small grey values are ids, and not faint probabilities
    named: MaskForm | None = None  # the user's word, where the maps are unclear without it
    note: str = ""


def decide_map_form(paths: Sequence[Path], options: DatasetOptions, where: Path) -> MapForm:
    """Where a few maps from across the folder are all probabilities, the others are not opened."""
    first_look = [load_mask(path) for path in paths[:: max(1, len(paths) // _FIRST_LOOK)]]
    if all(mask.storage == "grey" and _is_graded(mask) for mask in first_look) or options.range == (0, 255):
        return MapForm()
    looks = list(in_threads(_look, paths))
    masks = [facts for facts in looks if facts and facts.levels[-1].value]
    ids = [facts for facts in masks if facts.storage == "grey"]
    if ids and None in looks and any(in_threads(_holds_probabilities, paths)):
        if 10 * len(ids) > len(paths):
            raise UserError(
                f"{len(ids)} of {counted(len(paths), 'map')} in {where} hold only small values such as 0 and 1, "
                f"among others of probabilities, the first being {ids[0].path}",
                "Save them all in one form. If these are faint probabilities, pass --range 0 255.",
                [str(facts.path) for facts in ids],
            )
        masks, ids = [facts for facts in masks if facts.storage != "grey"], []
    try:
        decide_forms(masks, DatasetOptions(), where)
    except UserError:
        if not (options.object or options.background or options.ignore):
            raise
        forms, _ = decide_forms(masks, options, where)
        return MapForm(bool(ids), forms[0], f"the maps in {where} are read with {forms[0].description}")
    if not ids:
        return MapForm()
    if max(facts.levels[-1].value for facts in ids) == 1:
        return MapForm(True, note=f"the maps in {where} hold only 0 and 1, so 1 is read as object")
    return MapForm(True, note=f"the maps in {where} hold ids, so every id but 0 is read as object")


def read_map(path: Path, form: MapForm) -> np.ndarray:
    """Bytes, from 0 for background to 255 for object."""
    if not form.ids:
        with open_picture(path) as image:
            if image.mode == "L" and not has_alpha(image):  # the usual map
                return upright(np.asarray(image), image)
    mask = load_mask(path)
    if not _is_mask(mask, form.ids):
        return strength(mask)
    return (object_labels(mask, form.named or form_alone(mask_facts(mask))) == 1) * np.uint8(255)


def _look(path: Path) -> MaskFacts | None:
    mask = load_mask(path)
    return mask_facts(mask) if _is_mask(mask, ids=True) else None


def _holds_probabilities(path: Path) -> bool:
    mask = load_mask(path)
    return mask.storage == "grey" and _is_graded(mask)


def _is_mask(mask: MaskFile, ids: bool) -> bool:
    if mask.storage == "alpha":
        return not mask.soft
    if mask.storage != "grey":
        return True
    if mask.values.min() < 0:
        raise UserError(f"{mask.path} holds negative values or NaN", "Save probabilities, and not logits.")
    if not ids or _is_graded(mask):
        return False
    small = mask.values[mask.values != mask.white]
    if mask.white > 255 and mask.values.max() < 32768:
        return True
    if not 0 < small.max(initial=0) <= SMALL_ID:
        return False
    return bool(small.size == mask.values.size or 20 * np.count_nonzero(small) >= mask.values.size - small.size)


def _is_graded(mask: MaskFile) -> bool:
    """Whether values run through many steps, or through a few steps of 1, as those of a faint map do."""
    if mask.soft or has_soft_edges(mask.values):
        return True
    steps = cv2.morphologyEx(mask.values.astype(np.float32), cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    count = len(np.unique(mask.values[steps > 0]))
    return count > SMALL_ID or (count > 2 and steps.max() <= 2 and (steps == 2).mean() < (steps == 1).mean() / 10)
