"""Where to search: under the root, or in the places that --images and --labels name."""

import re
from pathlib import Path

from mmcamo.data.discovery import words
from mmcamo.data.discovery.inventory import Tree
from mmcamo.data.listing import absolute, common_start
from mmcamo.data.options import DatasetOptions
from mmcamo.support.errors import UserError


def starting_point(root: Path, options: DatasetOptions) -> tuple[Path, DatasetOptions]:
    """The root as a folder. A COCO file in its place stands for --labels, and a data.yaml for --split-lists."""
    if not root.exists() and not (options.images or options.labels):
        remedy = "Name its folder with --data; docs/data.md shows the layouts."
        raise UserError(f"there is no dataset at {root}", remedy)
    if root.is_file() and root.suffix.lower() == ".toml":
        return root.parent, options
    if root.is_file() and root.suffix.lower() in (".yaml", ".yml"):
        return root.parent, options.over(DatasetOptions(split_lists=(str(root),)))
    if root.is_file():
        beside = [words.role_of(path.name) for path in root.parent.iterdir() if path.is_dir()]
        in_annotations = words.role_of(root.parent.name) == "masks" and "images" not in beside
        folder = root.parent.parent if in_annotations else root.parent
        return folder, options.over(DatasetOptions(labels=(str(root),)))
    named = [absolute(Path(path)) for path in (*options.images, *options.labels) if Path(path).exists()]
    if named and not any(path.is_relative_to(absolute(root)) for path in named):
        if options.images and options.labels:  # the root, which may be only the default, has no part in this
            return Path(options.images[0]), options
        if not root.exists():
            return named[0].parent, options
    return root, options


def trees_for(root: Path, options: DatasetOptions) -> list[Tree]:
    """The places that the user named, and the root for whatever they did not name."""
    trees = named_trees(root, options)
    if root.is_dir() and absolute(root) not in (absolute(tree.path) for tree in trees):
        trees.append(Tree(root, photos=not options.images, labels=not options.labels))
    return trees


def named_trees(root: Path, options: DatasetOptions) -> list[Tree]:
    """Each folder stands for one called images or masks."""
    images, labels = ([existing(Path(path), root) for path in paths] for paths in (options.images, options.labels))
    # Several folders are told apart by the parts in which their paths differ, which may name their splits.
    contexts = _differing_parts(images)
    label_contexts = contexts if len(labels) == len(images) else _differing_parts(labels)
    trees = [
        Tree(path, (*context, "images"), labels=not labels or absolute(path) in map(absolute, labels))
        for path, context in zip(images, contexts, strict=True)
    ]
    for path, context in zip(labels, label_contexts, strict=True):
        if path.is_file():
            inside = not images and absolute(path).is_relative_to(absolute(root))
            trees.append(Tree(path, absolute(path).parent.relative_to(absolute(root)).parts if inside else context))
        elif absolute(path) not in map(absolute, images):
            role = "instances" if words.role_of(path.name) == "instance masks" else "masks"
            trees.append(Tree(path, (*context, role), photos=not images))
    return trees


def existing(path: Path, root: Path) -> Path:
    for each in (path, root / path):
        if each.exists():
            return each
    raise UserError(f"there is no folder or file {path}", "Give its path from here, or from the dataset's folder.")


def _differing_parts(paths: list[Path]) -> list[tuple[str, ...]]:
    parts = [absolute(path).with_suffix("").parts if path.is_file() else absolute(path).parts for path in paths]
    shared = len(common_start(parts))
    # On Windows they may differ in their drives, and "D:\\" cannot be part of a name.
    return [tuple(re.sub(r"[:/\\]", "", part) for part in each[shared:]) for each in parts]
