"""List the files under a folder that a person put there."""

import os
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from mmcamo.data.images.photos import PICTURE_SUFFIXES
from mmcamo.support.outputs import Records

_SYSTEM_NAMES = ("__MACOSX", "@eaDir", "lost+found", "System Volume Information", "$RECYCLE.BIN", "Thumbs.db")


def list_files(root: Path, skip_outputs: bool = True) -> Iterator[Path]:
    """In name order and through links, without hidden files, system files or mmcamo's own outputs."""
    records = Records(root)
    return (path for path in walk(root) if not is_hidden(path) and not (skip_outputs and records.is_ours(path)))


def walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every file. A hidden folder is listed as one entry."""
    real = folder.resolve()
    if real in above:
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        path = folder / entry.name
        if not is_hidden(path) and entry.is_dir():
            yield from walk(path, above | {real})
        else:
            yield path


def is_hidden(path: Path) -> bool:
    return path.name.startswith(".") or path.name in _SYSTEM_NAMES


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES


def shared_start(first: Sequence[str], second: Sequence[str]) -> int:
    """How many parts two paths begin with alike."""
    return len([*takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))])


def common_start(paths: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """The parts with which all of these begin."""
    return tuple(paths[0][: min(shared_start(paths[0], each) for each in paths)]) if paths else ()


def absolute(path: Path) -> Path:
    """For comparing paths. Links stay as they are."""
    return Path(os.path.abspath(path))  # noqa: PTH100
