"""Match the classes of results with those of the truth: by name, in any letter case."""

from collections.abc import Collection
from typing import NamedTuple

from mmcamo.data.sets import class_key
from mmcamo.support.errors import UserError, first_few

# What datasets and models call their only class when they tell no kinds apart.
_NAMELESS = ("object", "foreground")


class ClassMatch(NamedTuple):
    names: dict[str, str]  # the truth's name for each class of the results; one that the truth lacks keeps its own
    one_class: bool  # whether the truth's classes, too, are all scored as its first
    notes: list[str]


def match_classes(
    predicted: Collection[str], true: Collection[str], set_name: str, one_class: bool = False
) -> ClassMatch:
    """Stops if no name matches, unless `one_class` is asked for or one side names no kind of object."""
    true_names = {class_key(name): name for name in true}
    shared = {name: true_names[class_key(name)] for name in predicted if class_key(name) in true_names}
    if one_class or not true or (not shared and (_is_nameless(predicted) or _is_nameless(true))):
        notes = [f"on {set_name}, {first_few([*dict.fromkeys([*predicted, *true])])} are scored as one class"]
        return ClassMatch(dict.fromkeys(predicted, next(iter(true), "object")), True, notes)
    if not shared:
        raise UserError(
            f"the results have the classes {first_few([*predicted])}, but {set_name} has {first_few([*true])}",
            "Classes match by name: rename them, or score all as one with `mmcamo evaluate --one-class`.",
        )
    notes = []
    if unknown := [name for name in predicted if name not in shared]:
        notes.append(f"{set_name} has no class {first_few(unknown)}, so those results do not count")
    if missing := [name for name in true if name not in shared.values()]:
        notes.append(f"the results know no class {first_few(missing)} of {set_name}, so those count as missed")
    return ClassMatch({name: shared.get(name, name) for name in predicted}, False, notes)


def _is_nameless(names: Collection[str]) -> bool:
    return len(names) == 1 and class_key(next(iter(names))) in _NAMELESS
