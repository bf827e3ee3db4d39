"""`mmcamo.toml`, in which a dataset says once what the options would say to every command."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import tomli

from mmcamo.data.discovery.naming import Draft
from mmcamo.data.listing import absolute
from mmcamo.data.options import OPTION_NAMES, PATH_OPTIONS, DatasetOptions
from mmcamo.data.sets import ImageSet, Split
from mmcamo.support.errors import UserError

FILE_NAME = "mmcamo.toml"
_FOR_ALL_SETS = ("non_camouflaged", "split_lists", "negatives", "val_share", "val_seed")
_SPLITS: dict[str, Split | None] = {"train": "train", "val": "val", "test": "test", "none": None}


class Setting(NamedTuple):
    """The keys at the top of a file, or those of one table."""

    file: Path
    name: str | None  # of the table: a set's name, or a folder below the file
    options: DatasetOptions
    split: str | None = None

    @property
    def places(self) -> list[Path]:
        return [Path(path) for path in (*self.options.images, *self.options.labels)]

    def concerns(self, images: ImageSet) -> bool:
        source, home = absolute(images.source), absolute(self.file.parent)
        if self.name is None:
            return source.is_relative_to(home)
        named = self.name.casefold() == images.name.casefold() and source.is_relative_to(home)
        photos = [absolute(sample.image) for sample in images.samples[:1] if sample.image]
        return named or any(path.is_relative_to(home / self.name) for path in (source, *photos))

    def applied_to(self, draft: Draft) -> Draft:
        images = replace(draft.images, options=self.options.over(draft.images.options))
        if keys := list(self.options.given()):
            images = replace(images, evidence=(*images.evidence, f"{', '.join(keys)} from {self.file}"))
        if not self.split:
            return draft._replace(images=images)
        evidence = (*images.evidence, f'but split = "{self.split}" in {self.file}')
        return Draft(replace(images, split=_SPLITS[self.split], evidence=evidence), draft.parts, draft.stem)


def settings_among(files: Iterable[Path]) -> list[Setting]:
    """From the outermost file inwards. A file speaks for its own folder and those below it."""
    paths = sorted((path for path in files if path.name == FILE_NAME), key=lambda path: (len(path.parts), path))
    return [setting for path in paths for setting in read_settings(path)]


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
