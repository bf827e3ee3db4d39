import pickle

import cv2
import numpy as np
import py_sod_metrics as peer
import pytest
import torch
from helpers import blob, mmcamo, read, save, white
from PIL import Image

from mmcamo import Scorer, UserError

pytestmark = pytest.mark.filterwarnings("ignore:This class will be removed")

MASKS = np.stack([blob(), np.roll(blob(), 5, 0), np.zeros_like(blob())])
_NOISE = np.random.default_rng(0).random(MASKS.shape)
PROBABILITIES = np.stack([cv2.GaussianBlur(each, (0, 0), 2) for each in np.roll(MASKS, 2, 2) * 0.5 + _NOISE * 0.3])
BYTES = np.rint(PROBABILITIES * 255).astype(np.uint8)


def scores(prediction, truth):
    scorer = Scorer()
    scorer.update(prediction, truth)
    return scorer.compute()


@pytest.mark.parametrize(
    ("maps", "options"),
    [
        (BYTES, []),
        (MASKS[::-1].astype(np.uint8), []),
        (np.stack([*BYTES[:2], blob().astype(np.uint8)]), ["--range", 0, 255]),  # the last is a very faint map
    ],
)
def test_equals_evaluate(maps, options, tmp_path):
    for number, (grey, mask) in enumerate(zip(maps, MASKS, strict=True)):
        save(tmp_path / f"maps/{number}.png", grey)
        save(tmp_path / f"gt/{number}.png", white(mask))
    options = [*options, "--json", tmp_path / "s.json", "--jobs", 1]
    assert mmcamo("evaluate", tmp_path / "maps", tmp_path / "gt", *options) == 0
    assert [scores(maps, MASKS)] == list(read(tmp_path / "s.json").values())


def test_probabilities_follow_the_protocol_and_pysodmetrics():
    measures = [peer.Smeasure(), peer.WeightedFmeasure(), peer.MAE(), peer.Emeasure(), peer.Fmeasure()]
    for each, mask in zip(PROBABILITIES, MASKS, strict=True):
        for measure in measures:
            measure.step(((each - each.min()) / np.ptp(each) * 255).astype(np.uint8), white(mask))
    theirs = {key: value for measure in measures for key, value in measure.get_results().items()}
    expected = [theirs["sm"], theirs["wfm"], theirs["mae"], theirs["em"]["curve"].mean(), theirs["fm"]["curve"].max()]
    ours = scores(PROBABILITIES, MASKS)
    assert [ours[name] for name in ("S", "wF", "MAE", "meanE", "maxF")] == pytest.approx(expected, abs=1e-6)
    found = PROBABILITIES[:2] > 0.5
    dice = 2 * (found & MASKS[:2]).sum((1, 2)) / (found.sum((1, 2)) + MASKS[:2].sum((1, 2)))
    assert (ours["Dice"], ours["false_alarm_rate"]) == pytest.approx(((dice.sum() + 1) / 3, 0))


def test_every_form_gives_the_same():
    expected, tensor = scores(BYTES, MASKS), torch.from_numpy(BYTES)
    predictions = [tensor, tensor[:, None] / 255, BYTES / 255, BYTES[..., None], BYTES.astype(np.uint16) * 257]
    predictions += [list(tensor.long()), [*map(Image.fromarray, BYTES)], (tensor / 255).requires_grad_()]
    predictions += [[np.dstack([each] * 3) for each in BYTES]]
    for prediction in predictions:
        assert scores(prediction, MASKS) == expected
    void = MASKS.astype(np.uint8)
    void[:2, 46:] = 255
    soft = np.where(MASKS, 220, 0) + (_NOISE * 30).astype(int) * MASKS.any((1, 2), keepdims=True)
    truths = [white(MASKS), MASKS * 1, MASKS * 1.0, MASKS * 255.0, MASKS * 128, MASKS * (1 + np.arange(64) // 20)]
    truths += [void, soft, soft / 255, MASKS * np.uint16(65535), torch.from_numpy(MASKS)[:, None].bfloat16()]
    for truth in truths:
        assert scores(BYTES, truth) == expected
    for dtype in (torch.float16, torch.bfloat16):
        assert scores((tensor / 255).to(dtype), MASKS) == pytest.approx(expected, abs=0.01)
    assert scores(MASKS, MASKS)["Dice"] == scores(MASKS * 1.0, MASKS)["Dice"] == 1


@pytest.mark.gpu
def test_takes_tensors_on_a_gpu():
    assert scores(torch.from_numpy(BYTES).cuda(), torch.from_numpy(MASKS).cuda()) == scores(BYTES, MASKS)


def test_merges_across_processes_without_counting_padding():
    first, second = Scorer(), Scorer()
    first.update(BYTES[[0, 2]], MASKS[[0, 2]], torch.tensor([0, 2]))
    second.update(BYTES[[1, 0]], MASKS[[1, 0]], [1, 0])
    assert first.merge(first, pickle.loads(pickle.dumps(second))).compute() == pytest.approx(scores(BYTES, MASKS))
    first.reset()
    with pytest.raises(UserError, match="no maps"):
        first.compute()


@pytest.mark.parametrize(
    ("prediction", "truth", "words"),
    [
        (PROBABILITIES * 8 - 4, MASKS, "sigmoid"),
        (PROBABILITIES * 8, MASKS, "sigmoid"),
        ([*PROBABILITIES[:2], PROBABILITIES[2] * np.nan], MASKS, "NaN"),
        (BYTES[:, ::2, ::2], MASKS, r"\(24, 32\), but its mask \(48, 64\)"),
        (BYTES[:2], MASKS, "2 maps and the truth 3"),
        (np.stack([1 - PROBABILITIES, PROBABILITIES], 1), MASKS, "2 channels"),
        (np.dstack(BYTES), np.dstack(MASKS), "3 channels"),
        (BYTES[0, 0], MASKS[0, 0], "shape"),
        ("map.png", MASKS, "no numbers"),
        (BYTES, MASKS + 1, "background that is not 0"),
        (BYTES, MASKS * np.where(np.arange(64) < 30, 127, 255), "solid regions of 128 or less"),
    ],
)
def test_mistakes_are_named_and_add_nothing(prediction, truth, words):
    scorer = Scorer()
    scorer.update(BYTES[0], MASKS[0])
    with pytest.raises(UserError, match=words):
        scorer.update(prediction, truth)
    assert scorer.compute()["images"] == 1
