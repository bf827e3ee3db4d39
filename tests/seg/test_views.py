import cv2
import numpy as np
import pytest

from mmcamo.seg.views import PickView
from mmcamo.views.choosing import EMPTY, PASTED, make_view, views_of
from mmcamo.views.disguises import veiled
from mmcamo.views.pasting import Scene
from mmcamo.views.windows import window_round_decoy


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


def test_the_whole_photo_is_taken_as_often_as_its_weight_says():
    photo, labels = scene(0)
    np.random.seed(0)
    views = [PickView(crops=2, whole_weight=6)({"img": photo, "gt_seg_map": labels}) for _ in range(400)]
    assert np.mean([view["img"].shape == photo.shape for view in views]) == pytest.approx(6 / 8, abs=0.06)


def test_a_fraction_is_the_mean_number_of_views():
    counts = [len(views_of(seed, {"crops": 0.5})) for seed in range(100)]
    assert set(counts) == {0, 1}
    assert 0.35 < np.mean(counts) < 0.65


@pytest.mark.parametrize("label", [1, 255])
@pytest.mark.parametrize("kind", EMPTY)
def test_an_empty_view_holds_neither_object_nor_ignored_pixels(label, kind):
    photo, labels = scene(0)
    assert not make_view(Scene(photo, labels), (kind, 0), seed=0, night=0).labels.any()
    labels[::20] = label
    assert make_view(Scene(photo, labels), (kind, 0), seed=0, night=0) is None


def test_a_decoy_is_the_spot_that_stands_out():
    photo, labels = np.full((300, 400, 3), 100, np.uint8), np.zeros((300, 400), np.uint8)
    photo[190:210, 290:310], labels[20:80, 20:80] = (0, 200, 255), 1
    rows, columns = window_round_decoy(photo, labels, np.random.default_rng(0))
    np.testing.assert_allclose([(rows.start + rows.stop) / 2, (columns.start + columns.stop) / 2], [200, 300], atol=8)


@pytest.mark.parametrize("kind", PASTED)
@pytest.mark.parametrize("seed", range(8))
def test_in_a_pasted_scene_the_animals_pixels_are_the_labelled_ones(kind, seed):
    photo, labels = scene(seed)
    view = make_view(Scene(photo, labels), (kind, 0), seed, night=0)
    red, labelled = view.photo[..., 2] > 110, view.labels > 0
    assert not (red & ~cv2.dilate(labelled.view(np.uint8), None, iterations=2).view(bool)).any()
    assert (red & labelled).sum() >= 0.9 * labelled.sum()
    assert labelled.mean() < 0.12 if kind == "distant" else labelled.any()


def test_views_that_are_not_fixed_are_new_each_time():
    photo, labels = scene(0)
    np.random.seed(0)
    views = [PickView(close_ups=9, night=0.5, fixed=False)({"img": photo, "gt_seg_map": labels}) for _ in range(30)]
    assert len({view["img"].tobytes() for view in views}) > 20
    assert any((view["img"][..., 0] == view["img"][..., 2]).all() for view in views)  # by night


def test_a_disguise_is_taken_as_often_as_the_whole_photo():
    photo, labels = scene(0)
    np.random.seed(0)
    step = PickView(crops=2, disguises=1, whole_weight=3)
    views = [step({"img": photo, "gt_seg_map": labels})["img"] for _ in range(400)]
    disguises = [view.size == photo.size and not np.array_equal(view, photo) for view in views]
    assert np.mean(disguises) == pytest.approx(3 / 8, abs=0.07)


@pytest.mark.parametrize("seed", range(12))
def test_a_disguise_keeps_its_labels_on_the_object(seed):
    photo, labels = scene(seed)
    photo = photo[..., [2, 2, 2]]  # a white object on black, in any order of channels
    view = make_view(Scene(photo, labels), ("disguises", 0), seed, night=1)
    assert np.array_equal(view.photo.min(2) > 0, view.labels == 1)
    assert any(np.array_equal(view.labels, np.rot90(labels, turns)) for turns in (1, 2, 3))


@pytest.mark.parametrize("seed", range(5))
def test_a_veil_is_made_of_known_background_and_covers_the_object_alone(seed):
    photo, labels = scene(seed)
    photo[..., :2] = 0
    labels[:, 280:], photo[:, 280:, 1] = 255, 255  # green where the labels are unknown
    result = veiled(Scene(photo, labels), np.random.default_rng(seed))
    far = cv2.dilate((labels == 1).view(np.uint8), np.ones((15, 15), np.uint8)) == 0
    assert np.array_equal(result[far], photo[far])
    _, green, red = result[labels == 1].mean(0) / 255
    assert green < 0.01
    assert 0.3 < red < 0.85
