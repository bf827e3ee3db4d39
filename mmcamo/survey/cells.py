"""Tell a cell that a person changed from one that a spreadsheet only wrote in another way."""

import math
import re
from collections import Counter
from datetime import datetime, timedelta
from typing import Any

from mmcamo.data.images.photos import plain_name
from mmcamo.data.spreadsheets import cell_text

_ISO_TIME = re.compile(r"(\d{4})[-/:](\d\d?)[-/:](\d\d?)(?:[T ](\d\d?):(\d\d)(?::(\d\d))?)?(?:\.\d+|Z|[+-]\d\d:?\d\d)*")
_NUMBER = re.compile(r"[+-]?[\d.,]*\d(?:[eE][+-]?\d+)?")
_FIRST_DAY = datetime(1899, 12, 30)  # from which spreadsheets count


def as_written(text: str) -> str:
    """As a table spells a name that is not UTF-8."""
    return text.encode("utf-8", "backslashreplace").decode()


def number_in(cell: str) -> float | None:
    """With a decimal point or a decimal comma."""
    try:
        number = float(cell.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def time_in(cell: str) -> datetime | None:
    """Only with the year first, since 01/02/2026 is two different days. A zone is ignored."""
    if match := _ISO_TIME.fullmatch(cell.strip()):
        try:
            return datetime(*(int(part or 0) for part in match.groups()))  # type: ignore[arg-type]
        except ValueError:
            pass
    return None


def is_same(cell: str, written: Any) -> bool:
    """`written` is a number if mmcamo worked it out, and text if a person typed it."""
    if not isinstance(written, str):
        return cell == str(written) or _is_same_number(cell, written, may_round=isinstance(written, float))
    if cell == written:
        return True
    cell, written = (plain_name(cell_text(each.strip())) for each in (cell, as_written(written)))
    if cell == written or (cell.upper() in ("TRUE", "FALSE") and cell.upper() == written.upper()):
        return True
    if (time := time_in(written)) is not None:
        return _is_same_time(cell, time)
    number = number_in(written)
    return number is not None and _is_same_number(cell, number, may_round=False)


def _is_same_number(cell: str, number: float, may_round: bool) -> bool:
    text = re.sub(r"[\s'\u2019]", "", cell)  # some languages group thousands with these
    scale = 100 if text.endswith("%") else 1
    if not _NUMBER.fullmatch(text := text.removesuffix("%")):
        return False
    for point, group in (".,", ",."):
        is_grouped = re.match(rf"[+-]?[1-9]\d{{0,2}}(\{group}\d{{3}})+(\{point}|$)", text)
        plain = (text.replace(group, "") if is_grouped else text).replace(point, ".")
        if "," in plain or plain.count(".") > 1:
            continue
        digits, _, exponent = plain.lower().partition("e")
        places = len(digits.partition(".")[2]) - int(exponent or 0)
        # A narrow column shows fewer places, and is saved as it is shown.
        slack = 0.5 * 10.0**-places if may_round and (places > 0 or scale > 1) else 0
        if abs(float(plain) - number * scale) <= slack + 1e-9:
            return True
    # Where the point groups thousands, 0.784 is opened as 784 and -33.861234 as -33.861.234.
    return may_round and number % 1 != 0 and re.sub(r"[.,]", "", text).lstrip("0") == _digits(number)


def _digits(number: float) -> str:
    return str(number).replace(".", "").lstrip("0")


def _is_same_time(cell: str, time: datetime) -> bool:
    if (stated := time_in(cell)) is not None:
        return stated in (time, time.replace(second=0), time.replace(hour=0, minute=0, second=0))
    if (days := number_in(cell)) is not None:
        return abs(days - (time - _FIRST_DAY) / timedelta(days=1)) < 1 / 1440
    # In the language's own order, as in 01.05.2026 18:30, 5/1/26 6:30 PM or 1-May-26.
    date, clock = re.match(r"(.*?)(\d+:\d.*)?$", cell, re.S).groups("")  # type: ignore[union-attr]
    day = Counter(int(each) % 100 for each in re.findall(r"\d+", date))
    month = [] if day.total() == 2 and re.search(r"[^\W\d]{3}", date) else [time.month]
    parts = [int(each) for each in re.findall(r"\d+", clock)][:3]
    if parts and (half := re.search(r"([ap])\.? ?m", clock, re.I)):
        parts[0] = parts[0] % 12 + 12 * (half[1].lower() == "p")
    is_same_clock = parts == [time.hour, time.minute, time.second][: len(parts)]
    return is_same_clock and day == Counter([time.year % 100, *month, time.day])
