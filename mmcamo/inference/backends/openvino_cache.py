"""Compiled models on disk. A stale one cannot be found, because its name is a hash of all that went into it."""

import hashlib
from importlib.util import find_spec
from pathlib import Path

from mmcamo.inference.backends.openvino_model import OpenVinoBackend, settings, target
from mmcamo.model.spec import ModelSpec
from mmcamo.support.cache import DiskCache, cache_folder
from mmcamo.support.files import sha256_of

LIMIT = 4 * 10**9  # bytes; the least recently used models make room
_LIBRARIES = ("mmcamo", "timm", "mmcv", "mmseg", "mmdet")  # whose code says what a network computes


def entry_for(model_file: Path, precision: str) -> Path:
    """Where its compiled code belongs."""
    options = {**settings(precision), "INFERENCE_NUM_THREADS": None}  # the same code serves any number
    parts = [sha256_of(model_file), precision, options, target(), *map(_state_of_code, _LIBRARIES)]
    folder = cache_folder("compiled", "MMCAMO_COMPILED_CACHE")
    return folder / f"{hashlib.sha256(ascii(parts).encode()).hexdigest()[:40]}.compiled"


def _state_of_code(library: str) -> list[tuple[int, int]]:
    """Changes with each upgrade, and with each edit in a clone. Imports nothing."""
    module = find_spec(library)
    if module is None or module.origin is None:
        return []
    statuses = (path.stat() for path in Path(module.origin).parent.rglob("*.py"))
    return sorted((status.st_size, status.st_mtime_ns) for status in statuses)


def load(entry: Path, precision: str) -> OpenVinoBackend | None:
    """None if it is absent or damaged."""
    stored = DiskCache(entry.parent, LIMIT).load(entry.name)
    if stored is None:
        return None
    code, description = stored
    spec = ModelSpec.from_stored(description["spec"], str(entry))
    try:
        return OpenVinoBackend(code, spec, description["fingerprint"], precision)
    except RuntimeError:
        return None


def save(entry: Path, backend: OpenVinoBackend) -> None:
    description = {"spec": backend.spec.stored(), "fingerprint": backend.fingerprint}
    DiskCache(entry.parent, LIMIT).save(entry.name, backend.code.data, description)
