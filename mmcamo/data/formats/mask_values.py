"""The values and colours that a user names with --object, --background and --ignore."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from PIL import ImageColor

from mmcamo.data.formats.mask_facts import Level, MaskFacts
from mmcamo.data.formats.mask_files import CLEAR, NOISE
from mmcamo.data.options import DatasetOptions
from mmcamo.support.errors import UserError

IGNORE = 255  # the label of pixels that take no loss


class Values(NamedTuple):
    numbers: tuple[tuple[int, int], ...] = ()  # ranges, with both ends included
    colours: tuple[int, ...] = ()

    def holds(self, level: Level, soft: bool) -> bool:
        """In a soft mask a value may be a little off. But noise near 0 is 0, so that it never passes for an id."""
        slack = NOISE // 2 if soft else 0
        is_grey_colour = not level.is_number and level.value == (level.value & 255) * 0x010101
        if level.is_number or is_grey_colour:
            number = level.value & 255 if is_grey_colour else level.value
            number, reach = (0, 0) if soft and number <= NOISE else (number, slack)
            if any(low - reach <= number <= high + reach for low, high in self.numbers):
                return True
        return level.colour is not None and any(_distance(level.colour, named) <= slack for named in self.colours)


class NamedValues(NamedTuple):
    description: str
    object: Values
    background: Values
    ignore: Values

    @property
    def has_colours(self) -> bool:
        return bool(self.object.colours or self.background.colours or self.ignore.colours)

    def label_of(self, level: Level, soft: bool) -> int | None:
        """0, 1 or IGNORE, or None for a value that the options leave open."""
        for values, label in ((self.ignore, IGNORE), (self.background, 0), (self.object, 1)):
            if values.holds(level, soft):
                return label
        if self.object == Values():
            return 1
        return 0 if self.background == Values() else None

    def labels_in(self, mask: MaskFacts) -> set[int | None]:
        # Colours that the user names are those painted on a transparent mask; numbers are its opacity.
        if mask.storage == "alpha" and self.has_colours:
            return {self.label_of(level, soft=False) for level in mask.painted}
        return {self.label_of(level, mask.soft) for level in mask.levels}


def named_by_brightness(object_is: str, masks: Sequence[MaskFacts]) -> NamedValues | None:
    """For --object-is: the background is the set's lightest value or, of just two values, the darker one."""
    are_numbers = all(mask.storage in ("grey", "fractions") for mask in masks)
    values = {level.value if are_numbers else level.colour or 0 for mask in masks for level in mask.levels}
    is_usual = object_is == "light" and (len(values) > 2 or any(mask.soft for mask in masks))
    if is_usual or len(values) < 2 or any(mask.storage == "alpha" for mask in masks):
        return None
    by_brightness = sorted(values, key=None if are_numbers else lambda colour: sum(colour.to_bytes(4, "big")))
    value = by_brightness[-1 if object_is == "dark" else 0]
    background = Values(numbers=((value, value),)) if are_numbers else Values(colours=(value,))
    return NamedValues(f"a {object_is} object", Values(), background, Values())


def named_by_options(options: DatasetOptions, masks: Sequence[MaskFacts]) -> NamedValues | None:
    words = {key: getattr(options, key) or () for key in ("object", "background", "ignore")}
    if not any(words.values()):
        return None
    levels = {Level(level.value, level.colour, level.is_number) for mask in masks for level in mask.levels}
    values = {key: _parse(each, levels) for key, each in words.items()}
    if not words["object"] and not words["background"]:
        values["background"] = Values(((0, 0),), (CLEAR,) if values["ignore"].colours else ())
    return NamedValues("; ".join(f"{key} {' '.join(each)}" for key, each in words.items() if each), **values)


def _parse(words: Sequence[str], levels: set[Level]) -> Values:
    """The set's levels settle whether "1,2,3" is three values or a colour."""
    numbers, colours = [], []
    for word in words:
        parts = re.split(r"[\s,]+", word.strip("()[] "))
        if len(parts) == 3 and all(part.isdecimal() and int(part) <= 255 for part in parts):
            red, green, blue = map(int, parts)
            colour = red << 16 | green << 8 | blue
            three_values = len({red, green, blue} & {level.value for level in levels if level.is_number}) == 3
            if not three_values or any(level.colour == colour for level in levels):
                colours.append(colour)
                continue
        for part in parts:
            if span := re.fullmatch(r"(-?\d{1,10})(?:-(\d{1,10}))?", part):
                numbers.append((int(span[1]), int(span[2] or span[1])))
            else:
                colours.append(_colour(part))
    return Values(tuple(numbers), tuple(colours))


def _colour(word: str) -> int:
    if word.lower() == "transparent":
        return CLEAR
    try:
        red, green, blue = ImageColor.getrgb(f"#{word}" if re.fullmatch("[0-9a-fA-F]{6}", word) else word)[:3]
    except ValueError:
        remedy = (
            "Give values such as 2 or 1-5, or colours such as '#ff0000', 255,0,0 or transparent, after the dataset."
        )
        raise UserError(f"{word!r} is not a value or a colour", remedy) from None
    return red << 16 | green << 8 | blue


def _distance(first: int, second: int) -> int:
    if CLEAR in (first, second):
        return 0 if first == second else 255
    return max(abs((first >> shift & 255) - (second >> shift & 255)) for shift in (0, 8, 16))
