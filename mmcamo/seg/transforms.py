"""Pipeline steps for photos with masks."""

import zlib

import numpy as np
from mmcv.transforms import BaseTransform
from mmseg.datasets.transforms import PackSegInputs
from mmseg.registry import TRANSFORMS

from mmcamo.data.images.resizing import resize_labels
from mmcamo.data.labels import read_labels
from mmcamo.data.sets import Sample
from mmcamo.loading import Results


@TRANSFORMS.register_module()
class LoadCamoMask(BaseTransform):
    """Load 0 for background, 1 for object and 255 for "ignore", fitted to `img`.

    A photo that comes from no dataset, as in `mmseg.apis`, passes through.

    Args:
        for_scoring: Keep the mask's own size, and have the prediction resized to it. Put such a step after the resize.
    """

    def __init__(self, for_scoring: bool = False) -> None:
        self.for_scoring = for_scoring
        # Fitted masks compress to a kilobyte or two, and unpack far faster than their files decode.
        self.fitted: dict[str, tuple[tuple[int, ...], bytes]] = {}

    def transform(self, results: Results) -> Results:
        if "sample" in results and self.for_scoring:
            labels = read_labels(results["sample"])
            results.update(gt_seg_map=labels, ori_shape=labels.shape)
        elif "sample" in results:
            results.update(gt_seg_map=self._fit(results["sample"], results["img"].shape[:2]), seg_fields=["gt_seg_map"])
        return results

    def _fit(self, sample: Sample, shape: tuple[int, ...]) -> np.ndarray:
        known_shape, packed = self.fitted.get(str(sample.image), (None, b""))
        if known_shape == shape:
            return np.frombuffer(bytearray(zlib.decompress(packed)), np.uint8).reshape(shape)
        labels = np.ascontiguousarray(resize_labels(read_labels(sample), shape))
        self.fitted[str(sample.image)] = shape, zlib.compress(labels.data, 1)
        return labels


@TRANSFORMS.register_module()
class RandomCropPhoto(BaseTransform):
    """Crop a photo and its mask alike, at random.

    Args:
        least: The least share of the sides that is kept, before stretching.
        stretch: The greatest ratio between the shares of the two sides.
    """

    def __init__(self, least: float = 0.6, stretch: float = 1.25) -> None:
        self.least, self.stretch = least, stretch

    def transform(self, results: Results) -> Results:
        shares = np.random.uniform(self.least, 1) * self.stretch ** np.random.uniform(-0.5, 0.5, 2)
        shape = np.array(results["img"].shape[:2])
        kept = np.clip(np.rint(shape * shares).astype(int), 1, shape)
        top, left = np.random.randint(shape - kept + 1)
        for key in ("img", *results.get("seg_fields", ())):
            results[key] = results[key][top : top + kept[0], left : left + kept[1]]
        results["img_shape"] = results["img"].shape[:2]
        return results


@TRANSFORMS.register_module()
class PackCamoInputs(PackSegInputs):
    """PackSegInputs that also tells CamoMetric which set an image is from."""

    def __init__(self) -> None:
        super().__init__()
        self.meta_keys: tuple[str, ...] = (*self.meta_keys, "sample", "set_name")
