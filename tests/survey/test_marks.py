"""`predict --marks`."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from helpers import mmcamo, read, save
from PIL import Image
from survey_helpers import column, rows, scene, write_marks, write_rows

OUT = Path("out")


@pytest.fixture
def surveyed(predict):
    """The model finds two animals in `pair`, and misses the faint one in `missed`."""
    pair = scene(seed=1)
    pair[34:44, 30:60] = (240, 0, 0)
    photos = {"alarm": scene(), "blank": scene(0), "missed": scene(red=120), "pair": pair, "unmarked": scene(seed=2)}
    for name, pixels in photos.items():
        save(Path(f"card/{name}.png"), pixels)
    predict("card")


def labelled():
    return {path.stem: [each["label"] for each in read(path)["shapes"]] for path in (OUT / "labels").glob("*.json")}


@pytest.mark.parametrize("card", ["at hand", "gone", "named but gone"])
def test_marks_reach_the_tables_and_the_labels(predict, surveyed, card):
    said = {
        "alarm": {"mark": "no"},
        "missed": {"mark": "yes", "boxes": "x6 y14 w24 h14", "species": "=lizard"},
        "pair": {"mark": "yes", "rejected": "#1", "species": "fox"},
    }
    model = (OUT / "results.json").read_bytes()
    if card != "at hand":
        shutil.rmtree("card")
    given = [] if card == "gone" else ["card"]
    assert predict(*given, "--marks", write_marks(OUT, said), "--polygons", "labelme") == 0
    assert column(OUT, "mark", "objects", "species") == [
        *[("no", "0", ""), ("", "0", ""), ("yes", "1", "'=lizard"), ("yes", "1", "fox"), ("", "1", "")]
    ]
    assert [(row["objects"], row["species"]) for row in rows(OUT, "events.csv")] == column(OUT, "objects", "species")
    box, second, _ = rows(OUT, "objects.csv")
    assert (box["x"], box["score"], int(box["area"])) == (
        "6",
        "",
        pytest.approx(200, abs=0 if card == "at hand" else 50),
    )
    assert (second["x"], second["area"], column(OUT, "area")[3]) == ("30", "300", "300")
    assert labelled() == {"alarm": [], "missed": ["=lizard"], "pair": ["fox"]}
    assert (OUT / "results.json").read_bytes() == model

    # A second reviewer's file adds to that, and takes back only what it names.
    later = {"pair": {"cleared": "rejected"}, "missed": {"species": "Fox"}, "blank": {"mark": "no"}}
    assert predict("--marks", write_marks(OUT, later)) == 0
    assert labelled() == {"alarm": [], "blank": [], "missed": ["fox"], "pair": ["fox", "fox"]}


@pytest.mark.parametrize("form", ["labelme", "yolo", "coco"])
@pytest.mark.parametrize("said", [{"mark": "yes"}, {"mark": "fix"}, {"count": 2}, {"boxes": "x40 y0 w9 h9"}])
def test_an_animal_with_no_outline_is_never_a_negative(predict, surveyed, form, said, capsys):
    predict("card", "--polygons", form)
    assert predict("--marks", write_marks(OUT, {"blank": said})) == 0
    assert "blank.png" in capsys.readouterr().out and column(OUT, "objects")[1] != "0"
    assert not list((OUT / "labels").rglob("blank.*")) and (OUT / "to-outline/blank.png").exists()
    assert form != "coco" or "blank" not in (OUT / "labels/annotations.json").read_text()
    assert predict("--marks", write_marks(OUT, {"blank": {"mark": "no"}})) == 0
    assert list((OUT / "labels").rglob("blank.png")) and not list((OUT / "to-outline").iterdir())


@pytest.mark.parametrize("form", ["yolo", "coco"])
def test_species_become_classes_and_a_model_of_masks_reads_them_all(predict, surveyed, form):
    table = rows(OUT, "objects.csv")
    table[2]["species"] = "hare"
    write_rows(OUT / "objects.csv", table)
    marks = write_marks(OUT, {"pair": {"species": "fox"}, "alarm": {"species": "owl"}})
    assert predict("--marks", marks, "--polygons", form) == 0
    if form == "yolo":
        assert yaml.safe_load((OUT / "labels/data.yaml").read_text())["names"] == {0: "owl", 1: "fox", 2: "hare"}
        assert [line[0] for line in (OUT / "labels/labels/pair.txt").read_text().splitlines()] == ["1", "2"]
    else:
        assert [each["name"] for each in read(OUT / "labels/annotations.json")["categories"]] == ["owl", "fox", "hare"]
    for name, areas in {"alarm": [(8, 28, 16)], "pair": [(8, 28, 16), (30, 60, 34)]}.items():
        mask = np.zeros((48, 64), np.uint8)
        for left, right, top in areas:
            mask[top : top + 10, left:right] = 255
        save(Path(f"maps/{name}.png"), mask)
    assert mmcamo("evaluate", "maps", OUT / "labels", "--json", "scores.json", "--jobs", 1) == 0
    assert next(iter(read(Path("scores.json")).values()))["MAE"] < 0.02


def test_another_models_survey_takes_the_marks_but_not_the_numbers_of_finds(predict, surveyed):
    marks = write_marks(OUT, {"pair": {"species": "fox", "rejected": "#1", "survey_id": "s0"}})
    assert predict("card", "--marks", marks, model="other", out="other") == 0
    assert column(Path("other"), "objects", "species")[3] == ("2", "fox")


@pytest.mark.parametrize("said", [{"mark": "maybe"}, {"count": "-1"}, {"boxes": "1 2 3 4"}, {"rejected": "first"}])
def test_bad_marks_are_named(predict, surveyed, said, capsys):
    assert predict("--marks", write_marks(OUT, {"pair": said})) == 1
    assert repr(*said.values()) in capsys.readouterr().err


def test_labels_hold_no_position(predict):
    tags = Image.Exif()
    tags[0x8825] = {1: "S", 2: (3.0, 4.0, 5.0), 3: "E", 4: (37.0, 21.0, 9.0)}
    original = save(Path("card/a.jpg"), scene(), exif=tags, comment=b"the secret den", xmp=b"<x>the secret den</x>")
    predict("card", "--polygons", "labelme")
    with Image.open(OUT / "labels/a.jpg") as copy:
        assert not copy.getexif() and copy.tobytes() == Image.open(original).tobytes()
    assert b"secret" not in (OUT / "labels/a.jpg").read_bytes()


def test_a_box_brings_a_waiting_photo_into_the_labels(predict, surveyed):
    assert predict("--marks", write_marks(OUT, {"missed": {"mark": "yes"}}), "--polygons", "labelme") == 0
    assert predict("--marks", write_marks(OUT, {"missed": {"boxes": "x6 y14 w24 h14"}})) == 0
    assert labelled() == {"missed": ["object"]} and not list((OUT / "to-outline").iterdir())


def test_marks_of_other_photos_are_refused_but_the_card_is_predicted(predict, surveyed):
    save(Path("june/alarm.png"), scene(30))
    marks = write_marks(OUT, {"alarm": {"file": "alarm.png", "mark": "no"}})
    assert predict("june", "--marks", marks, "--polygons", "labelme", out="other") == 1
    assert column(Path("other"), "objects", "mark") == [("1", "")] and not Path("other/labels").exists()
