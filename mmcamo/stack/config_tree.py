"""Find parts in a config, a tree of dicts and lists. This can go when mmengine can search one."""

from collections.abc import Iterator
from typing import Any


def nodes(tree: Any) -> Iterator[dict[str, Any]]:
    """Every dict in a Config, or in any nest of dicts and lists. Parents come before their children."""
    if not isinstance(tree, dict):
        tree = getattr(tree, "_cfg_dict", tree)  # a Config wraps its dict
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    if isinstance(tree, list | tuple):
        for item in tree:
            yield from nodes(item)


def unscoped_type(node: dict[str, Any]) -> str:
    """A node's type without its library: "FPN" for "mmdet.FPN"."""
    return str(node.get("type")).rpartition(".")[2]


def nodes_of_type(tree: Any, *types: str) -> list[dict[str, Any]]:
    return [node for node in nodes(tree) if unscoped_type(node) in types]


def set_test_size(base: Any, size: int) -> None:
    """For use in a config, as `set_test_size(_base_, 448)`: the size at which it validates, tests and predicts.

    mmengine copies the test pipeline into each place that uses it, so there are four resize steps to change.
    """
    places = [base.get(key) for key in ("test_pipeline", "tta_pipeline", "val_dataloader", "test_dataloader")]
    for step in nodes_of_type(places, "ResizePhoto", "FitPhoto"):
        step["size"] = size
