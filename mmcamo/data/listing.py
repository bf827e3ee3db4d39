"""List the files under a folder that a person put there."""

import os
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from mmcamo.data.images import PICTURE_SUFFIXES, plain_name
from mmcamo.files import OUTPUT_MARKER


def list_files(root: Path, skip_outputs: bool = True) -> Iterator[Path]:
    """In name order and through links, without hidden files, system files or mmcamo's own outputs."""

    def walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
        real = folder.resolve()
        if real in above or (skip_outputs and folder != root and (folder / OUTPUT_MARKER).exists()):
            return
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if entry.name.startswith(".") or entry.name in ("__MACOSX", "@eaDir", "lost+found"):
                continue
            if entry.is_dir():
                yield from walk(folder / entry.name, above | {real})
            else:
                yield folder / entry.name

    return walk(root, frozenset())


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES


def shared_start(first: Sequence[str], second: Sequence[str]) -> int:
    """How many parts two paths begin with alike."""
    return len([*takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))])


def name_of(relative: Path) -> str:
    return plain_name(relative.with_suffix("").as_posix())
