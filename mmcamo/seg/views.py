"""A few fixed views of each photo: augmentation whose frozen features can be cached."""

import numpy as np
from mmcv.transforms import BaseTransform
from mmseg.registry import TRANSFORMS

from mmcamo.loading import Results
from mmcamo.nn.views import photo_seed, random_window, round_at_random

Window = tuple[slice, slice]
_TRIES = 200
_LEAST_SIDE = 32  # pixels; a smaller crop shows nothing
_WHOLE = (slice(None), slice(None))


@TRANSFORMS.register_module()
class PickView(BaseTransform):
    """Take one of a photo's views at random: the whole, a crop with the object in it, or a crop without.

    A photo's views depend only on its own pixels and mask, so they stay the same when photos are added to the set.

    Args:
        crops: How many crops with the object a photo has. 0.5 gives every other photo one.
        negatives: How many object-free crops it has, where its mask leaves room. They teach "nothing here".
        least: The smallest share of a side that a crop with the object keeps.
    """

    def __init__(self, crops: float = 0.0, negatives: float = 0.0, least: float = 0.45) -> None:
        self.crops, self.negatives, self.least = crops, negatives, least
        self.views_per_photo = 1 + crops + negatives

    def transform(self, results: Results) -> Results:
        views = self.views(results["img"], results["gt_seg_map"])
        window = views[np.random.randint(len(views))]
        for key in ("img", *results["seg_fields"]):
            results[key] = results[key][window]
        results["img_shape"] = results["img"].shape[:2]
        return results

    def views(self, photo: np.ndarray, labels: np.ndarray) -> list[Window]:
        seed = photo_seed(photo)
        crops, negatives = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1])
        found = [self._with_object(labels, crops) for _ in range(round_at_random(self.crops, crops))]
        found += [object_free_window(labels, negatives) for _ in range(round_at_random(self.negatives, negatives))]
        return [_WHOLE, *(window for window in found if window is not None)]

    def _with_object(self, labels: np.ndarray, generator: np.random.Generator) -> Window | None:
        """A window that holds at least half of the object."""
        area = np.count_nonzero(labels == 1)
        for _ in range(_TRIES):
            window = random_window(labels.shape, generator.uniform(self.least, 0.9), generator)
            if 2 * np.count_nonzero(labels[window] == 1) >= area:
                return window
        return None


def object_free_window(labels: np.ndarray, generator: np.random.Generator) -> Window | None:
    """A window of background alone. Large ones are tried first: they look most like a whole photo."""
    for share in np.linspace(0.7, 0.2, _TRIES):
        window = random_window(labels.shape, share, generator)
        if min(labels[window].shape) >= _LEAST_SIDE and not labels[window].any():
            return window
    return None
