"""A folder of things that can be computed again. Damaged, full or read-only, it costs only time."""

import json
import os
import re
import shutil
import struct
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

# The other names are those of a write that was killed, and of earlier formats. Any other file is someone's.
_OUR_FILE = re.compile(r"[0-9a-f]{40}\.(features|compiled)(\..+)?")
_NUMBER = struct.Struct("<I")


def cache_folder(name: str, variable: str) -> Path:
    """The folder that this environment variable names, or else one in the user's cache folder."""
    if chosen := os.environ.get(variable):
        return Path(chosen)
    try:
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mmcamo" / name
    except RuntimeError:  # a container's user may have no home
        return Path(os.devnull)


class DiskCache:
    """Each entry is a file: its bytes, a description as JSON, the length of that, and a checksum.

    An entry's name must be a hash of all that went into it, so that a stale one is never found.

    Args:
        folder: Several processes may share it.
        limit: The most bytes in the folder, which also leaves half of the disk's free space. Entries that nobody has
            used since this cache was opened make room, the oldest first. So a run never pushes out its own.
    """

    def __init__(self, folder: Path, limit: int) -> None:
        self.folder, self.limit = folder, limit
        self._files: dict[str, os.stat_result] = {}
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            self._list_files()
            self.limit = min(limit, (shutil.disk_usage(folder).free + self._size()) // 2)
        self.is_writable = folder.is_dir() and os.access(folder, os.W_OK)
        self._spare = sorted(((status.st_mtime_ns, name) for name, status in self._files.items()), reverse=True)

    def load(self, name: str) -> tuple[np.ndarray, Any] | None:
        """The entry's bytes and its description, or None if it is absent or damaged."""
        try:
            content = np.fromfile(self.folder / name, np.uint8)
        except OSError:
            return None
        if content[-4:].tobytes() != _checksum(name, content[:-4].data):
            return None
        with suppress(OSError):
            os.utime(self.folder / name)
        end = len(content) - 8 - _NUMBER.unpack(content[-8:-4].data)[0]
        return content[:end], json.loads(content[end:-8].tobytes())

    def save(self, name: str, content: memoryview, description: Any) -> bool:
        """Returns whether it could be kept."""
        text = json.dumps(description).encode()
        ending = text + _NUMBER.pack(len(text))
        ending += _checksum(name, content, ending)
        scratch = self.folder / f"{name}.partial"
        try:
            with FileLock(self.folder / ".lock", timeout=10):
                if not self._make_room(name, content.nbytes + len(ending)):
                    return False
                try:
                    with scratch.open("wb") as file:
                        file.write(content)
                        file.write(ending)
                    scratch.replace(self.folder / name)
                finally:
                    scratch.unlink(missing_ok=True)
        except (OSError, NotImplementedError):  # the second, where a file system has no locks
            return False
        return True

    def _make_room(self, name: str, size: int) -> bool:
        (self.folder / name).unlink(missing_ok=True)  # a damaged one
        self._list_files()
        excess = self._size() + size - self.limit
        while excess > 0 and self._spare and size <= self.limit:
            last_used, oldest = self._spare.pop()
            if oldest in self._files and (self.folder / oldest).stat().st_mtime_ns == last_used:
                (self.folder / oldest).unlink()
                excess -= self._files.pop(oldest).st_size
        return excess <= 0

    def _list_files(self) -> None:
        """Other processes add and remove entries too. Only the new ones are looked at, which keeps this quick."""
        names = set(os.listdir(self.folder))  # noqa: PTH208
        self._files = {name: status for name, status in self._files.items() if name in names}
        for name in filter(_OUR_FILE.fullmatch, names - self._files.keys()):
            with suppress(FileNotFoundError):
                self._files[name] = (self.folder / name).stat()

    def _size(self) -> int:
        return sum(status.st_size for status in self._files.values())


def _checksum(name: str, *parts: bytes | memoryview) -> bytes:
    checksum = zlib.crc32(name.encode())
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return _NUMBER.pack(checksum)
