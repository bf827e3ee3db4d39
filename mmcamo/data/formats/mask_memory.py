"""Decode the usual mask, of 0 and one other grey, only once.

Every mask is read to settle what its values mean, and again for each use. Decoding is most of that time.
"""

from pathlib import Path

import numpy as np

from mmcamo.data.formats.mask_files import MaskFile, load_mask, value_counts
from mmcamo.support.files import file_version

_MOST_BYTES = 128 << 20  # at a bit for each pixel, about 1,500 of COD10K's masks; further ones are decoded each time


class MaskMemory:
    def __init__(self) -> None:
        # By a file's version: the mask with its values packed into bits, their shape, and the grey.
        self.kept: dict[object, tuple[MaskFile, tuple[int, ...], np.uint8]] = {}
        self.size = 0

    def load(self, path: Path) -> MaskFile:
        """What `load_mask` gives."""
        version = file_version(path.absolute())
        if version in self.kept:
            packed, shape, grey = self.kept[version]
            values = np.unpackbits(packed.values, count=shape[0] * shape[1]).reshape(shape) * grey
            return packed._replace(path=path, values=values)
        mask = load_mask(path)
        if self.size < _MOST_BYTES and mask.storage == "grey" and mask.values.dtype == np.uint8:
            greys, _ = value_counts(mask.values)
            if np.count_nonzero(greys) <= 1:
                bits = np.packbits(mask.values)
                self.kept[version] = mask._replace(values=bits), mask.values.shape, np.uint8(greys[-1])
                self.size += bits.nbytes
        return mask


masks = MaskMemory()
