"""Photos with instances, as an mmdet dataset."""

from collections.abc import Sequence
from typing import Any

from mmdet.registry import DATASETS

from mmcamo.data.sets import class_names
from mmcamo.loading import Results, SetsDataset
from mmcamo.support.colours import COLOURS


@DATASETS.register_module()
class CamoInstanceDataset(SetsDataset):
    """Photos with instances, in any layout and format that mmcamo reads.

    Args:
        classes: The model's labels, in order. By default those of `metainfo`, or else the data's categories.
        metainfo: As for any mmdet dataset: `classes`, `palette`, and whatever else should go with the model.
        kwargs: Those of SetsDataset.
    """

    instances = True

    def __init__(
        self, classes: Sequence[str] | None = None, metainfo: dict[str, Any] | None = None, **kwargs: Any
    ) -> None:
        metainfo = dict(metainfo or {})
        if classes:
            metainfo["classes"] = classes
        super().__init__(metainfo=_with_palette(metainfo), **kwargs)

    def load_data_list(self) -> list[Results]:
        sets = self.chosen_sets()
        self._metainfo: dict[str, Any] = _with_palette({"classes": class_names(sets), **self._metainfo})
        classes = list(self._metainfo["classes"])
        categories = {image_set.name: image_set.categories for image_set in sets}
        return [
            {**each, "classes": classes, "categories": categories[each["set_name"]]}
            for each in super().load_data_list()
        ]


def _with_palette(metainfo: dict[str, Any]) -> dict[str, Any]:
    """With a colour for each class, once the classes are known."""
    if "classes" not in metainfo:
        return metainfo
    classes = metainfo["classes"]
    classes = (classes,) if isinstance(classes, str) else tuple(classes)  # ("crab") is a common slip for ("crab",)
    palette = metainfo.get("palette") or [COLOURS[index % len(COLOURS)] for index in range(len(classes))]
    return {**metainfo, "classes": classes, "palette": palette}
