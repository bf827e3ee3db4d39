"""Find the sets under a root, whatever its layout, and account for every other file."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mmcamo.data.discovery import words
from mmcamo.data.discovery.coco_sets import coco_set
from mmcamo.data.discovery.inventory import Inventory, take_inventory
from mmcamo.data.discovery.label_files import paired_sets, sets_without_photos
from mmcamo.data.discovery.naming import Found, named_sets
from mmcamo.data.discovery.pairs import PhotoIndex, pair_folders
from mmcamo.data.discovery.places import starting_point, trees_for
from mmcamo.data.discovery.settings import FILE_NAME, Setting, settings_for
from mmcamo.data.discovery.splits import MASK_ROLES, Folder, Places, Tree, absolute
from mmcamo.data.formats.coco import BOXES_REMEDY
from mmcamo.data.formats.others import EXPORTS
from mmcamo.data.listing import walk
from mmcamo.data.options import DatasetOptions
from mmcamo.data.sets import ImageSet
from mmcamo.support.errors import UserError, first_few

UNLABELLED = "photos without a label"
SPARE = "labels without a photo"
UNNAMED = "outside the places that were named"
NOT_NEEDED = "edges, overlays and the like"


@dataclass
class Layout:
    root: Path
    options: DatasetOptions  # the user's, over those at the top of the root's mmcamo.toml
    sets: list[ImageSet] = field(default_factory=list)
    problems: list[UserError] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)  # all that were looked at
    reasons: dict[Path, str] = field(default_factory=dict)  # why a file is in no set
    settings: list[Path] = field(default_factory=list)
    unread: dict[Path, str] = field(default_factory=dict)  # labels in a format that we only recognise
    doubts: list[tuple[ImageSet, str]] = field(default_factory=list)  # names that may or may not mean a set's split
    unlabelled: dict[str, list[Path]] = field(default_factory=lambda: defaultdict(list))  # whole folders, by split


def find_sets(root: Path, options: DatasetOptions, need_images: bool = True) -> Layout:
    """Pictures are opened only where names do not tell. Without `need_images`, labels alone make a set."""
    root, options = starting_point(root, options)
    settings = settings_for(root)
    own = [each.options for each in settings if each.name is None and absolute(each.file.parent) == absolute(root)]
    layout = Layout(root, options.over(own[0]) if own else options, settings=[each.file for each in settings])

    placed = [each for each in settings if each.names_places and absolute(each.file).is_relative_to(absolute(root))]
    if options.images or options.labels:
        placed = []
        _search(layout, trees_for(root, options), need_images)
    elif not any(each.name is None and absolute(each.file.parent) == absolute(root) for each in placed):
        claimed = [Path(path) for each in placed for path in (*each.options.images, *each.options.labels)]
        _search(layout, [Tree(root)], need_images, claimed)
    owners = {}
    for setting in placed:
        for found in _search(layout, trees_for(setting.file.parent, setting.options), need_images):
            found.name = setting.name or found.name
            owners[id(found)] = setting
    _apply_settings(layout, settings, owners)
    _stop_at_doubts(layout)
    if not layout.sets:
        _name_unread_formats(layout)
    _stop_at_unlabelled_splits(layout)
    if placed or options.images or options.labels:
        _account_for_the_unnamed(layout)
    return layout


def _search(
    layout: Layout, trees: Sequence[Tree], need_images: bool, elsewhere: Collection[Path] = ()
) -> list[ImageSet]:
    non_camouflaged = layout.options.non_camouflaged
    inventory = take_inventory(trees, non_camouflaged, elsewhere)
    places = Places(folder.parts for folder in inventory.folders)
    found: list[Found] = []
    if inventory.coco_files:
        index = PhotoIndex([each for each in inventory.folders if each.holds == "pictures" and each.tree.photos])
        for path, parts in inventory.coco_files.items():
            try:
                found.append(coco_set(path, parts, index, places, non_camouflaged, need_images))
            except UserError as error:
                inventory.broken[path] = error
    labelled = {sample.image.parent for each in found for sample in each.images.samples if sample.image}
    pairs = pair_folders(inventory.folders, labelled, layout.problems)
    paired = [folder.parts for pair in pairs for folder in (pair.photos, pair.labels)]
    places = Places((folder.parts for folder in inventory.folders), paired)
    found += paired_sets(pairs, inventory, places, layout.root)
    if not need_images:
        in_use = {places.of(folder).path for pair in pairs for folder in (pair.photos, pair.labels)}
        left = [each for each in inventory.folders if places.of(each).path not in in_use and each.path not in labelled]
        found += sets_without_photos([each for each in left if _is_truth(each, alone=not pairs)], places)

    found = named_sets(found, trees[0].path if trees[0].prefix and trees[0].path.is_dir() else layout.root)
    sets = [each.images for each in found]
    layout.sets += sets
    layout.doubts += [(each.images, each.doubt) for each in found if each.doubt]
    _report_broken_files(layout, inventory, trees)
    _account_for(layout, inventory, sets, places, need_images, {pair.labels for pair in pairs})
    return sets


def _is_truth(folder: Folder, alone: bool) -> bool:
    """Whether a folder with no photos is a set. `alone` says that no other folder has paired."""
    if not folder.tree.labels or folder.holds == "YOLO":
        return False
    return (
        folder.holds == "LabelMe"
        or folder.role in MASK_ROLES
        or (folder.role is None and alone and not folder.tree.prefix)
    )


def _report_broken_files(layout: Layout, inventory: Inventory, trees: Sequence[Tree]) -> None:
    for path, error in inventory.broken.items():
        telling = words.role_of(path.stem) or words.splits_in(path.stem) or "coco" in path.stem.lower()
        named = any(tree.path == path for tree in trees)
        if telling or named or not layout.sets or words.role_of(path.parent.name) == "masks":
            layout.problems.insert(0, error)
        inventory.reasons[path] = "JSON files that cannot be read"


def _account_for(
    layout: Layout, inventory: Inventory, sets: list[ImageSet], places: Places, need_images: bool, labels: set[Folder]
) -> None:
    layout.files += inventory.files
    layout.unread.update(inventory.unread)
    layout.reasons.update(inventory.reasons)
    layout.reasons.update({path: f"labels as {name}, which are not read" for path, name in inventory.unread.items()})
    used = {path for found in sets for sample in found.samples for path in sample.files()}
    for folder in inventory.folders:
        if folder.holds != "pictures" or folder in labels or folder.role in MASK_ROLES:
            reason = SPARE
        else:
            reason = NOT_NEEDED if folder.role == "unused" and folder.certain else UNLABELLED
        spare = [path for path in folder.paths if path not in used]
        layout.reasons.update(dict.fromkeys(spare, reason))
        split = places.of(folder).split
        if need_images and folder.role == "images" and split in ("train", "val") and len(spare) == len(folder.paths):
            layout.unlabelled[split] += spare


def _account_for_the_unnamed(layout: Layout) -> None:
    seen = {absolute(path) for path in layout.files}
    for path in walk(layout.root) if layout.root.is_dir() else ():
        if absolute(path) not in seen:
            layout.files.append(path)
            layout.reasons[path] = UNNAMED
    layout.files = list(dict.fromkeys(layout.files))


def _apply_settings(layout: Layout, settings: list[Setting], owners: dict[int, Setting]) -> None:
    for setting in settings:
        if setting.names_places and setting.name and absolute(setting.file).is_relative_to(absolute(layout.root)):
            concerned = [found for found in layout.sets if owners.get(id(found)) is setting]
        else:
            concerned = [
                found
                for found in layout.sets
                if setting.concerns(found)
                or (setting.name is None and id(found) in owners and owners[id(found)].file == setting.file)
            ]
        for found in concerned:
            setting.apply_to(found)
        if setting.split:
            layout.doubts = [
                (found, name) for found, name in layout.doubts if all(found is not each for each in concerned)
            ]
        inside = absolute(setting.file).is_relative_to(absolute(layout.root))
        if setting.name and inside and not concerned and not (layout.options.images or layout.options.labels):
            names = first_few([found.name for found in layout.sets], 10)
            problem = f"[{setting.name}] in {setting.file} fits no set; the sets are: {names or 'none'}"
            layout.problems.append(UserError(problem, "Name the table after a set, or after its folder."))


def _stop_at_doubts(layout: Layout) -> None:
    """A doubtful name matters only beside sets that have no split, which it would turn into test sets."""
    if layout.doubts and any(found.split is None for found in layout.sets):
        found, name = layout.doubts[0]
        problem = f'the folder "{name}" may be the {found.split} split, or only have that word in its name'
        remedy = f'Rename it, or write ["{name}"] in {FILE_NAME}, and below it split = "{found.split}" or "none".'
        layout.problems.append(UserError(problem, remedy))


def _name_unread_formats(layout: Layout) -> None:
    for path, name in list(layout.unread.items())[:1]:
        problem = f"{path} holds labels as {name}, which mmcamo cannot train on or score against"
        layout.problems.append(UserError(problem, EXPORTS.get(name, BOXES_REMEDY)))


def _stop_at_unlabelled_splits(layout: Layout) -> None:
    for split, photos in layout.unlabelled.items():
        if not any(found.split == split for found in layout.sets):
            problem = f"none of the {len(photos)} images of the {split} split has a label, the first being {photos[0]}"
            remedy = "Add a folder of labels or a COCO file beside them, or name it with --labels."
            layout.problems.append(UserError(problem, remedy, [str(path) for path in photos]))
