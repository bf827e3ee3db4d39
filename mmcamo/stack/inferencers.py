"""Let mmseg's and mmdet's inferencers take a pipeline that starts with LoadPhoto.

They insist on a step named LoadImageFromFile, whose OpenCV reads some files differently from `predict`, and HEIC not at
all. This can go when they take any loader.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from mmengine import Config
from mmengine.dataset import Compose

from mmcamo.stack.config_tree import nodes_of_type, unscoped_type


def accept_load_photo(inferencer_class: Any, visualizer_type: str) -> None:
    """Any other pipeline is built as before. The inferencers also fail without a visualizer, so one is supplied."""
    stock_method = inferencer_class._init_pipeline

    def init_pipeline(inferencer: Any, config: Config) -> Callable[[Any], Any]:
        steps = config.test_dataloader.dataset.get("pipeline", [])
        if nodes_of_type(steps[:1], "LoadPhoto"):
            config.visualizer = config.get("visualizer") or {"type": visualizer_type}
            return _PhotoPipeline(steps)
        return stock_method(inferencer, config)

    inferencer_class._init_pipeline = init_pipeline


class _PhotoPipeline:
    """Takes what an inferencer takes: a path, a BGR array, or a dict with `img_path` or `img`."""

    def __init__(self, steps: list[dict[str, Any]]) -> None:
        load, *later_steps = (step for step in steps if unscoped_type(step) != "LoadAnnotations")
        self.from_file = Compose([load, *later_steps])
        self.from_array = Compose([{"type": "LoadImageFromNDArray"}, *later_steps])

    def __call__(self, photo: Any) -> Any:
        if not isinstance(photo, dict):
            photo = {"img": photo} if isinstance(photo, np.ndarray) else {"img_path": str(photo)}
        return self.from_array(photo) if "img" in photo else self.from_file(photo)
