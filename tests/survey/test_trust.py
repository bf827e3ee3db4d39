"""`evaluate` and `--negatives` on marks."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import mmcamo, read, save
from sklearn.metrics import roc_curve
from survey_helpers import column, contents, rows, scene, write_marks, write_rows

from mmcamo import UserError
from mmcamo.survey.negatives import marked_no
from mmcamo.survey.trust import score_marks

OUT = Path("out")


def survey(predict, reds):
    for index, red in enumerate(reds):
        save(Path(f"card/{index:02}.png"), scene(red=red, seed=index))
    predict("card")


def test_the_threshold_is_the_highest_that_reaches_the_recall(predict):
    random = np.random.default_rng(0)
    survey(predict, random.integers(0, 256, 35))
    scores = np.array(column(OUT, "score"), float)
    for wanted in (0.3, 0.7, 0.95, 1):
        there = scores + random.normal(0, 0.3, 35) > 0.5
        marks = [{"File": f"{at:02}.png", "Mark": "Yes" if yes else "no"} for at, yes in enumerate(there)]
        figures, _ = score_marks(OUT, write_rows("m.csv", marks), wanted)
        false_alarms, recalls, thresholds = roc_curve(there, scores, drop_intermediate=False)
        at = np.argmax(recalls >= wanted - 1e-9)
        ours = [figures[key] for key in ("threshold", "recall_at_threshold", "false_alarm_rate_at_threshold")]
        assert ours == pytest.approx([thresholds[at], recalls[at], false_alarms[at]])


def test_recall_and_false_alarms_are_the_models_whatever_was_corrected(predict, capsys):
    survey(predict, [250, 240, 230, 153, 220, 20, 40])
    said = zip(range(7), ["yes", "fix", "yes", "yes", "no", "no", ""], strict=True)
    marks = write_marks(OUT, {f"{at:02}": {"mark": mark} for at, mark in said})
    write_rows(OUT / "results.csv", [{**row, "objects": 2, "score": 0.99} for row in rows(OUT)])
    assert predict("--marks", marks) == 0
    before = contents(OUT)
    assert mmcamo("evaluate", OUT, marks, "--recall", 1, "--json", "trust.json") == 0
    figures = read(Path("trust.json"))
    keys = ("recall", "false_alarm_rate", "precision", "threshold", "photos_at_threshold", "unmarked")
    assert [figures[key] for key in keys] == [3 / 4, 1 / 2, 3 / 4, 0.4, 5, 1]
    assert figures["recall_interval"] == pytest.approx([0.3006, 0.9544], abs=1e-4)
    assert "no mark: 1 photo." in capsys.readouterr().out and contents(OUT) == before
    assert mmcamo("evaluate", OUT, marks, "--csv", marks) == 1


def test_marks_follow_the_photo_and_not_its_name(predict):
    save(Path("may/IMG.png"), scene())
    save(Path("june/IMG.png"), scene(0))
    for out, cards in (("out", ["may", "june"]), ("other", ["june", "may"]), ("june alone", ["june"])):
        for card in cards:
            predict(card, out=out)
    marks = write_marks(OUT, {"IMG": {"mark": "yes"}, "IMG_2": {"mark": "no"}})
    figures, _ = score_marks(Path("other"), marks, 0.9)
    assert (figures["recall"], figures["false_alarm_rate"]) == (1, 0)
    with pytest.raises(UserError, match="no single photo"):
        score_marks(Path("june alone"), marks, 0.9)
    for row in ({"output": "IMG", "sha256": "another"}, {}):
        with pytest.raises(UserError, match="no single photo"):
            score_marks(OUT, write_rows(marks, [{"file": "IMG.png", "mark": "no", **row}]), 0.9)
    both = [{"file": "IMG.png", "output": "IMG", "mark": mark} for mark in ("no", "fix")]
    with pytest.raises(UserError, match="both yes and no"):
        score_marks(OUT, write_rows(marks, both), 0.9)


def test_a_negative_is_never_another_photo_of_the_same_name(predict):
    blank = save(Path("card/IMG.png"), scene(0)).absolute()
    predict("card")
    marks = write_marks(OUT, {"IMG": {"mark": "no"}})
    old = {
        "file": "IMG.png",
        "output": "IMG",
        "mark": "no",
        "path": blank,
        "copy": (OUT / "review/photos/IMG.jpg").absolute(),
    }
    old_marks = write_rows("old.csv", [{**old, "sha256": read(OUT / "results.json")["images"][0]["sha256"]}])
    predict("--marks", marks)
    for table in (marks, old_marks, OUT):
        assert [each.photo for each in marked_no([table])[0]] == [blank]

    save(blank, scene(30))
    for table in (marks, old_marks):
        assert [each.photo for each in marked_no([table])[0]] == [(OUT / "overlays/IMG.jpg").absolute()]
    with pytest.raises(UserError, match="no photo"):
        marked_no([marks, write_marks(OUT, {"IMG": {"mark": "yes"}}, "later.csv")])

    shutil.rmtree(OUT)
    predict("card")
    for table in (marks, old_marks):
        with pytest.raises(UserError, match="no photo"):
            marked_no([table])
