"""List the photos and clips to predict on."""

import os
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from mmcamo.data.images.media import media_kind
from mmcamo.data.listing import common_start, list_files
from mmcamo.support.errors import UserError
from mmcamo.support.outputs import RECORD, Records
from mmcamo.survey.folder import FOLDERS, OLD_SOURCES, TABLES, SurveyFolder


class Input(NamedTuple):
    path: str  # absolute
    file: str  # below the folder that was given
    video: bool


def find_inputs(given: Sequence[Path], folder: SurveyFolder) -> tuple[list[Input], list[Path]]:
    """The inputs, and the other files that lie among them."""
    out = folder.out.resolve()
    inputs: dict[str, Input] = {}
    others = []
    for named in given:
        if not named.exists():
            raise UserError(f"there is no file or folder {named}", "Give photos, videos, or folders of them.")
        by_wildcard = len(given) > 1 and not folder.is_new and named.resolve().parent == out
        if named.is_dir():
            root = named.resolve()
            paths = list(_files_of_people(root, out if by_wildcard else root, folder))
        else:
            root = named.parent.resolve()
            paths = [] if by_wildcard and named.name in TABLES else [root / named.name]
        for path in paths:
            if kind := media_kind(path):
                inputs.setdefault(str(path), Input(str(path), "/".join(path.parts[len(root.parts) :]), kind == "clip"))
            elif len(given) == 1 and not named.is_dir():
                raise UserError(f"{named} is no photo or clip", "docs/surveys.md lists the formats.")
            else:
                others.append(named / path.relative_to(root) if named.is_dir() else named)

    ours = {out / name for name in FOLDERS}
    for parent, example in {each.rpartition(os.sep)[0] + os.sep: each for each in inputs}.items():
        real = Path(parent).resolve()
        if not ours.isdisjoint([real, *real.parents]):
            raise UserError(f"the input {example} lies where the outputs go", "Choose another folder for --out.")
    if len({each.file.casefold() for each in inputs.values()}) == len(inputs):
        return list(inputs.values()), others
    prefixes = root_names({root_of(each.path, each.file) for each in inputs.values()})
    return [each._replace(file=prefixes[root_of(each.path, each.file)] + each.file) for each in inputs.values()], others


def _files_of_people(root: Path, top: Path, folder: SurveyFolder) -> Iterator[Path]:
    """Without the outputs of any run into `top` or a folder below it."""
    records = Records(top)
    for parts, paths in groupby(list_files(root, skip_outputs=False), lambda path: path.parts[:-1]):
        above = [Path(*parts[:length]) for length in range(len(top.parts), len(parts) + 1)]
        if any(each.name in FOLDERS and (each.parent / OLD_SOURCES).exists() for each in above[1:]):
            continue  # the pictures of a survey of release 0.1.0, which kept no record
        if not any((each / RECORD).exists() for each in above):
            yield from paths
            continue
        for path in paths:
            # A mask that a person corrected is no photo either.
            if not records.is_ours(path) and all(entry.kind != folder.outputs.kind for entry in records.written(path)):
                yield path


def root_of(path: str, file: str) -> str:
    """The folder that was given, with a separator at its end."""
    if path.replace(os.sep, "/").endswith(f"/{file}"):
        return path[: -len(file)]
    return path[: path.rfind(os.sep) + 1]  # release 0.2.0 kept the first `file` of a photo that had moved


def root_names(roots: set[str]) -> dict[str, str]:
    """What to put before the names of each folder's files, to tell the folders apart. It is never a whole path."""
    parts = {root: Path(root).parts for root in roots}
    shared = len(common_start(list(parts.values())))
    # Folders on two drives, or that share only the top of one, go by their own names.
    names = {root: each[shared:] if shared > 1 else each[1:][-1:] for root, each in parts.items()}
    return {root: "".join(f"{name}/" for name in each) for root, each in names.items()}
