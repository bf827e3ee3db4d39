import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmcamo.inference.result import Result


def result(probabilities, threshold=0.5, **options):
    photo = np.zeros((*probabilities.shape, 3), np.uint8)
    return Result.from_probabilities(photo, probabilities, threshold, "object", **options)


def areas(probabilities, **options):
    return sorted(each.area for each in result(probabilities, **options).objects)


def test_pieces_are_joined_specks_and_faint_things_dropped_and_neighbours_kept_apart():
    probabilities = np.zeros((400, 600), np.float32)
    probabilities[50:150, 50:150] = probabilities[50:150, 153:183] = 0.9  # an animal behind a twig
    probabilities[250:330, 50:130] = probabilities[250:330, 160:240] = 0.9  # two more, side by side
    probabilities[380, 590] = 0.9
    probabilities[50:350, 300:550] = 0.6  # faint
    before = probabilities.copy()
    assert areas(probabilities) == [6400, 6400, 13000]
    assert areas(probabilities, min_area=1) == [1, 6400, 6400, 13000, 75000]
    assert areas(probabilities, min_area=7000) == [13000]
    np.testing.assert_array_equal(result(probabilities).probabilities, before)


@pytest.mark.parametrize(
    ("gap", "between", "rules", "objects"), [(12, 0.2, 2, 1), (12, 0.05, 2, 2), (20, 0.2, 2, 2), (12, 0.2, 1, 2)]
)
def test_a_faint_bridge_joins_pieces_that_are_near(gap, between, rules, objects):
    probabilities = np.zeros((200, 300), np.float32)
    probabilities[95:100, 100:200] = between
    probabilities[50:150, 50:150] = probabilities[80:120, 150 + gap : 190 + gap] = 0.95
    found = areas(probabilities, rules=rules)
    assert (len(found), sum(found)) == (objects, 11600)


def test_with_tiles_small_is_measured_against_a_tile():
    probabilities = np.zeros((1000, 1000), np.float32)
    probabilities[10:20, 10:20] = 0.8
    assert (areas(probabilities), areas(probabilities, tile=64)) == ([], [100])


def test_a_sure_animal_is_kept_however_small_but_not_by_the_first_rules():
    probabilities = np.zeros((3000, 4000), np.float32)
    probabilities[100:130, 100:130] = 0.95
    assert (areas(probabilities), areas(probabilities, rules=1)) == ([900], [])
    probabilities[1000:2500, 1000:3000] = 0.95  # its mother
    probabilities[200:400, 3000:3200] = 0.8  # a doubtful speck
    assert (areas(probabilities), areas(probabilities, rules=1)) == ([900, 3_000_000], [3_000_000])


def test_near_misses_are_ranked_however_small_they_are():
    scores = []
    for peak in (1e-5, 1e-3, 0.1, 0.45, 0.7):
        probabilities = np.zeros((1000, 1000), np.float32)
        probabilities[10:16, 10:16] = peak
        scores.append(round(result(probabilities).score, 3))
    assert scores == sorted(set(scores)) and scores[0] > 0 and scores[-1] < 0.5


@given(st.integers(0, 1000), st.floats(0.3, 0.8), st.sampled_from([None, 0, 1, 30]), st.sampled_from([1, 2]))
def test_objects_are_whole_pieces_and_the_score_says_whether_there_is_one(seed, threshold, min_area, rules):
    probabilities = cv2.GaussianBlur(np.random.default_rng(seed).random((40, 56), np.float32), (0, 0), 1)
    probabilities = (0.5 + (seed % 5 + 1) * (probabilities - 0.55)).clip(0, 1)
    found = result(probabilities, threshold, min_area=min_area, rules=rules)
    above = probabilities > threshold
    count, pieces = cv2.connectedComponents(above.view(np.uint8))
    covered = sum((each.mask.astype(int) for each in found.objects), np.zeros(above.shape, int))
    assert (covered <= above).all()
    assert all(len(set(covered[pieces == piece])) == 1 for piece in range(1, count))
    assert all(each.area == each.mask.sum() >= (min_area or 1) for each in found.objects)
    assert (found.score > threshold) == bool(found.objects)
    if min_area in (0, 1):
        np.testing.assert_array_equal(found.mask, above)


def test_after_a_closer_look_a_find_is_too_faint_only_beside_a_surer_one():
    probabilities = np.zeros((400, 600), np.float32)
    probabilities[50:150, 50:150] = 0.6
    assert (areas(probabilities), areas(probabilities, seen_closely=True)) == ([], [10000])
    probabilities[200:320, 300:420] = 0.95
    assert areas(probabilities, seen_closely=True) == [14400]
