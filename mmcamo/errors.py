"""The one exception for mistakes that a user can mend."""

from collections.abc import Sequence


class UserError(Exception):
    """What is wrong, how to mend it, and every file or id that it concerns."""

    def __init__(self, problem: str, remedy: str = "", items: Sequence[str] = ()) -> None:
        super().__init__(problem, remedy, items)
        self.problem, self.remedy, self.items = problem, remedy, list(items)

    def __str__(self) -> str:
        return f"{self.problem}\n{self.remedy}".strip()


def first_few(items: Sequence[object], most: int = 3) -> str:
    shown = ", ".join(str(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"
