"""Import the modules that register a user's own heads, losses and backbones."""

import sys
import traceback
from collections.abc import Iterable
from importlib import import_module, invalidate_caches
from pathlib import Path

from mmcamo.errors import UserError


def import_parts(modules: str | Iterable[str], beside: Path | None = None) -> None:
    """Each is a module's name or a Python file. Names are looked for in `beside`, in the current folder, and as usual.

    The names must come from the user: from a config or the command line, never from a model file.
    """
    for module in [modules] if isinstance(modules, str) else modules:
        if module.endswith(".py") and Path(module).is_file():
            _import(Path(module).stem, [Path(module).parent])
        elif module.partition(".")[0] == "mmcamo":
            import_module(module)
        else:
            _import(module.removesuffix(".py"), [beside, Path()] if beside else [Path()])


def _import(module: str, folders: list[Path]) -> None:
    places = list(dict.fromkeys(str(folder.resolve()) for folder in folders))
    sys.path[:0] = places
    invalidate_caches()
    try:
        import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise _failure(module, places, error) from None
        remedy = f"Put {module.replace('.', '/')}.py in {' or '.join(places)}, or install it."
        raise UserError(f"there is no module {module}", remedy) from None
    except Exception as error:  # the user's code may raise anything
        raise _failure(module, places, error) from None
    finally:
        # The folders stay on the path for the loaders' processes, but last, where they hide no library.
        for place in places:
            sys.path.remove(place)
            if place not in sys.path:
                sys.path.append(place)


def _failure(module: str, places: list[str], error: Exception) -> UserError:
    frames = traceback.extract_tb(error.__traceback__)
    top_names = (module.partition(".")[0], f"{module.partition('.')[0]}.py")
    own_files = [Path(place, name) for place in places for name in top_names]
    own = [frame for frame in frames if any(Path(frame.filename).is_relative_to(each) for each in own_files)]
    where = f" at {own[-1].filename}, line {own[-1].lineno}" if own else ""
    return UserError(f"importing {module} failed{where}: {type(error).__name__}: {error}", "Mend that module.")
