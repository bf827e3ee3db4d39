"""Give a FrozenViT a cache for as long as it trains."""

import math
from pathlib import Path
from typing import Any

from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from mmcamo.nn.feature_cache import FeatureCache
from mmcamo.nn.frozen_vit import FrozenViT
from mmcamo.support.cache import cache_folder
from mmcamo.support.console import say

GB = 10**9


@HOOKS.register_module()
class FeatureCacheHook(Hook):
    """Compute each view's frozen features once. The model that results is the same with this hook and without.

    Args:
        folder: Where to keep the features. By default, `mmcamo/features` in the user's cache folder.
        limit_gb: The most that the folder may hold; it also leaves half of the disk's free space. Features that do
            not fit are computed each time.
        in_testing: Keep the test photos' features too. That pays where many heads are tested on one backbone.
    """

    def __init__(self, folder: str | None = None, limit_gb: float = 20, in_testing: bool = False) -> None:
        self.folder = Path(folder).expanduser() if folder else cache_folder("features", "MMCAMO_FEATURE_CACHE")
        self.limit, self.in_testing = int(limit_gb * GB), in_testing

    def before_train(self, runner: Runner) -> None:
        # By now the weights are final: pretrained, then loaded or resumed.
        if _frozen_backbones(runner):
            validation = len(runner.val_dataloader.dataset) if runner.val_loop is not None else 0
            self._attach(runner, count_views(runner.train_dataloader.dataset) + validation)

    def before_test(self, runner: Runner) -> None:
        if self.in_testing:
            self._attach(runner, len(runner.test_dataloader.dataset))

    def after_run(self, runner: Runner) -> None:
        for backbone in _frozen_backbones(runner):
            if backbone.cache is not None:
                say(f"{backbone.cache.misses} computed, {backbone.cache.hits} read from the cache", "Features")
            backbone.cache = None

    def _attach(self, runner: Runner, views: int) -> None:
        for backbone in _frozen_backbones(runner):
            # Some photos have more views than the mean, hence the margin.
            backbone.cache = FeatureCache(self.folder, backbone.network_id(), self.limit, most_new=2 * views)

            size, limit = views * backbone.bytes_per_image(), backbone.cache.disk.limit
            say(f"about {views} views, {_readable(size)} in {self.folder} (limit {_readable(limit)})", "Features")
            if not backbone.cache.disk.is_writable:
                problem = "that folder cannot be written, so they are computed at each step, which is slow"
                say(f"{problem}; name another in MMCAMO_FEATURE_CACHE", "Note")
            elif size > limit:
                say("those past the limit are computed at each step, which is slow; raise the hook's limit_gb", "Note")
            else:
                say("each is computed when it is first met, so early steps are the slow ones", " ")


def count_views(dataset: Any) -> int:
    """How many different inputs a dataset gives, mirror images aside. Looks through mmengine's wrappers."""
    if hasattr(dataset, "datasets"):
        return sum(count_views(each) for each in dataset.datasets)
    if hasattr(dataset, "dataset"):
        return count_views(dataset.dataset)
    steps = dataset.pipeline.transforms
    return math.ceil(len(dataset) * math.prod(getattr(step, "views_per_photo", 1) for step in steps))


def _frozen_backbones(runner: Runner) -> list[FrozenViT]:
    return [module for module in runner.model.modules() if isinstance(module, FrozenViT)]


def _readable(size: int) -> str:
    return f"{size / GB:.1f} GB" if size >= GB else f"{math.ceil(size / 10**6)} MB"
