"""The ways in which a label's file name may differ from its photo's."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from mmcamo.data.discovery.words import IMAGE_AFFIX, MASK_AFFIX
from mmcamo.data.images.photos import PICTURE_SUFFIXES
from mmcamo.support.errors import UserError

Named = Mapping[str, Sequence[Path]]

# What is left of a photo's suffix in a name such as a.jpg.png.
_INNER_SUFFIX = re.compile(f"(?:{'|'.join(map(re.escape, sorted(PICTURE_SUFFIXES)))})$", re.IGNORECASE)
_CAMERA_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".heic", ".heif", ".hif")


def _exactly(stem: str) -> str:
    """No file name holds a slash, so this spelling fits only the very same stem."""
    return f"/{stem}"


def _without(affix: re.Pattern[str], stem: str) -> str:
    return affix.sub("", stem, count=1).casefold()


@lru_cache(maxsize=1 << 16)
def photo_spellings(stem: str) -> frozenset[str]:
    return frozenset((_exactly(stem), stem.casefold(), _without(IMAGE_AFFIX, stem), _without(MASK_AFFIX, stem)))


def label_spellings(stem: str) -> Iterable[str]:
    """From the most to the least literal. The first that is among a photo's spellings counts."""
    yield _exactly(stem)
    yield stem.casefold()
    yield (bare := _without(_INNER_SUFFIX, stem))
    yield (bare := _without(MASK_AFFIX, bare))
    yield _without(_INNER_SUFFIX, bare)


def photos_and_masks(files: Named) -> tuple[Named, Named]:
    """Tell them apart where they lie side by side: a.jpg with a_mask.png or a.jpg.png, or else with a.png."""
    masks = {stem: paths for stem, paths in files.items() if MASK_AFFIX.search(stem) or _INNER_SUFFIX.search(stem)}
    photos = {stem: paths for stem, paths in files.items() if stem not in masks}
    if not masks:
        for stem, paths in files.items():
            lossless = [path for path in paths if path.suffix.lower() == ".png"]
            lossless = lossless or [path for path in paths if path.suffix.lower() not in _CAMERA_SUFFIXES]
            if 0 < len(lossless) < len(paths):
                photos[stem], masks[stem] = [path for path in paths if path not in lossless], lossless
    spellings = {spelling for stem in photos for spelling in photo_spellings(stem)}
    fitting = sum(not spellings.isdisjoint(label_spellings(stem)) for stem in masks)
    # One stray crab_mask.jpg does not make a folder of photos a labelled one.
    is_labelled = fitting == len(masks) > 0 or 2 * fitting >= len(photos) > 0
    return (photos, masks) if is_labelled else (files, {})


def doubled_names(groups: Iterable[Sequence[Path]]) -> list[UserError]:
    doubled = [" and ".join(map(str, paths)) for paths in groups if len(paths) > 1]
    if not doubled:
        return []
    problem = f"{len(doubled)} names have more than one file, the first being {doubled[0]}"
    return [UserError(problem, "Keep one file for each name.", doubled)]
