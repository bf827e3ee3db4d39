import numpy as np
import pytest

from mmcamo.seg.views import PickView


def scene(seed):
    """A photo whose red channel says where its object is."""
    generator = np.random.default_rng(seed)
    photo = generator.integers(0, 256, (240, 320, 3), np.uint8)
    labels = np.zeros((240, 320), np.uint8)
    top, left = generator.integers(0, 160, 2)
    labels[top : top + 60, left : left + 90] = 1
    photo[..., 2] = labels * 255
    return photo, labels


@pytest.mark.parametrize("seed", range(5))
def test_a_photo_has_a_few_fixed_views_with_their_labels(seed):
    photo, labels = scene(seed)
    step, seen = PickView(crops=2, negatives=1), {}
    np.random.seed(seed)
    for _ in range(40):
        view = step({"img": photo, "gt_seg_map": labels, "seg_fields": ["gt_seg_map"]})
        assert np.array_equal(view["img"][..., 2] // 255, view["gt_seg_map"])
        seen[view["img"].tobytes()] = view["gt_seg_map"].sum() / labels.sum()
    negative, *others = sorted(seen.values())
    assert (negative, len(others), others[-1]) == (0, 3, 1)
    assert others[0] >= 0.5


def test_a_fraction_is_the_mean_number_of_views():
    counts = [len(PickView(crops=0.5).views(*scene(seed))) for seed in range(100)]
    assert set(counts) == {1, 2}
    assert 1.35 < np.mean(counts) < 1.65


@pytest.mark.parametrize("label", [1, 255])
def test_a_negative_holds_neither_object_nor_ignored_pixels(label):
    photo, labels = scene(0)
    labels[::20] = label
    assert len(PickView(negatives=1).views(photo, labels)) == 1
