"""Decide what the values of a set's masks mean.

Each file must fit one form on its own evidence, and the forms of a set must agree. Anything else is a question for
the user, who answers it by naming values.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from mmcamo.data.formats import mask_memory
from mmcamo.data.formats.mask_facts import NOISE, Level, MaskFacts, flat_regions, number_and_colour
from mmcamo.data.formats.mask_files import CLEAR, SMALL_ID, WHITE, MaskFile, strength
from mmcamo.data.formats.mask_values import Values, parse_values
from mmcamo.data.options import DatasetOptions
from mmcamo.support.errors import UserError, counted, first_few

IGNORE = 255
_VOC_VOID = 0xE0E0C0
_NAME_THEM = "Say which is which with --object, --background and --ignore, or with those keys in mmcamo.toml."


@dataclass(frozen=True)
class MaskForm:
    """How to read one file."""

    rule: Literal["not 0", "above half", "named"] = "not 0"
    description: str = "0 and 255"
    void: bool = False  # white takes no loss
    dark_object: bool = False
    object: Values = Values()  # noqa: RUF009
    background: Values = Values()  # noqa: RUF009
    ignore: Values = Values()  # noqa: RUF009

    def label_of(self, number: int | None, colour: int | None, soft: bool) -> int | None:
        """Under the rule "named": 0, 1 or IGNORE, or None for a value that the user's word leaves open."""
        for values, label in ((self.ignore, IGNORE), (self.background, 0), (self.object, 1)):
            if values.holds(number, colour, soft):
                return label
        if self.object.named:
            return None if self.background.named else 0
        return 1

    @property
    def names_colours(self) -> bool:
        return bool(self.object.colours or self.background.colours or self.ignore.colours)


class _Unclear(Exception):
    """Why some masks fit no form, as the end of a sentence about them."""

    def __init__(self, reason: str, masks: Sequence[MaskFacts], remedy: str = _NAME_THEM) -> None:
        self.reason, self.masks, self.remedy = reason, masks, remedy


def decide_forms(
    masks: Sequence[MaskFacts], options: DatasetOptions, where: Path, instances: bool = False, benchmark: bool = False
) -> tuple[list[MaskForm], list[str]]:
    """A form for each mask, and notes. With `instances`, every value but the background's is an object."""
    notes: list[str] = []
    with _asking_the_user(len(masks), where):
        _require_masks(masks)
        if options.object or options.background or options.ignore:
            return _named_forms(masks, options, notes), notes
        if options.object_is and (form := _lighter_or_darker(masks, options.object_is)):
            return [form] * len(masks), notes
        forms = _recognised_forms(masks, instances, benchmark, dark_object=options.object_is == "dark")
        if options.object_is is None:
            _require_background_at_border(masks, forms, notes)
        return forms, notes


def form_alone(mask: MaskFacts) -> MaskForm:
    """The form of a file that is judged without its set, and so not by its border."""
    if len(mask.levels) == 1 and not mask.soft:
        return MaskForm()
    with _asking_the_user(1, mask.path.parent):
        _require_masks([mask])
        return _recognised_forms([mask], instances=False, benchmark=False, dark_object=False)[0]


@contextmanager
def _asking_the_user(count: int, where: Path) -> Iterator[None]:
    try:
        yield
    except _Unclear as unclear:
        first = unclear.masks[0]
        problem = (
            f"{len(unclear.masks)} of {count} masks in {where} {unclear.reason}, "
            f"the first being {first.path}{describe_values(first)}"
        )
        raise UserError(problem, unclear.remedy, [str(each.path) for each in unclear.masks]) from None


def describe_values(mask: MaskFacts) -> str:
    if mask.photo_like:
        return ""
    largest = sorted(mask.painted or mask.levels, key=lambda level: -level.share)
    shown = [f"{level} ({level.share:.1%} of the pixels, {level.border:.0%} of the border)" for level in largest]
    return f"\nIt holds {'soft edges around ' if mask.soft else ''}{first_few(shown, 6)}."


def _stop_for(masks: Sequence[MaskFacts], reason: str, remedy: str = _NAME_THEM) -> None:
    if masks:
        raise _Unclear(reason, masks, remedy)


def _require_masks(masks: Sequence[MaskFacts]) -> None:
    photos = [mask for mask in masks if mask.photo_like]
    _stop_for(photos, "look like photos and not like masks", "Name the folder of masks, with --labels if need be.")
    paged = [mask for mask in masks if mask.pages > 1]
    _stop_for(paged, "have several pages or frames", "Save each photo and its mask as files of their own.")


def _is_blank(mask: MaskFacts) -> bool:
    return not mask.soft and [level.value for level in mask.levels] == [0]


def _ids_beside_white(mask: MaskFacts) -> list[Level]:
    values = [level.value for level in mask.levels]
    if mask.soft or mask.storage not in ("grey", "palette") or values[-1] != mask.white:
        return []
    ids = [level for level in mask.levels[:-1] if level.value]
    return ids if mask.storage == "palette" or all(level.value <= SMALL_ID for level in ids) else []


def _recognised_forms(
    masks: Sequence[MaskFacts], instances: bool, benchmark: bool, dark_object: bool
) -> list[MaskForm]:
    # A few stray pixels in masks of 0 and 255 are not ids.
    void = any(
        any(level.solid for level in ids) or 20 * sum(level.share for level in ids) >= mask.levels[-1].share
        for mask in masks
        if (ids := _ids_beside_white(mask))
    )
    forms, unclear = [], defaultdict(list)
    for mask in masks:
        form = _form_of(mask, void, instances, dark_object)
        if isinstance(form, str):
            unclear[form].append(mask)
            form = MaskForm("above half", "grey levels, object above 128")
        forms.append(replace(form, dark_object=dark_object and mask.storage != "alpha"))
    # A benchmark's own protocol cuts every mask at 128, its few odd ones included.
    if benchmark and 20 * len(unclear[_LOW_REGIONS]) < len(masks):
        del unclear[_LOW_REGIONS]
    for reason, odd in unclear.items():
        _stop_for(odd, reason, _REMEDIES.get(reason, _NAME_THEM))
    _require_agreement(masks, forms, dark_object)
    return forms


_LOW_REGIONS = "have solid regions of 128 or less beside brighter ones, which may be object, background or void"
_FAINT = "are JPEG files or have soft edges, but have no value above 128"
_REMEDIES = {_FAINT: "Compression and smoothing destroy small ids: export the masks again as PNG, or pass --object."}


def _form_of(mask: MaskFacts, void: bool, instances: bool, dark_object: bool) -> MaskForm | str:
    """The form that a file shows, or else what is unclear about it. `void` says that white is void in its set."""
    values = [level.value for level in mask.levels]
    if _is_blank(mask):
        return MaskForm(description="")
    if values[0] < 0:
        return "hold values that are negative or not numbers"
    if mask.storage == "alpha":
        painted = {level.colour for level in mask.painted if level.solid} - {CLEAR}
        if 0 in painted and len(painted) > 1:
            return "have both transparent and black regions beside other colours"
    if mask.storage == "colours" and not mask.soft:
        if _VOC_VOID in values:
            return "hold #e0e0c0, the colour in which PASCAL VOC marks void"
        return MaskForm(description="colours on white" if dark_object else "colours on black")
    if mask.storage == "colours":
        brightness = [max(value >> 16, value >> 8 & 255, value & 255) for value in values]
        if min(brightness) > NOISE or dark_object:
            return "have colours with soft edges, but not on black"
        if any(NOISE < each < 0.6 * max(brightness) for each in brightness):
            return "have dark and bright colours with soft edges"
        return MaskForm("above half", "soft colours on black")

    if void and not mask.soft and mask.storage != "alpha" and values[-1] == mask.white:
        if _ids_beside_white(mask):
            return MaskForm(description="ids, with 255 ignored", void=True)
        return f"have {mask.white} as their object, while in others it is void beside ids"
    name = "cut-outs" if mask.storage == "alpha" else ""
    if mask.storage == "palette":
        return MaskForm(description="ids")
    if not mask.soft and values in ([0, values[-1]], [values[-1]]):
        return MaskForm(description=name or (f"0 and {values[-1]}" if mask.peak > 128 else "ids"))
    if not mask.soft and (mask.peak <= 128 or instances):
        return MaskForm(description=name or "ids")
    if mask.peak <= 128:
        return _FAINT
    step = mask.white // 255
    noise, half = (NOISE * step, 130 * step) if mask.soft else (0, 128 * step)
    low = [level for level in mask.levels[1:] if level.solid and noise < level.value <= half]
    if low and not dark_object:
        return _LOW_REGIONS
    return MaskForm("above half", name or ("soft, object above 128" if mask.soft else "grey levels, object above 128"))


def _require_agreement(masks: Sequence[MaskFacts], forms: Sequence[MaskForm], dark_object: bool) -> None:
    pairs = [(mask, form) for mask, form in zip(masks, forms, strict=True) if not _is_blank(mask)]
    if any(mask.soft for mask in masks):
        faint = [mask for mask, _ in pairs if mask.storage == "grey" and mask.white == 255 and mask.peak <= 128]
        reason = f"hold 0 and {faint[0].peak} among soft or JPEG masks that run to 255" if faint else ""
        _stop_for(faint, reason, "Save them all in one form, or name the object's values, as in --object 1 255.")
    if dark_object:
        return

    # A mask with no background is a close-up only if others show its values as objects beside their background.
    objects = set()
    for mask, form in pairs:
        if _background_of(mask, form) is not None:
            objects |= {(mask.storage == "colours", _rounded(mask, level)) for level in mask.levels[1:]}
    objects.add((False, 255))
    no_background = [
        mask
        for mask, form in pairs
        if _background_of(mask, form) is None
        and not all((mask.storage == "colours", _rounded(mask, level)) in objects for level in mask.levels)
    ]
    two_values = " Of two values, `--object-is dark` or `--object-is light` chooses one."
    _stop_for(no_background, "have a background that is not 0 or black", _NAME_THEM + two_values)
    floors = [(floor, mask) for mask, form in pairs if (floor := _background_of(mask, form)) is not None]
    lowest = min((floor for floor, _ in floors), default=0)
    _stop_for([mask for floor, mask in floors if floor > lowest + NOISE], "have another background than the rest")


def _rounded(mask: MaskFacts, level: Level) -> int:
    if mask.storage != "colours" and level.value > 0.8 * mask.white:
        return 255
    return level.value


def _background_of(mask: MaskFacts, form: MaskForm) -> int | None:
    """The grey level of a mask's background, or None if no pixel reads as background."""
    lowest = mask.levels[0].value
    if form.rule == "not 0":
        return 0 if lowest == 0 else None
    if mask.storage == "colours":
        return 0
    return lowest * 255 // mask.white if lowest * 255 // mask.white <= 128 else None


def _require_background_at_border(masks: Sequence[MaskFacts], forms: Sequence[MaskForm], notes: list[str]) -> None:
    """Objects seldom surround their background. Masks that are stored alike are judged together."""
    groups = defaultdict(list)
    for mask, form in zip(masks, forms, strict=True):
        if _is_blank(mask) or len(mask.levels) > 1:  # one that is all object says nothing
            groups[mask.storage, mask.soft, mask.white, form.description].append((mask, _object_at_border(mask, form)))
    blank = sum(map(_is_blank, masks))
    surrounded = []
    for group in groups.values():
        light = [mask for mask, share in group if share > 0.75]
        enclosed = [mask for mask, share in group if share > 0.99]
        # Either nearly all are inverted, or so many that they cannot all be close-ups.
        many = bool(enclosed) and len(light) >= max(2, len(group) / 4)
        if many or len(light) >= 0.8 * (len(group) + blank):
            raise _Unclear(
                "are light or opaque along their borders, so the object may be the other part",
                light,
                "Say which it is, with `--object-is dark` or `--object-is light`, or name its values with --object.",
            )
        surrounded += enclosed
    if surrounded:
        names = first_few([mask.path for mask in surrounded])
        notes.append(f"in {counted(len(surrounded), 'mask')} the object fills the whole border: {names}")


def _object_at_border(mask: MaskFacts, form: MaskForm) -> float:
    if form.rule == "above half":
        return mask.border_above_half
    return sum(level.border for level in mask.levels if level.value and not (form.void and level.value == mask.white))


def _lighter_or_darker(masks: Sequence[MaskFacts], object_is: str) -> MaskForm | None:
    """Where a whole set has two values, the user's word chooses one of them."""
    found = {(level.number, level.colour) for mask in masks for level in mask.levels}
    if len(found) != 2 or any(mask.soft or mask.storage == "alpha" for mask in masks):
        return None
    if all(mask.storage == "colours" for mask in masks):
        colours = sorted((colour or 0 for _, colour in found), key=lambda code: sum(code.to_bytes(3, "big")))
        chosen = Values(colours=(colours[object_is == "light"],))
    elif all(mask.storage == "grey" for mask in masks):
        number = sorted(number or 0 for number, _ in found)[object_is == "light"]
        chosen = Values(numbers=((number, number),))
    else:
        return None
    return MaskForm("named", f"two values, {object_is} object", object=chosen)


def _levels_to_name(mask: MaskFacts, form: MaskForm) -> Sequence[Level]:
    """Colours that the user names are those painted on a transparent mask; numbers are its opacity."""
    return mask.painted if mask.painted and form.names_colours else mask.levels


def _named_forms(masks: Sequence[MaskFacts], options: DatasetOptions, notes: list[str]) -> list[MaskForm]:
    found = {level._replace(share=0, border=0) for mask in masks for level in mask.levels}
    words = {key: getattr(options, key) for key in ("object", "background", "ignore") if getattr(options, key)}
    description = "; ".join(f"{key} {' '.join(values)}" for key, values in words.items())
    values = {key: parse_values(each, found) for key, each in words.items()}
    if list(words) == ["ignore"]:
        values["background"] = Values(((0, 0),), (CLEAR,) if values["ignore"].colours else ())
    form = MaskForm("named", description, False, False, **values)

    labelled = [
        (mask, {form.label_of(level.number, level.colour, mask.soft) for level in _levels_to_name(mask, form)})
        for mask in masks
        if not (mask.storage == "alpha" and form.names_colours and not mask.painted)
    ]
    _stop_for([mask for mask, labels in labelled if None in labels], "hold values that none of the options names")
    filled = [mask for mask, _ in labelled if len(mask.levels) > 1]
    if len(labelled) == len(masks):
        for label, name in ((1, "object"), (0, "background")):
            if not any(label in labels for _, labels in labelled):
                _stop_for(filled, f"have no {name} when read with {description}")
    if empty := [mask.path for mask, labels in labelled if 1 not in labels and len(mask.levels) > 1]:
        notes.append(f"with {description}, {counted(len(empty), 'mask')} with other values count as empty")
    return [form] * len(masks)


def read_mask(path: Path, form: MaskForm) -> np.ndarray:
    return object_labels(mask_memory.masks.load(path), form)


def read_instance_ids(path: Path, form: MaskForm) -> np.ndarray:
    return instance_ids(mask_memory.masks.load(path), form)


def object_labels(mask: MaskFile, form: MaskForm) -> np.ndarray:
    """Bytes: 0 for background, 1 for object, 255 for pixels to ignore."""
    if form.rule == "named":
        return _named_labels(mask, form)
    if form.dark_object and mask.storage == "colours":
        return (mask.values != WHITE).view(np.uint8)
    found = mask.values != 0 if form.rule == "not 0" else strength(mask) > 128
    if form.dark_object:
        found = ~found if form.rule == "above half" or mask.values.max() < 255 else mask.values != mask.white
    labels = found.view(np.uint8)
    if form.void:
        labels[mask.values == mask.white] = IGNORE
    return labels


def _named_labels(mask: MaskFile, form: MaskForm) -> np.ndarray:
    storage, soft = mask.storage, mask.soft
    if storage == "alpha" and form.names_colours and mask.colours is not None:
        storage, soft = "colours", False
        present, positions = np.unique(mask.colours, return_inverse=True)
        values = present.tolist()
    elif soft:
        values, positions, _ = flat_regions(mask)
    elif mask.values.dtype == np.uint8:
        values, positions = list(range(256)), mask.values
    else:
        present, positions = np.unique(mask.values, return_inverse=True)
        values = present.tolist()
    table = [form.label_of(*number_and_colour(value, storage, mask.colours), soft) or 0 for value in values]
    return np.array(table, np.uint8)[positions].reshape(mask.values.shape)


def instance_ids(mask: MaskFile, form: MaskForm) -> np.ndarray:
    """A different number for each instance, and 0 for the rest."""
    found = object_labels(mask, form) == 1
    if mask.storage == "alpha":
        return found.view(np.uint8)
    return np.where(found, mask.values.astype(np.int32) - min(0, int(mask.values.min())) + 1, 0)


def tells_instances(mask: MaskFacts, form: MaskForm) -> bool:
    """Whether a mask has several objects' values, and not merely a fringe around one."""
    if mask.soft or mask.storage == "alpha":
        return False
    if form.rule == "named":
        return sum(form.label_of(level.number, level.colour, False) == 1 for level in mask.levels) > 1
    background = (mask.white, WHITE) if form.dark_object else (0, mask.white) if form.void else (0,)
    objects = [level for level in mask.levels if level.value not in background]
    if mask.storage == "grey" and mask.peak > 128 and not form.void:
        objects = [level for level in objects if level.solid]
    return len(objects) > 1
