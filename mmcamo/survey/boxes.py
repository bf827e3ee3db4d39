"""Let the model outline the animals round which a person drew boxes."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from mmcamo.data import rle
from mmcamo.data.boxes import Box
from mmcamo.data.images.photos import read_image, read_pages
from mmcamo.data.images.resizing import resize_labels
from mmcamo.inference.outline import mask_in_boxes
from mmcamo.inference.predictor import Predictor
from mmcamo.support.console import track
from mmcamo.support.errors import UserError
from mmcamo.survey.entries import Entry, box_name
from mmcamo.survey.folder import SurveyFolder
from mmcamo.survey.identity import file_at_hand
from mmcamo.survey.store import Store


def outline_boxes(entries: Sequence[Entry], store: Store, folder: SurveyFolder, predictor: Predictor) -> None:
    """Each box is tried once. One in which the model sees nothing still counts, but has no area."""
    photos = [entry for entry in entries if "boxes" in entry.geometry and entry.is_read and not entry.source.video]
    for entry in track(photos, "Outlining", len(photos)):
        boxes = {f"{entry.id} {box_name(box)}": box for box in entry.geometry["boxes"]}
        boxes = {key: box for key, box in boxes.items() if store.get("outlined boxes", key) is None}
        if not boxes or not (picture := best_picture(entry, folder, predictor)):
            continue
        photo, shape = picture[0], (entry.cells["height"], entry.cells["width"])
        for key, box in boxes.items():
            mask = mask_in_boxes(predictor, photo, [Box("", *(each * photo.shape[1] / shape[1] for each in box))])
            outline = {}
            if mask is not None and (mask := resize_labels(mask, shape)).any():
                outline = {"area": int(np.count_nonzero(mask)), "mask": rle.encode(mask)}
            store.put("outlined boxes", key, outline)
        store.commit(unless_recent=True)


def best_picture(entry: Entry, folder: SurveyFolder, predictor: Predictor) -> tuple[np.ndarray, Path | None] | None:
    """A photo's pixels, and the file that holds just those. If the card is gone, the survey's own copy serves."""
    original = file_at_hand(entry.source)
    if original and entry.position:
        page = next(islice(read_pages(original, predictor.value_range), entry.position, None), None)
        if isinstance(page, np.ndarray):
            return page, None
        original = None
    for path in filter(None, [original, *folder.own_copies(entry.output, is_blank=not entry.finds)]):
        try:
            return read_image(path, value_range=predictor.value_range), path
        except UserError:
            continue
    return None
