"""The parts of a data pipeline that mmseg and mmdet share. As everywhere in OpenMMLab, `img` is BGR."""

from pathlib import Path
from typing import Any

import cv2
from mmcv.transforms import BaseTransform
from mmengine.dataset import BaseDataset
from mmengine.registry import TRANSFORMS

from mmcamo.data.images.photos import read_image
from mmcamo.data.options import OPTION_NAMES, DatasetOptions, ValueRange
from mmcamo.data.selection import select_for_testing, select_for_training
from mmcamo.data.sets import ImageSet
from mmcamo.support.errors import UserError

Results = dict[str, Any]


class SetsDataset(BaseDataset):
    """One split ("train", "val" or "test") of whatever lies under `data_root`, or else the given `sets`.

    It also takes each field of `DatasetOptions` by name, and whatever mmengine's `BaseDataset` takes.
    """

    instances = False

    def __init__(
        self,
        data_root: str = "data",
        split: str = "train",
        sets: list[ImageSet] | None = None,
        **kwargs: Any,
    ) -> None:
        self.split, self.sets = split, sets
        self.reading = DatasetOptions.from_mapping({key: kwargs.pop(key, None) for key in OPTION_NAMES})
        super().__init__(data_root=data_root, test_mode=kwargs.pop("test_mode", split != "train"), **kwargs)

    def chosen_sets(self) -> list[ImageSet]:
        if self.sets is None:
            from mmcamo.survey.negatives import marked_no  # here, since the survey imports this module's users

            root = Path(self.data_root)
            if self.split == "test":
                selection = select_for_testing(root, self.reading, self.instances)
            else:
                selection = select_for_training(root, self.reading, self.instances, marked_no)
            self.sets = getattr(selection.raise_on_problems(), self.split)
        if not self.sets:
            remedy = "Add a val folder, or set val_dataloader, val_cfg and val_evaluator to None."
            raise UserError(f"{self.data_root} has no {self.split} set", remedy)
        return self.sets

    def load_data_list(self) -> list[Results]:
        return [
            {"img_path": str(sample.image), "img_id": index, "sample": sample, "set_name": image_set.name}
            for image_set in self.chosen_sets()
            for index, sample in enumerate(image_set.samples)
        ]


@TRANSFORMS.register_module()
class LoadPhoto(BaseTransform):
    """Read `img_path` as a viewer shows it.

    Args:
        size: If given, a JPEG may be decoded smaller, down to this on each side.
        value_range: Black and white of a deep photo, as the model stores them. A dataset's own range wins.
    """

    def __init__(self, size: int | None = None, value_range: ValueRange | None = None) -> None:
        self.size, self.value_range = size, value_range

    def transform(self, results: Results) -> Results:
        own_range = results["sample"].value_range if "sample" in results else None
        at_least = (self.size, self.size) if self.size else None
        photo = read_image(Path(results["img_path"]), at_least, own_range or self.value_range)
        results["img"] = cv2.cvtColor(photo, cv2.COLOR_RGB2BGR)
        results["img_shape"] = results["ori_shape"] = photo.shape[:2]
        return results
