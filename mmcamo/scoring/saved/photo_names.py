"""Tell which photo a saved prediction is for. Its path ends in the photo's name, as the manifest gives it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from mmcamo.data.discovery.file_names import label_spellings, photo_spellings
from mmcamo.data.discovery.words import is_generic
from mmcamo.data.images.photos import plain_name
from mmcamo.data.sets import ImageSet

Parts = tuple[str, ...]


class PhotoNames:
    """The names of the photos of some sets. With `shortened`, also without their first folders, where still unique."""

    def __init__(self, sets: Sequence[ImageSet], shortened: bool = False) -> None:
        # By the folders and a spelling of the stem: for each set's position, its photos.
        self._photos: dict[tuple[Parts, str], dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
        for number, images in enumerate(sets):
            for sample in images.samples:
                *folders, stem = sample.name.split("/")
                for start in range(len(folders) + 1 if shortened else 1):
                    for spelling in photo_spellings(stem):
                        self._photos[_folded(folders[start:]), spelling][number].add(sample.name)

    def endings(self, path: PurePath) -> Iterator[tuple[Parts, dict[int, str]]]:
        """From the longest name in which the path ends: the folders before it, and each set's photo of that name."""
        folders, spellings = path.parts[:-1], list(label_spellings(plain_name(path.stem)))
        for start in range(len(folders) + 1):
            # Maps may lie as their photos do: fox/Imgs/1.png is for the photo fox/1.
            own = [*folders[start : start + 1], *(part for part in folders[start + 1 :] if not is_generic(part))]
            photos: dict[int, set[str]] = {}
            for ending in (_folded(folders[start:]), _folded(own)):
                for spelling in spellings:
                    photos = {**self._photos.get((ending, spelling), {}), **photos}
            if single := {number: min(names) for number, names in photos.items() if len(names) == 1}:
                yield folders[:start], single


def _folded(folders: Sequence[str]) -> Parts:
    return tuple(plain_name(folder).casefold() for folder in folders)
