"""Pipeline steps for photos with instances."""

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.datasets.transforms import PackDetInputs
from mmdet.registry import TRANSFORMS
from mmdet.structures.mask import BitmapMasks

from mmcamo.data import rle
from mmcamo.data.images.resizing import fit_photo, resize_labels
from mmcamo.data.labels import read_instances
from mmcamo.loading import Results
from mmcamo.support.errors import UserError


def set_masks(results: Results, masks: list[np.ndarray], labels: np.ndarray) -> None:
    """Store the masks that are not empty, with their labels and boxes."""
    kept = [index for index, mask in enumerate(masks) if mask.any()]
    results["gt_masks"] = BitmapMasks([masks[index] for index in kept], *results["img"].shape[:2])
    results["gt_bboxes"] = results["gt_masks"].get_bboxes("hbox")
    results["gt_bboxes_labels"] = labels[kept]
    results["gt_ignore_flags"] = np.zeros(len(kept), bool)


@TRANSFORMS.register_module()
class LoadCamoInstances(BaseTransform):
    """Load a CamoInstanceDataset sample's instances, fitted to `img`. Crowds are not trained on."""

    def transform(self, results: Results) -> Results:
        instances = [each for each in read_instances(results["sample"])[0] if not each.crowd]
        classes = results["classes"]
        if len(classes) > 1 and (unknown := {each.category for each in instances} - set(classes)):
            raise UserError(
                f"{results['img_path']} has a {min(unknown)!r}, which is not among the classes {', '.join(classes)}",
                "Add it to the dataset's `classes` or `metainfo`, or leave both out to take the data's categories.",
            )
        labels = np.array([classes.index(each.category) if len(classes) > 1 else 0 for each in instances], np.int64)
        masks = [resize_labels(rle.decode(each.rle).view(np.uint8), results["img"].shape) for each in instances]
        set_masks(results, masks, labels)
        return results


@TRANSFORMS.register_module()
class ScaleCropPad(BaseTransform):
    """Large-scale jitter: fit to `size` times a random scale, then crop at random and pad with grey to a square.

    Args:
        size: The side of that square.
        scales: The least and the greatest scale.
    """

    def __init__(self, size: int, scales: tuple[float, float] = (0.1, 2.0)) -> None:
        self.size, self.scales = size, scales

    def transform(self, results: Results) -> Results:
        photo = fit_photo(results["img"], self.size * np.random.uniform(*self.scales))
        top, left = np.random.randint(np.maximum(np.subtract(photo.shape[:2], self.size), 0) + 1)

        def square(pixels: np.ndarray, fill: int) -> np.ndarray:
            crop = pixels[top : top + self.size, left : left + self.size]
            canvas = np.full((self.size, self.size, *crop.shape[2:]), fill, np.uint8)
            canvas[: crop.shape[0], : crop.shape[1]] = crop
            return canvas

        results["img"], results["img_shape"] = square(photo, 128), (self.size, self.size)
        wanted = ~results["gt_ignore_flags"].astype(bool)
        masks = [square(resize_labels(mask, photo.shape), 0) for mask in results["gt_masks"].to_ndarray()[wanted]]
        set_masks(results, masks, results["gt_bboxes_labels"][wanted])
        return results


@TRANSFORMS.register_module()
class PackCamoInstances(PackDetInputs):
    """PackDetInputs that also tells CamoInstanceMetric where an image's truth is."""

    def __init__(self) -> None:
        super().__init__()
        self.meta_keys: tuple[str, ...] = (*self.meta_keys, "sample", "set_name", "categories")
