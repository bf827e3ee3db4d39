import numpy as np
import pytest
from helpers import mmcamo, read, write
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_curve

from mmcamo import UserError
from mmcamo.scoring.reports.tables import csv_line
from mmcamo.survey.trust import score_marks


def table(path, *rows):
    path.write_text("".join(map(csv_line, rows)))
    return path


def survey(folder, scores):
    rows = [(f"{at}.jpg", at, score, int(score > 0.5)) for at, score in enumerate(scores)]
    table(folder / "results.csv", ("file", "output", "score", "objects"), *rows)


@settings(max_examples=20)
@given(st.integers(0, 2**16), st.sampled_from([0.3, 0.7, 0.95, 1]))
def test_the_threshold_is_the_highest_that_reaches_the_recall(tmp_path_factory, seed, wanted):
    folder, random = tmp_path_factory.mktemp("found"), np.random.default_rng(seed)
    there = random.permutation(35) < 20
    scores = (0.3 * there + 0.7 * random.random(35)).round(2)
    survey(folder, scores.tolist())
    marks = table(
        folder / "m.csv", ("file", "mark"), *((f"{at}.jpg", ("no", "yes")[int(y)]) for at, y in enumerate(there))
    )
    figures, _ = score_marks(folder, marks, wanted)
    false_alarms, recalls, thresholds = roc_curve(there, scores, drop_intermediate=False)
    at = np.argmax(recalls >= wanted - 1e-9)
    ours = [figures[key] for key in ("threshold", "recall_at_threshold", "false_alarm_rate_at_threshold")]
    assert ours == pytest.approx([thresholds[at], recalls[at], false_alarms[at]])


def test_recall_and_false_alarms(tmp_path, capsys):
    survey(tmp_path, [0.9, 0.8, 0.7, 0.4, 0.6, 0.1, 0.2])
    rows = zip(range(7), ["yes", "fix", "yes", "yes", "no", "no", ""], strict=True)
    marks = table(tmp_path / "m.csv", ("file", "output", "mark"), *((f"{at}.jpg", at, mark) for at, mark in rows))
    assert mmcamo("evaluate", tmp_path, marks, "--recall", 1, "--json", tmp_path / "trust.json") == 0
    figures = read(tmp_path / "trust.json")
    keys = ("recall", "false_alarm_rate", "precision", "threshold", "photos_at_threshold", "unmarked")
    assert [figures[key] for key in keys] == [3 / 4, 1 / 2, 3 / 4, 0.4, 5, 1]
    assert figures["recall_interval"] == pytest.approx([0.3006, 0.9544], abs=1e-4)
    assert "no mark: 1 photo." in capsys.readouterr().out
    assert mmcamo("evaluate", tmp_path, marks, "--csv", marks) == 1


def test_marks_follow_the_photo_and_not_its_name(tmp_path):
    rows = [("IMG.jpg", "IMG", 0.9, 1), ("IMG.jpg", "IMG_2", 0.1, 0)]
    table(tmp_path / "results.csv", ("file", "output", "score", "objects"), *rows)
    images = [{"id": at, "file_name": "IMG.jpg", "output": row[1], "sha256": f"d{at}"} for at, row in enumerate(rows)]
    write(tmp_path / "results.json", {"images": images, "annotations": [], "categories": []})
    header, path = ("file", "output", "mark", "sha256"), tmp_path / "m.csv"
    # Marked in another model's survey, which met the two cards in the other order.
    table(path, header, ("IMG.jpg", "IMG", "no", "d1"), ("IMG.jpg", "IMG_2", "yes", "d0"))
    figures, _ = score_marks(tmp_path, path, 0.9)
    assert (figures["recall"], figures["false_alarm_rate"]) == (1, 0)
    for row in (("IMG.jpg", "IMG", "no", "another"), ("IMG.jpg", "", "no", "")):
        with pytest.raises(UserError, match="no single photo"):
            score_marks(tmp_path, table(path, header, row), 0.9)
    with pytest.raises(UserError, match="both yes and no"):
        score_marks(tmp_path, table(path, header, ("IMG.jpg", "IMG", "no", ""), ("IMG.jpg", "IMG", "fix", "")), 0.9)
