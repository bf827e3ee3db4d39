"""Photos with instances, as an mmdet dataset."""

from collections.abc import Sequence
from typing import Any

from mmdet.registry import DATASETS

from mmcamo.data.images.drawing import COLOURS
from mmcamo.data.sets import class_names
from mmcamo.loading import Results, SetsDataset


@DATASETS.register_module()
class CamoInstanceDataset(SetsDataset):
    """`classes` names the model's labels in order; by default they are the data's categories."""

    instances = True

    def __init__(self, classes: Sequence[str] | None = None, **kwargs: Any) -> None:
        self.classes = list(classes or ())
        super().__init__(metainfo=self._describe(), **kwargs)

    def _describe(self) -> dict[str, Any]:
        palette = [COLOURS[index % len(COLOURS)] for index in range(len(self.classes))]
        return {"classes": tuple(self.classes), "palette": palette} if self.classes else {}

    def load_data_list(self) -> list[Results]:
        self.classes = self.classes or class_names(self.chosen_sets())
        self._metainfo = self._describe()
        categories = {found.name: found.categories for found in self.chosen_sets()}
        return [
            {**each, "classes": self.classes, "categories": categories[each["set_name"]]}
            for each in super().load_data_list()
        ]
