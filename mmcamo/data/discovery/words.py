"""The words by which folders and files say what they hold."""

import re
from functools import lru_cache
from typing import NamedTuple

from mmcamo.data.sets import BENCHMARK_SIZES, Split

# Earlier roles win: GT_Edge holds edges, and image_masks holds masks.
ROLES = {
    "unused": "edge edges boundary boundaries contour contours depth scribble scribbles overlay overlays "
    "pred preds prediction predictions",
    "instance masks": "instance instances segmentationobject",
    "masks": "gt gts mask masks ann anns annot annotation annotations label labels truth truths "
    "segmentation segmentations segmentationclass",
    "images": "im img imgs image images photo photos picture pictures frame frames rgb input inputs original originals",
}
MASK_ROLES = ("masks", "instance masks")
SPLITS: dict[Split, str] = {"train": "train training tr", "val": "val valid validation", "test": "test testing te"}
FILLERS = "data dataset datasets set sets dir jpeg png cam object objects ground binary coco"
SEQUENCE_WORDS = {"seq", "seqs", "sq", "sequence", "sequences", "video", "videos", "clip", "clips", "frame", "frames"}

_ROLE_OF = {word: role for role, words in ROLES.items() for word in words.split()}
_SPLIT_OF = {word: split for split, words in SPLITS.items() for word in words.split()}
_KNOWN = sorted({*_ROLE_OF, *_SPLIT_OF, *FILLERS.split()}, key=len, reverse=True)
# Two-letter words count only alone, or "trim" would be a folder of training images.
_COMPOUND_PART = re.compile("|".join(word for word in _KNOWN if len(word) > 2 or word == "gt"))

_MASK_WORD = "(?:masks?|gt|labels?|seg|segmentation|ann|annotation|instances?)"
MASK_AFFIX = re.compile(rf"[-_. ]{_MASK_WORD}$|^{_MASK_WORD}[-_. ]|(?<=\d){_MASK_WORD}$|^mask(?=\d)", re.IGNORECASE)
IMAGE_AFFIX = re.compile(r"[-_. ](?:img|image|photo)$|^(?:img|image|photo)(?:[-_. ]|(?=\d))", re.IGNORECASE)


@lru_cache(maxsize=1 << 16)
def words_in(name: str) -> tuple[str, ...]:
    words = []
    for run in re.findall(r"[^\W\d_]+|\d+", name):
        words += _known_parts(run) or [
            word for piece in re.split(r"(?<=[a-z])(?=[A-Z])", run) for word in _known_parts(piece) or [piece.lower()]
        ]
    return tuple(words)


def _known_parts(run: str) -> list[str]:
    run = run.lower()
    parts = [run] if run in _KNOWN else _COMPOUND_PART.findall(run)
    return parts if "".join(parts) == run else []


@lru_cache(maxsize=1 << 16)
def role_of(name: str) -> str | None:
    roles = {_ROLE_OF.get(word) for word in words_in(name)} - {None}
    if len(roles) > 1 and not is_plain(name):  # forest_edge_masks holds masks
        roles.discard("unused")
    return next((role for role in ROLES if role in roles), None)


class Role(NamedTuple):
    """What a folder's path says that it holds."""

    name: str | None  # one of ROLES
    depth: int  # how many parts of the path lead to the folder that says so; the rest are subfolders
    plain: bool  # whether that folder's name says nothing else, as `masks` does and `unet_masks` does not


def role_in(parts: tuple[str, ...]) -> Role:
    """The outermost name counts, unless a plain one follows: `images/mask crab` has photos, `photos/masks` masks."""
    role = Role(None, len(parts), False)
    for depth, part in enumerate(parts, 1):
        if (name := role_of(part)) and (role.name in (None, "unused") or is_plain(part)):
            role = Role(name, depth, is_plain(part))
    return role


def splits_in(name: str) -> set[Split]:
    """A two-letter word counts at the end or in capitals, as in DUTS-TE-Image, and so not in Te Anau."""
    words = words_in(name)
    return {
        _SPLIT_OF[word]
        for word in words
        if word in _SPLIT_OF and (len(word) > 2 or word == words[-1] or word.upper() in name or is_plain(name))
    }


def split_of(*names: str) -> Split | None:
    """The split that the last name with exactly one split's word gives."""
    return next((splits.pop() for splits in map(splits_in, reversed(names)) if len(splits) == 1), None)


def is_trainval(*names: str) -> bool:
    return split_of(*names) is None and any(splits_in(name) == {"train", "val"} for name in names)


def is_split_list(file_name: str) -> bool:
    """As train.txt and autosplit_val.txt are, and VOC's aeroplane_train.txt is not."""
    pattern = r"(autosplit_)?(train(ing|_?val)?|val(id|idation)?|test(ing)?)(_?(list|ids|files|set))?\.txt"
    return re.fullmatch(pattern, file_name, re.IGNORECASE) is not None


@lru_cache(maxsize=1 << 16)
def is_generic(name: str) -> bool:
    return all(word in _KNOWN for word in words_in(name))


@lru_cache(maxsize=1 << 16)
def is_plain(name: str) -> bool:
    """Whether a name has no word of its own, such as a place's: train2017, GT_v2, CAMO_test."""
    rest = re.sub("|".join(BENCHMARK_SIZES), " ", name, flags=re.IGNORECASE)
    return all(word in _KNOWN or word.isdecimal() or (len(word) == 1 and word.isascii()) for word in words_in(rest))


def is_benchmark(name: str) -> bool:
    return name.upper() in BENCHMARK_SIZES


def may_be_a_phrase(name: str) -> bool:
    """Whether the split's word opens a name that may mean something else: "train station", "test_pit"."""
    words = words_in(name)
    return len(words) > 1 and words[0] in _SPLIT_OF and not is_plain(words[1]) and not is_plain(name)


@lru_cache(maxsize=1 << 16)
def own_words(name: str, names_the_role: bool = False) -> tuple[str, ...]:
    """What a folder of photos shares with its folder of labels, besides the split."""
    return tuple(word for word in words_in(name) if word not in (_KNOWN if names_the_role else _SPLIT_OF))
