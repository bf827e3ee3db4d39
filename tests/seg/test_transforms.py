import numpy as np
import pytest

from mmcamo.seg import RandomCropPhoto, ResizePhoto


@pytest.mark.parametrize("shape", [(48, 64), (90, 31), (1, 40)])
def test_crops_keep_photo_and_mask_aligned(shape):
    """Each pixel of both holds its own row and column, so any shift shows."""
    np.random.seed(0)
    rows, columns = np.indices(shape)
    corners = set()
    for _ in range(30):
        photo = np.dstack([rows, columns, rows]).astype(np.uint8)
        cropped = RandomCropPhoto(least=0.5)({"img": photo, "mask": 100 * rows + columns, "seg_fields": ["mask"]})
        photo = cropped["img"].astype(int)
        np.testing.assert_array_equal(100 * photo[..., 0] + photo[..., 1], cropped["mask"])
        assert cropped["img_shape"] == cropped["mask"].shape
        assert photo.shape[1] >= 0.5 * shape[1] / 1.25**0.5 - 1
        corners.add(cropped["mask"][0, 0])
    assert len(corners) > 5


@pytest.mark.parametrize("size", [16, 50, 200])
def test_resizing_keeps_photo_and_mask_aligned(size):
    mask = np.zeros((120, 90), np.uint8)
    mask[23:77, 11:52] = 1
    resized = ResizePhoto(size)({"img": np.dstack([255 * mask] * 3), "mask": mask, "seg_fields": ["mask"]})
    shown = resized["img"][..., 0]
    assert resized["mask"][shown > 180].all() and not resized["mask"][shown < 75].any()
    assert resized["mask"].mean() == pytest.approx(mask.mean(), abs=0.03)


def test_a_smaller_mask_for_training():
    mask = np.zeros((40, 60), np.uint8)
    mask[20:, 15:] = 1
    resized = ResizePhoto(16, label_scale=0.5)({"img": np.dstack([mask] * 3), "mask": mask, "seg_fields": ["mask"]})
    assert resized["img"].shape == (16, 16, 3)
    assert resized["mask"].tolist() == [[0] * 8] * 4 + [[0] * 2 + [1] * 6] * 4
