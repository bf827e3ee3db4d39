"""Hashes by which a model file knows its training photos."""

import hashlib
from functools import lru_cache
from pathlib import Path

from mmcamo.data.images.photos import open_picture
from mmcamo.support.errors import UserError


def file_version(path: Path) -> tuple[Path, int, int, int, int]:
    """A cache key that changes with the file."""
    try:
        status = path.stat()
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}", "Replace the file or remove it.") from None
    # A copy can keep its source's time of modification, but not the other two.
    return path, status.st_mtime_ns, status.st_size, status.st_ctime_ns, status.st_ino


def file_hash(path: Path) -> str:
    """Of the bytes. Model files of release 0.1.0 hold these."""
    return _file_hash(*file_version(path))


def pixel_hash(path: Path) -> str:
    """Of the stored pixels, so that it survives tagging, geotagging and stripping."""
    return _pixel_hash(*file_version(path))


@lru_cache(maxsize=1 << 17)
def _file_hash(path: Path, *version: int) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]


@lru_cache(maxsize=1 << 17)
def _pixel_hash(path: Path, *version: int) -> str:
    with open_picture(path) as image:
        size = image.size
        if image.format in ("JPEG", "MPO"):
            image.draft("L", (1, 1))  # each block's mean brightness alone, which is quick to decode
        pixels = (image.convert("RGBA") if image.mode == "P" else image).tobytes()
    return hashlib.sha256(str(size).encode() + pixels).hexdigest()[:16]
