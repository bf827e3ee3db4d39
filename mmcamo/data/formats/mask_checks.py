"""Reasons to doubt how masks are read. They never change a reading: the run stops, and the user names the values."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mmcamo.data.formats.mask_facts import CUT_AT_128, Kind, MaskFacts
from mmcamo.data.formats.mask_files import CLEAR, NOISE
from mmcamo.data.formats.mask_values import NamedValues

LOW_REGIONS = "solid regions of 128 or less beside brighter ones, which may be object, background or void"
_VOC_VOID = 0xE0E0C0
_NAME_THEM = "Say which is which with --object, --background and --ignore, or with those keys in mmcamo.toml."
_DARK_OR_LIGHT = "Say `--object-is dark` or `--object-is light`, or name the values with --object and --background."


class Doubt(NamedTuple):
    masks: Sequence[MaskFacts]  # none, if the check passes
    reason: str  # what they have
    remedy: str = _NAME_THEM


def doubt_about(mask: MaskFacts) -> str | None:
    """What one mask has that speaks against its kind."""
    levels, brightest = mask.levels, max(level.grey for level in mask.levels)
    painted = {level.value for level in mask.painted if level.solid} - {CLEAR}
    if levels[0].value < 0:
        return "values that are negative or not numbers"
    if 0 in painted and len(painted) > 1:
        return "both transparent and black regions beside other colours"
    if mask.kind == Kind.COLOURS and any(level.value == _VOC_VOID for level in levels):
        return "#e0e0c0, the colour in which PASCAL VOC marks void"
    if mask.kind == Kind.IDS_AND_VOID:
        ids = [level for level in levels[:-1] if level.value]
        if not any(level.solid for level in ids) and 20 * sum(level.share for level in ids) < levels[-1].share:
            return "a few stray pixels of small values beside 255, which may be the object or void"
    elif mask.kind == Kind.SOFT_COLOURS:
        if any(NOISE < level.grey < 0.6 * brightest for level in levels):
            return "dark and bright colours with soft edges"
    elif mask.soft and mask.storage in ("colours", "palette"):
        return "colours with soft edges, but not on black"
    elif brightest <= 128:
        if mask.soft and mask.storage != "fractions":
            return "soft edges or JPEG's noise and no value above 128; small ids survive only as PNG"
    elif mask.kind == Kind.GREY_LEVELS:
        lowest, highest = (NOISE, 130) if mask.soft else (-1, 128)
        if any(level.solid and lowest < level.grey <= highest for level in levels[1:]):
            return LOW_REGIONS
    return None


def has_background(mask: MaskFacts) -> bool:
    """Or needs none: a mask that is all 1 or all white is a close-up."""
    if mask.kind in CUT_AT_128:
        darkest = min(level.grey for level in mask.levels)
        return darkest <= NOISE or (darkest > 200 and mask.storage != "colours")
    return mask.levels[0].value == 0 or [level.value for level in mask.levels] in ([1], [mask.white])


def doubts_about_kinds(masks: Sequence[MaskFacts], benchmark: bool) -> Iterator[Doubt]:
    by_reason = defaultdict(list)
    for mask in masks:
        if reason := doubt_about(mask):
            by_reason[reason].append(mask)
    # A benchmark's own protocol cuts every mask at 128, its few odd ones included.
    if benchmark and 20 * len(by_reason[LOW_REGIONS]) < len(masks):
        del by_reason[LOW_REGIONS]
    yield from (Doubt(doubtful, reason) for reason, doubtful in by_reason.items())

    numbered = [mask for mask in masks if mask.storage in ("grey", "palette") and mask.kind != Kind.EMPTY]
    if any(mask.kind == Kind.IDS_AND_VOID for mask in masks):
        white = [mask for mask in numbered if mask.kind != Kind.IDS_AND_VOID and mask.levels[-1].value == mask.white]
        yield Doubt(white, "white as their object, while in others it is void beside ids")
    if any(mask.soft for mask in masks):
        faint = [mask for mask in numbered if mask.storage == "grey" and mask.levels[-1].value <= 128]
        remedy = "Save them all in one form, or name the object's values, as in --object 1 255."
        yield Doubt(faint, "no value above 128, among soft or JPEG masks that run to 255", remedy)

    # Any other mask without background is a close-up only if the rest show its values as objects.
    objects = {level.value for mask in masks if mask.levels[0].value == 0 for level in mask.levels}
    unexplained = [
        mask
        for mask in masks
        if not has_background(mask)
        and (mask.kind in CUT_AT_128 or not objects.issuperset(level.value for level in mask.levels))
    ]
    yield Doubt(unexplained, "a background that is not 0 or black", _DARK_OR_LIGHT)


def doubts_about_borders(masks: Sequence[MaskFacts]) -> Iterator[Doubt]:
    """Inverted masks: an object seldom surrounds its background. Masks that are stored alike are judged together."""
    groups = defaultdict(list)
    for mask in masks:
        if len(mask.levels) > 1:
            groups[mask.storage, mask.kind, mask.white].append(mask)
    empty = sum(mask.kind == Kind.EMPTY for mask in masks)
    for group in groups.values():
        light = [mask for mask in group if mask.object_at_border > 0.75]
        nearly_all = len(light) >= 0.8 * (len(group) + empty)
        too_many = len(light) >= max(2, len(group) / 4) and any(mask.object_at_border > 0.99 for mask in light)
        if nearly_all or too_many:
            yield Doubt(light, "light or opaque borders, so the object may be the other part", _DARK_OR_LIGHT)


def doubts_about_names(masks: Sequence[MaskFacts], named: NamedValues) -> Iterator[Doubt]:
    labelled = [(mask, named.labels_in(mask)) for mask in masks]
    yield Doubt([mask for mask, labels in labelled if None in labels], "values that none of the options names")
    for label, name in ((1, "object"), (0, "background")):
        if all(labels and label not in labels for _, labels in labelled):
            yield Doubt(
                [mask for mask in masks if len(mask.levels) > 1], f"no {name} when read with {named.description}"
            )
