"""Compiled models on disk. A stale one cannot be found, because its name is a hash of all that went into it."""

import hashlib
import json
import os
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from mmcamo.inference.backends.openvino_model import OpenVinoBackend, core, openvino, settings, target
from mmcamo.model.spec import ModelSpec
from mmcamo.support.errors import UserError
from mmcamo.support.files import cache_folder, replacing, sha256_of

LIMIT = 4 * 10**9  # bytes; the least recently used models make room
_LIBRARIES = ("mmcamo", "timm", "mmcv", "mmseg")  # whose code says what a network computes


def entry_for(model_file: Path, precision: str) -> Path:
    """Where its compiled code belongs. Its description lies beside that, as JSON."""
    options = {**settings(precision), "INFERENCE_NUM_THREADS": None}  # the same code serves any number
    parts = [sha256_of(model_file), precision, options, target(), *map(_state_of_code, _LIBRARIES)]
    folder = Path(os.environ.get("MMCAMO_COMPILED_CACHE") or cache_folder("compiled"))
    return folder / f"{hashlib.sha256(ascii(parts).encode()).hexdigest()[:40]}.compiled"


def _state_of_code(library: str) -> list[tuple[int, int]]:
    """Changes with each upgrade, and with each edit in a clone. Imports nothing."""
    found = find_spec(library)
    if found is None or found.origin is None:
        return []
    statuses = (path.stat() for path in Path(found.origin).parent.rglob("*.py"))
    return sorted((status.st_size, status.st_mtime_ns) for status in statuses)


def load(entry: Path, precision: str) -> OpenVinoBackend | None:
    """None if it is absent or damaged."""
    try:
        description = json.loads(_description_of(entry).read_bytes())
        code = np.fromfile(entry, np.uint8)
        if hashlib.sha256(code.data).hexdigest() != description["sha256"]:
            return None
        compiled = core.import_model(openvino.Tensor(code), "CPU", settings(precision))
        spec = ModelSpec.from_stored(description["spec"], str(entry))
    except (OSError, ValueError, KeyError, RuntimeError, UserError):
        return None
    with suppress(OSError):
        os.utime(entry)
    return OpenVinoBackend(compiled, spec, description["fingerprint"], precision)


def save(entry: Path, backend: OpenVinoBackend) -> None:
    """On a full or read-only disk, the next run just compiles again."""
    code = backend.compiled.export_model().getbuffer()
    description = {
        "spec": backend.spec.stored(),
        "fingerprint": backend.fingerprint,
        "sha256": hashlib.sha256(code).hexdigest(),
    }
    with suppress(OSError):
        _make_room(entry.parent, len(code))
        with replacing(entry, sync=False) as scratch:
            scratch.write_bytes(code)
        with replacing(_description_of(entry), sync=False) as scratch:
            scratch.write_bytes(json.dumps(description).encode())


def _description_of(entry: Path) -> Path:
    return entry.with_suffix(".compiled.json")


def _make_room(folder: Path, size: int) -> None:
    entries = [*folder.glob("*.compiled"), *folder.glob(".mmcamo-*.partial")]  # also what a killed run left
    for entry in sorted(entries, key=lambda path: path.stat().st_mtime, reverse=True):
        size += entry.stat().st_size
        if size > LIMIT:
            entry.unlink(missing_ok=True)
            _description_of(entry).unlink(missing_ok=True)
