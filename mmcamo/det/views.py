"""A few fixed views of each photo with instances: augmentation whose frozen features can be cached."""

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

from mmcamo.data.images.resizing import fit_photo, resize_labels
from mmcamo.det.transforms import set_masks
from mmcamo.loading import Results
from mmcamo.views.choosing import photo_seed

_GREY = 128


@TRANSFORMS.register_module()
class PickInstanceView(BaseTransform):
    """Take one of a photo's views at random: scaled, then cropped or padded to a square.

    The first view is the whole photo, as testing sees it. All depend only on the photo's own pixels.

    Args:
        size: The square's side.
        views: How many views each photo has.
        scales: The range of the photo's longer side, as a share of `size`.
    """

    def __init__(self, size: int, views: int = 6, scales: tuple[float, float] = (0.7, 1.5)) -> None:
        self.size, self.views_per_photo, self.scales = size, views, scales

    def transform(self, results: Results) -> Results:
        view = np.random.randint(self.views_per_photo)
        generator = np.random.default_rng([photo_seed(results["img"]), view])
        scale = generator.uniform(*self.scales) if view > 0 else 1
        photo = fit_photo(results["img"], self.size * scale)
        # Where the square's corner lies in the photo; negative where the photo is the smaller.
        spare = np.subtract(photo.shape[:2], self.size)
        corner = np.rint(spare * generator.random(2)).astype(int) if view > 0 else np.zeros(2, int)

        results["img"], results["img_shape"] = self._square(photo, corner, _GREY), (self.size, self.size)
        wanted = ~results["gt_ignore_flags"].astype(bool)
        masks = results["gt_masks"].to_ndarray()[wanted]
        squares = [self._square(resize_labels(mask, photo.shape), corner, 0) for mask in masks]
        set_masks(results, squares, results["gt_bboxes_labels"][wanted])
        return results

    def _square(self, pixels: np.ndarray, corner: np.ndarray, fill: int) -> np.ndarray:
        from_top, from_left = np.maximum(corner, 0)
        top, left = np.maximum(-corner, 0)
        crop = pixels[from_top : from_top + self.size, from_left : from_left + self.size]
        canvas = np.full((self.size, self.size, *pixels.shape[2:]), fill, np.uint8)
        canvas[top : top + crop.shape[0], left : left + crop.shape[1]] = crop
        return canvas
