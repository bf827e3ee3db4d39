import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image
from red_backend import PINK, RED, ground, red_predictor, use_red_backend, with_discs

from mmcamo import Predictor, UserError
from mmcamo.inference.looks.frames import WHOLE, Frame, first_frames
from mmcamo.inference.looks.merging import Look, merged
from mmcamo.inference.looks.motion import sketch, what_moved
from mmcamo.inference.looks.planning import look_at
from mmcamo.model import builtin
from mmcamo.tasks.base import Prediction

either_task = pytest.mark.parametrize("task", ["masks", "instances"])


def iou(result, photo):
    truth = (photo == RED).all(axis=2)
    return (result.mask & truth).sum() / (result.mask | truth).sum()


def middles(result):
    return sorted((x + width // 2, y + height // 2) for x, y, width, height in (each.box for each in result.objects))


def save_burst(folder, photos, seconds_apart=1):
    paths = [folder / f"IMG_{index}.png" for index in range(len(photos))]
    for index, (path, photo) in enumerate(zip(paths, photos, strict=True)):
        exif = Image.Exif()
        exif[ExifTags.Base.DateTime] = f"2024:05:01 10:00:{index * seconds_apart:02}"
        Image.fromarray(photo).save(path, exif=exif, compress_level=1)
    return paths


@either_task
def test_a_closer_look_sharpens_an_outline_and_drops_a_false_alarm(monkeypatch, task):
    photo = with_discs(with_discs(ground(), (150, 200, 35)), (600, 400, 35), colour=PINK)
    photo[195:205, 150:198] = RED  # a tail, too thin to see from afar
    one, many = (red_predictor(monkeypatch, task, looks=looks)(photo) for looks in (1, None))
    assert (len(one.objects), len(many.objects)) == (2, 1)
    assert many.mask[200, 194] and not one.mask[200, 194]
    assert iou(many, photo) > 0.8


@either_task
@pytest.mark.parametrize("upright", [False, True])
def test_a_panorama_is_seen_in_parts_and_each_animal_counts_once(monkeypatch, task, upright):
    photo = with_discs(ground(200, 1400), *[(x, 100, 18) for x in range(40, 1400, 130)])
    photo = np.ascontiguousarray(photo.transpose(1, 0, 2)) if upright else photo
    assert not red_predictor(monkeypatch, task, looks=1)(photo).objects
    result = red_predictor(monkeypatch, task)(photo)
    assert len(result.objects) == 11 and iou(result, photo) > 0.85


def test_a_model_of_one_look_says_so_of_a_panorama(monkeypatch, capsys):
    use_red_backend(monkeypatch, looks=1)
    Predictor("red")([ground(100, 150), ground(100, 600), ground(100, 600)])
    assert capsys.readouterr().out.count("--looks") == 1


@pytest.mark.parametrize("looks", [1, 2, 3])
@pytest.mark.parametrize("shape", [(600, 800), (200, 1400), (1, 1), (2, 900)])
def test_looks_bound_the_cost(monkeypatch, looks, shape):
    predictor = red_predictor(monkeypatch, looks=looks)
    result = predictor(with_discs(ground(*shape) if min(shape) > 2 else np.zeros((*shape, 3), np.uint8), *DISCS))
    assert result.looks == predictor.backend.looks <= looks


DISCS = [(100, 100, 35), (400, 120, 35), (700, 130, 35), (300, 500, 35)]


def test_an_empty_photo_takes_one_look(monkeypatch):
    assert red_predictor(monkeypatch)(ground()).looks == 1


@pytest.mark.parametrize("options", [{"looks": 0}, {"looks": 1.5}, {"looks": 2, "tile": 64}])
def test_bad_numbers_of_looks_are_refused(monkeypatch, options):
    with pytest.raises(UserError, match="looks"):
        red_predictor(monkeypatch, **options)


@either_task
def test_a_burst_shows_what_is_too_small_to_see_and_keeps_what_is_still(monkeypatch, tmp_path, task):
    photos = [with_discs(ground(), (650, 150, 60), (x, 400, 10)) for x in (100, 160, 220)]
    paths, predictor = save_burst(tmp_path, photos), red_predictor(monkeypatch, task)
    assert len(predictor(photos[1]).objects) == 1
    results = predictor(paths)
    np.testing.assert_allclose(
        [middles(each) for each in results], [[(x, 400), (650, 150)] for x in (100, 160, 220)], atol=3
    )
    for order, batch_size in (([2, 0, 1], 3), ([1], 1)):
        again = red_predictor(monkeypatch, task, batch_size=batch_size)([paths[index] for index in order])
        assert all((each.mask == results[index].mask).all() for index, each in zip(order, again, strict=True))


def looks_at_a_square(probability, side, most, in_burst=False):
    def take(frame, first):
        seen = np.full((100, 100), 0.01, np.float32)
        seen[30 : 30 + side, 30 : 30 + side] = probability
        return Look(frame, lambda shape, _: Prediction(cv2.resize(seen, shape[::-1])), 100, first)

    return len(look_at((600, 600), take, most, in_burst=in_burst)[0])


@pytest.mark.parametrize("in_burst", [False, True])
@pytest.mark.parametrize("beside_its_mother", [False, True])
@pytest.mark.parametrize("from_afar", [0.4, 0.7])
def test_a_small_animal_that_keeps_still_is_confirmed_from_closer(in_burst, beside_its_mother, from_afar):
    def take(frame, first):
        scene = np.full((600, 600), 0.01, np.float32)
        scene[200:400, 150:350] = 0.999 if beside_its_mother else 0.01
        scene[290:310, 380:400] = 0.999 if frame.size < 0.3 else from_afar
        return Look(
            frame, lambda shape, _: Prediction(cv2.resize(scene[frame.window(scene.shape)], shape[::-1])), 600, first
        )

    looks, _ = look_at((600, 600), take, 8, in_burst=in_burst)
    assert merged(looks, (600, 600), 0.5).probabilities[300, 390] > 0.95


def test_with_few_looks_none_goes_to_a_large_animal_that_is_beyond_doubt():
    assert looks_at_a_square(0.99, 40, most=8) > looks_at_a_square(0.99, 40, most=7) == 1
    assert looks_at_a_square(0.9, 40, most=2) == looks_at_a_square(0.99, 5, most=2) == 2


def test_in_a_burst_a_smaller_animal_that_is_beyond_doubt_needs_no_second_look_either():
    assert [looks_at_a_square(0.99, 15, 2, in_burst) for in_burst in (False, True)] == [2, 1]
    assert looks_at_a_square(0.99, 5, 2, in_burst=True) == 2


def test_camo_small_takes_few_enough_looks_to_be_in_a_hurry():
    assert looks_at_a_square(0.99, 40, most=builtin.spec_of("camo-small").looks) == 1


@pytest.mark.parametrize(("most", "looks"), [(7, 2), (8, 3)])
def test_in_a_hurry_no_look_goes_to_a_tail_that_just_reaches_the_frame(most, looks):
    body, with_tail = np.full((2, 600, 600), 0.2, np.float32)
    body[290:310, 280:320] = with_tail[290:310, 280:320] = with_tail[296:304, 320:370] = 0.99

    def take(frame, first):
        seen = (body if first else with_tail)[frame.window(body.shape)]
        return Look(frame, lambda shape, _: Prediction(cv2.resize(seen, shape[::-1])), 600, first)

    assert len(look_at((600, 600), take, most)[0]) == looks


def test_photos_far_apart_in_time_or_damaged_are_no_burst(monkeypatch, tmp_path):
    paths = save_burst(tmp_path, [with_discs(ground(), (x, 400, 10)) for x in (100, 160, 220)], seconds_apart=25)
    assert [each.looks for each in red_predictor(monkeypatch)(paths)] == [1, 1, 1]
    paths = save_burst(tmp_path, [with_discs(ground(), (x, 400, 10)) for x in (100, 160, 220)])
    paths[0].write_bytes(paths[0].read_bytes()[:5000])
    assert len(red_predictor(monkeypatch)(paths[1]).objects) == 1


def test_a_clip_follows_an_animal_that_stops_while_the_camera_pans(monkeypatch):
    scene, predictor = ground(600, 1000), red_predictor(monkeypatch)
    places = [300 + 15 * min(step, 4) for step in range(12)]
    frames = [with_discs(scene, (x, 300, 10))[:, 5 * step : 5 * step + 800] for step, x in enumerate(places)]
    seen = [middles(finish()) for _, finish in predictor.run_clip(enumerate(frames))]
    np.testing.assert_allclose(seen, [[(x - 5 * step, 300)] for step, x in enumerate(places)], atol=3)


def test_a_faint_animal_counts_in_a_clip_only_if_it_was_plain_a_frame_ago(monkeypatch):
    scene, predictor = ground(600, 1000), red_predictor(monkeypatch)
    colours = [RED, *[(123, 0, 0)] * 3]  # the second has a probability of 0.43
    frames = [
        with_discs(scene, (400, 300, 60), colour=each)[:, 5 * step :][:, :800] for step, each in enumerate(colours)
    ]
    assert [len(finish().objects) for _, finish in predictor.run_clip(enumerate(frames))] == [1, 1, 1, 1]
    assert [len(finish().objects) for _, finish in predictor.run_clip(enumerate(frames[1:]))] == [0, 0, 0]


def test_a_moving_camera_or_a_change_of_light_is_no_movement():
    scene = ground(620, 830)
    own, shifted, darker = scene[:600, :800], scene[13:613, 21:821], (scene[:600, :800] * 0.6).astype(np.uint8)
    assert what_moved(sketch(own), [sketch(shifted)]) is None
    assert what_moved(sketch(own), [sketch(darker)]) is None


@given(st.integers(1, 5000), st.integers(1, 5000), st.integers(1, 12))
def test_the_first_frames_cover_the_photo(height, width, most):
    frames = first_frames((height, width), most)
    rows, columns = np.zeros(height, bool), np.zeros(width, bool)
    for down, across in (frame.window((height, width)) for frame in frames):
        rows[down] = columns[across] = True
    assert len(frames) <= most and rows.all() and columns.all()


@given(st.integers(8, 5000), st.integers(8, 5000), st.lists(st.floats(0, 1), min_size=4, max_size=4))
def test_a_closer_frame_holds_its_box_and_lies_in_the_photo(height, width, edges):
    (top, bottom), (left, right) = sorted(edges[:2]), sorted(edges[2:])
    box = Frame(top, left, bottom, right)
    frame = box.with_surroundings((height, width))
    assert frame.holds(box, margin=-1e-6) and all(0 <= edge <= 1 for edge in frame)


def test_a_part_that_a_closer_look_takes_for_an_animal_does_not_replace_the_whole():
    def seeing(top, bottom):
        def predict(shape, threshold):
            mask = np.zeros(shape, bool)
            mask[int(top * shape[0]) : int(bottom * shape[0]), shape[1] // 4 : -shape[1] // 4] = True
            return Prediction(instances=[(0.9, 0, mask)] if threshold < 1 else [])

        return predict

    looks = [Look(WHOLE, seeing(0.1, 0.9), 96, first=True), Look(Frame(0.6, 0.4, 0.8, 0.6), seeing(0.3, 0.7), 96)]
    assert [mask.sum() for _, _, mask in merged(looks, (200, 200), 0.5).instances] == [160 * 100]
