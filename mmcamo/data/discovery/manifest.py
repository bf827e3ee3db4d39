"""The one description of a dataset, which `check`, training, testing, `evaluate` and `outline` all read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import MappingProxyType
from typing import Literal

from mmcamo.data.discovery import words
from mmcamo.data.discovery.coco_sets import PhotoFinder, listed_set
from mmcamo.data.discovery.inventory import Inventory, Listing, take_inventory
from mmcamo.data.discovery.label_files import paired_sets, sets_without_photos, with_labelme_photos
from mmcamo.data.discovery.naming import Draft, named, with_sequences_joined
from mmcamo.data.discovery.overlaps import with_rival_files_named, with_unified_classes, without_summaries
from mmcamo.data.discovery.pairs import Pairing, pair_folders
from mmcamo.data.discovery.places import existing, starting_point, trees_for
from mmcamo.data.discovery.settings import FILE_NAME, settings_among, with_settings
from mmcamo.data.discovery.split_lists import UNLISTED, with_stated_splits
from mmcamo.data.formats.coco import read_coco
from mmcamo.data.formats.megadetector import read_megadetector
from mmcamo.data.formats.others import EXPORTS
from mmcamo.data.listing import walk
from mmcamo.data.options import DatasetOptions
from mmcamo.data.sets import ImageSet
from mmcamo.support.errors import UserError

UNLABELLED = "photos without a label"
SPARE = "labels that fit no photo, or whose photos have other labels"
NOT_NEEDED = "edges, overlays and the like"
NOT_CHOSEN = "files of a set that has a problem, or that a better one replaces"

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


def read_manifest(
    root: Path, options: DatasetOptions, purpose: Purpose = "examples", listing: Listing = walk
) -> Manifest:
    root, options = starting_point(root, options)
    files_in = cache(lambda folder: list(listing(folder)))
    settings = settings_among(files_in(root), root, options) if root.is_dir() else []
    options = options.over(settings[0].options) if settings and settings[0].is_top_of(root) else options
    trees = [*trees_for(root, options), *(tree for each in settings for tree in each.trees(root))]
    boxes = purpose == "boxes"
    inventory = take_inventory(trees, files_in, options.non_camouflaged or boxes, boxes)

    drafts, problems = _listed_sets(inventory, options, purpose)
    in_coco = {sample.image.parent for draft in drafts for sample in draft.images.samples if sample.image}
    pairing, unlisted, notes = Pairing([], [], [], []), list[Path](), list[str]()
    try:
        pairing = pair_folders(with_labelme_photos(inventory.folders), in_coco)
        drafts += paired_sets(pairing, inventory, root.resolve(), boxes)
        drafts += sets_without_photos(pairing, in_coco) if purpose == "truth" else []
        if not boxes:
            drafts, unlisted, notes = with_stated_splits(drafts, _split_files(inventory, options, root), root)
    except UserError as question:
        problems.append(question)

    named_after = (trees[0].path if trees[0].prefix and trees[0].path.is_dir() else root).resolve()
    drafts, idle_tables = with_settings([named(draft, named_after) for draft in drafts], settings, root)
    drafts = with_sequences_joined(drafts, named_after)
    sets, dropped = without_summaries(drafts)
    sets = with_unified_classes(with_rival_files_named(sets), {name for each in drafts for name in each.parents})

    setting_files = tuple(dict.fromkeys(each.file for each in settings))
    used = {*setting_files, *(path for each in sets for path in each.files())}
    reasons = _reasons(inventory, pairing, drafts, unlisted)
    unused = {path: reason for path, reason in reasons.items() if path not in used}
    problems = [*_unreadable_labels(inventory, sets, boxes), *problems, *idle_tables]
    problems += [] if boxes else _doubtful_split(drafts)
    if purpose == "examples" and not problems:
        problems += _unlabelled_splits(inventory, sets, unused)
    return Manifest(root, options, (*sets,), setting_files, MappingProxyType(unused), (*problems,), (*notes, *dropped))


def _listed_sets(
    inventory: Inventory, options: DatasetOptions, purpose: Purpose
) -> tuple[list[Draft], list[UserError]]:
    """The sets of the COCO and MegaDetector files, and an error for each such file that gives none."""
    if not inventory.photo_lists:
        return [], []
    finder, boxes = PhotoFinder(inventory.folders), purpose == "boxes"
    drafts, errors = [], []
    for file in inventory.photo_lists:
        try:
            labels = read_coco(file.path, boxes) if file.kind == "COCO" else read_megadetector(file.path)
            drafts.append(listed_set(file, labels, finder, options.non_camouflaged or boxes, purpose != "truth"))
        except UserError as error:
            errors.append(error)
    return drafts, errors


def _reasons(inventory: Inventory, pairing: Pairing, drafts: Sequence[Draft], unlisted: list[Path]) -> dict[Path, str]:
    """For every file, in case it ends up in no set. A later line says more than an earlier one."""
    reasons = dict(inventory.reasons)
    for folder in inventory.folders:
        reasons |= dict.fromkeys(folder.paths, NOT_NEEDED if folder.role.name == "unused" else NOT_CHOSEN)
    reasons |= {path: UNLABELLED for folder in pairing.photos for path in folder.paths}
    reasons |= {path: SPARE for folder in pairing.labels for path in folder.paths}
    reasons |= {file.path: NOT_CHOSEN for file in inventory.photo_lists}
    reasons |= {path: NOT_CHOSEN for draft in drafts for path in draft.images.files()}
    reasons |= {path: f"labels as {name}, which are not read" for path, name in inventory.unread.items()}
    reasons |= dict.fromkeys(inventory.broken, "JSON files that cannot be read")
    return reasons | dict.fromkeys(unlisted, UNLISTED)


def _split_files(inventory: Inventory, options: DatasetOptions, root: Path) -> list[Path]:
    if "split_lists" not in options.given():
        return inventory.split_files
    files = []
    for path in (existing(Path(each), root) for each in options.split_lists):
        files += [path] if path.is_file() else sorted(each for each in path.iterdir() if words.is_split_list(each.name))
    return files


def _unreadable_labels(inventory: Inventory, sets: Sequence[ImageSet], boxes: bool) -> list[UserError]:
    """Beside a set, a file that we cannot read matters only if its name says that it holds labels."""
    problems = []
    for path, error in inventory.broken.items():
        is_named = words.role_of(path.stem) or words.splits_in(path.stem) or "coco" in path.stem.lower()
        if is_named or words.role_of(path.parent.name) == "masks" or boxes or not sets:
            problems.append(error)
    if inventory.unread and not sets:
        path, name = next(iter(inventory.unread.items()))
        problems.append(UserError(f"{path} holds labels as {name}, which mmcamo cannot use here", EXPORTS[name]))
    return problems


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


def _unlabelled_splits(inventory: Inventory, sets: Sequence[ImageSet], unused: Mapping[Path, str]) -> list[UserError]:
    problems = []
    folders = [folder for folder in inventory.folders if folder.role.name == "images"]
    for split in sorted({"train", "val"} - {each.split for each in sets}):
        in_split = [each for each in folders if words.split_of(*filter(words.is_plain, each.parts)) == split]
        photos = [path for folder in in_split for path in folder.paths]
        if photos and all(unused.get(path) == UNLABELLED for path in photos):
            problem = f"none of the {len(photos)} images of the {split} split has a label, the first being {photos[0]}"
            remedy = "Add a folder of labels or a COCO file beside them, or name it with --labels."
            problems.append(UserError(problem, remedy, [str(path) for path in photos]))
    return problems
