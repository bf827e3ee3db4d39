"""Pair labels with photos by their names. The first rule of `RULES` under which a label fits a photo decides."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from mmcamo.data.discovery import words
from mmcamo.data.discovery.file_names import label_spellings, photo_spellings, photos_and_masks
from mmcamo.data.discovery.inventory import Folder
from mmcamo.data.formats.mask_facts import looks_like_mask
from mmcamo.data.sets import Kind
from mmcamo.support.errors import UserError


class Rule(NamedTuple):
    evidence: str  # as `check` prints it
    keys: Callable[[Folder], list[Hashable]]  # a folder of labels and one of photos must share one of these


def _same_path(folder: Folder) -> list[Hashable]:
    """As `train/images` and `train/masks`, or `images/val` and `annotations/validation`."""
    role_at = folder.role.depth if folder.role.name else None
    own = (words.own_words(part, depth == role_at) for depth, part in enumerate(folder.parts, 1))
    return [(_splits(folder), tuple(sorted(filter(None, own))))]


def _one_name_differs(folder: Folder) -> list[Hashable]:
    """As `raw/fox` and `drawn by Ann/fox`."""
    return [(folder.parts[:at], folder.parts[at + 1 :]) for at in range(len(folder.parts))]


def _one_word_differs(folder: Folder) -> list[Hashable]:
    """As `fox_raw` and `fox_drawn`."""
    path = re.split(r"[-_./ ]", "/".join(folder.parts))
    return [(*path[:at], None, *path[at + 1 :]) for at in range(len(path))]


def _same_end(folder: Folder, count: int) -> list[Hashable]:
    """As `original/fox/frames` and `new_gt/fox/groundtruth`."""
    own = tuple(filter(None, (words.own_words(part, True) for part in folder.parts)))
    return [end[-count:] for end in (folder.parts, own) if len(end) >= count]


BESIDE = Rule("each lies beside its photo", lambda folder: [folder.path])
SAME_PATH = Rule("the folders' paths are the same but for words such as images and masks", _same_path)
NAME_ALONE = Rule("no other photo has that name", lambda folder: [()])
RULES = (
    BESIDE,
    SAME_PATH,
    Rule("the folders' paths differ in one word", _one_word_differs),
    Rule("the folders' paths differ in one name", _one_name_differs),
    Rule("the folders' paths end in the same two names", lambda folder: _same_end(folder, 2)),
    Rule("the folders' paths end in the same name", lambda folder: _same_end(folder, 1)),
    NAME_ALONE,
)


class Pair(NamedTuple):
    photos: Folder
    labels: Folder
    kind: Kind
    matched: dict[str, list[Path]]  # the label files, by the photo's stem
    rule: Rule


class Pairing(NamedTuple):
    pairs: list[Pair]
    photos: list[Folder]  # with labels or without
    labels: list[Folder]  # with photos or without
    folders: Sequence[Folder]  # all that were offered


def pair_folders(folders: Sequence[Folder], in_coco: Collection[Path]) -> Pairing:
    """`in_coco` are the folders with photos that a COCO file names."""
    pictures = [folder for folder in folders if folder.holds == "pictures" and folder.tree.photos]
    label_files = [folder for folder in folders if folder.holds != "pictures"]

    # The first two rules need only names. Pictures with label files beside them are photos, in any folder.
    pairs = _apply([BESIDE], pictures, label_files, [])
    beside = {pair.photos for pair in pairs}
    masks = [each for each in folders if each.holds == "pictures" and each.tree.labels and each not in beside]
    masks = [folder for folder in masks if folder.role.name in words.MASK_ROLES]
    photos = [folder for folder in pictures if folder.role.name in ("images", None) or folder in beside]
    pairs += _apply([SAME_PATH], photos, [*label_files, *masks], pairs)

    photos = list(dict.fromkeys(pair.photos for pair in pairs))
    labels = list(dict.fromkeys([*label_files, *(pair.labels for pair in pairs)]))
    paired, unknown = {*photos, *labels}, []
    for folder in folders:
        if folder in paired:
            continue
        if halves := _side_by_side(folder):
            pairs += _apply([BESIDE], halves[:1], halves[1:], [])
            photos.append(halves[0])
            labels.append(halves[1])
        elif folder.path in in_coco:
            photos.append(folder)
        else:
            unknown.append(folder)

    more_photos, named_masks, unnamed_masks = _tell_apart(unknown)
    photos, labels = [*photos, *more_photos], [*labels, *named_masks]
    pairs += _apply(RULES[2:], photos, labels, pairs)
    # Masks that no plain name vouches for may be someone's predictions, so they never join other labels.
    labelled = {pair.photos for pair in pairs} | {folder for folder in photos if folder.path in in_coco}
    pairs += _apply(RULES[2:], photos, unnamed_masks, [], labelled)
    labels += unnamed_masks
    return Pairing([*pairs, *_misnamed(photos, labels, pairs)], photos, labels, folders)


def kind_of(labels: Folder) -> Kind:
    if labels.holds != "pictures":
        return labels.holds
    return "instance masks" if labels.role.name == "instance masks" else "masks"


def _apply(
    rules: Iterable[Rule],
    photos: Sequence[Folder],
    labels: Sequence[Folder],
    earlier: Sequence[Pair],
    labelled: Collection[Folder] = (),
) -> list[Pair]:
    """The pairs that these rules add. A folder of photos takes labels of one kind under one rule only."""
    pairs: list[Pair] = []
    settled = {path for pair in earlier for paths in pair.matched.values() for path in paths}
    for rule in rules:
        waiting = [folder for folder in labels if not settled.issuperset(folder.paths)]
        for kind in dict.fromkeys(map(kind_of, waiting)):
            closed = {*labelled, *(pair.photos for pair in (*earlier, *pairs) if pair.kind == kind)}
            of_kind = [folder for folder in waiting if kind_of(folder) == kind]
            index = _PhotoIndex(rule, photos, of_kind, closed)
            fits = [pair for folder in of_kind for pair in index.pairs_of(folder, settled)]
            settled.update(path for pair in fits for paths in pair.matched.values() for path in paths)
            pairs += _one_label_each([pair for pair in fits if pair.photos not in closed])
    return pairs


class _PhotoIndex:
    """Finds the photo that a label fits under one rule, in time that does not grow with the number of folders."""

    def __init__(self, rule: Rule, photos: Sequence[Folder], labels: Sequence[Folder], closed: set[Folder]) -> None:
        self.rule, self.closed = rule, closed
        self.keys = {folder: rule.keys(folder) for folder in labels}
        wanted = {key for keys in self.keys.values() for key in keys}
        self.photos: dict[tuple[Hashable, str], list[tuple[Folder, str]]] = defaultdict(list)
        for folder in sorted(photos, key=self._order):
            for key in wanted.intersection(rule.keys(folder)):
                for stem in folder.files:
                    for spelling in photo_spellings(stem):
                        self.photos[key, spelling].append((folder, stem))

    def _order(self, photos: Folder) -> tuple[bool, bool]:
        return photos.role.name != "images", photos in self.closed

    def pairs_of(self, labels: Folder, settled: set[Path]) -> list[Pair]:
        matched: dict[Folder, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
        namesakes: set[Folder] = set()  # their photos have the same names as those that these labels belong to
        for stem, paths in labels.files.items():
            fits = self._fitting(labels, stem)
            if paths[0] in settled:
                namesakes.update(folder for folder, _ in fits)
            elif len(fits) == 1 or (fits and fits[0][0] in self.closed):
                matched[fits[0][0]][fits[0][1]] += paths
            elif fits and fits[0][0] is not fits[1][0]:
                problem = f"the labels in {labels.path} fit photos in both {fits[0][0].path} and {fits[1][0].path}"
                raise UserError(problem, "Give each folder of photos its own labels, or say which with --images.")
        partners = [folder for folder in matched if folder not in namesakes]
        return [Pair(folder, labels, kind_of(labels), dict(matched[folder]), self.rule) for folder in partners]

    def _fitting(self, labels: Folder, stem: str) -> list[tuple[Folder, str]]:
        """Two are enough to know that there is a question. Photos in a folder named as photos go before others."""
        for spelling in label_spellings(stem):
            fits: list[tuple[Folder, str]] = []
            for key in self.keys[labels]:
                candidates = self.photos.get((key, spelling), ())
                fits += islice((each for each in candidates if self._may_pair(each[0], labels)), 2)
            if fits:
                named = [each for each in fits if each[0].role.name == "images"]
                return sorted(dict.fromkeys(named or fits), key=lambda each: self._order(each[0]))
        return []

    def _may_pair(self, photos: Folder, labels: Folder) -> bool:
        """Not if the paths name two splits or, with nothing else to go by, two sites: images/reef and masks/forest."""
        if self.rule in (BESIDE, SAME_PATH):
            return True
        if _splits(photos) and _splits(labels) and _splits(photos).isdisjoint(_splits(labels)):
            return False
        if self.rule is not NAME_ALONE or any(each.role.depth == len(each.parts) for each in (photos, labels)):
            return True
        first, second = (set(words.own_words(each.parts[-1], True)) for each in (photos, labels))
        return first <= second or second <= first


def _splits(folder: Folder) -> frozenset[str]:
    return frozenset(split for part in folder.parts for split in words.splits_in(part))


def _one_label_each(pairs: list[Pair]) -> list[Pair]:
    owners: dict[tuple[Folder, str], Folder] = {}
    for pair in pairs:
        for stem in pair.matched:
            if (rival := owners.setdefault((pair.photos, stem), pair.labels)) is not pair.labels:
                problem = f"both {rival.path} and {pair.labels.path} could hold the labels of {pair.photos.path}"
                raise UserError(problem, "Say which with --labels, or move one of them out of the dataset.")
    return pairs


def _side_by_side(folder: Folder) -> list[Folder]:
    """A folder that holds photos with their masks, as a folder of each."""
    if not (folder.tree.photos and folder.tree.labels) or (folder.role.name == "unused" and _is_named(folder)):
        return []
    photos, masks = photos_and_masks(folder.files)
    return [replace(folder, files=photos), replace(folder, files=masks)] if masks else []


def _is_named(folder: Folder) -> bool:
    """Whether the folder's own name, or the user, says what it holds."""
    return folder.role.plain and folder.role.depth in (len(folder.parts), len(folder.tree.prefix))


def _tell_apart(folders: Sequence[Folder]) -> tuple[list[Folder], list[Folder], list[Folder]]:
    """Photos, masks with a plain name, and other masks. Pictures are opened only where the names do not say."""
    looks = cache(holds_masks)
    namesakes = defaultdict(list)
    for folder in folders:
        namesakes[folder.parts[-1:]].append(folder)
    # If raw/edge has photos and drawn/edge has masks, then "edge" is only the name of a site.
    twins = {name: (*group[:4], *group[-4:]) for name, group in namesakes.items() if len(group) > 1}
    sites = {name for name, some in twins.items() if len(set(map(looks, some))) > 1}
    photos: list[Folder] = []
    named_masks: list[Folder] = []
    unnamed_masks: list[Folder] = []
    for original in folders:
        folder = replace(original, is_site=True) if original.parts[-1:] in sites else original
        role = folder.role
        if role.name == "unused" and (_is_named(folder) or (looks(original) and not folder.is_site)):
            continue
        is_masks = role.name != "images" if _is_named(folder) else looks(original)
        if not is_masks and folder.tree.photos:
            photos.append(folder)
        elif is_masks and folder.tree.labels:
            is_plain = role.plain and role.name in words.MASK_ROLES
            (named_masks if is_plain else unnamed_masks).append(folder)
    return photos, named_masks, unnamed_masks


def holds_masks(folder: Folder) -> bool:
    """By a few of its pictures."""
    paths, answers = folder.paths, []
    for path in paths[:: max(1, len(paths) // 3)][:3]:
        with suppress(UserError):  # reported when the set is opened
            answers.append(looks_like_mask(path))
    return answers.count(True) > answers.count(False)


def _misnamed(photos: Sequence[Folder], labels: Sequence[Folder], pairs: Sequence[Pair]) -> list[Pair]:
    """`images` and `masks` belong together even if no name pairs, which makes that a fault and not a lack of labels."""
    paired = {folder for pair in pairs for folder in (pair.photos, pair.labels)}
    bare = {_same_path(each)[0]: each for each in photos if each not in paired and each.role.name == "images"}
    return [
        Pair(bare[key], folder, kind_of(folder), {}, SAME_PATH)
        for folder in labels
        if folder not in paired and (key := _same_path(folder)[0]) in bare
    ]
