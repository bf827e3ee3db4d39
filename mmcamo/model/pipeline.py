"""Tell, among the steps of a test pipeline, those that change the photo from those that read, label or pack it."""

from typing import Any

from mmcamo.stack.config_tree import nodes, unscoped_type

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


def with_photo_steps(pipeline: list[Step], steps: list[Step]) -> list[Step]:
    """The pipeline with `steps` in place of its one step that changes the photo."""
    replaced = []
    for step in pipeline:
        replaced += steps if changes_photo(step) else [step]
    return replaced


def names_of(steps: list[Step]) -> str:
    return ", ".join(map(unscoped_type, steps))
