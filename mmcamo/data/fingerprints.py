"""Hashes by which a model file knows its training photos."""

import hashlib
from functools import lru_cache
from pathlib import Path

from mmcamo.data.images.files import JPEG_FORMATS, open_picture
from mmcamo.support.files import digest, file_version


def file_hash(path: Path) -> str:
    """Of the bytes. Model files of release 0.1.0 hold these."""
    return file_digest(path)[:16]


def file_digest(path: Path) -> str:
    """As `digest`, but each version of a file is read once."""
    return _file_digest(*file_version(path))


def pixel_hash(path: Path) -> str:
    """Of the stored pixels, so that it survives tagging, geotagging and stripping."""
    return _pixel_hash(*file_version(path))


@lru_cache(maxsize=1 << 17)
def _file_digest(path: Path, *version: int) -> str:
    return digest(path)


@lru_cache(maxsize=1 << 17)
def _pixel_hash(path: Path, *version: int) -> str:
    with open_picture(path) as image:
        size = image.size
        if image.format in JPEG_FORMATS:
            image.draft("L", (1, 1))  # each block's mean brightness alone, which is quick to decode
        pixels = (image.convert("RGBA") if image.mode == "P" else image).tobytes()
    return hashlib.sha256(str(size).encode() + pixels).hexdigest()[:16]
