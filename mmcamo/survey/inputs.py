"""Find the photos and videos to predict on, tell which the survey knows, and name the others."""

import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmcamo.data.images.photos import plain_name
from mmcamo.data.listing import is_picture, list_files
from mmcamo.support.errors import UserError
from mmcamo.support.files import digest
from mmcamo.support.outputs import Records
from mmcamo.survey.folder import FOLDERS, TABLES, SurveyFolder
from mmcamo.survey.store import Source, Store

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".wmv"}


class Input(NamedTuple):
    path: Path  # absolute
    file: str  # below the folder that was given


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def find_inputs(given: Sequence[Path], folder: SurveyFolder) -> tuple[list[Input], list[Path]]:
    """The inputs, and the other files that lie among them."""
    out = folder.out.resolve()
    ours = {out / name for name in FOLDERS}
    found: dict[Path, Path] = {}  # each file's absolute path, and its path below what was given
    others = []
    for source in given:
        if not source.exists():
            raise UserError(f"there is no file or folder {source}", "Give photos, videos, or folders of them.")
        swept_up = len(given) > 1 and not folder.is_new and source.resolve().parent == out  # as by a wildcard
        if source.is_file():
            if not (swept_up and source.name in TABLES):
                found.setdefault(_absolute(source), Path(source.name))
            continue
        records = Records(source.parent if swept_up else source)
        for path in list_files(source, skip_outputs=False):
            # A corrected mask is no photo either.
            if records.is_ours(path) or any(entry.kind == folder.outputs.kind for entry in records.written(path)):
                continue
            if is_picture(path) or is_video(path):
                found.setdefault(_absolute(path), path.relative_to(source))
            else:
                others.append(path)
    if not found:
        places = ", ".join(map(str, given))
        raise UserError(f"found no photos or videos in {places}", "docs/predicting.md lists the formats.")
    for parent, path in {path.parent: path for path in found}.items():
        if not ours.isdisjoint((parent / path.name).resolve().parents):
            raise UserError(f"the input {path} lies where the outputs go", "Choose another folder for --out.")
    if len({relative.as_posix().casefold() for relative in found.values()}) < len(found):
        common = os.path.commonpath([path.parent for path in found])
        found = {path: path.relative_to(common) for path in found}
    return [Input(path, relative.as_posix()) for path, relative in found.items()], others


def pixel_digest(photo: np.ndarray) -> str:
    """Of every third row, which is enough to tell two photos apart."""
    return hashlib.sha256(np.ascontiguousarray(photo[::3]).data).hexdigest()[:16]


class Recogniser:
    """Finds the source that an input already is.

    A photo is known by its content. Its place, size and time only spare reading it again.
    """

    def __init__(self, store: Store, read: Callable[[Path], np.ndarray]) -> None:
        self.read = read
        self.by_path: dict[str, list[Source]] = defaultdict(list)
        self.by_size: dict[int, list[Source]] = defaultdict(list)
        for source in store.sources.values():
            self.by_path[source.path].append(source)
            if source.digest:
                self.by_size[source.size].append(source)

    def sources_of(self, inputs: Sequence[Input]) -> list[Source | None]:
        sources = [self._unchanged(each.path) for each in inputs]
        taken = {source.id for source in sources if source}
        for index, each in enumerate(inputs):
            if sources[index] is None and (source := self._by_content(each, taken)):
                source.seen_at(each.path)
                taken.add(source.id)
                sources[index] = source
        return sources

    def _unchanged(self, path: Path) -> Source | None:
        if str(path) not in self.by_path or not path.exists():
            return None
        status = path.stat()
        seen = status.st_size, status.st_mtime_ns
        return next((each for each in self.by_path[str(path)] if (each.size, each.modified) == seen), None)

    def _by_content(self, given: Input, taken: set[int]) -> Source | None:
        here = [each for each in self.by_path.get(str(given.path), ()) if each.id not in taken]
        try:
            same_size = self.by_size.get(given.path.stat().st_size, ())
            content = digest(given.path) if same_size else ""
            for source in same_size:
                if source.digest == content and source.id not in taken and _is_same_file(source, given):
                    return source
            if any(source.pixels for source in here):
                pixels = pixel_digest(self.read(given.path))
                for source in here:
                    if source.pixels == pixels:  # only its tags changed, which may be its time or place
                        source.state = "waiting"
                        return source
        except (OSError, UserError):
            pass  # reported when it is predicted
        # Where nothing was predicted there is nothing to keep. Any other photo at this path is the next card's.
        return next((source for source in here if not source.digest and not source.carried_over), None)


def _is_same_file(source: Source, given: Input) -> bool:
    """Of two files with one content: whether it was moved or copied with its card, and is no twin beside it."""
    if source.path == str(given.path) or plain_name(source.file) == plain_name(given.file):
        return True
    old = Path(source.path)
    return old.name == given.path.name and not (old.is_file() and digest(old) == source.digest)


def add_sources(inputs: Sequence[Input], store: Store) -> list[Source]:
    """Each gets a name for its outputs that no other file of the survey has, in any letter case."""

    def stem(each: Input) -> str:
        return Path(each.file).with_suffix("").as_posix()

    def folded(name: str) -> str:
        return plain_name(name).casefold()

    stems = Counter(folded(stem(each)) for each in inputs)
    taken = {folded(source.name) for source in store.sources.values()}
    names = {}
    for each in sorted(inputs, key=lambda each: stems[folded(stem(each))]):
        wanted = stem(each)
        if stems[folded(wanted)] > 1 or re.search(r"\.page-\d+$", folded(wanted)):
            wanted += f"_{each.path.suffix[1:]}"
        name, number = wanted, 1
        while folded(name) in taken:
            number += 1
            name = f"{wanted}_{number}"
        taken.add(folded(name))
        names[each] = name
    sources = []
    for each in inputs:
        sources.append(store.new_source(names[each], each.file, is_video(each.path)))
        sources[-1].seen_at(each.path)
    return sources


def _absolute(path: Path) -> Path:
    return path.parent.resolve() / path.name if ".." in path.parts else path.absolute()
