"""Folders that `predict` of earlier releases wrote; the write.py beside each says how."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from helpers import REPOSITORY, mmcamo, read, save
from PIL import Image
from survey_helpers import column, contents, rows, write_rows

from mmcamo import Predictor
from mmcamo.survey import publishing, run
from mmcamo.survey.migrations.old_files import first_picture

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
    assert rows(out / ".mmcamo-0.1.0") == table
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


@pytest.mark.parametrize("first", ["archive", "next"])
def test_files_of_the_first_release_are_known_again_after_they_moved(old, first):
    Path("card").rename("archive")
    Path("archive/1.png").rename("archive/renamed.png")
    for given in (first, "archive", "next"):
        predict("dpsnet", given, "dpsnet")
    assert [row["output"] for row in rows(Path("dpsnet")) if not row["frame"]] == ["0", "1", "broken", "clip", "0_2"]


def test_a_deep_photo_is_read_as_the_first_release_read_it(tmp_path):
    values = 7000 + 3 * np.arange(192, dtype=np.uint16).reshape(12, 16)
    picture = first_picture(save(tmp_path / "thermal.png", values), video=False)
    np.testing.assert_array_equal(picture[..., 1], np.rint(values / 257))


OUT = Path("survey")


@pytest.fixture(params=["at hand", "moved"])
def second(request, tmp_path, monkeypatch):
    """A survey of release 0.2.0 with two cards, of which the second may still be where it was."""
    shutil.copytree(Path(__file__).with_name("release-0.2.0"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    if request.param == "at hand":
        with closing(sqlite3.connect(OUT / ".mmcamo-survey")) as database, database:
            source = json.loads(database.execute("SELECT source FROM sources WHERE id = 4").fetchone()[0])
            path = tmp_path / "card/0001.jpg"
            source.update(path=str(path), modified=path.stat().st_mtime_ns)
            database.execute("UPDATE sources SET source = ? WHERE id = 4", (json.dumps(source),))


def assert_all_is_kept(table):
    assert len(rows(OUT)) == len(table)
    for row in table:
        kept = {"my id" if key == "id" else key: cell for key, cell in row.items() if cell and key != "error"}
        kept.pop("classes" if row["objects"] == "3" else "", None)  # which follows the corrected count
        if row["output"] == "0001_2":  # marked "no"
            kept = {key: cell for key, cell in kept.items() if key not in ("objects", "area", "area_share", "classes")}
        assert any(kept.items() <= now.items() for now in rows(OUT)), kept


def test_a_survey_of_the_second_release_is_taken_over_whole(second):
    table, coco = rows(OUT), read(OUT / "results.json")
    files = {path: content for path, content in pictures(OUT).items() if path.parts[1] != "labels"}
    label = (OUT / "labels/0001.json").read_bytes()
    assert mmcamo("evaluate", OUT, "marks.csv", "--json", "before.json") == 0
    assert rows(OUT) == table

    assert predict("dpsnet", "card", OUT) == 0
    assert_all_is_kept(table)
    assert files.items() <= pictures(OUT).items() and (OUT / "labels/0001.json").read_bytes() == label
    assert read(OUT / "results.json")["annotations"] == coco["annotations"]
    assert not Image.open(OUT / "labels/0001.jpg").getexif()
    events = {(row["photos"], row["objects"]) for row in rows(OUT, "events.csv")}
    assert events == {("2", "3"), ("1", "1"), ("1", "0")}

    # The first card comes back with a photo tagged, and the old table is saved once more from a spreadsheet.
    tagged = Path("first-card/0002.jpg")
    tagged.write_bytes(tagged.read_bytes().replace(b"\xff\xd8", b"\xff\xd8\xff\xfe\x00\x05fox", 1))
    table[0]["site"] = "the ford"
    write_rows(OUT / "results.csv", table)
    predict("dpsnet", "first-card", OUT, "--marks", "marks.csv")
    assert_all_is_kept(table)
    assert mmcamo("evaluate", OUT, "marks.csv", "--json", "after.json") == 0
    assert read(Path("after.json")) == read(Path("before.json"))


class Killed(BaseException):
    pass


@pytest.mark.parametrize("step", ["take_over", "keep_edits", "publish"])
def test_a_kill_during_the_migration_loses_nothing(second, step, monkeypatch):
    table = rows(OUT)
    module = publishing if step == "keep_edits" else run
    function = getattr(module, step)

    def dying(*arguments, **named):
        if step != "publish":
            function(*arguments, **named)
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(module, step, dying)
        predict("dpsnet", "card", OUT)
    assert predict("dpsnet", "card", OUT) == 0
    assert_all_is_kept(table)
