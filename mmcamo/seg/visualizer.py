"""Pictures for mmseg's inferencer and tools."""

from typing import Any

import numpy as np
from mmengine.structures import PixelData
from mmseg.registry import VISUALIZERS
from mmseg.visualization import SegLocalVisualizer

from mmcamo.data.images.resizing import resize_labels


@VISUALIZERS.register_module()
class CamoVisualizer(SegLocalVisualizer):
    """With two classes, tints the object and leaves the rest of the photo as it is. With more, draws as mmseg does.

    mmseg would darken the background and write the class's name over the object. Its parameters are
    SegLocalVisualizer's, with a lighter default `alpha`.
    """

    def __init__(self, name: str = "visualizer", alpha: float = 0.5, **kwargs: Any) -> None:
        super().__init__(name, alpha=alpha, **kwargs)

    def _draw_sem_seg(
        self, image: np.ndarray, sem_seg: PixelData, classes: Any, palette: Any, with_labels: bool = True
    ) -> np.ndarray:
        image = np.ascontiguousarray(image)  # OpenCV refuses the array that browse_dataset.py gives
        if len(classes) != 2:
            return super()._draw_sem_seg(image, sem_seg, classes, palette, with_labels)
        # Some benchmarks have masks of another size than their photos.
        is_object = resize_labels(np.asarray(sem_seg.cpu().data[0]) == 1, image.shape[:2])
        drawn = image.copy()
        drawn[is_object] = (1 - self.alpha) * image[is_object] + self.alpha * np.array(palette[1])
        self.set_image(drawn)
        return drawn
