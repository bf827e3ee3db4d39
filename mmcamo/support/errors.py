"""Mistakes that a user can mend, and wording for their messages."""

from collections.abc import Sequence


class UserError(Exception):
    """What is wrong, how to mend it, and every file or id that it concerns."""

    def __init__(self, problem: str, remedy: str = "", items: Sequence[str] = ()) -> None:
        super().__init__(problem, remedy, items)
        self.problem, self.remedy, self.items = problem, remedy, list(items)

    def __str__(self) -> str:
        return f"{self.problem}\n{self.remedy}".strip()


class WriteError(UserError):
    """An output may not be written, or could not be. It ends a run, where a bad input may be passed over."""


def counted(count: int, noun: str, plural: str = "") -> str:
    """As in "1 photo" and "2 photos"."""
    return f"{count} {noun if count == 1 else plural or noun + 's'}"


def first_few(items: Sequence[object], most: int = 3) -> str:
    shown = ", ".join(str(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"


def first_line(error: Exception) -> str:
    """Another library's error, short enough to quote in one of ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200]
