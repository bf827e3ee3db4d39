"""Messages and progress. Names from users' files are printed as text, never as markup or control codes."""

import re
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import TypeVar

from rich import progress
from rich.console import Console

T = TypeVar("T")

console = Console(markup=False, highlight=False, emoji=False)
_status = Console(markup=False, highlight=False, emoji=False, stderr=True)


def set_quiet(quiet: bool) -> None:
    """Of several processes, only the first speaks."""
    console.quiet = _status.quiet = quiet


def printable(text: str) -> str:
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)


def say(text: str, label: str = "") -> None:
    console.print(printable(f"{label:<8} {text}" if label else text), soft_wrap=True)


def complain(error: object) -> None:
    text = "error: " + printable(str(error)).replace("\n", "\n       ")
    Console(markup=False, highlight=False, emoji=False, stderr=True).print(text, soft_wrap=True)


class Progress:
    """A bar with the time left; in a pipe or a log file, a line every few seconds.

    Work that is known to be `long` also gets a line for its first and last step.
    """

    def __init__(self, label: str, total: int | None, done: int = 0, long: bool = False) -> None:
        self.label, self.total, self.done, self.first = label, total, done, done
        self.always_shown = (done + 1, total) if long else ()
        self.started = self.printed = time.monotonic()
        self.bar = progress.Progress(
            progress.TextColumn(printable(label), markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("{task.fields[detail]}", markup=False),
            console=console if console.is_terminal else _status,
            transient=True,
            speed_estimate_period=120,
        )
        self.task = self.bar.add_task(label, total=total, completed=done, detail="")
        if self.bar.console.is_terminal:
            self.bar.start()

    def advance(self, detail: str = "") -> None:
        self.done += 1
        now = time.monotonic()
        if self.bar.console.is_terminal:
            self.bar.update(self.task, completed=self.done, detail=detail)
        elif now - self.printed > 15 or self.done in self.always_shown:
            self.printed = now
            line = f"{printable(self.label)} {self.done}"
            if self.total:
                left = (now - self.started) / (self.done - self.first) * max(self.total - self.done, 0)
                line += f"/{self.total}, {timedelta(seconds=round(left))} left"
            _status.print(f"{line}  {detail}".rstrip(), soft_wrap=True)

    def close(self) -> None:
        if self.bar.console.is_terminal:
            self.bar.stop()


def track(items: Iterable[T], label: str, total: int | None) -> Iterator[T]:
    bar = Progress(label, total)
    try:
        for item in items:
            yield item
            bar.advance()
    finally:
        bar.close()
