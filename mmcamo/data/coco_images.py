"""Find the photos that a COCO file names."""

from collections import Counter, defaultdict
from pathlib import Path, PurePosixPath

from mmcamo.data.images import plain_name
from mmcamo.data.listing import shared_start
from mmcamo.data.sets import CocoEntry, Sample
from mmcamo.data.words import split_of
from mmcamo.errors import UserError, first_few


def locate_images(
    coco_file: Path, entries: dict[str, CocoEntry], pictures: list[Path], root: Path, need_images: bool
) -> tuple[list[Sample], list[UserError]]:
    """Only `pictures` are candidates, so a file name cannot lead out of the dataset."""
    by_name: dict[str, dict[Path, Path]] = defaultdict(dict)
    for path in pictures:
        by_name[plain_name(path.name)][path.parent] = path
    groups = defaultdict(list)
    for file_name in entries:
        groups[PurePosixPath(file_name).parent].append(file_name)
    split = split_of(*coco_file.relative_to(root).with_suffix("").parts)

    found: dict[str, Path | None] = {}
    for stated, file_names in groups.items():
        # One folder for the whole group, or a lost train/1.jpg would be replaced by val/1.jpg.
        votes = Counter(folder for name in file_names for folder in by_name.get(PurePosixPath(name).name, ()))
        ranks = {}
        for folder, count in votes.items():
            folder_split = split_of(*folder.relative_to(root).parts)
            ranks[folder] = (
                split is None or folder_split in (None, split),
                2 * count >= len(file_names),
                shared_start(folder.parts[::-1], stated.parts[::-1]),
                shared_start(folder.parts, coco_file.parts),
                folder_split == split,
                count,
            )
        best = max(ranks, key=ranks.__getitem__, default=root)
        found.update({name: by_name.get(PurePosixPath(name).name, {}).get(best) for name in file_names})

    problems = []
    missing = [f"{name} (id {entries[name].id})" for name, path in found.items() if path is None]
    if missing and need_images:
        problem = f"{len(missing)} of {len(entries)} images that {coco_file} names are missing: {first_few(missing)}"
        problems.append(UserError(problem, "Put them beside the file or in a folder of images near it.", missing))
    stems = Counter(PurePosixPath(name).stem for name in entries)
    samples = []
    for name, image in found.items():
        stem = PurePosixPath(name).stem
        if image or not need_images:
            unique = stem if stems[stem] == 1 else name.strip("./").replace("/", "_").replace(":", "_")
            samples.append(Sample(unique, image, "COCO", coco=entries[name]))
    return sorted(samples, key=lambda sample: sample.name), problems
