"""Read a method's saved maps."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmcamo.data.images import read_grey
from mmcamo.data.options import DatasetOptions


class MapForm(NamedTuple):
    zero_and_one: bool = False
    note: str = ""


def decide_map_form(paths: Sequence[Path], options: DatasetOptions, where: Path) -> MapForm:
    peak = 0
    for path in paths:
        peak = max(peak, int(read_grey(path).max()))
        if peak > 1:
            break
    if peak == 1:
        return MapForm(True, f"the maps in {where} hold only 0 and 1, so 1 is read as object")
    return MapForm()


def read_map(path: Path, form: MapForm) -> np.ndarray:
    return read_grey(path) * np.uint8(255) if form.zero_and_one else read_grey(path)
