"""Frames of a fixed camera that need no look of their own."""

import numpy as np
import pytest
from red_backend import RED, ground, red_predictor, with_discs

either_task = pytest.mark.parametrize("task", ["masks", "instances"])


def results_of(predictor, frames):
    return [finish() for _, finish in predictor.run_clip(enumerate(frames))]


def with_noise(frames):
    random = np.random.default_rng(0)
    return [(frame + random.normal(0, 2, (*frame.shape[:2], 1))).clip(0, 255).astype(np.uint8) for frame in frames]


@either_task
def test_a_walking_animal_is_followed_between_looks(task, monkeypatch):
    scene, predictor = ground(), red_predictor(monkeypatch, task)
    frames = [with_discs(scene, (200 + 3 * step, 300 + step, 50)) for step in range(24)]
    results = results_of(predictor, with_noise(frames))
    assert [each.looks > 0 for each in results] == [step % 8 == 0 for step in range(24)]
    for result, frame in zip(results, frames, strict=True):
        truth = (frame == RED).all(axis=2)
        assert len(result.objects) == 1
        assert (result.mask & truth).sum() / (result.mask | truth).sum() > 0.8  # left where it was, it would be 0.56


@pytest.mark.parametrize("seed", range(6))
def test_a_clip_has_the_counts_of_its_frames_as_photos(seed, monkeypatch):
    """Animals come and go at any frame, beside one that walks."""
    random, scene, predictor = np.random.default_rng(seed), ground(seed=seed), red_predictor(monkeypatch)
    visits = [((x, 450, int(random.integers(32, 60))), *sorted(random.integers(0, 20, 2))) for x in (150, 400, 650)]
    walker = [[(100 + 4 * step, 150, 45)] * (seed % 2) for step in range(18)]
    frames = [
        with_discs(scene, *walker[step], *(disc for disc, first, last in visits if first <= step <= last))
        for step in range(18)
    ]
    results = results_of(predictor, with_noise(frames))
    assert [len(each.objects) for each in results] == [len(each.objects) for each in predictor(frames)]
    assert any(each.looks == 0 for each in results)


def test_a_moving_camera_a_cut_or_one_look_follows_nothing(monkeypatch):
    scene, predictor = ground(600, 1000), red_predictor(monkeypatch)
    panning = [scene[:, 4 * step : 4 * step + 800] for step in range(6)]
    cuts = [ground(), ground() // 2, ground(seed=1), ground(300, 400)]
    assert all(each.looks for frames in (panning, cuts) for each in results_of(predictor, frames))
    assert [each.looks for each in results_of(red_predictor(monkeypatch, looks=1), [scene] * 3)] == [1, 1, 1]
