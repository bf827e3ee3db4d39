"""Read splits from the names of folders: `train/images`, `images/val`, `TestDataset/CAMO`."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from mmcamo.data.discovery import words
from mmcamo.data.discovery.inventory import Parts
from mmcamo.data.sets import benchmark_named


class Place(NamedTuple):
    """Where a folder stands in the dataset."""

    parts: Parts  # the folders that make its set
    subfolder: Parts  # those that only sort the set's files


class FolderNames:
    """Reads a name in the light of its siblings: `images/test` is a split beside `images/train`, not beside `reef`."""

    def __init__(self, paths: Iterable[Parts], labelled: Iterable[Parts] = ()) -> None:
        self._children = _children_in(paths)
        self._dividing = {parent: _dividing(names) for parent, names in self._children.items()}
        for parent, names in _children_in(labelled).items():  # siblings without labels have no say against these
            self._dividing[parent] |= _dividing(names)

    def divides(self, parts: Parts, index: int) -> bool:
        """Whether this part of a path is a split or a benchmark."""
        return parts[index] in self._dividing.get(parts[:index], ())

    def place(self, parts: Parts, top: int) -> Place:
        """The first `top` parts lead to the set's folder. Below it, only a split or a benchmark makes another set."""
        below = range(top, len(parts))
        dividing = (parts[index] for index in below if self.divides(parts, index))
        return Place((*parts[:top], *dividing), tuple(parts[at] for at in below if not self.divides(parts, at)))

    def doubt_in(self, parts: Parts) -> str | None:
        """A name such as "train station", if it alone gives the path a split and no sibling is another split."""
        with_split = [index for index, part in enumerate(parts) if words.splits_in(part)]
        if len(with_split) != 1 or not words.may_be_a_phrase(name := parts[with_split[0]]):
            return None
        siblings = self._children.get(parts[: with_split[0]], ())
        others = [each for each in siblings if words.splits_in(each) != words.splits_in(name)]
        return None if any(words.splits_in(each) or benchmark_named(each) for each in others) else name


def _children_in(paths: Iterable[Parts]) -> dict[Parts, set[str]]:
    children = defaultdict(set)
    for parts in paths:
        for index, part in enumerate(parts):
            children[parts[:index]].add(part)
    return children


def _dividing(siblings: set[str]) -> set[str]:
    """Beside other names, a single split or benchmark is only a name too."""
    alike = defaultdict(list)
    for name in filter(words.splits_in, siblings):
        alike[words.own_words(name)].append(name)
    # "train fish" is a split beside "test fish".
    splits = {name for group in alike.values() for name in group if len(group) > 1 or not words.may_be_a_phrase(name)}
    benchmarks = set(filter(words.is_benchmark, siblings))
    if splits | benchmarks == siblings:
        return set(siblings)
    several_splits = len({frozenset(words.splits_in(name)) for name in splits}) > 1
    return (splits if several_splits else set()) | (benchmarks if len(benchmarks) > 1 else set())
