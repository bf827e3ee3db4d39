"""Read a method's saved maps. Grey levels are probabilities; ids, colours and cut-outs are read as masks are."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from mmcamo.data.formats.mask_facts import LARGEST_ID, Kind, MaskFacts, kind_of, mask_facts, value_counts
from mmcamo.data.formats.mask_files import MaskFile, as_grey, decode_mask
from mmcamo.data.formats.mask_forms import MaskForm, decide_forms, object_labels
from mmcamo.data.options import DatasetOptions
from mmcamo.support.errors import UserError, counted
from mmcamo.support.parallel import in_threads

_FIRST_LOOK = 8


class MapForm(NamedTuple):
    """The default says that grey levels are probabilities."""

    ids: bool = False  # small grey values are ids, and not faint probabilities
    named: MaskForm | None = None  # the user's word, where the maps are unclear without it
    note: str = ""


class _Look(NamedTuple):
    probabilities: bool = False  # it can be nothing else
    mask: MaskFacts | None = None  # it is a mask, or is one if small values are ids
    smooth: bool = False


def decide_map_form(paths: Sequence[Path], options: DatasetOptions, where: Path) -> MapForm:
    """Small values are ids unless other maps of the folder hold probabilities. Then they are faint ones."""
    first_look = map(_look, paths[:: max(1, len(paths) // _FIRST_LOOK)])
    if options.range == (0, 255) or all(look.probabilities for look in first_look):
        return MapForm()
    looks = list(in_threads(_look, paths))
    are_ids = not any(look.probabilities for look in looks)
    small = [(look.mask, look.smooth) for look in looks if look.mask and look.mask.storage == "grey"]
    # Ids have sharp steps between them, and faint probabilities have none.
    doubtful = [str(mask.path) for mask, smooth in small if smooth == are_ids]
    if 10 * len(doubtful) > len(paths):
        raise UserError(
            f"{len(doubtful)} of {counted(len(paths), 'map')} in {where} hold only small values such as 0 and 1, "
            f"which may be ids or faint probabilities, the first being {doubtful[0]}",
            "If these are probabilities, pass --range 0 255. If not, save every mask as 0 and 255.",
            doubtful,
        )
    ids = are_ids and bool(small)
    masks = [look.mask for look in looks if look.mask and (ids or look.mask.storage != "grey")]
    try:
        decide_forms(masks, DatasetOptions(), where)
    except UserError:
        if not (options.object or options.background or options.ignore):
            raise
        forms, _ = decide_forms(masks, options, where)
        return MapForm(ids, forms[0], f"the maps in {where} are read with {forms[0].description}")
    if not ids:
        return MapForm()
    if max(mask.levels[-1].value for mask, _ in small) == 1:
        return MapForm(True, note=f"the maps in {where} hold only 0 and 1, so 1 is read as object")
    return MapForm(True, note=f"the maps in {where} hold ids, so every id but 0 is read as object")


def read_map(path: Path, form: MapForm) -> np.ndarray:
    """Bytes, from 0 for background to 255 for object."""
    picture = _decode(path)
    if picture.storage == "grey" and not form.ids:
        return as_grey(picture)
    values, _ = value_counts(picture.values)
    if not _may_be_mask(picture, values):
        return as_grey(picture)
    return (object_labels(picture, form.named or MaskForm(kind_of(picture, values))) == 1) * np.uint8(255)


def _decode(path: Path) -> MaskFile:
    picture = decode_mask(path)
    if picture.values.dtype.kind == "i" and picture.values.min() < 0:
        raise UserError(f"{path} holds negative values or NaN", "Save probabilities, and not logits.")
    return picture


def _look(path: Path) -> _Look:
    picture = _decode(path)
    values, _ = value_counts(picture.values)
    if not _may_be_mask(picture, values):
        return _Look(probabilities=len(values) > 2 and picture.storage != "alpha")
    facts = mask_facts(picture, path)
    steps = cv2.morphologyEx(picture.values.astype(np.float32), cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    mostly_steps_of_1 = bool(10 * np.count_nonzero(steps > 1) < np.count_nonzero(steps == 1))
    return _Look(mask=facts, smooth=len(values) > 2 and mostly_steps_of_1)


def _may_be_mask(picture: MaskFile, values: np.ndarray) -> bool:
    kind = kind_of(picture, values)
    if picture.storage in ("colours", "palette") or kind == Kind.IDS_AND_VOID:
        return kind != Kind.EMPTY
    if kind not in (Kind.TWO_VALUES, Kind.IDS):
        return False
    if picture.storage == "alpha":
        return kind == Kind.TWO_VALUES
    return bool(values[-1] <= LARGEST_ID or (255 < values[-1] < 32768 and len(values) <= LARGEST_ID))
