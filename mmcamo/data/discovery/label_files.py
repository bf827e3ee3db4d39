"""Make sets of the folders that have a label file for each photo: mask pictures, LabelMe and YOLO."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from mmcamo.data.discovery import words
from mmcamo.data.discovery.file_names import doubled_names
from mmcamo.data.discovery.inventory import OUTPUTS, Inventory
from mmcamo.data.discovery.naming import Found, names_below_root
from mmcamo.data.discovery.pairs import Pair
from mmcamo.data.discovery.splits import MASK_ROLES, Folder, Parts, Places, absolute
from mmcamo.data.formats import labelme, yolo
from mmcamo.data.formats.outlines import Outlines
from mmcamo.data.listing import common_start, shared_start
from mmcamo.data.sets import ImageSet, Kind, Sample, Split, benchmark_named, summed_up
from mmcamo.support.errors import UserError, counted

_Entry = tuple[Folder, Path, Path | None]  # a photo's folder, the photo and its label


def paired_sets(pairs: Sequence[Pair], inventory: Inventory, places: Places, root: Path) -> list[Found]:
    for pair in pairs:
        _find_tops(pair, places)
    groups = defaultdict(list)
    for pair in pairs:
        photos, labels = places.of(pair.photos), places.of(pair.labels)
        dividing = tuple(part for part in photos.parts if words.splits_in(part) or words.is_benchmark(part))
        groups[pair.kind, labels.path, dividing].append(pair)

    # What is unpaired is judged over all sets, since two may share a folder, as CAMO's splits share their masks.
    paired: dict[Kind, set[Path]] = defaultdict(set)
    for pair in pairs:
        for stem, paths in pair.matched.items():
            paired[pair.kind].update(paths, pair.photos.files[stem])
    below = defaultdict(list)
    for folder in inventory.folders:
        below[places.of(folder).path].append(folder)
    as_photos, as_labels = {pair.photos for pair in pairs}, {pair.labels for pair in pairs}
    ours = {
        (path.parent, path.stem)
        for path, reason in inventory.reasons.items()
        if reason == OUTPUTS and path.suffix == ".txt"
    }

    found = []
    for (kind, source, _), group in groups.items():
        photo_tops = dict.fromkeys(places.of(pair.photos).path for pair in group)
        photo_folders = [
            each for top in photo_tops for each in below[top] if each.holds == "pictures" and each not in as_labels
        ]
        label_folders = [
            each for each in below[source] if each.holds == group[0].labels.holds and each not in as_photos
        ]
        photo_folders = [each for each in photo_folders if each in as_photos or each.role not in MASK_ROLES]
        unlabelled = [(each, path) for each in photo_folders for path in each.paths if path not in paired[kind]]
        spare = [path for each in label_folders for path in each.paths if path not in paired[kind]]
        spare = [path for path in spare if kind != "YOLO" or yolo.first_row(path) != []]
        entries: list[_Entry] = [
            (pair.photos, pair.photos.files[stem][0], paths[0])
            for pair in group
            for stem, paths in pair.matched.items()
        ]
        problems = doubled_names(
            files
            for pair in group
            for stem, paths in pair.matched.items()
            for files in (pair.photos.files[stem], paths)
        )
        parts = _parts_of(group, places)
        if problem := _missing_labels(
            entries, [path for _, path in unlabelled], spare, source, (root.resolve().name, *parts)
        ):
            problems.append(problem)
        elif kind == "YOLO":
            # A missing file is a negative. One that is only our own prediction is not.
            homes = {pair.photos: pair.labels.path for pair in group}
            entries += [(each, path, None) for each, path in unlabelled if (homes.get(each), path.stem) not in ours]
            paired[kind].update(path for _, path in unlabelled)

        photos, labels = places.of(group[0].photos), places.of(group[0].labels)
        images = ImageSet("", photos.split or labels.split, kind, source, [], problems=problems)
        images.holds_val = images.split is None and photos.holds_val
        names = names_below_root([(folder, photo) for folder, photo, _ in entries], places)
        _add_samples(
            images,
            [(name, photo, label) for name, (_, photo, label) in zip(names, entries, strict=True)],
            group[0].labels,
        )
        found.append(Found(images, parts, doubt=photos.doubt))
    return found


def _find_tops(pair: Pair, places: Places) -> None:
    """Where no name marks a tree's top, the subfolders are those that photos and labels share: raw/reef, drawn/reef."""
    photos, labels = pair.photos, pair.labels
    shared = shared_start(photos.parts[::-1], labels.parts[::-1])
    if photos.path == labels.path:
        # Masks beside their photos make a set of each folder; the files of a labelling tool, one of them all.
        if labels.holds == "pictures" or photos.role:
            return
        shared = 0
        for part in reversed(photos.parts):
            if words.splits_in(part) and part in places.dividing(photos.parts[: -shared - 1]):
                break
            shared += 1
    for folder in (photos, labels):
        sorted_only = folder is labels and folder.role in MASK_ROLES and not shared
        if folder.role is None:
            folder.top = len(folder.parts) - shared
        elif not (pair.by_path or folder.certain or sorted_only):
            folder.top = max(folder.top, len(folder.parts) - shared)


def _parts_of(group: list[Pair], places: Places) -> Parts:
    """The folders that name a set. Those of `raw` beside `drawn` say nothing about it."""
    paths = []
    for pair in group:
        parts = list(places.of(pair.photos).parts)
        top = parts[pair.photos.top - 1] if pair.photos.top else ""
        if top and not pair.by_path and not (words.splits_in(top) or benchmark_named(top)):
            del parts[pair.photos.top - 1]
        paths.append(parts)
    return common_start(paths)


def _missing_labels(
    entries: list[_Entry], unlabelled: list[Path], spare: list[Path], source: Path, names: Parts
) -> UserError | None:
    """Photos without labels are ordinary, but not in a benchmark or beside labels without photos."""
    if not unlabelled:
        return None
    lack = (
        f"{len(unlabelled)} of {len(entries) + len(unlabelled)} images have no mask or label in {source}, "
        f"the first being {unlabelled[0]}"
    )
    items = [str(path) for path in (*unlabelled, *spare)]
    if spare:
        problem = f"{lack}, while {counted(len(spare), 'file')} there fit no image, the first being {spare[0]}"
        return UserError(problem, "Give each label its photo's name, or remove the labels that have no photo.", items)
    if any(map(words.is_benchmark, names)) or Sample(unlabelled[0].stem, None, "masks").benchmark:
        return UserError(lack, "This is a known benchmark: add the masks, or remove the images.", items)
    return None


def sets_without_photos(folders: Sequence[Folder], places: Places) -> list[Found]:
    """Scoring needs no photos, so a folder of masks or of LabelMe files is a set by itself."""
    groups = defaultdict(list)
    for folder in folders:
        groups[places.of(folder).path, folder.holds].append(folder)
    found = []
    for (source, holds), group in groups.items():
        kind: Kind = (
            "LabelMe" if holds == "LabelMe" else "instance masks" if group[0].role == "instance masks" else "masks"
        )
        place = places.of(group[0])
        problems = doubled_names(paths for folder in group for paths in folder.files.values())
        images = ImageSet("", place.split, kind, source, [], problems=problems, holds_val=place.holds_val)
        labels = [(folder, paths[0]) for folder in group for paths in folder.files.values()]
        names = names_below_root(labels, places)
        _add_samples(images, [(name, None, path) for name, (_, path) in zip(names, labels, strict=True)], group[0])
        found.append(Found(images, place.parts))
    return found


def _add_samples(images: ImageSet, entries: Collection[tuple[str, Path | None, Path | None]], labels: Folder) -> None:
    """Each entry is a name, a photo and its label."""
    description = yolo.description_for(labels.path, labels.tree.path) if images.kind == "YOLO" else None
    errors, dropped = [], 0
    for name, photo, label in sorted(entries, key=lambda entry: entry[0]):
        if labels.holds == "pictures":
            images.samples.append(Sample(name, photo, images.kind, label))
            continue
        try:
            if label is None:
                outlines = Outlines(name, None)
            elif images.kind == "YOLO":
                outlines = yolo.read_yolo(label, description)
            else:
                outlines, without_area = labelme.read_labelme(label)
                dropped += without_area
            images.samples.append(Sample(name, photo, images.kind, outlines=outlines, label_file=label))
        except UserError as error:
            errors.append(error)
    if errors:
        images.problems.append(summed_up(errors))
    if dropped:
        images.notes.append(f"{counted(dropped, 'LabelMe shape')} in {images.source} without an area: dropped")
    if images.names_classes:
        images.categories = _categories(images, description)
    if description:
        images.described_by = description.path
        photos = [photo for _, photo, _ in entries if photo]
        images.split = images.split or (_split_in(description, photos[0].parent) if photos else None)


def _categories(images: ImageSet, description: yolo.Description | None) -> dict[str, int | str]:
    if description and description.names:
        return {name: number for number, name in description.names.items()}
    outlines = [sample.outlines for sample in images.samples if sample.outlines]
    names = {each.category for entry in outlines for each in entry.annotations if not each.void}
    if images.kind == "YOLO":
        return {name: int(name) for name in sorted(names, key=int)}
    return {name: number for number, name in enumerate(sorted(names), 1)}


def _split_in(description: yolo.Description, photos: Path) -> Split | None:
    """The one split under which a data.yaml lists this folder. Its paths start from wherever it was written."""
    ends = {absolute(photos), *absolute(photos).parents}
    home = absolute(description.path.parent)
    splits: list[Split] = [
        split
        for split in ("train", "val", "test")
        for place in description.folders.get(split, ())
        if home / place in ends or home / place.removeprefix("../") in ends
    ]
    return splits[0] if len(set(splits)) == 1 else None
