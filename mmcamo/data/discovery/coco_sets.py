"""Make a set of each file that names its photos: COCO's, or MegaDetector's."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

from mmcamo.data.discovery import words
from mmcamo.data.discovery.inventory import Folder, Parts, PhotoList, is_non_camouflaged
from mmcamo.data.discovery.naming import Draft, photo_names, split_evidence
from mmcamo.data.discovery.pairs import holds_masks
from mmcamo.data.discovery.splits import FolderNames
from mmcamo.data.formats.outlines import LabelFile
from mmcamo.data.images.photos import plain_name
from mmcamo.data.listing import common_start, shared_start
from mmcamo.data.sets import ImageSet, Sample
from mmcamo.support.errors import UserError, counted, first_few

Located = dict[str, tuple[Folder, Path]]  # by the path that the file states


class PhotoFinder:
    """Finds the photos that a file names. It looks only in the dataset's folders, so a name cannot lead out of it."""

    def __init__(self, folders: Sequence[Folder]) -> None:
        self.names = FolderNames(folder.parts for folder in folders)
        # By a folder at or above the photo, the name of the photo's own folder or "", and the photo's stem.
        self._folders: dict[tuple[Parts, str, str], list[Folder]] = defaultdict(list)
        for folder in folders:
            is_named_as_photos = folder.role.name in ("images", None)
            if folder.holds == "pictures" and folder.tree.photos and (is_named_as_photos or not holds_masks(folder)):
                for depth in range(len(folder.parts) + 1):
                    for own_name in {plain_name(folder.path.name), ""}:
                        for stem in folder.files:
                            self._folders[folder.parts[:depth], own_name, stem].append(folder)

    def split_of(self, folder: Folder) -> str | None:
        return words.split_of(*self.names.place(folder.parts, folder.role.depth).parts)

    def locate(self, stated: Collection[str], file: PhotoList) -> Located:
        spelled = {PurePosixPath(name): name for name in stated}
        groups = defaultdict(list)
        for name in spelled:
            groups[name.parent].append(name)
        claims = defaultdict(list)
        for parent, names in groups.items():
            for folder, photos in self._folders_of(names, parent.parts, file).items():
                agreement = _agreement(folder, parent.parts)
                for name, photo in photos.items():
                    claims[folder, photo].append((agreement, spelled[name]))
        # A photo belongs to the one entry that states most of its path: siteA/1.jpg never stands in for siteB/1.jpg.
        located = {}
        for place, entries in claims.items():
            entries.sort(reverse=True)
            if len(entries) == 1 or entries[0][0] > entries[1][0]:
                located[entries[0][1]] = place
        return located

    def _folders_of(
        self, names: list[PurePosixPath], stated: Parts, file: PhotoList
    ) -> dict[Folder, dict[PurePosixPath, Path]]:
        """The folders that hold these photos, which the file says lie in one folder."""
        held = self._nearest(names, stated, file.parts)
        split = words.split_of(*stated[-2:]) or words.split_of(*file.parts, file.path.stem)
        if split:
            held = {folder: photos for folder, photos in held.items() if self.split_of(folder) in (split, None)} or held
        longest = max((_agreement(folder, stated) for folder in held), default=0)
        held = {folder: photos for folder, photos in held.items() if _agreement(folder, stated) == longest}
        complete = {folder for folder, photos in held.items() if len(photos) == len(names)}
        # Of two folders with the same names, take the one that the first of these tests singles out.
        for is_meant in (
            lambda folder: folder.path == file.path.parent,
            lambda folder: self.split_of(folder) == split,
            lambda folder: folder.role.name == "images",
            lambda folder: folder in complete,
        ):
            if _overlap(held):
                held = {folder: photos for folder, photos in held.items() if is_meant(folder)} or held
        if _overlap(held):
            problem = (
                f"the photos that {file.path} names are in more than one of {first_few([each.path for each in held])}"
            )
            raise UserError(problem, "Name their folder with --images.")
        return held

    def _nearest(
        self, names: list[PurePosixPath], stated: Parts, near: Parts
    ) -> dict[Folder, dict[PurePosixPath, Path]]:
        """Search the file's own folder, then each folder above it, until some of the photos turn up."""
        for depth in range(len(near), -1, -1):
            for own_name in (*stated[-1:], ""):
                held: dict[Folder, dict[PurePosixPath, Path]] = defaultdict(dict)
                for name in names:
                    for folder in self._folders.get((near[:depth], own_name, name.stem), ()):
                        for path in folder.files[name.stem]:
                            if path.suffix.lower() == name.suffix.lower():
                                held[folder][name] = path
                if held:
                    return held
        return {}


def _agreement(folder: Folder, stated: Parts) -> int:
    return shared_start([plain_name(part) for part in reversed(folder.path.parts)], stated[::-1])


def _overlap(held: dict[Folder, dict[PurePosixPath, Path]]) -> bool:
    return sum(map(len, held.values())) > len({name for photos in held.values() for name in photos})


def listed_set(
    file: PhotoList, labels: LabelFile, finder: PhotoFinder, non_camouflaged: bool, need_photos: bool
) -> Draft:
    entries = {
        name: entry
        for name, entry in labels.entries.items()
        if non_camouflaged or not is_non_camouflaged(PurePosixPath(name).name)
    }
    located = finder.locate(entries, file)
    problems, notes = list(labels.problems), list(labels.notes)
    missing = [
        name if file.kind != "COCO" else f"{name} (id {entries[name].id})" for name in entries if name not in located
    ]
    if missing and need_photos:
        problem = f"{len(missing)} of {len(entries)} images that {file.path} names are missing: {first_few(missing)}"
        if file.kind == "MegaDetector" and located:  # it often lists cards that have since been wiped
            notes.append(problem)
        else:
            problems.append(UserError(problem, "Put them near the file, or name their folder with --images.", missing))

    folders = {folder for folder, _ in located.values()}
    if missing and not need_photos:
        names = _stated_names(list(entries))
    else:
        places = {folder: finder.names.place(folder.parts, folder.role.depth) for folder in folders}
        names = dict(zip(located, photo_names([(places[each], path) for each, path in located.values()]), strict=True))
    samples = [
        Sample(
            name, located[key][1] if key in located else None, file.kind, outlines=entries[key], label_file=file.path
        )
        for key, name in sorted(names.items(), key=lambda item: item[1])
    ]

    # The file's own path gives the split, or else the folders of its photos, if they all agree.
    own_names = (*file.parts, file.path.stem)
    split_names = own_names
    if not words.split_of(*own_names) and len({finder.split_of(folder) for folder in folders}) == 1:
        folder = min(folders, key=lambda folder: folder.parts)
        split_names = finder.names.place(folder.parts, folder.role.depth).parts
    evidence = (f"a {file.kind} file that names {counted(len(entries), 'photo')}", *split_evidence(*split_names))
    split = words.split_of(*split_names)
    images = ImageSet(
        "", split, file.kind, file.path, (*samples,), labels.categories, evidence, (*problems,), (*notes,)
    )
    doubt = None if words.split_of(file.path.stem) else finder.names.doubt_in(file.parts)
    trainval = split is None and words.is_trainval(*own_names)
    return Draft(images, file.parts, file.path.stem, doubt, trainval, labels.parents)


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
