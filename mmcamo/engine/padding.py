"""Crop a stock Pad's padding off the prediction, in validating and testing, as predicting does.

mmcv's Pad forgets the photo's shape, so mmseg and Mask2Former would squeeze the padding into the photo's frame.
"""

from typing import Any

from mmengine.dataset import Compose
from mmengine.registry import TRANSFORMS

from mmcamo.engine.planning.data import inner_datasets
from mmcamo.model.pipeline import Step, photo_steps
from mmcamo.stack.config_tree import nodes_of_type
from mmcamo.support.errors import UserError
from mmcamo.tasks.resize_steps import StockResize


@TRANSFORMS.register_module()
class RememberPadding:
    """Run `steps`, a pipeline from its Pad to its packing, and note in the sample where the photo ends."""

    def __init__(self, steps: list[Step]) -> None:
        self.steps = Compose(steps)

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        height, width = results["img"].shape[:2]
        packed = self.steps(results)
        rows, columns = packed["inputs"].shape[1:]
        padding = (0, columns - width, 0, rows - height)  # left, right, top, bottom
        packed["data_samples"].set_metainfo(
            {"img_shape": (height, width), "pad_shape": (rows, columns), "padding_size": padding}
        )
        return packed


def remember_padding(loader: dict[str, Any] | None) -> None:
    """Change a loader's config in place."""
    for dataset in inner_datasets(loader):
        pipeline = list(dataset.get("pipeline") or [])
        pads = nodes_of_type(pipeline, "Pad")
        if pads and StockResize.from_steps(photo_steps(pipeline)):
            if nodes_of_type(pipeline, "TestTimeAug"):
                raise UserError("--tta cannot mirror a photo after a stock Pad", "Test this model without --tta.")
            start = pipeline.index(pads[0])
            dataset["pipeline"] = [*pipeline[:start], {"type": "RememberPadding", "steps": pipeline[start:]}]
