"""The words by which folders and files say what they hold. To support a new layout, add its words here."""

import re
from pathlib import PurePath
from typing import NamedTuple

from mmcamo.data.sets import BENCHMARK_SIZES, Split

# Earlier roles win: GT_Edge holds edges, and image_masks holds masks.
ROLES = {
    "unused": "edge edges boundary boundaries contour contours depth scribble scribbles overlay overlays",
    "instance masks": "instance instances segmentationobject",
    "masks": "gt gts mask masks ann anns annot annotation annotations label labels truth truths "
    "segmentation segmentations segmentationclass",
    "images": "im img imgs image images photo photos picture pictures frames rgb input inputs original originals",
}
SPLITS: dict[Split, str] = {"train": "train training tr", "val": "val valid validation", "test": "test testing te"}
FILLERS = "data dataset datasets set sets dir jpeg png cam object objects ground binary coco"

_ROLE_OF = {word: role for role, words in ROLES.items() for word in words.split()}
_SPLIT_OF = {word: split for split, words in SPLITS.items() for word in words.split()}
_KNOWN = sorted({*_ROLE_OF, *_SPLIT_OF, *FILLERS.split()}, key=len, reverse=True)
# Two-letter words count only alone, or "trim" would be a folder of training images.
_COMPOUND_PART = re.compile("|".join(word for word in _KNOWN if len(word) > 2 or word == "gt"))

_MASK_WORD = "(?:masks?|gt|labels?|seg|segmentation|ann|annotation|instances?)"
MASK_AFFIX = re.compile(rf"[-_. ]{_MASK_WORD}$|^{_MASK_WORD}[-_. ]|(?<=\d){_MASK_WORD}$|^mask(?=\d)", re.IGNORECASE)
IMAGE_AFFIX = re.compile(r"[-_. ](?:img|image|photo)$|^(?:img|image|photo)(?:[-_. ]|(?=\d))", re.IGNORECASE)


class Place(NamedTuple):
    """What a folder's path says about it."""

    role: str | None
    split: Split | None
    folder: PurePath  # the path without the subfolders that only sort files, such as images/crabs
    signature: tuple[str, ...]  # the words that a folder of images shares with its folder of masks
    subfolder: PurePath


def words_in(name: str) -> list[str]:
    words = []
    for run in re.findall(r"[^\W\d_]+|\d+", name):
        words += _known_parts(run) or [
            word for piece in re.split(r"(?<=[a-z])(?=[A-Z])", run) for word in _known_parts(piece) or [piece.lower()]
        ]
    return words


def _known_parts(run: str) -> list[str]:
    run = run.lower()
    parts = [run] if run in _KNOWN else _COMPOUND_PART.findall(run)
    return parts if "".join(parts) == run else []


def role_of(name: str) -> str | None:
    roles = {_ROLE_OF.get(word) for word in words_in(name)}
    return next((role for role in ROLES if role in roles), None)


def splits_in(name: str) -> set[Split]:
    return {_SPLIT_OF[word] for word in words_in(name) if word in _SPLIT_OF}


def split_of(*names: str) -> Split | None:
    """The split that the last telling name gives."""
    return next((splits.pop() for splits in map(splits_in, reversed(names)) if len(splits) == 1), None)


def is_generic(name: str) -> bool:
    return all(word in _KNOWN for word in words_in(name))


def is_split_word(word: str) -> bool:
    return word in _SPLIT_OF


def place_of(path: PurePath) -> Place:
    """Read a path below the dataset's root. The deepest folder that names a role decides it."""
    at = max((index for index, part in enumerate(path.parts) if role_of(part)), default=len(path.parts))
    below = path.parts[at + 1 :]
    telling = [part for part in below if split_of(part) or part.upper() in BENCHMARK_SIZES]
    kept = [*path.parts[: at + 1], *telling]
    signature = [
        _SPLIT_OF.get(word, word)
        for index, part in enumerate(kept)
        for word in words_in(part)
        if index != at or word in _SPLIT_OF or word not in _KNOWN
    ]
    role = role_of(path.parts[at]) if at < len(path.parts) else None
    subfolder = PurePath(*(part for part in below if part not in telling))
    return Place(role, split_of(*kept), PurePath(*kept), tuple(sorted(signature)), subfolder)
