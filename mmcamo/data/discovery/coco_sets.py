"""Make a set of each COCO file, with the photos that it names."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from mmcamo.data.discovery import words
from mmcamo.data.discovery.inventory import is_non_camouflaged
from mmcamo.data.discovery.naming import Found, names_below_root
from mmcamo.data.discovery.pairs import PhotoIndex
from mmcamo.data.discovery.splits import MASK_ROLES, Folder, Parts, Places
from mmcamo.data.formats.coco import read_coco
from mmcamo.data.images.photos import plain_name
from mmcamo.data.listing import common_start, shared_start
from mmcamo.data.sets import ImageSet, Sample
from mmcamo.support.errors import UserError, first_few


def coco_set(
    path: Path, parts: Parts, index: PhotoIndex, places: Places, non_camouflaged: bool, need_images: bool
) -> Found:
    """`parts` are the names that lead to the file, with its stem last."""
    file = read_coco(path)
    entries = {
        name: entry
        for name, entry in file.entries.items()
        if non_camouflaged or not is_non_camouflaged(PurePosixPath(name).name)
    }
    located = locate_photos(list(entries), parts, index, places)
    problems = list(file.problems)
    missing = [f"{name} (id {entry.id})" for name, entry in entries.items() if name not in located]
    if missing and need_images:
        problem = f"{len(missing)} of {len(entries)} images that {path} names are missing: {first_few(missing)}"
        problems.append(UserError(problem, "Put them near the file, or name their folder with --images.", missing))

    if missing and not need_images:
        names = _stated_names(list(entries))
    else:
        names = dict(zip(located, names_below_root(list(located.values()), places), strict=True))
    samples = [
        Sample(
            name, located[stated][1] if stated in located else None, "COCO", outlines=entries[stated], label_file=path
        )
        for stated, name in names.items()
    ]
    # The folders of all the photos must agree on a split, and the file's own path has the last word.
    folders = list(dict.fromkeys(folder for folder, _ in located.values()))
    photo_splits = {places.of(folder).split for folder in folders}
    split = words.split_of(*parts) or (photo_splits.pop() if len(photo_splits) == 1 else None)
    holds_val = split is None and any(words.splits_in(part) == {"train", "val"} for part in parts)
    samples.sort(key=lambda sample: sample.name)
    found = ImageSet(
        "", split, "COCO", path, samples, dict(file.categories), problems, list(file.notes), holds_val=holds_val
    )
    return Found(found, parts[:-1], parts[-1], places.doubt_in(parts[:-1]) if not words.split_of(parts[-1]) else None)


def _stated_names(file_names: list[str]) -> dict[str, str]:
    """Names for photos that are not here: the stated paths, below the folder that they share."""
    paths = [
        [part.replace(":", "_") for part in PurePosixPath(name).parts if part not in ("/", "..")] or ["_"]
        for name in file_names
    ]
    shared = len(common_start([parts[:-1] for parts in paths]))
    return {
        name: PurePosixPath(*parts[shared:]).with_suffix("").as_posix()
        for name, parts in zip(file_names, paths, strict=True)
    }


def locate_photos(
    file_names: Sequence[str], near: Parts, index: PhotoIndex, places: Places
) -> dict[str, tuple[Folder, Path]]:
    """Only the dataset's own folders are candidates, so a file name cannot lead out of it."""
    groups = defaultdict(list)
    for file_name in file_names:
        groups[PurePosixPath(file_name).parent].append(file_name)
    split = words.split_of(*near)

    located: dict[str, tuple[Folder, Path]] = {}
    for stated, group in groups.items():
        stems = [PurePosixPath(name).stem for name in group]
        held = {}
        for folder in index.holding(stems, (*near[:-1], *stated.parts)):
            photos = _photos_in(folder, group)
            if photos and not (folder.role in (*MASK_ROLES, "unused") and folder.looks_like_masks):
                held[folder] = photos

        def standing(folder: Folder, stated: Parts = stated.parts) -> tuple[int, ...]:
            return (
                shared_start(folder.path.parts[::-1], stated[::-1]),
                shared_start(folder.parts, near),
                places.of(folder).split == split,
            )

        ranks = {
            folder: (
                split is None or places.of(folder).split in (None, split),
                folder.role in ("images", None),
                2 * len(photos) >= len(group),
                *standing(folder),
                len(photos),
            )
            for folder, photos in held.items()
        }
        # Further folders count only on an equal footing and with other names, or val/1.jpg would replace a lost 1.jpg.
        best = max(ranks, key=ranks.__getitem__, default=None)
        for folder in sorted(ranks, key=ranks.__getitem__, reverse=True):
            if (
                best
                and standing(folder) == standing(best)
                and ranks[folder][0] == ranks[best][0]
                and located.keys().isdisjoint(held[folder])
            ):
                located.update({name: (folder, path) for name, path in held[folder].items()})
    return located


def _photos_in(folder: Folder, file_names: list[str]) -> dict[str, Path]:
    photos = {}
    for file_name in file_names:
        stated = PurePosixPath(file_name)
        for path in folder.files.get(stated.stem, ()):
            if plain_name(path.name) == stated.name or (
                file_name not in photos and path.suffix.lower() == stated.suffix.lower()
            ):
                photos[file_name] = path
    return photos
