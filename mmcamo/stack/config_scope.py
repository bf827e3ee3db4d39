"""Let configs inherit ours as `mmcamo::dpsnet_r18.py`.

mmengine accepts only packages from a fixed table, finds them through pkg_resources, and then marks every
inherited type with the package's name as its scope, though our parts live in mmseg's and mmdet's registries.
This can go when mmengine lets a plugin declare its configs.
"""

from mmengine.config import Config

from mmcamo.support.files import configs_folder

_PREFIX = "mmcamo::"
_stock_lookup = Config._get_cfg_path


def _lookup(base: str, filename: str) -> tuple[str, str | None]:
    if base.startswith(_PREFIX):
        return str(configs_folder() / base.removeprefix(_PREFIX)), None
    return _stock_lookup(base, filename)


def allow_mmcamo_bases() -> None:
    Config._get_cfg_path = staticmethod(_lookup)
