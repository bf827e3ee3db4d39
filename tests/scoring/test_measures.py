import re

import cv2
import numpy as np
import py_sod_metrics as peer
import pytest
from helpers import mmcamo, read, shared
from hypothesis import given, settings
from hypothesis import strategies as st

from mmcamo.scoring.measures.map_scores import score_map
from mmcamo.scoring.measures.set_scores import Case, SetScores

pytestmark = pytest.mark.filterwarnings("ignore:This class will be removed", "ignore::RuntimeWarning")


class Smeasure(peer.Smeasure):
    def ssim(self, pred, gt):
        return super().ssim(pred, gt) if pred.size else 0  # the peer gives NaN for an empty quadrant


def assert_agrees(pairs):
    measures, ours = [Smeasure(), peer.WeightedFmeasure(), peer.MAE(), peer.Emeasure(), peer.Fmeasure()], SetScores()
    for grey, truth in pairs:
        ours.add(Case(""), score_map(grey, truth))
        for measure in measures:
            measure.step(grey, truth * np.uint8(255))
    theirs = {key: value for measure in measures for key, value in measure.get_results().items()}
    e, f = theirs["em"], theirs["fm"]
    expected = {"S": theirs["sm"], "wF": theirs["wfm"], "MAE": theirs["mae"], "adpE": e["adp"], "adpF": f["adp"]}
    expected.update(meanE=e["curve"].mean(), maxE=e["curve"].max(), meanF=f["curve"].mean(), maxF=f["curve"].max())
    assert {key: ours.summary()[key] for key in expected} == pytest.approx(expected, abs=1e-6)
    curves = {"E": e["curve"], "F": f["curve"], "precision": theirs["pr"]["p"], "recall": theirs["pr"]["r"]}
    for name, curve in curves.items():
        np.testing.assert_allclose(ours.curves()[name], curve[::-1], atol=1e-6)


@st.composite
def maps_and_masks(draw):
    shape = draw(st.integers(2, 40)), draw(st.integers(1, 40))
    random = np.random.default_rng(draw(st.integers(0, 2**16)))
    pixel, edge = np.zeros(shape, bool), np.zeros(shape, bool)
    pixel[random.integers(shape[0]), random.integers(shape[1])] = True
    edge[-1, random.integers(shape[1]) :] = True
    smooth = cv2.GaussianBlur(random.standard_normal(shape), (0, 0), 2) > 0.05
    masks = [np.zeros(shape, bool), np.ones(shape, bool), pixel, edge, smooth, random.random(shape) < 0.05]
    truth = masks[draw(st.integers(0, 5))]
    low, high = sorted(random.integers(0, 256, 2))
    maps = [np.full(shape, low), truth * 255, np.where(truth, high, low), random.integers(low, high + 1, shape)]
    maps += [random.choice([0, 51, 255], shape), cv2.GaussianBlur(truth * 255.0, (0, 0), 2)]
    return maps[draw(st.integers(0, 5))].astype(np.uint8), truth


@settings(max_examples=600)
@given(maps_and_masks())
def test_agrees_with_pysodmetrics(pair):
    assert_agrees([pair])


def test_agrees_on_real_maps_and_masks():
    root = shared("data/codtoolbox")
    pairs = [
        (cv2.imread(str(path), 0), cv2.imread(str(root / "gt" / path.name), 0) > 128)
        for path in (root / "pred").iterdir()
    ]
    assert_agrees(pairs)
    for path in sorted(shared("data/cod10k-sample/TestDataset/COD10K/GT").iterdir())[:4]:
        photo = cv2.imread(str(path.parent.parent / "Imgs" / f"{path.stem}.jpg"), 0)  # errors everywhere, near and far
        assert_agrees([(photo, cv2.imread(str(path), 0) > 128)])


def test_scores_do_not_depend_on_opencvs_threads():
    random, threads = np.random.default_rng(0), cv2.getNumThreads()
    for side in (40, 96, 300, 700):
        grey, truth = random.integers(0, 256, (side, side), np.uint8), random.random((side, side)) < 20 / side**2
        scores = []
        for count in (0, 1, 4):
            cv2.setNumThreads(count)
            scores.append(score_map(grey, truth).values)
        cv2.setNumThreads(threads)
        assert scores[0] == scores[1] == scores[2]


def test_agrees_with_matlab(tmp_path):
    root = shared("data/codtoolbox")
    assert mmcamo("evaluate", root / "pred", root / "gt", "--json", tmp_path / "scores.json") == 0
    (ours,) = read(tmp_path / "scores.json").values()
    figures = re.findall(r"(\w+):(\d\.\d+)", (root / "matlab_result.txt").read_text())
    assert len(figures) == 9
    for name, figure in figures:
        assert f"{ours[name.removesuffix('easure').removesuffix('m')]:.3f}" == figure


def test_overlap_is_not_stretched_and_empty_images_are_counted():
    truth, scores = np.arange(100).reshape(10, 10) < 40, SetScores()
    timid, half = (
        score_map(truth * np.uint8(100), truth),
        score_map((np.arange(100).reshape(10, 10) < 20) * np.uint8(128), truth),
    )
    assert (timid.values["S"], timid.values["Dice"]) == pytest.approx((1, 0))
    assert (half.values["IoU"], half.values["Dice"]) == pytest.approx((1 / 2, 2 / 3))
    for grey in (truth * np.uint8(100), truth * np.uint8(200)):
        scores.add(Case(""), score_map(grey, np.zeros_like(truth)))
    assert {key: scores.summary()[key] for key in ("empty", "false_alarm_rate", "wF")} == {
        "empty": 2,
        "false_alarm_rate": 0.5,
        "wF": 0,
    }
