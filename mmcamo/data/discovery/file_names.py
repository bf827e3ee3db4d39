"""Pair files by name."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from mmcamo.data.discovery.words import IMAGE_AFFIX, MASK_AFFIX, is_generic
from mmcamo.data.images.photos import PICTURE_SUFFIXES
from mmcamo.data.listing import name_of
from mmcamo.data.sets import Sample
from mmcamo.support.errors import UserError

Named = dict[str, list[Path]]  # more than one file for a name is a problem

# What is left of a photo's suffix in a name such as a.jpg.png.
_INNER_SUFFIX = re.compile(f"(?:{'|'.join(map(re.escape, sorted(PICTURE_SUFFIXES)))})$", re.IGNORECASE)
_CAMERA_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".heic", ".heif", ".hif")


def _without(affix: re.Pattern[str], name: str) -> str:
    folder, slash, stem = name.rpartition("/")
    return (folder + slash + affix.sub("", stem, count=1)).casefold()


def photo_spellings(name: str) -> list[str]:
    return [name.casefold(), _without(IMAGE_AFFIX, name), _without(MASK_AFFIX, name)]


def label_spellings(name: str) -> list[str]:
    """From the most to the least literal."""
    bare = _without(MASK_AFFIX, _without(_INNER_SUFFIX, name))
    return [name.casefold(), _without(_INNER_SUFFIX, name), bare, _without(_INNER_SUFFIX, bare)]


class NameIndex:
    """Finds the photo that a label's name belongs to: also with a mask's affix, or in another letter case."""

    def __init__(self, names: Collection[str]) -> None:
        self.names = names
        self.loose = defaultdict(set)
        for name in names:
            for spelling in photo_spellings(name):
                self.loose[spelling].add(name)

    def owner(self, label: str) -> str | None:
        if label in self.names:
            return label
        owners = next((self.loose[each] for each in label_spellings(label) if each in self.loose), ())
        return next(iter(owners)) if len(owners) == 1 else None

    def match(self, files: Named) -> Named:
        matched: Named = defaultdict(list)
        for label, paths in files.items():
            if (owner := self.owner(label)) is not None:
                matched[owner] += paths
        return dict(matched)


def match_names(names: Collection[str], files: Named) -> Named:
    """Give each name its files."""
    return NameIndex(names).match(files)


def match_files(samples: Sequence[Sample], files: Named) -> Named:
    """Give each sample its saved maps. These may lie in more folders than its name has, or in fewer.

    A looser way of matching only counts where it fits more of the samples, and never where it fits two at once.
    """
    names = {sample.name for sample in samples}
    best = match_names(names, files)
    if len(best) == len(names):
        return best
    by_photo = {name_of(Path(*sample.image.parts[-8:])): sample.name for sample in samples if sample.image}
    for known in ({name: name for name in names}, by_photo):
        for matched in _match_by_ends(known, files):
            best = matched if len(matched) > len(best) else best
    return best


def _match_by_ends(known: dict[str, str], files: Named) -> Iterable[Named]:
    """Compare the last few parts of each path, for each number of parts. Folders such as Imgs do not count."""

    def end(name: str, length: int) -> str:
        *folders, stem = name.split("/")
        return "/".join([*(part for part in folders if not is_generic(part)), stem][-length:])

    depth = min(max((name.count("/") + 1 for name in group), default=0) for group in (known, files))
    for length in range(depth, 0, -1):
        owners, ends = defaultdict(list), defaultdict(list)
        for name, owner in known.items():
            owners[end(name, length)].append(owner)
        for name, paths in files.items():
            ends[end(name, length)].append(paths)
        single = {name: groups[0] for name, groups in ends.items() if len(groups) == 1}
        matched = match_names(owners, single)
        yield {owners[name][0]: paths for name, paths in matched.items() if len(owners[name]) == 1}
        if matched:  # the folders agree, so a shorter end would pair one site's map with another's photo
            return


def split_one_folder(files: Named) -> tuple[Named, Named]:
    """Tell photos from masks where they lie side by side: a.jpg with a_mask.png or a.jpg.png, or else with a.png."""
    masks = {name: paths for name, paths in files.items() if MASK_AFFIX.search(name) or _INNER_SUFFIX.search(name)}
    images = {name: paths for name, paths in files.items() if name not in masks}
    if not masks:
        for name, paths in files.items():
            lossless = [path for path in paths if path.suffix.lower() == ".png"] or [
                path for path in paths if path.suffix.lower() not in _CAMERA_SUFFIXES
            ]
            if 0 < len(lossless) < len(paths):
                images[name], masks[name] = [path for path in paths if path not in lossless], lossless
    return images, masks


def doubled_names(groups: Iterable[list[Path]]) -> list[UserError]:
    doubled = [" and ".join(map(str, paths)) for paths in groups if len(paths) > 1]
    if not doubled:
        return []
    problem = f"{len(doubled)} names have more than one file, the first being {doubled[0]}"
    return [UserError(problem, "Keep one file for each name.", doubled)]
