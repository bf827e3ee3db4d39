"""The pipeline steps that bring a photo to a model's size, for mmseg and mmdet alike."""

import numpy as np
from mmcv.transforms import BaseTransform
from mmengine.registry import TRANSFORMS

from mmcamo.data.images.resizing import fit_photo, resize_labels, resize_photo
from mmcamo.loading import Results


@TRANSFORMS.register_module()
class ResizePhoto(BaseTransform):
    """Resize to a square, exactly as `mmcamo predict` does. A mask is resized too; load instances after this step.

    Args:
        size: The side of the square.
        label_scale: The mask's side, as a share of `size`. For training only: a head whose map is much coarser than the
            photo learns as well from a smaller mask, and more quickly.
    """

    def __init__(self, size: int, label_scale: float = 1.0) -> None:
        self.size, self.label_scale = size, label_scale

    def transform(self, results: Results) -> Results:
        height, width = results["img"].shape[:2]
        shape = results["img_shape"] = (self.size, self.size)
        results["scale_factor"] = (self.size / width, self.size / height)
        results["img"] = resize_photo(results["img"], shape)
        label_side = round(self.size * self.label_scale)
        for key in results.get("seg_fields", ()):
            results[key] = resize_labels(results[key], (label_side, label_side))
        return results


@TRANSFORMS.register_module()
class FitPhoto(BaseTransform):
    """Resize, up or down, to fit a square, exactly as `mmcamo predict` does. For testing: labels are left alone.

    Args:
        size: The side of the square, which becomes the photo's longer side.
    """

    def __init__(self, size: int) -> None:
        self.size = size

    def transform(self, results: Results) -> Results:
        height, width = results["img"].shape[:2]
        results["img"] = np.array(fit_photo(results["img"], self.size))
        shape = results["img_shape"] = results["img"].shape[:2]
        results["scale_factor"] = (shape[1] / width, shape[0] / height)
        return results
