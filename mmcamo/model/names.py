"""What a user may give as a model: a file, or the name of a built-in one."""

import os
from pathlib import Path

from mmcamo.model import builtin

ModelName = str | os.PathLike[str]


def is_built_in(name: ModelName) -> bool:
    """A file of that name wins."""
    return str(name) in builtin.NAMES and not Path(name).is_file()
