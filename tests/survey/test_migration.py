"""Folders that `predict` of release 0.1.0 wrote; release-0.1.0/write.py says how."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import REPOSITORY, mmcamo, read, save
from PIL import Image
from survey_helpers import column, contents, rows

from mmcamo import Predictor
from mmcamo.support.outputs import SET_ASIDE

RELEASE = REPOSITORY / "tests/fixtures/release-0.1.0"


@pytest.fixture
def old(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("release-0.1.0"), tmp_path, dirs_exist_ok=True)
    for path in tmp_path.glob("*/.sources.json"):
        path.write_text(path.read_text().replace("/HERE", tmp_path.as_posix()))
    shutil.copytree(RELEASE / "data/test/images", tmp_path / "next")
    monkeypatch.chdir(tmp_path)


def predict(model, given, out, *options):
    return mmcamo("predict", RELEASE / model / "model.pth", given, "--out", out, "--precision", "float32", *options)


def pictures(out):
    return {path: content for path, content in contents(out).items() if path.parent != out}


@pytest.mark.parametrize("model", ["dpsnet", "dcnet"])
def test_every_row_and_picture_is_kept(old, model):
    out = Path(model)
    lines = (out / "results.csv").read_text().splitlines()
    (out / "results.csv").write_text("".join(f"{line},{note}\n" for line, note in zip(lines, "nABCDE", strict=True)))
    save(out / "masks/1.png", np.zeros((48, 64), np.uint8))
    table, files, coco = rows(out), pictures(out), read(out / "results.json")

    assert predict(model, "next", out) == 0
    for row in table:
        kept = {key: cell for key, cell in row.items() if cell}
        assert any(kept.items() <= now.items() for now in rows(out))
    assert files.items() <= pictures(out).items()
    assert read(out / "results.json")["annotations"][: len(coco["annotations"])] == coco["annotations"]
    assert rows(out / SET_ASIDE) == table
    assert column(out, "output", "frame", "frames") == [
        *[("0", "", ""), ("1", "", ""), ("broken", "", "")],
        *[("clip", "", "2"), ("clip", "0", ""), ("clip", "1", ""), ("0_2", "", "")],
    ]
    assert column(out, "model")[0] == "release 0.1.0" != column(out, "model")[-1]

    Path("card/broken.jpg").unlink()
    Path("card/clip.avi").unlink()
    assert predict(model, "card", out, "--polygons", "labelme") == 0
    assert len(rows(out)) == 7 and len(read(out / "labels/0.json")["shapes"]) == 1


def test_the_next_cards_photo_of_the_same_name_is_another_photo(old):
    # The same scene, but for something in a corner.
    pixels = np.array(Image.open("card/0.png"))
    pixels[-12:, -12:] = 200
    shutil.rmtree("card")
    save(Path("card/0.png"), pixels)
    assert predict("dpsnet", "card", "dpsnet") == 0
    assert [output for file, output in column(Path("dpsnet"), "file", "output") if file == "0.png"] == ["0", "0_2"]


@pytest.mark.parametrize("change", ["task", "threshold", "weights"])
def test_another_model_is_refused(old, change, monkeypatch, capsys):
    if change == "weights":
        load = Predictor.load
        monkeypatch.setattr(Predictor, "load", lambda self, path: (load(self, path)[0], load(self, "next/0.png")[1]))
    before = contents(Path("dpsnet"))
    options = ["--threshold", 0.8] if change == "threshold" else []
    assert predict("dcnet" if change == "task" else "dpsnet", "next", "dpsnet", *options) == 1
    assert "another model or other settings" in capsys.readouterr().err
    assert contents(Path("dpsnet")) == before
