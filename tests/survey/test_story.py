"""docs/getting-started.md, from a card to the choice between two models, with tiny ones."""

from datetime import datetime, timedelta
from pathlib import Path

from helpers import SMALL, mmcamo, read
from survey_helpers import rows, scene, shot, write_marks


def test_both_models_are_scored_on_the_same_held_out_visits(predict, capsys):
    for index in range(24):  # in bursts of two
        taken = datetime(2026, 5, 1) + timedelta(minutes=10 * (index // 2), seconds=index)
        shot(f"card/{index}.jpg", scene(10 + index, seed=index), taken)
    predict("card")
    said = {str(index): {"mark": "yes", "species": ("fox", "hare")[index % 2]} for index in range(24)}
    assert predict("--marks", write_marks(Path("out"), said), "--polygons", "labelme") == 0

    config, data = SMALL.parent.with_suffix(".py"), ["--data", "out/labels", "--device", "cpu"]
    options = ["--init", SMALL, "--steps", 1, "--size", 64, "--batch-size", 2, "--work-dir", "mine"]
    assert mmcamo("train", config, *data, *options) == 0
    for name, model in (("mine", "mine/model.pth"), ("given", SMALL)):
        assert mmcamo("test", config, model, *data, "--work-dir", f"test-{name}", "--out", f"compare/{name}") == 0
    assert mmcamo("evaluate", "compare", "out/labels", "--json", "scores.json", "--jobs", 1) == 0
    assert "do not compare" not in capsys.readouterr().out

    held_out = {path.stem for path in Path("compare/mine").rglob("*.png")}
    events = {row["event"] for row in rows(Path("out")) if row["output"] in held_out}
    assert 0 < len(held_out) == 2 * len(events) < 24
    scores = read(Path("scores.json"))
    assert [each["images"] for method in scores.values() for each in method.values()] == [len(held_out)] * 2
