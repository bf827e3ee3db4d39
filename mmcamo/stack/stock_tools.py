"""Run one of mmseg's or mmdet's scripts in a process that has imported mmcamo.

Most of them import compiled ops before they read a config, so `custom_imports` comes too late to supply the stand-in.
This can go with compiled_ops.py and config_scope.py.
"""

import runpy
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from mmengine import analysis

from mmcamo.stack.config_scope import allow_mmcamo_bases
from mmcamo.support.errors import UserError


def run_tool(library: str, tool: str, arguments: list[str]) -> None:
    script = _find_script(library, tool)
    allow_mmcamo_bases()
    _let_get_flops_pass_shape_and_inputs()
    sys.argv = [str(script), *arguments]
    sys.path.append(str(Path.cwd()))  # for the modules in a config's `custom_imports`
    runpy.run_path(str(script), run_name="__main__")


def _find_script(library: str, tool: str) -> Path:
    package = Path(import_module(library).__path__[0])
    folder = package / ".mim/tools"
    if not folder.exists():  # the library is used from a clone
        folder = package.parent / "tools"
    scripts = sorted(folder.rglob("*.py"), key=lambda path: len(path.parts))
    for script in scripts:
        if tool in (script.stem, script.name):
            return script
    raise UserError(f"{library} has no tool named {tool!r}", f"Name one of the scripts in {folder}, such as test.")


def _let_get_flops_pass_shape_and_inputs() -> None:
    """mmseg 1.2.2's get_flops.py passes both, which mmengine 0.10 refuses for any model."""
    stock_function = analysis.get_model_complexity_info

    def with_inputs_alone(model: Any, input_shape: Any = None, inputs: Any = None, **options: Any) -> Any:
        return stock_function(model, input_shape if inputs is None else None, inputs, **options)

    analysis.get_model_complexity_info = with_inputs_alone
