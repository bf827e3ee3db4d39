"""The one description of a dataset, which `check`, training, testing, `evaluate` and `outline` all read."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from types import MappingProxyType
from typing import Literal, NamedTuple

from mmcamo.data.discovery import words
from mmcamo.data.discovery.coco_sets import PhotoFinder, listed_set, without_parent_classes
from mmcamo.data.discovery.inventory import UNNAMED, Inventory, Listing, Tree, take_inventory
from mmcamo.data.discovery.label_files import paired_sets, sets_without_photos, with_labelme_photos
from mmcamo.data.discovery.naming import Draft, named_sets
from mmcamo.data.discovery.overlaps import with_rival_files_named, with_unified_classes, without_summaries
from mmcamo.data.discovery.pairs import Pairing, pair_folders
from mmcamo.data.discovery.places import existing, starting_point, trees_for
from mmcamo.data.discovery.settings import FILE_NAME, Setting, settings_among
from mmcamo.data.discovery.split_lists import UNLISTED, read_statements, with_stated_splits
from mmcamo.data.discovery.splits import FolderNames
from mmcamo.data.formats.coco import read_coco
from mmcamo.data.formats.megadetector import read_megadetector
from mmcamo.data.formats.others import EXPORTS
from mmcamo.data.listing import walk
from mmcamo.data.options import DatasetOptions
from mmcamo.data.sets import ImageSet
from mmcamo.support.errors import UserError, first_few

UNLABELLED = "photos without a label"
SPARE = "labels that fit no photo, or whose photos have other labels"
NOT_NEEDED = "edges, overlays and the like"
NOT_CHOSEN = "files of sets that are faulty, or that others stand in for"

# "examples" are photos with their labels. The "truth" for scoring needs no photos. "boxes" are for `outline`.
Purpose = Literal["examples", "truth", "boxes"]


@dataclass(frozen=True)
class Manifest:
    root: Path
    options: DatasetOptions  # the user's, over those at the top of the root's mmcamo.toml
    sets: tuple[ImageSet, ...]
    settings: tuple[Path, ...]  # the mmcamo.toml files
    unused: Mapping[Path, str]  # every other file, with the reason
    problems: tuple[UserError, ...]  # of the whole; each set has its own
    notes: tuple[str, ...]


class _Search(NamedTuple):
    """What one search of some trees gives."""

    drafts: list[Draft]
    reasons: dict[Path, str]  # for every file, in case it ends up in no set
    problems: list[UserError]
    notes: list[str]
    unread: dict[Path, str]
    unlabelled: dict[str, list[Path]]  # the photos of training and validation folders that have no labels at all


def read_manifest(
    root: Path, options: DatasetOptions, purpose: Purpose = "examples", listing: Listing = walk
) -> Manifest:
    root, options = starting_point(root, options)
    files_in = cache(lambda folder: list(listing(folder)))
    settings = settings_among(files_in(root)) if root.is_dir() else []
    top = next((each for each in settings if each.name is None and each.file.parent == root), None)
    places_given = not {"images", "labels"}.isdisjoint(options.given())
    options = options.over(top.options) if top else options

    # A table that names its own folders is searched apart, unless the command line names the places.
    tables = [] if places_given else [each for each in settings if each.places and each is not top]
    elsewhere = [path for each in tables for path in each.places]
    searches = [_search(root, trees_for(root, options), files_in, elsewhere, options, purpose)]
    searches += [
        _search(root, trees_for(each.file.parent, each.options), files_in, (), options, purpose) for each in tables
    ]
    owned = [(draft, table) for search, table in zip(searches, (top, *tables), strict=True) for draft in search.drafts]

    problems = [problem for search in searches for problem in search.problems]
    drafts, idle = _with_settings(owned, settings)
    names = first_few([draft.images.name for draft in drafts], 10) or "none"
    for table in () if places_given else idle:
        problem = f"[{table.name}] in {table.file} fits no set; the sets are: {names}"
        problems.append(UserError(problem, "Name the table after a set, or after its folder."))
    if purpose != "boxes":
        problems += _doubtful_split(drafts)
    sets, notes = without_summaries(drafts)
    sets = with_unified_classes(with_rival_files_named(sets))
    if not sets:
        problems += _unread_format(searches)
    if purpose == "examples" and not problems:
        problems += _unlabelled_splits(searches, sets)

    setting_files = tuple(dict.fromkeys(each.file for each in settings))
    unused = _unused(searches, {*setting_files, *(path for each in sets for path in each.files())})
    notes = [*(note for search in searches for note in search.notes), *notes]
    return Manifest(root, options, tuple(sets), setting_files, unused, tuple(problems), tuple(notes))


def _search(
    root: Path,
    trees: Sequence[Tree],
    listing: Listing,
    elsewhere: Collection[Path],
    options: DatasetOptions,
    purpose: Purpose,
) -> _Search:
    boxes = purpose == "boxes"
    inventory = take_inventory(trees, listing, elsewhere, options.non_camouflaged or boxes, boxes)
    folders = with_labelme_photos(inventory.folders)
    drafts, broken = _listed_sets(inventory, options, purpose)
    in_coco = {sample.image.parent for draft in drafts for sample in draft.images.samples if sample.image}

    problems: list[UserError] = []
    notes: list[str] = []
    unlisted: list[Path] = []
    pairing, names = Pairing([], [], []), FolderNames(())
    try:
        pairing = pair_folders(folders, in_coco)
        paired = [folder.parts for pair in pairing.pairs for folder in (pair.photos, pair.labels)]
        names = FolderNames((folder.parts for folder in folders), paired)
        drafts += paired_sets(pairing, names, inventory, root.resolve(), boxes)
        if purpose == "truth":
            drafts += sets_without_photos((each for each in folders if each.path not in in_coco), pairing.pairs, names)
        if not boxes:
            statements = read_statements(_split_files(inventory, options, root))
            drafts, unlisted, notes = with_stated_splits(drafts, statements, root)
    except UserError as question:
        problems.append(question)

    # A JSON file that does not parse may have nothing to do with the dataset.
    for path, error in {**inventory.broken, **broken}.items():
        is_named = (
            path in broken or words.role_of(path.stem) or words.splits_in(path.stem) or "coco" in path.stem.lower()
        )
        if is_named or boxes or not drafts or words.role_of(path.parent.name) == "masks":
            problems.insert(0, error)

    reasons = {path: NOT_NEEDED if pairing.photos else NOT_CHOSEN for folder in folders for path in folder.paths}
    reasons |= inventory.reasons
    reasons |= {path: UNLABELLED for folder in pairing.photos for path in folder.paths}
    reasons |= {path: SPARE for folder in pairing.labels for path in folder.paths}
    reasons |= {path: f"labels as {name}, which are not read" for path, name in inventory.unread.items()}
    reasons |= dict.fromkeys(inventory.broken, "JSON files that cannot be read")
    reasons |= dict.fromkeys([*broken, *(path for draft in drafts for path in draft.images.files())], NOT_CHOSEN)
    reasons |= dict.fromkeys(unlisted, UNLISTED)

    unlabelled = defaultdict(list)
    for folder in pairing.photos:
        split = words.split_of(*names.place(folder.parts, folder.role.depth).parts)
        if folder.role.name == "images" and split in ("train", "val"):
            unlabelled[split] += folder.paths if all(reasons[path] == UNLABELLED for path in folder.paths) else []
    named_after = trees[0].path if trees[0].prefix and trees[0].path.is_dir() else root
    return _Search(named_sets(drafts, named_after), reasons, problems, notes, inventory.unread, unlabelled)


def _listed_sets(
    inventory: Inventory, options: DatasetOptions, purpose: Purpose
) -> tuple[list[Draft], dict[Path, UserError]]:
    """The sets of the COCO and MegaDetector files, and the error of each such file that gives none."""
    if not inventory.photo_lists:
        return [], {}
    finder = PhotoFinder(inventory.folders, FolderNames(folder.parts for folder in inventory.folders))
    contents, drafts, errors = {}, [], {}
    for file in inventory.photo_lists:
        try:
            is_coco = file.kind == "COCO"
            contents[file] = read_coco(file.path, purpose == "boxes") if is_coco else read_megadetector(file.path)
        except UserError as error:
            errors[file.path] = error
    non_camouflaged = options.non_camouflaged or purpose == "boxes"
    for file, labels in zip(contents, without_parent_classes(list(contents.values())), strict=True):
        try:
            drafts.append(listed_set(file, labels, finder, non_camouflaged, need_photos=purpose != "truth"))
        except UserError as error:
            errors[file.path] = error
    return drafts, errors


def _split_files(inventory: Inventory, options: DatasetOptions, root: Path) -> list[Path]:
    if "split_lists" not in options.given():
        return inventory.split_files
    files = []
    for path in (existing(Path(each), root) for each in options.split_lists):
        files += [path] if path.is_file() else sorted(each for each in path.iterdir() if words.is_split_list(each.name))
    return files


def _with_settings(
    owned: Sequence[tuple[Draft, Setting | None]], settings: Sequence[Setting]
) -> tuple[list[Draft], list[Setting]]:
    """The sets as the settings leave them, and the tables that fit none. An owner is the setting that led to a set."""
    drafts, idle = [], [each for each in settings if each.name]
    for draft, owner in owned:
        if owner and owner.name:
            draft = draft._replace(images=replace(draft.images, name=owner.name))
        for setting in settings:
            is_owners_top = owner is not None and setting.name is None and setting.file == owner.file
            if setting is owner or is_owners_top or (not setting.places and setting.concerns(draft.images)):
                draft = setting.applied_to(draft)
                idle = [each for each in idle if each is not setting]
        drafts.append(draft)
    return drafts, idle


def _doubtful_split(drafts: Sequence[Draft]) -> list[UserError]:
    """A doubtful name matters only beside sets that have no split, which it would turn into test sets."""
    doubtful = next((draft for draft in drafts if draft.doubt), None)
    if doubtful is None or all(draft.images.split for draft in drafts):
        return []
    name, split = doubtful.doubt, doubtful.images.split
    problem = f'the folder "{name}" may be the {split} split, or only have that word in its name'
    return [
        UserError(problem, f'Rename it, or write ["{name}"] in {FILE_NAME}, and below it split = "{split}" or "none".')
    ]


def _unread_format(searches: Sequence[_Search]) -> list[UserError]:
    for search in searches:
        for path, name in search.unread.items():
            return [UserError(f"{path} holds labels as {name}, which mmcamo cannot use here", EXPORTS[name])]
    return []


def _unlabelled_splits(searches: Sequence[_Search], sets: Sequence[ImageSet]) -> list[UserError]:
    problems = []
    for split in ("train", "val"):
        photos = [path for search in searches for path in search.unlabelled.get(split, ())]
        if photos and not any(each.split == split for each in sets):
            problem = f"none of the {len(photos)} images of the {split} split has a label, the first being {photos[0]}"
            remedy = "Add a folder of labels or a COCO file beside them, or name it with --labels."
            problems.append(UserError(problem, remedy, [str(path) for path in photos]))
    return problems


def _unused(searches: Sequence[_Search], used: set[Path]) -> Mapping[Path, str]:
    unused: dict[Path, str] = {}
    for search in searches:
        for path, reason in search.reasons.items():
            if path not in used and unused.get(path, UNNAMED) == UNNAMED:
                unused[path] = reason
    return MappingProxyType(unused)
