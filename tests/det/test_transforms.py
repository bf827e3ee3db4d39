import numpy as np
from mmdet.structures.mask import BitmapMasks

from mmcamo.det import ScaleCropPad


def test_crops_keep_photo_masks_and_labels_aligned():
    """Each instance lights the channel of its label."""
    np.random.seed(0)
    masks = np.zeros((3, 60, 80), np.uint8)
    masks[0, 2:14, 3:17] = masks[1, 20:45, 30:55] = masks[2, 47:58, 62:78] = 1
    counts = set()
    for _ in range(40):
        results = ScaleCropPad(64, scales=(0.5, 2.5))(
            {
                "img": 255 * masks.transpose(1, 2, 0),
                "gt_masks": BitmapMasks(masks, 60, 80),
                "gt_bboxes_labels": np.arange(3),
                "gt_ignore_flags": np.zeros(3, bool),
            }
        )
        by_label = dict(zip(results["gt_bboxes_labels"].tolist(), results["gt_masks"].to_ndarray(), strict=True))
        for label in range(3):
            shown, mask = results["img"][..., label], by_label.get(label, np.zeros((64, 64)))
            assert mask[shown > 200].all() and not mask[shown < 50].any()
        assert all(mask.any() for mask in by_label.values())
        counts.add(len(by_label))
    assert 3 in counts and len(counts) > 1
