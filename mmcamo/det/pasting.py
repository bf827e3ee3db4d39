"""Instance labels from plain masks, by pasting copies of each photo's animal."""

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

from mmcamo.data.images.resizing import resize_labels, resize_photo
from mmcamo.det.transforms import set_masks
from mmcamo.loading import Results
from mmcamo.views.choosing import EMPTY, PASTED, make_view, pick_view
from mmcamo.views.pasting import Scene, one_animal
from mmcamo.views.windows import IGNORE


@TRANSFORMS.register_module()
class PasteAnimals(BaseTransform):
    """Take one of a photo's views at random, as a square with true instance labels of one class.

    A mask of one part is taken for one animal. Where a mask has several large parts, nobody knows how many animals they
    are: the largest is pasted, and the photo is never shown as it is. Put this after LoadCamoInstances, with
    `instances_from_parts=True` in the dataset.

    Args:
        size: The square's side.
        crowds: How many scenes a photo has with copies of its animal beside, over and behind one another.
        distant: The same for wide scenes with small copies. This and the next three are as in PickView.
        close_ups: The animal with a margin.
        negatives: Large crops with no animal.
        decoys: Close-ups of the spot that stands out most in the background.
        night: The share of these views that look like night photos.
        crowd_weight: How much more often a crowd is taken than another view.
        whole_weight: The same for the photo as it is.
        fixed: Give a photo the same views each time. Turn it off for a backbone that learns, and so has no cache.
    """

    def __init__(
        self,
        size: int,
        crowds: float = 1.3,
        distant: float = 0.35,
        close_ups: float = 0.3,
        negatives: float = 0.15,
        decoys: float = 0.25,
        night: float = 0.2,
        crowd_weight: float = 1.5,
        whole_weight: float = 2.0,
        fixed: bool = True,
    ) -> None:
        self.counts = dict(crowds=crowds, distant=distant, close_ups=close_ups, negatives=negatives, decoys=decoys)
        self.weights = {"crowds": crowd_weight, "whole": whole_weight}
        self.size, self.night, self.fixed = size, night, fixed
        self.views_per_photo = 1 + sum(self.counts.values())

    def transform(self, results: Results) -> Results:
        photo, mask = results["img"], results["gt_masks"].to_ndarray().any(axis=0).view(np.uint8)
        view, seed = pick_view(photo, self.counts, self.weights, self.fixed)

        source = Scene(photo, one_animal(mask))
        if IGNORE not in source.labels:
            scene = make_view(source, view, seed, self.night) or source
        else:
            view = view if view[0] in EMPTY + PASTED else ("crowds", 0)
            scene = make_view(source, view, seed, self.night) or _with_others_covered(source)

        shape = results["img_shape"] = (self.size, self.size)
        results["img"], numbers = resize_photo(scene.photo, shape), resize_labels(scene.labels, shape)
        masks = [(numbers == number).view(np.uint8) for number in range(1, int(numbers.max()) + 1)]
        set_masks(results, masks, np.zeros(len(masks), np.int64))
        return results


def _with_others_covered(source: Scene) -> Scene:
    """For a photo that has no room for the chosen view."""
    unknown = source.labels == IGNORE
    return Scene(np.where(unknown[..., None], np.uint8(128), source.photo), source.labels * ~unknown)
