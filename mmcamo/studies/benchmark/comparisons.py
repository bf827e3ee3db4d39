"""Find the comparisons with other projects' code. They are in a clone's tools/, and not in the package."""

import sys
from collections.abc import Callable, Iterable
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import mmcamo
from mmcamo.studies.benchmark.bench import Bench
from mmcamo.studies.benchmark.measuring import Comparison


def load_comparisons() -> dict[str, Callable[[Bench], Iterable[Comparison]]]:
    """From the clone that mmcamo runs from, or else the one that the user is in. Empty if there is neither."""
    for clone in (Path(mmcamo.__file__).parent.parent, Path.cwd()):
        file = clone / "tools" / "comparisons" / "__init__.py"
        if file.is_file() and (clone / "mmcamo" / "benchmark").is_dir():
            spec = spec_from_file_location("mmcamo_comparisons", file)
            assert spec is not None and spec.loader is not None
            module = sys.modules[spec.name] = module_from_spec(spec)
            spec.loader.exec_module(module)
            return module.COMPARISONS
    return {}
