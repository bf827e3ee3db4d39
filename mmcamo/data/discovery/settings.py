"""`mmcamo.toml`, in which a dataset says once what the options would say to every command."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import tomli

from mmcamo.data.discovery.inventory import Tree
from mmcamo.data.discovery.naming import Draft
from mmcamo.data.discovery.places import named_trees
from mmcamo.data.listing import absolute
from mmcamo.data.options import OPTION_NAMES, PATH_OPTIONS, DatasetOptions
from mmcamo.data.sets import ImageSet, Split
from mmcamo.support.errors import UserError, first_few

FILE_NAME = "mmcamo.toml"
_FOR_ALL_SETS = ("non_camouflaged", "split_lists", "negatives", "val_share", "val_seed")
_SPLITS: dict[str, Split | None] = {"train": "train", "val": "val", "test": "test", "none": None}


class Setting(NamedTuple):
    """The keys at the top of a file, or those of one table."""

    file: Path
    name: str | None  # of the table: a set's name, or a folder below the file
    options: DatasetOptions
    split: str | None = None
    needed: bool = True  # whether a table that fits no set is a mistake

    @property
    def names_places(self) -> bool:
        return bool(self.options.images or self.options.labels)

    def is_top_of(self, root: Path) -> bool:
        return self.name is None and self.file.parent == root

    def trees(self, root: Path) -> list[Tree]:
        """The places that it names, as if they lay in a folder of its own. Those of the root's top are options."""
        if self.is_top_of(root):
            return []
        prefix = (*self.file.parent.relative_to(root).parts, *filter(None, [self.name]))
        return [tree._replace(prefix=prefix + tree.prefix) for tree in named_trees(self.file.parent, self.options)]

    def concerns(self, images: ImageSet, root: Path) -> bool:
        if self.is_top_of(root):
            return True
        home, source = absolute(self.file.parent), absolute(images.source)
        own = [source, *(absolute(sample.image) for sample in images.samples[:1] if sample.image)]
        if self.options.labels:
            return any(source.is_relative_to(absolute(Path(each))) for each in self.options.labels)
        if self.name and self.name.casefold() == images.name.casefold() and source.is_relative_to(home):
            return True
        folders = [absolute(Path(each)) for each in self.options.images] or [home / (self.name or "")]
        return any(path.is_relative_to(folder) for path in own for folder in folders)

    def applied_to(self, draft: Draft) -> Draft:
        said = [*self.options.given(), *([f'split = "{self.split}"'] if self.split else [])]
        evidence = (*draft.images.evidence, *([f"{self.file} gives {', '.join(said)}"] if said else []))
        images = replace(draft.images, options=self.options.over(draft.images.options), evidence=evidence)
        if self.name and self.names_places:
            images, draft = replace(images, name=self.name), draft._replace(stem=self.name)
        if self.split:
            return draft._replace(images=replace(images, split=_SPLITS[self.split]), doubt=None, trainval=False)
        return draft._replace(images=images)


def settings_among(files: Iterable[Path], root: Path, options: DatasetOptions) -> list[Setting]:
    """From the outermost file inwards. If the options name the places, no table does."""
    paths = sorted((path for path in files if path.name == FILE_NAME), key=lambda path: (len(path.parts), path))
    settings = [setting for path in paths for setting in read_settings(path)]
    if {"images", "labels"}.isdisjoint(options.given()):
        return settings
    return [each._replace(needed=False) for each in settings if each.is_top_of(root) or not each.names_places]


def with_settings(
    drafts: Sequence[Draft], settings: Sequence[Setting], root: Path
) -> tuple[list[Draft], list[UserError]]:
    """The sets as the settings leave them, and a problem for each table that fits none."""
    drafts, problems = list(drafts), []
    for setting in settings:
        concerned = [index for index, draft in enumerate(drafts) if setting.concerns(draft.images, root)]
        for index in concerned:
            drafts[index] = setting.applied_to(drafts[index])
        if setting.name and setting.needed and not concerned:
            names = first_few([draft.images.name for draft in drafts], 10) or "none"
            problem = f"[{setting.name}] in {setting.file} fits no set; the sets are: {names}"
            problems.append(UserError(problem, "Name the table after a set, or after its folder."))
    return drafts, problems


def read_settings(path: Path) -> list[Setting]:
    """The top of the file first, and then each table."""
    try:
        content = tomli.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise UserError(f"cannot read {path}: {error}", "docs/data.md shows such a file.") from None
    tables = {name: table for name, table in content.items() if isinstance(table, dict)}
    top = {key: value for key, value in content.items() if key not in tables}
    return [_setting(path, None, top), *(_setting(path, name, table) for name, table in tables.items())]


def _setting(path: Path, name: str | None, table: dict[str, Any]) -> Setting:
    keys = {key.replace("-", "_"): value for key, value in table.items()}
    split = keys.pop("split", None)
    if unknown := [key for key in keys if key not in OPTION_NAMES]:
        raise UserError(
            f"{path} has the unknown key {unknown[0]}", f"Its keys are {', '.join(OPTION_NAMES)} and split."
        )
    if name and (misplaced := [key for key in keys if key in _FOR_ALL_SETS]):
        raise UserError(f"{misplaced[0]} in {path} holds for all sets", f"Move it from [{name}] to the top.")
    if split is not None and str(split) not in _SPLITS:
        raise UserError(f"{path} has the split {split!r}", 'Give "train", "val", "test" or "none".')
    try:
        options = DatasetOptions.from_mapping(keys)
    except UserError as error:
        raise UserError(f"in {path}, {error.problem}", error.remedy) from None
    places: dict[str, Any] = {
        key: tuple(str(path.parent / each.replace("\\", "/")) for each in getattr(options, key)) for key in PATH_OPTIONS
    }
    return Setting(path, name, replace(options, **places), split)
