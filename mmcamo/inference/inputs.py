"""Find the photos and videos to predict on, and give each an output name of its own."""

import json
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mmcamo.data.listing import is_picture, list_files
from mmcamo.errors import UserError
from mmcamo.files import OUTPUT_MARKER, make_output_folder, write_json

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".wmv"}
FOLDERS = ("masks", "maps", "overlays", "videos")
_TABLES = ("results.json", "results.csv")
_SOURCES = ".sources.json"


class Input(NamedTuple):
    path: Path
    file_name: str  # below the folder that was given
    name: str  # of its outputs

    @property
    def is_video(self) -> bool:
        return self.path.suffix.lower() in VIDEO_SUFFIXES


def plan_outputs(given: Sequence[Path], out: Path) -> tuple[list[Input], list[Path]]:
    """The inputs, and the other files that lie among them. Refuses an `out` where a user's file could be replaced."""
    ours = [(out / name).resolve() for name in FOLDERS]
    found: dict[Path, Path] = {}  # each file's absolute path, and its path below what was given
    others = []
    for source in given:
        if not source.exists():
            raise UserError(f"there is no file or folder {source}", "Give photos, videos, or folders of them.")
        if source.is_dir() and source.resolve() in ours and (source / OUTPUT_MARKER).exists() and len(given) > 1:
            continue  # an earlier run's outputs, swept up by a wildcard
        for path in list_files(source) if source.is_dir() else [source]:
            if (
                is_picture(path)
                or path.suffix.lower() in VIDEO_SUFFIXES
                or (path == source and path.name not in _TABLES)
            ):
                found.setdefault(
                    Path(os.path.normpath(path.absolute())),
                    path.relative_to(source if source.is_dir() else source.parent),
                )
            elif path.name not in _TABLES:
                others.append(path)
    if not found:
        raise UserError(
            f"found no photos or videos in {', '.join(map(str, given))}", "docs/predicting.md lists the formats."
        )
    _refuse_to_replace(found, out, ours)
    return _named(found, out), others


def _refuse_to_replace(found: dict[Path, Path], out: Path, ours: list[Path]) -> None:
    remedy = "Choose another folder for --out."
    for path in found:
        if not set(ours).isdisjoint(path.resolve().parents):
            raise UserError(f"the input {path} lies where the outputs go", remedy)
    for name in FOLDERS:
        if (out / name).exists() and any((out / name).iterdir()) and not (out / name / OUTPUT_MARKER).exists():
            raise UserError(f"{out / name} holds files that mmcamo did not write", remedy)
    for name in _TABLES:
        if (out / name).exists() and not (out / _SOURCES).exists():
            raise UserError(f"{out / name} was not written by mmcamo", remedy)


def _named(found: dict[Path, Path], out: Path) -> list[Input]:
    def stem(relative: Path) -> str:
        return relative.with_suffix("").as_posix()

    if len({relative.as_posix().casefold() for relative in found.values()}) < len(found):
        common = os.path.commonpath([path.parent for path in found])
        found = {path: path.relative_to(common) for path in found}
    stems = Counter(stem(relative).casefold() for relative in found.values())
    # An earlier run's names stay with their files, so that nothing of another photo is replaced.
    names: dict[str, str] = json.loads((out / _SOURCES).read_bytes()) if (out / _SOURCES).exists() else {}
    taken = {name.casefold() for name in names.values()}
    for path, relative in sorted(found.items(), key=lambda item: stems[stem(item[1]).casefold()]):
        if str(path) not in names:
            wanted = stem(relative) + f"_{relative.suffix[1:]}" * (stems[stem(relative).casefold()] > 1)
            name, number = wanted, 1
            while name.casefold() in taken:
                number += 1
                name = f"{wanted}_{number}"
            taken.add(name.casefold())
            names[str(path)] = name
    make_output_folder(out)
    write_json(out / _SOURCES, names)
    return [Input(path, relative.as_posix(), names[str(path)]) for path, relative in found.items()]
