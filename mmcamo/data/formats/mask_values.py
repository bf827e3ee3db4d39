"""The values and colours that a user names with --object, --background and --ignore."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from PIL import ImageColor

from mmcamo.data.formats.mask_facts import NOISE, Level
from mmcamo.data.formats.mask_files import CLEAR
from mmcamo.support.errors import UserError


class Values(NamedTuple):
    numbers: tuple[tuple[int, int], ...] = ()  # ranges, with both ends included
    colours: tuple[int, ...] = ()

    @property
    def named(self) -> bool:
        return bool(self.numbers or self.colours)

    def holds(self, number: int | None, colour: int | None, soft: bool = False) -> bool:
        """In a soft mask a value may be a little off. A flat 0 stays 0, so that it never passes for an id."""
        slack = NOISE // 2 if soft else 0
        if number is None and colour is not None and colour == (colour & 255) * 0x010101:
            number = colour & 255
        if number is not None:
            reach = slack if number > NOISE else 0
            if any(low - reach <= number <= high + reach for low, high in self.numbers):
                return True
            if soft and number <= NOISE and any(low <= 0 <= high for low, high in self.numbers):
                return True
        return colour is not None and any(_distance(colour, named) <= slack for named in self.colours)


def _distance(first: int, second: int) -> int:
    if CLEAR in (first, second):
        return 0 if first == second else 255
    return max(abs((first >> shift & 255) - (second >> shift & 255)) for shift in (0, 8, 16))


def parse_values(words: Sequence[str], found: Collection[Level]) -> Values:
    """`found` are the set's values. They settle whether "1,2,3" is three values or a colour."""
    numbers, colours = [], []
    for word in words:
        parts = re.split(r"[\s,]+", word.strip("()[] "))
        if len(parts) == 3 and all(part.isdecimal() and int(part) <= 255 for part in parts):
            red, green, blue = map(int, parts)
            colour = red << 16 | green << 8 | blue
            three_values = len({red, green, blue} & {level.number for level in found}) == 3
            if not three_values or any(level.colour == colour for level in found):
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
