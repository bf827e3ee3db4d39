"""Which steps of a test pipeline change the photo, and whether predicting can repeat them."""

from typing import Any

from mmcamo.stack.config_tree import nodes, nodes_of_type, unscoped_type
from mmcamo.tasks import Task
from mmcamo.tasks.resize_steps import OUR_RESIZES, StockResize

Step = dict[str, Any]

_READERS = ("LoadPhoto", "LoadImageFromFile")
_LEAVE_THE_PHOTO_ALONE = (
    *("LoadCamoMask", "LoadCamoInstances", "LoadAnnotations", "LoadPanopticAnnotations"),
    *("PackCamoInputs", "PackCamoInstances", "PackSegInputs", "PackDetInputs"),
    "TestTimeAug",  # makes views of the finished photo, and only under --tta
)


def pipeline_of(dataloader: Any) -> list[Step]:
    """The steps of a dataloader's dataset, also inside a wrapper such as ConcatDataset."""
    for dataset in nodes(dataloader):
        if dataset.get("pipeline"):
            return list(dataset["pipeline"])
    return []


def changes_photo(step: Step) -> bool:
    kind = unscoped_type(step)
    if kind == "LoadImageFromFile":
        return step.get("color_type", "color") != "color"
    return kind not in _READERS and kind not in _LEAVE_THE_PHOTO_ALONE


def photo_steps(pipeline: list[Step]) -> list[Step]:
    return [step for step in pipeline if changes_photo(step)]


def size_and_unrepeatable(steps: list[Step], model: dict[str, Any], task: Task) -> tuple[Any, list[str]]:
    """The size to which these photo steps resize, if they do, and what testing does that predicting cannot repeat."""
    if stock := StockResize.from_steps(steps):
        return max(stock.scale), task.unrepeatable_settings(model, None)
    resize = next(iter(nodes_of_type(steps, *OUR_RESIZES)), None)
    others = [f"the step {unscoped_type(step)}" for step in steps if step is not resize]
    if resize is None:
        return None, _unrepeatable_stock_steps(steps) or others
    size = resize.get("size", 0)
    return size, others + task.unrepeatable_settings(model, size if isinstance(size, int) else None)


def _unrepeatable_stock_steps(steps: list[Step]) -> list[str]:
    """The steps beside a stock Resize and Pad, if those two alone could be repeated."""
    stock = [step for step in steps if unscoped_type(step) in ("Resize", "Pad")]
    if StockResize.from_steps(stock) is None:
        return []
    return [f"the step {unscoped_type(step)}" for step in steps if step not in stock]


def with_photo_steps(pipeline: list[Step], steps: list[Step]) -> list[Step]:
    """The pipeline with `steps` in place of its one step that changes the photo."""
    replaced = []
    for step in pipeline:
        replaced += steps if changes_photo(step) else [step]
    return replaced


def names_of(steps: list[Step]) -> str:
    return ", ".join(map(unscoped_type, steps))
