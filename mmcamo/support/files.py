"""Finding the files that ship with the package, and writing files whole."""

import hashlib
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mmcamo.support.errors import UserError


def configs_folder() -> Path:
    package = Path(__file__).parents[1]
    installed = package / ".mim" / "configs"
    return installed if installed.is_dir() else package.parent / "configs"


def file_version(path: Path) -> tuple[Path, int, int, int, int]:
    """A key that changes with the file, for remembering what was read from it."""
    try:
        status = path.stat()
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}", "Replace the file or remove it.") from None
    # A copy can keep its source's time of modification, but not the last two.
    return path, status.st_mtime_ns, status.st_size, status.st_ctime_ns, status.st_ino


def digest(path: Path) -> str:
    """A fingerprint of a file's content."""
    return sha256_of(path)[:32]


def sha256_of(path: Path) -> str:
    hashed = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            hashed.update(block)
    return hashed.hexdigest()


@contextmanager
def replacing(path: Path, sync: bool = True) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only once it is whole and, with `sync`, on disk.

    This asks no questions: a path that a user chose is written through `mmcamo.support.outputs`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    # Not made from the name itself, which may be as long as the file system allows.
    scratch = path.with_name(f".mmcamo-{os.getpid()}-{zlib.crc32(os.fsencode(path.name)):08x}.partial")
    try:
        yield scratch
        if sync:
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
