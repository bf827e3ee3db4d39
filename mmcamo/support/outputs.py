"""Decides whether a path may be written, for every command.

Each file that we write gets a line in a hidden record in the folder that the user named: its path below that folder,
its kind and a digest. A file is ours while its content matches such a line. So an edited file, or one copied
elsewhere, is a person's, while a folder that is moved whole stays ours.
"""

import json
import os
import sys
import threading
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from mmcamo.support.errors import WriteError, counted
from mmcamo.support.files import digest, replacing

RECORD = ".mmcamo-record"
LOCK = ".mmcamo-lock"
DATASET = "dataset"  # the kind of files that are meant to be read as data, when their own folder is named


class Entry(NamedTuple):
    kind: str
    made_by: str
    size: int
    modified: int
    digest: str


class Records:
    """Tells our untouched outputs from all other files. It reads each folder's record once.

    With `top`, records in the folders above that one are not consulted.
    """

    def __init__(self, top: Path | None = None) -> None:
        self._top = top and _absolute(top)
        self._entries: dict[Path, dict[str, list[Entry]]] = {}
        self._recorded_above: dict[Path, list[Path]] = {}

    def is_ours(self, path: Path) -> bool:
        """For readers: whether mmcamo wrote this file here, and nobody has changed it since."""
        path = _absolute(path)
        entry = self.untouched(path, trust_time=True)
        if entry and entry.kind == DATASET and self._top:
            return _key(path, self._top) not in self.of_folder(self._top)
        return entry is not None

    def written(self, path: Path) -> list[Entry]:
        """Every version of this file that we wrote."""
        path = _absolute(path)
        return [
            entry
            for folder in self._folders_with_records(path.parent)
            for entry in self.of_folder(folder).get(_key(path, folder), ())
        ]

    def untouched(self, path: Path, trust_time: bool = False) -> Entry | None:
        """The entry that the file matches. With `trust_time`, one of the same size and time is not read."""
        entries = self.written(path)
        if not entries or not path.is_file():
            return None
        status = path.stat()
        entries = [entry for entry in reversed(entries) if entry.size == status.st_size]
        if not entries:
            return None
        if trust_time and entries[0].modified == status.st_mtime_ns:
            return entries[0]
        content = digest(path)
        return next((entry for entry in entries if entry.digest == content), None)

    def of_folder(self, folder: Path) -> dict[str, list[Entry]]:
        if folder not in self._entries:
            self._entries[folder] = _read_record(folder / RECORD)
        return self._entries[folder]

    def add(self, folder: Path, path: Path, entry: Entry) -> None:
        name, entries = _key(path, folder), self.of_folder(folder)
        if not entries:
            self._recorded_above.clear()
        # One appending write, so that processes may share a record. The newline closes a line that a kill cut short.
        with (folder / RECORD).open("ab") as file:
            file.write(b"\n" + json.dumps([name, *entry]).encode())
        entries.setdefault(name, []).append(entry)

    def _folders_with_records(self, folder: Path) -> list[Path]:
        if folder not in self._recorded_above:
            above = [] if folder in (self._top, folder.parent) else self._folders_with_records(folder.parent)
            self._recorded_above[folder] = [*above, folder] if self.of_folder(folder) else above
        return self._recorded_above[folder]


class Outputs:
    """The files of one kind that a run writes in or below a folder. Making one touches nothing.

    Args:
        folder: The folder that the user named.
        kind: Such as "scores" or "predictions". A file is only ever replaced by one of its own kind.
        inputs: The files that the run reads.
        made_by: Stands for the model and its settings, where the results of two must not mix.
    """

    remedy = "Choose another folder, or move the file away."

    def __init__(self, folder: Path, kind: str, inputs: Iterable[Path | None] = (), made_by: str = "") -> None:
        self.folder, self.kind, self.made_by = folder, kind, made_by
        self.records = Records()
        self._root = _absolute(folder)
        self._inputs = {_identity(path) for path in inputs if path is not None and path.exists()}

    def objection(self, path: Path) -> str | None:
        """Why this path may not be written, or None if it may."""
        if not os.path.lexists(path):
            return _unwritable(path)
        if not path.is_file():
            return "is a folder" if path.is_dir() else "is not a plain file"
        if _identity(path) in self._inputs:
            return "is an input of this run"
        if entry := self.records.untouched(path):
            return _unwritable(path) if entry.kind == self.kind else f"holds mmcamo's {entry.kind}"
        if self.records.written(path):
            return "was changed after mmcamo wrote it"
        if path.stat().st_size == 0:  # an empty file is what `mktemp` hands out
            return _unwritable(path)
        return "exists, and mmcamo did not write it"

    def check(self, paths: Iterable[Path]) -> None:
        """Refuse, before any work starts, unless all of these may be written."""
        refused = [(path, reason) for path in paths if (reason := self.objection(path))]
        if refused:
            path, reason = refused[0]
            more = f" (and {counted(len(refused) - 1, 'more file')} in the way)" if len(refused) > 1 else ""
            raise WriteError(f"will not write {path}: it {reason}{more}", self.remedy, [str(p) for p, _ in refused])

    @contextmanager
    def claimed(self, planned: Iterable[Path] = ()) -> Iterator["Outputs"]:
        """Check the planned files, and keep other runs out of the folder until the block ends.

        With `made_by`, another model's results are removed if all of them are planned anew, and else refused.
        """
        planned = list(planned)
        self.check(planned)
        with _failing_as(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                lock = _lock(self.folder.resolve()).acquire(timeout=0)
            except Timeout:
                remedy = "Wait for it to end, or choose another folder."
                raise WriteError(f"another run is writing in {self.folder}", remedy) from None
        with lock:
            self.records = Records()  # the run before may have ended a moment ago
            self._remove_scratch_files()
            if self.made_by:
                self._remove_other_results(planned)
            yield self

    @contextmanager
    def writing(self, path: Path, sync: bool = True) -> Iterator[Path]:
        """Yield a scratch path, which becomes `path` if the block ends well."""
        self.check([path])
        with _failing_as(path), replacing(path, sync) as scratch:
            yield scratch
            self.check([path])  # a person may have saved it meanwhile
            # Before the file takes its place, so that a kill never leaves a file of ours unrecorded.
            self._record(path, scratch)

    def write_bytes(self, path: Path, content: bytes) -> None:
        """For pictures, which come in thousands and so do not wait for the disk."""
        with self.writing(path, sync=False) as scratch:
            scratch.write_bytes(content)

    def write_text(self, path: Path, text: str) -> None:
        with self.writing(path) as scratch:
            scratch.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")

    def write_json(self, path: Path, content: Any) -> None:
        self.write_text(path, json.dumps(content, indent=1, allow_nan=False) + "\n")

    def adopt(self, path: Path) -> None:
        """Record a file that is known to be ours, such as one that a library has just written for us."""
        self._record(path, path)

    def remove(self, path: Path) -> bool:
        """Delete a file if it is ours, untouched and of this kind. Returns whether it was."""
        entry = self.records.untouched(path)
        if entry is None or entry.kind != self.kind or _identity(path) in self._inputs:
            return False
        path.unlink()
        return True

    def earlier(self) -> dict[Path, Entry]:
        """The untouched files of this kind that runs into this folder have left."""
        entries = {}
        for name in list(self.records.of_folder(self._root)):
            entry = self.records.untouched(self.folder / name, trust_time=True)
            if entry and entry.kind == self.kind:
                entries[self.folder / name] = entry
        return entries

    def _record(self, path: Path, content: Path) -> None:
        status = content.stat()
        entry = Entry(self.kind, self.made_by, status.st_size, status.st_mtime_ns, digest(content))
        with _appending:
            self.records.add(self._root, _absolute(path), entry)

    def _remove_scratch_files(self) -> None:
        """Those that a killed run left behind."""
        below = {name.rpartition("/")[0] for name in self.records.of_folder(self._root)}
        for name in {"", *below}:
            for scratch in (self.folder / name).glob(".mmcamo-*.partial"):
                if not scratch.name.startswith(f".mmcamo-{os.getpid()}-"):
                    scratch.unlink(missing_ok=True)

    def _remove_other_results(self, planned: list[Path]) -> None:
        others = [path for path, entry in self.earlier().items() if entry.made_by != self.made_by]
        names = {_key(_absolute(path), self._root) for path in planned}
        if left := [path for path in others if _key(_absolute(path), self._root) not in names]:
            problem = f"{self.folder} holds {self.kind} of another model or other settings, such as {left[0]}"
            raise WriteError(problem, "Choose another folder, so that the two do not mix.")
        for path in others:
            self.remove(path)


class OutputFile:
    """One file that an option names. Making one refuses a path that may not be written, so do it before the work.

    The arguments are those of `Outputs`.
    """

    def __init__(self, path: Path, kind: str, inputs: Iterable[Path | None] = ()) -> None:
        self.path = path
        self._outputs = Outputs(path.parent, kind, inputs)
        self._outputs.remedy = "Choose another name, or move the file away."
        self._outputs.check([path])

    def writing(self) -> AbstractContextManager[Path]:
        return self._outputs.writing(self.path)

    def write_bytes(self, content: bytes) -> None:
        self._outputs.write_bytes(self.path, content)

    def write_text(self, text: str) -> None:
        self._outputs.write_text(self.path, text)

    def write_json(self, content: Any) -> None:
        self._outputs.write_json(self.path, content)


_appending = threading.Lock()


@cache
def _lock(folder: Path) -> FileLock:
    """One for each folder, so that a run may name the same folder for two kinds of output."""
    return FileLock(folder / LOCK)


@contextmanager
def _failing_as(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "Make room on the disk, or choose another place."
        raise WriteError(f"cannot write {path}: {error.strerror or error}", remedy) from None


def _unwritable(path: Path) -> str | None:
    nearest = next(folder for folder in _absolute(path).parents if os.path.lexists(folder))
    if not nearest.is_dir():
        return f"lies below {nearest}, which is not a folder"
    return None if os.access(nearest, os.W_OK) else f"lies in {nearest}, which is read-only"


def _read_record(path: Path) -> dict[str, list[Entry]]:
    entries: dict[str, list[Entry]] = {}
    if not os.access(path, os.R_OK):
        return entries
    with path.open(encoding="ascii", errors="replace") as file:
        for line in file:
            try:
                name, kind, made_by, *values = json.loads(line)
                entry = Entry(sys.intern(kind), sys.intern(made_by), *values)
            except (ValueError, TypeError):
                continue  # cut short by a kill or a full disk, before its file took its place
            is_absolute = name.startswith(("/", "\\")) or name[1:3] in (":/", ":\\")  # a Path for each line is slow
            if not is_absolute and ".." not in name.split("/"):
                entries.setdefault(name, []).append(entry)
    return entries


def _absolute(path: Path) -> Path:
    """Links stay as they are: a prediction that a person linked into a dataset is their label."""
    return path.resolve() if ".." in path.parts else path.absolute()


def _key(path: Path, folder: Path) -> str:
    return unicodedata.normalize("NFC", "/".join(path.parts[len(folder.parts) :]))


def _identity(path: Path) -> tuple[int, int]:
    """The same under every name and link that a file has."""
    status = path.stat()
    return status.st_dev, status.st_ino
