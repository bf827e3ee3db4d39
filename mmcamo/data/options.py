"""The user's own word on a dataset. One set of names serves the command line, a config and `mmcamo.toml`."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from mmcamo.support.errors import UserError

ValueRange = tuple[float, float]  # the values of a deep photo that show as black and as white

PATH_OPTIONS = ("images", "labels", "split_lists", "negatives")
CHOICES = {"object_is": ("light", "dark"), "drawn_on": ("shown", "stored"), "crowds": ("instances", "regions")}


@dataclass(frozen=True)
class DatasetOptions:
    """Answers where a dataset can be read in more than one way."""

    object_is: str | None = None  # which part of a mask is the object
    non_camouflaged: bool = False  # take in COD10K's NonCAM images
    instances_from_parts: bool = False  # take the connected parts of plain masks as instances
    images: tuple[str, ...] = ()  # folders of photos
    labels: tuple[str, ...] = ()  # their folders of labels, or COCO files
    split_lists: tuple[str, ...] = ()  # a data.yaml, or folders of train.txt and the like
    object: tuple[str, ...] = ()  # values or colours in the masks
    background: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    range: ValueRange | None = None
    drawn_on: str | None = None  # whether labels follow a photo's EXIF orientation or its stored pixels
    crowds: str | None = None  # what COCO's iscrowd marks
    negatives: tuple[str, ...] = ()  # tables from the review page, whose photos marked "no" join the training set
    val_share: float | None = None  # of the training photos, to hold out for validation
    val_seed: int | None = None
    cleared: frozenset[str] = frozenset()  # options that were given as empty or false; these win over a file too

    @classmethod
    def from_mapping(cls, settings: Mapping[str, Any]) -> "DatasetOptions":
        """Take our keys from a dataset's config, parsed arguments or a table. Other keys and None are passed over."""
        given = {key: settings[key] for key in OPTION_NAMES if settings.get(key) is not None}
        values = {key: _checked(key, value) for key, value in given.items() if value not in ("", [], (), [""])}
        cleared = frozenset(key for key in given if key not in values or values[key] is False)
        return cls(**values, cleared=cleared)

    def given(self) -> dict[str, Any]:
        """What was said, as plain values for a config or a checkpoint. `from_mapping` reads it back."""
        given: dict[str, Any] = {}
        for key in OPTION_NAMES:
            value = getattr(self, key)
            if key in self.cleared:
                given[key] = ""
            elif value != getattr(DatasetOptions, key):
                given[key] = list(value) if isinstance(value, tuple) else value
        return given

    def over(self, weaker: "DatasetOptions") -> "DatasetOptions":
        """These options, with `weaker` filling in where they say nothing."""
        if self.object_is:  # it says which values are the object, as these two do
            weaker = replace(weaker, object=(), background=())
        return DatasetOptions.from_mapping({**weaker.given(), **self.given()})


OPTION_NAMES = tuple(each.name for each in fields(DatasetOptions) if each.name != "cleared")


def _checked(key: str, value: Any) -> Any:
    if key == "range":
        return as_range(value)
    default = getattr(DatasetOptions, key)
    if isinstance(default, tuple):
        listed = value if isinstance(value, list | tuple) else [value]
        return tuple(",".join(map(str, each)) if isinstance(each, list | tuple) else str(each) for each in listed)
    if key in CHOICES:
        valid, wanted = value in CHOICES[key], " or ".join(CHOICES[key])
    elif key == "val_share":
        valid, wanted = isinstance(value, int | float) and 0 <= value < 1, "a number from 0 to below 1"
    elif key == "val_seed":
        valid, wanted = isinstance(value, int), "a whole number"
    else:
        valid, wanted = value in (True, False), "true or false"
    if not valid:
        raise UserError(f"{key} cannot be {value!r}", f"Give {wanted}.")
    return value


def as_range(value: Any) -> ValueRange:
    """Two numbers, from a list or from text such as "0,4095", "0-4095" or "-20:40"."""
    text = " ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    try:
        black, white = map(float, re.split(r"[\s,:]+|(?<=\d)-", text.strip()))
    except ValueError:
        black = white = math.nan
    if not (math.isfinite(black) and math.isfinite(white) and black < white):
        raise UserError(f"{text!r} is not a range", "Give the values of black and white, such as --range 0 4095.")
    return black, white
