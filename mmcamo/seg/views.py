"""A few fixed views of each photo: augmentation whose frozen features can be cached."""

import numpy as np
from mmcv.transforms import BaseTransform
from mmseg.registry import TRANSFORMS

from mmcamo.loading import Results
from mmcamo.views.choosing import PASTED, make_view, pick_view
from mmcamo.views.pasting import Scene
from mmcamo.views.windows import objects_in


@TRANSFORMS.register_module()
class PickView(BaseTransform):
    """Take one of a photo's views at random: the whole, a crop, or a new scene that is pasted together from it.

    Each kind's argument says how many such views a photo has. 0.5 gives every other photo one.

    Args:
        crops: Crops that hold at least half of the object.
        negatives: Large crops with no object. They teach "nothing here".
        least: The smallest share of a side that one of `crops` keeps.
        close_ups: The object with a margin, as a closer look frames it.
        decoys: Close-ups of the spot that stands out most in the background: hard negatives.
        distant: Wide scenes with small copies of the object, or with none.
        crowds: Scenes with copies of the object that touch and overlap.
        night: The share of these views that look like night photos. Half as many are made dim.
        fixed: Give a photo the same views each time. Turn it off for a backbone that learns, and so has no cache.
        whole_weight: How much more often the whole photo, or a disguise of it, is taken than another view.
        disguises: The whole photo, turned; some in other colours, or with the background showing through the object.
    """

    def __init__(
        self,
        crops: float = 0.0,
        negatives: float = 0.0,
        least: float = 0.45,
        close_ups: float = 0.0,
        decoys: float = 0.0,
        distant: float = 0.0,
        crowds: float = 0.0,
        night: float = 0.0,
        fixed: bool = True,
        whole_weight: float = 1.0,
        disguises: float = 0.0,
    ) -> None:
        self.counts = dict(
            crops=crops,
            negatives=negatives,
            close_ups=close_ups,
            decoys=decoys,
            distant=distant,
            crowds=crowds,
            disguises=disguises,
        )
        self.least, self.night, self.fixed, self.whole_weight = least, night, fixed, whole_weight
        self.views_per_photo = 1 + sum(self.counts.values())

    def transform(self, results: Results) -> Results:
        source = Scene(results["img"], results["gt_seg_map"])
        weights = {"whole": self.whole_weight, "disguises": self.whole_weight}
        view, seed = pick_view(source.photo, self.counts, weights, self.fixed)
        scene = make_view(source, view, seed, self.night, self.least) or source
        results["img"], results["img_shape"] = scene.photo, scene.photo.shape[:2]
        results["gt_seg_map"] = scene.labels
        if view[0] in PASTED:  # the copies are numbered
            results["gt_seg_map"] = np.where(objects_in(scene.labels), np.uint8(1), scene.labels)
        return results
