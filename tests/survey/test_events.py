"""Events, finds that repeat, and the exports."""

import struct
from datetime import datetime, timedelta
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import mmcamo, read, save
from PIL import ExifTags, Image
from survey_helpers import clip, column, rows, scene, shot, write_marks, write_rows

from mmcamo.data.images.taken import time_taken

OUT = Path("out")
DAWN = datetime(2026, 5, 1, 6)


def events(*names):
    return [tuple(row[name] for name in names) for row in rows(OUT, "events.csv")]


def test_events_go_by_camera_and_pause(predict):
    pair = scene(red=220, seed=9)
    pair[34:44, 30:60] = (240, 0, 0)
    shot("card/north/z.jpg", scene(0, seed=1), DAWN)
    shot("card/north/a.png", pair, DAWN + timedelta(seconds=60))
    shot("card/north/b.jpg", scene(seed=3), DAWN + timedelta(seconds=121))
    shot("card/north/undated.png", scene(0, seed=4))
    shot("card/south/a.jpg", scene(0, seed=5), DAWN + timedelta(seconds=30))
    clip("card/north/v.mp4", [16] * 2, metadata={"creation_time": "2026-05-01T06:00:30Z"})
    assert predict("card") == 0
    assert events("start", "end", "photos", "objects") == [
        ("2026-05-01T06:00:00", "2026-05-01T06:01:00", "2", "2"),
        ("2026-05-01T06:00:30", "2026-05-01T06:00:30", "1", "1"),
        ("2026-05-01T06:02:01", "2026-05-01T06:02:01", "1", "1"),
        ("", "", "1", "0"),
        ("2026-05-01T06:00:30", "2026-05-01T06:00:30", "1", "0"),
    ]
    assert events("best", "score")[0] == ("north/a.png", "0.9412")
    assert set(column(OUT, "event")) == {row["event"] for row in rows(OUT, "events.csv")}

    # What was typed stays with the event when an earlier photo joins it, and when another gap merges it.
    table = rows(OUT, "events.csv")
    table[0].update(species="fox", note="limps")
    table[2].update(note="the same?")
    write_rows(OUT / "events.csv", table)
    shot("card/north/early.jpg", scene(0, seed=6), DAWN - timedelta(seconds=5))
    assert predict("card") == 0
    assert events("photos", "species", "note")[0] == ("3", "fox", "limps")
    assert column(OUT, "output", "species")[0] == ("north/a", "fox")
    for options in (["--event-gap", 61], []):
        assert predict(*options) == 0
        assert events("photos", "note")[0] == ("4", "limps; the same?")


def test_two_black_frames_are_two_photos_but_a_corrected_clock_makes_none(predict):
    for minute in (0, 5):
        shot(f"card/{minute}.jpg", scene(0) * 0, DAWN + timedelta(minutes=minute))
    predict("card")
    shot("card/5.jpg", scene(0) * 0, DAWN + timedelta(hours=1))
    predict("card")
    assert column(OUT, "taken") == ["2026-05-01T06:00:00", "2026-05-01T07:00:00"]


@pytest.mark.parametrize(
    "note",
    [
        b"\x01\xf1".ljust(22, b"\0") + struct.pack("<6H", 6, 5, 4, 8, 23, 2019),
        b"RECONYXH2".ljust(62, b"\0") + struct.pack("<6H", 6, 5, 4, 8, 23, 2019),
        b"RECONYXUF".ljust(59, b"\0") + struct.pack("<5BH", 6, 5, 4, 23, 8, 2019),
    ],
)
def test_a_time_in_the_maker_note(tmp_path, note):
    tags = Image.Exif()
    tags[306], tags[ExifTags.IFD.Exif] = "2026:01:01 00:00:00", {ExifTags.Base.MakerNote: note}
    assert time_taken(save(tmp_path / "a.jpg", scene(), exif=tags)) == datetime(2019, 8, 23, 4, 5, 6)


def trail(seed, pattern=0, red=230, animal=False):
    """One camera's view, with fresh noise. A patterned thing lies in it, unless `pattern` is None."""
    ground = cv2.resize(np.random.default_rng(0).integers(40, 120, (12, 16), np.uint8), (160, 120))
    pixels = np.dstack([ground, ground + 20, ground]).astype(float)
    if pattern is not None:
        texture = cv2.resize(np.random.default_rng(pattern).random((8, 10)), (50, 40))
        pixels[30:70, 20:70] = np.dstack([red + 20 * texture, 30 * texture, 250 * texture])
    if animal:
        pixels[80:110, 90 + seed : 130 + seed] = (255, 0, 0)
    return (pixels + np.random.default_rng(seed).normal(0, 2, pixels.shape)).clip(0, 255).astype(np.uint8)


def test_a_leaf_is_set_aside_and_can_be_restored(predict):
    for day, red in enumerate((230, 225, 130, 230)):  # on the third day the model passes it over
        shot(f"card/{day}.png", trail(day, red=red, animal=day == 1), DAWN + timedelta(days=day))
        predict("card")
    assert column(OUT, "objects") == ["0", "1", "0", "0"]
    assert [(row["x"], row["repeated"]) for row in rows(OUT, "objects.csv")] == [
        *[("20", "yes"), ("91", ""), ("20", "yes"), ("20", "yes")]
    ]
    assert [len(each["detections"]) for each in read(OUT / "megadetector.json")["images"]] == [0, 1, 0, 0]

    table = rows(OUT, "objects.csv")
    table[-1]["repeated"] = ""
    write_rows(OUT / "objects.csv", table)
    assert predict("--marks", write_marks(OUT, {"0": {"restored": "#1"}})) == 0
    assert column(OUT, "objects") == ["1", "1", "0", "1"]


@pytest.mark.parametrize(
    ("pause", "patterns"),
    [
        (timedelta(seconds=30), [0] * 5),  # it rests through one event
        (timedelta(hours=2), [0] * 5),  # it roosts through a day
        (timedelta(days=1), [0, None, 0, 0, None, 0]),  # it comes back to its perch in the very same pose
        (timedelta(days=1), [1, 2, 3, 4, 5]),  # it fills the mouth of its burrow each day
    ],
)
def test_an_animal_is_never_set_aside(predict, pause, patterns):
    for index, pattern in enumerate(patterns):
        shot(f"card/{index}.png", trail(index, pattern), DAWN + index * pause)
    predict("card")
    assert column(OUT, "objects") == [str(int(pattern is not None)) for pattern in patterns]


def test_megadetectors_format(predict):
    for name, width in (("site/a", 16), ("blank", 0), ("missed", 0)):
        save(Path(f"card/{name}.png"), scene(width, seed=len(name)))
    Path("card/broken.jpg").write_text("notes")
    clip("card/v.mkv", [0, 16, 0])
    predict("card")
    assert predict("--marks", write_marks(OUT, {"site/a": {"species": "fox"}, "missed": {"mark": "yes"}})) == 0
    exported = read(OUT / "megadetector.json")
    assert exported["info"]["format_version"] == "1.6" and exported["detection_categories"] == {"1": "animal"}
    assert exported["info"]["detector_metadata"] == {
        "typical_detection_threshold": 0.5,
        "conservative_detection_threshold": 0.5,
    }
    blank, broken, missed, animal, video = exported["images"]
    assert blank == {"file": "blank.png", "detections": []}
    assert broken["detections"] is None and "cannot read broken.jpg" in broken["failure"]
    assert [each["bbox"] for each in missed["detections"]] == [[0, 0, 1, 1]]
    (detection,) = animal["detections"]
    assert (animal["file"], detection["category"], detection["conf"]) == ("site/a.png", "1", 1)
    assert detection["bbox"] == pytest.approx([8 / 64, 16 / 48, 16 / 64, 10 / 48], abs=1e-5)
    assert exported["classification_categories"][detection["classifications"][0][0]] == "fox"
    assert (video["frame_rate"], video["frames_processed"]) == (10, [0, 1, 2])
    assert [each["frame_number"] for each in video["detections"]] == [1]
    for name in ("megadetector.json", "results.json", "review.html"):
        assert Path.cwd().name not in (OUT / name).read_text()

    assert mmcamo("outline", "red", OUT / "megadetector.json", "--images", "card", "--out", "outlined") == 0
    masks = {path.stem: np.count_nonzero(Image.open(path)) for path in Path("outlined/masks").rglob("*.png")}
    assert masks == {"a": 160, "blank": 0}


def test_no_two_photos_share_a_name_in_megadetectors_file(predict):
    for seed, card in enumerate(("season/may", "season/june", "season/june")):
        save(Path(card, "IMG.png"), scene(seed=seed))
        predict(card)
    names = [each["file"] for each in read(OUT / "megadetector.json")["images"]]
    assert names == ["may/IMG.png", f"june/IMG.{column(OUT, 'id')[1]}.png", "june/IMG.png"]
