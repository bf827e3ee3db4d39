"""Copy a photo into a folder of labels."""

from pathlib import Path

import numpy as np
from PIL import ExifTags

from mmcamo.data.images.jpeg_tags import without_tags
from mmcamo.data.images.photos import encode_picture, open_picture
from mmcamo.support.outputs import Outputs

COPY_SUFFIXES = (".jpg", ".png")


def copy_photo(photo: np.ndarray, original: Path | None, target: Path, outputs: Outputs) -> Path:
    """`target` has no suffix yet. Returns the file.

    Labelling tools disagree on rotation tags, and few read HEIC or deep photos. So only a plain upright JPEG keeps
    its bytes, and any other photo is saved as the model saw it. Labels get handed on, so no copy has a position.
    """
    suffix, content = ".png", None
    if original is not None:
        with open_picture(original) as image:
            if image.format in ("JPEG", "MPO", "HEIF", "AVIF"):
                suffix = ".jpg"
            upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
            if image.format in ("JPEG", "MPO") and image.mode in ("RGB", "L") and upright:
                content = without_tags(original.read_bytes())
    path = target.with_name(target.name + suffix)
    outputs.write_bytes(path, content or encode_picture(photo, suffix))
    return path
