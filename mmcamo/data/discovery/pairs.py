"""Find each folder of labels its photos. Names that pair are the evidence; paths rank the candidates."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mmcamo.data.discovery import words
from mmcamo.data.discovery.file_names import Named, label_spellings, match_names, photo_spellings, split_one_folder
from mmcamo.data.discovery.splits import MASK_ROLES, Folder
from mmcamo.data.listing import shared_start
from mmcamo.data.sets import Kind
from mmcamo.support.errors import UserError

_FEW = 32
_SAY_WHICH = "Say which with --images and --labels, or move one of them out of the dataset."


class Pair(NamedTuple):
    photos: Folder
    labels: Folder
    matched: Named  # the label files, by the photo's stem
    by_path: bool  # whether their paths say that they belong together

    @property
    def kind(self) -> Kind:
        if self.labels.holds != "pictures":
            return self.labels.holds
        return "instance masks" if self.labels.role == "instance masks" else "masks"


class PhotoIndex:
    """Finds the folders that may hold some photos, in time that does not grow with the number of folders."""

    def __init__(self, folders: Sequence[Folder]) -> None:
        self._by_name: dict[str, list[Folder]] = defaultdict(list)
        self._by_word: dict[str, list[Folder]] = defaultdict(list)
        for folder in folders:
            for spelling in {spelling for name in folder.files for spelling in photo_spellings(name)}:
                self._by_name[spelling].append(folder)
            for word in {word for part in folder.parts for word in words.words_in(part)}:
                self._by_word[word].append(folder)

    def holding(self, names: Sequence[str], near: Sequence[str]) -> list[Folder]:
        """Where many folders hold these names, as with frames, those that share the rarest word of `near`."""
        groups = [self._by_name.get(spelling, []) for name in names for spelling in set(label_spellings(name))]
        if any(len(group) > _FEW for group in groups):
            shared = (self._by_word[word] for part in near for word in words.words_in(part) if word in self._by_word)
            return min([*shared, max(groups, key=len)], key=len)
        return list(dict.fromkeys(folder for group in groups for folder in group))


def pair_folders(folders: list[Folder], labelled: set[Path], problems: list[UserError]) -> list[Pair]:
    """`labelled` are the folders that a COCO file covers. This settles the roles of the folders that it pairs."""
    pairs = _pair_by_path(folders)
    paired = {folder for pair in pairs for folder in (pair.photos, pair.labels)}
    for folder in list(folders):
        if folder not in paired and (pair := _pair_within(folder)):
            folders.append(pair.labels)
            pairs.append(pair)
            paired |= {pair.photos, pair.labels}
    pairs += _pair_by_names(folders, pairs, labelled, problems)
    return _one_source_each(pairs, problems)


def _may_hold_photos(folder: Folder) -> bool:
    return folder.holds == "pictures" and folder.tree.photos


def _is_labels(folder: Folder) -> bool:
    return folder.tree.labels and (folder.holds != "pictures" or folder.role in MASK_ROLES)


def _pair_by_path(folders: list[Folder]) -> list[Pair]:
    """Such as train/images and train/masks, or images/reef and labels/reef, or a LabelMe file beside its photo."""
    pictures = {folder.path: folder for folder in folders if _may_hold_photos(folder)}
    by_key = defaultdict(list)
    for folder in pictures.values():
        if folder.role in ("images", None):
            by_key[folder.splits, folder.own_parts].append(folder)
    pairs = []
    for labels in filter(_is_labels, folders):
        beside = pictures.get(labels.path) if labels.holds != "pictures" else None
        if beside and (matched := beside.index.match(labels.files)):
            pairs.append(Pair(beside, labels, matched, True))
            continue
        candidates = [
            Pair(photos, labels, photos.index.match(labels.files), True)
            for photos in by_key.get((labels.splits, labels.own_parts), ())
        ]
        # Two folders side by side whose names do not pair at all are a pair with a naming fault.
        candidates = [pair for pair in candidates if pair.matched or (pair.photos.role and _are_siblings(pair))]
        taken: set[Path] = set()
        for pair in sorted(candidates, key=lambda pair: (bool(pair.matched), *_likeness(pair)), reverse=True):
            paths = {path for paths in pair.matched.values() for path in paths}
            if not taken or (paths and taken.isdisjoint(paths)):
                pairs.append(pair)
                taken |= paths
    # A folder that holds labelled photos is no folder of masks, whatever it is called.
    with_photos = {pair.photos for pair in pairs}
    return [pair for pair in pairs if pair.labels not in with_photos]


def _are_siblings(pair: Pair) -> bool:
    return shared_start(pair.photos.parts, pair.labels.parts) >= pair.photos.top - 1


def _pair_within(folder: Folder) -> Pair | None:
    if not _may_hold_photos(folder) or not folder.tree.labels or (folder.role == "unused" and folder.certain):
        return None
    images, masks = split_one_folder(folder.files)
    matched = match_names(images, masks)
    if not matched or 2 * len(matched) < min(len(images), 2 * len(masks)):
        return None
    photos = folder
    labels = replace(folder, files=masks, role="masks")
    photos.files, photos.role = images, "images"
    vars(photos).pop("index", None)  # it was built from all the files
    return Pair(photos, labels, matched, True)


def _pair_by_names(
    folders: list[Folder], pairs: list[Pair], labelled: set[Path], problems: list[UserError]
) -> list[Pair]:
    """For the folders that are left, their pictures say which hold photos and which masks."""
    with_labels = {pair.photos for pair in pairs if pair.matched}
    used = {path for pair in pairs for paths in pair.matched.values() for path in paths}
    with_photos = {pair.labels for pair in pairs if pair.matched}
    photos, spare = [], []
    for folder in folders:
        if folder in with_labels or (folder.holds == "pictures" and folder.path in labelled):
            is_labels = folder in with_photos
        elif folder.role == "unused" and (folder.certain or folder.looks_like_masks):
            continue
        elif folder.holds != "pictures" or folder.certain or folder in with_photos:
            is_labels = folder.holds != "pictures" or folder.role in MASK_ROLES
        else:
            is_labels = folder.looks_like_masks
        if not is_labels and _may_hold_photos(folder):
            photos.append(folder)
        elif is_labels and folder.tree.labels and not used.issuperset(folder.paths):
            spare.append(folder)
    if not spare:
        return []

    index, found = PhotoIndex(photos), []
    kinds = defaultdict(set)
    for pair in pairs:
        if pair.matched:
            kinds[pair.photos].add(pair.kind)
    for labels in spare:
        files = {name: paths for name, paths in labels.files.items() if paths[0] not in used}
        candidates = [
            Pair(each, labels, each.index.match(files), False) for each in index.holding([*files], labels.parts)
        ]
        candidates = [pair for pair in candidates if pair.matched and not _paths_disagree(pair)]

        def is_open(pair: Pair) -> bool:
            if pair.labels in with_photos and 2 * len(pair.matched) < len(pair.photos.files):
                return False
            if pair.labels.certain or pair.labels.holds != "pictures":
                return pair.kind not in kinds[pair.photos]
            # Masks that are known only by their looks may be someone's predictions, so they never replace labels.
            return not kinds[pair.photos] and pair.photos.path not in labelled

        chosen = [pair for pair in _best_for_each_file(candidates, is_open, problems) if is_open(pair)]
        if labels.certain or 2 * sum(len(pair.matched) for pair in chosen) >= len(files):
            found += chosen
    return found


def _paths_disagree(pair: Pair) -> bool:
    """They name two splits, or two subfolders such as images/reef and masks/forest."""
    photos, labels = pair.photos, pair.labels
    if photos.splits and labels.splits and photos.splits.isdisjoint(labels.splits):
        return True
    if photos.top == len(photos.parts) or labels.top == len(labels.parts) or photos.parts[:-1] == labels.parts[:-1]:
        return False
    first, second = (set(words.own_words(folder.parts[-1], True)) for folder in (photos, labels))
    if first <= second or second <= first:
        return False
    return photos.parts[-2] != labels.parts[-2] or photos.top == len(photos.parts) - 1


def _likeness(pair: Pair) -> tuple[int, ...]:
    photos, labels = pair.photos, pair.labels
    return (
        photos.own_parts == labels.own_parts,
        len(set(photos.own_parts) & set(labels.own_parts)),
        len(photos.own_words & labels.own_words),
        shared_start(photos.parts, labels.parts),
        photos.splits == labels.splits or not labels.splits,
        photos.role == "images",
    )


def _best_for_each_file(
    candidates: list[Pair], is_open: Callable[[Pair], bool], problems: list[UserError]
) -> list[Pair]:
    """A label goes to the likest folder that has a photo of its name. Photos that have labels compete too."""
    owners: dict[Path, Pair] = {}
    chosen = []
    for pair in sorted(candidates, key=_likeness, reverse=True):
        rivals = [owners[paths[0]] for paths in pair.matched.values() if paths[0] in owners]
        tied = next((rival for rival in rivals if _likeness(rival) == _likeness(pair)), None)
        if tied and (is_open(pair) or is_open(tied)):
            problem = f"the labels in {pair.labels.path} fit photos in both {tied.photos.path} and {pair.photos.path}"
            problems.append(
                UserError(problem, "Give each folder of photos its own labels, or say which with --images.")
            )
            return []
        if not rivals:
            chosen.append(pair)
            owners.update({paths[0]: pair for paths in pair.matched.values()})
    return chosen


def _one_source_each(pairs: list[Pair], problems: list[UserError]) -> list[Pair]:
    """Of two folders with one kind of label for the same photos, the nearer counts. A tie is a question."""

    def rank(pair: Pair) -> tuple[int, ...]:
        return bool(pair.matched), pair.by_path, *_likeness(pair)

    owners: dict[tuple[Folder, Kind], dict[str, Pair]] = defaultdict(dict)
    with_photos = {pair.labels for pair in pairs if pair.matched}
    kept = []
    for pair in sorted(pairs, key=rank, reverse=True):
        known = owners[pair.photos, pair.kind]
        rival = next((known[name] for name in pair.matched if name in known), None)
        if rival and rank(rival) == rank(pair):
            problem = f"both {rival.labels.path} and {pair.labels.path} could hold the labels of {pair.photos.path}"
            problems.append(UserError(problem, _SAY_WHICH))
        elif not rival and (pair.matched or not (known or pair.labels in with_photos)):
            known.update(dict.fromkeys(pair.matched, pair))
            kept.append(pair)
    return kept
