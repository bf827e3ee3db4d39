"""The parts of a data pipeline that mmseg and mmdet share. As everywhere in OpenMMLab, `img` is BGR."""

from pathlib import Path
from typing import Any

import cv2
from mmcv.transforms import BaseTransform
from mmengine.dataset import BaseDataset
from mmengine.registry import TRANSFORMS

from mmcamo.data.images import read_image
from mmcamo.data.selection import select_for_testing, select_for_training
from mmcamo.data.sets import ImageSet, DatasetOptions
from mmcamo.errors import UserError

Results = dict[str, Any]


class SetsDataset(BaseDataset):
    """One split ("train", "val" or "test") of whatever lies under `data_root`, or else the given `sets`."""

    instances = False

    def __init__(
        self,
        data_root: str = "data",
        split: str = "train",
        object_is: str | None = None,
        non_camouflaged: bool = False,
        instances_from_parts: bool = False,
        sets: list[ImageSet] | None = None,
        **kwargs: Any,
    ) -> None:
        self.split, self.sets = split, sets
        self.reading = DatasetOptions(object_is, non_camouflaged, instances_from_parts)
        super().__init__(data_root=data_root, test_mode=kwargs.pop("test_mode", split != "train"), **kwargs)

    def chosen_sets(self) -> list[ImageSet]:
        if self.sets is None:
            select = select_for_testing if self.split == "test" else select_for_training
            self.sets = getattr(select(Path(self.data_root), self.reading, self.instances).raise_on_problems(), self.split)
        if not self.sets:
            remedy = "Add a val folder, or set val_dataloader, val_cfg and val_evaluator to None."
            raise UserError(f"{self.data_root} has no {self.split} set", remedy)
        return self.sets

    def load_data_list(self) -> list[Results]:
        return [
            {"img_path": str(sample.image), "img_id": index, "sample": sample, "set_name": found.name}
            for found in self.chosen_sets()
            for index, sample in enumerate(found.samples)
        ]


@TRANSFORMS.register_module()
class LoadPhoto(BaseTransform):
    """Read `img_path` as a viewer shows it. With `size`, a JPEG may be decoded smaller, down to that on each side."""

    def __init__(self, size: int | None = None) -> None:
        self.size = size

    def transform(self, results: Results) -> Results:
        photo = read_image(Path(results["img_path"]), (self.size, self.size) if self.size else None)
        results["img"] = cv2.cvtColor(photo, cv2.COLOR_RGB2BGR)
        results["img_shape"] = results["ori_shape"] = photo.shape[:2]
        return results
