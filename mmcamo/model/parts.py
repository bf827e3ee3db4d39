"""`--import`: load the modules that register a user's own heads, losses and backbones."""

from collections.abc import Iterable
from pathlib import Path

from mmcamo.stack.user_modules import import_user_modules


def import_parts(modules: str | Iterable[str]) -> None:
    """Each is a module's name or a Python file. They must come from the user, never from a model file."""
    for module in [modules] if isinstance(modules, str) else modules:
        if module.endswith(".py"):
            import_user_modules([Path(module).stem], [Path(module).parent])
        else:
            import_user_modules([module])
