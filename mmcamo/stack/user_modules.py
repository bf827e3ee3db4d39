"""Import the modules that hold a user's own parts.

mmengine looks for `custom_imports` on sys.path alone, and an installed command has neither the current folder nor the
config's there. This can go when mmengine looks in both.
"""

import sys
import traceback
from collections.abc import Iterable
from importlib import import_module, invalidate_caches
from pathlib import Path

from mmcamo.support.errors import UserError


def import_user_modules(names: Iterable[str], folders: Iterable[Path] = ()) -> None:
    """Look among the installed packages, then in `folders`, then in the current folder."""
    searched = list(dict.fromkeys(str(folder.resolve()) for folder in (*folders, Path.cwd())))
    # At the end, so that a stray test.py or json.py there cannot hide a library's module.
    sys.path += [folder for folder in searched if folder not in sys.path]
    invalidate_caches()
    for name in names:
        try:
            import_module(name)
        except Exception as error:  # the user's code can raise anything
            if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
                raise UserError(
                    f"there is no module {name!r} in {', '.join(searched)} or the installed packages",
                    "Name it as `import` would, without .py; for another folder, set PYTHONPATH.",
                ) from None
            raise UserError(f"cannot import {name}: {describe_error(error)}", "Fix that module.") from error


def describe_error(error: BaseException) -> str:
    """An exception in one line, with the place that raised it: the last one in the user's own files, if any."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith("<")]
    libraries = (sys.prefix, sys.base_prefix, str(Path(__file__).parent.parent))
    own_frames = [frame for frame in frames if not frame.filename.startswith(libraries)]
    text = f"{type(error).__name__}: {' '.join(str(error).split())[:400]}"
    if isinstance(error, SyntaxError) or not frames:  # a syntax error names its place itself
        return text
    if own_frames:
        return f"{text} ({own_frames[-1].filename}, line {own_frames[-1].lineno})"
    return f"{text} (in {Path(*Path(frames[-1].filename).parts[-2:])})"
