"""Pair files by name."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from mmcamo.data.sets import Kind, Sample
from mmcamo.data.words import IMAGE_AFFIX, MASK_AFFIX
from mmcamo.errors import UserError

Named = dict[str, list[Path]]  # more than one file for a name is a problem


def _without(affix: re.Pattern[str], name: str) -> str:
    folder, slash, stem = name.rpartition("/")
    return (folder + slash + affix.sub("", stem, count=1)).casefold()


def match_names(names: Collection[str], files: Named) -> Named:
    """Give each name its files: those named so, also with a mask's affix or in another letter case."""
    loose = defaultdict(set)
    for name in names:
        for key in (name.casefold(), _without(IMAGE_AFFIX, name), _without(MASK_AFFIX, name)):
            loose[key].add(name)
    matched: Named = defaultdict(list)
    for name, paths in files.items():
        owners = {name} if name in names else loose.get(name.casefold()) or loose.get(_without(MASK_AFFIX, name), set())
        if len(owners) == 1:
            matched[next(iter(owners))] += paths
    return dict(matched)


def match_files(samples: list[Sample], files: Named) -> Named:
    """Give each sample its saved maps."""
    return match_names({sample.name for sample in samples}, files)


def split_one_folder(files: Named) -> tuple[Named, Named]:
    """Tell photos from masks where they lie side by side: a.jpg with a_mask.png, or else with a.png."""
    masks = {name: paths for name, paths in files.items() if MASK_AFFIX.search(name.rpartition("/")[2])}
    images = {name: paths for name, paths in files.items() if name not in masks}
    if not masks:
        for name, paths in files.items():
            lossless = [path for path in paths if path.suffix.lower() == ".png"] or [
                path for path in paths if path.suffix.lower() not in (".jpg", ".jpeg")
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


def pair(images: Named, masks: Named, kind: Kind, source: Path) -> tuple[list[Sample], list[UserError]]:
    matched = match_names(images, masks)
    problems = doubled_names([*images.values(), *matched.values()])
    missing = [str(paths[0]) for name, paths in images.items() if name not in matched]
    if missing:
        problem = f"{len(missing)} of {len(images)} images have no mask in {source}, the first being {missing[0]}"
        problems.append(UserError(problem, "Add the masks or remove the images.", missing))
    samples = [Sample(name, images[name][0], kind, matched[name][0]) for name in sorted(matched)]
    return samples, problems
