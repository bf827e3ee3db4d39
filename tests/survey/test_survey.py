import csv
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import REPOSITORY, read, run, save
from PIL import ExifTags, Image
from survey_helpers import RedFinder, column, contents, rows, scene

OUT = Path("out")


def card(folder, widths, suffix="png"):
    return [save(Path(folder, f"{index:04}.{suffix}"), scene(width, seed=width)) for index, width in enumerate(widths)]


def test_a_second_card_adds_to_the_first(predict, capsys):
    card("card", (10, 0, 30))
    assert predict("card") == 0
    first = {path: content for path, content in contents(OUT).items() if path.parent != OUT}
    assert "something in 2 of 3 photos\n" in capsys.readouterr().out

    shutil.rmtree("card")
    card("card", (40,))
    assert (predict("card"), RedFinder.seen) == (0, 1)
    said = capsys.readouterr().out
    assert "something in 1 of 1 photo\n" in said and "something in 3 of 4 photos\n" in said
    assert column(OUT, "file", "output", "area") == [
        ("0000.png", "0000", "100"),
        ("0001.png", "0001", "0"),
        ("0002.png", "0002", "300"),
        ("0000.png", "0000_2", "400"),
    ]
    assert first.items() <= contents(OUT).items()
    coco = read(OUT / "results.json")
    assert [(each["image_id"], each["area"]) for each in coco["annotations"]] == [(1, 100), (3, 300), (4, 400)]


def test_photos_are_known_again_wherever_they_go(predict):
    paths = card("card", (10, 20))
    predict("card")
    os.utime(paths[0], (0, 0))
    shutil.copytree("card", "copy")
    for given in ("card", "copy"):
        assert (predict(given), RedFinder.seen) == (0, 0)
    Path("archive").mkdir()
    Path("copy").rename("archive/week 1")
    shutil.copy("archive/week 1/0000.png", "archive/week 1/twin.png")
    assert (predict("archive"), RedFinder.seen) == (0, 0)
    (OUT / "maps/0001.png").unlink()
    assert (predict("archive"), RedFinder.seen) == (0, 1)
    assert column(OUT, "file") == ["0000.png", "0001.png"]

    ids = column(OUT, "id")
    shutil.rmtree("card")
    Path("archive/week 1/0001.png").rename("archive/week 1/fox.png")
    assert (predict("archive"), RedFinder.seen) == (0, 0)
    assert column(OUT, "id", "file") == list(zip(ids, ["week 1/0000.png", "week 1/fox.png"], strict=True))
    assert predict("archive", out="other") == 0
    assert column(Path("other"), "id") == ids


def test_known_photos_are_not_even_opened(predict, monkeypatch):
    card("card", range(10, 30))
    predict("card")
    save(Path("card/new.png"), scene())
    opened, plain_open = set(), Path.open
    monkeypatch.setattr(Path, "open", lambda path, *args, **more: opened.add(path) or plain_open(path, *args, **more))
    predict("card")
    assert {path.name for path in opened if path.suffix in (".png", ".jpg")} == {"new.png"}


def tagged(taken="2026:05:01 06:30:15", gps=None, zone=None):
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {36867: taken, **({36881: zone} if zone else {})}
    if gps:
        exif[ExifTags.IFD.GPSInfo] = dict(enumerate(gps, 1))
    return exif


def test_time_and_place(predict):
    cases = [
        (tagged(gps=("S", (33, 51, 36), "W", (70, 30, 0))), ("2026-05-01T06:30:15", "-33.86", "-70.5")),
        (
            tagged(zone="+10:00", gps=("N", (0, 0, 0), "E", (9, 15.5, 0))),
            ("2026-05-01T06:30:15+10:00", "0.0", "9.258333"),
        ),
        (tagged("0000:00:00 00:00:00", ("N", (0, 0, 0), "E", (0, 0, 0))), ("", "", "")),
        (tagged("soon", ("", (1, 0, 0), "E", (1, 0, 0))), ("", "", "")),
    ]
    for index, (exif, _) in enumerate(cases):
        save(Path(f"card/{index}.jpg"), scene(seed=index), exif=exif)
    assert predict("card") == 0
    assert column(OUT, "taken", "latitude", "longitude") == [expected for _, expected in cases]

    # Tagging a photo later does not make it a second one, nor does it undo a corrected mask.
    mask = save(OUT / "masks/3.png", np.zeros((48, 64), np.uint8)).read_bytes()
    save(Path("card/3.jpg"), scene(seed=3), exif=cases[0][0])
    assert predict("card") == 0
    assert column(OUT, "taken", "latitude", "longitude")[3:] == [cases[0][1]]
    assert (OUT / "masks/3.png").read_bytes() == mask


@pytest.mark.parametrize("separator", [",", ";"])
def test_what_the_user_did_in_a_spreadsheet_is_kept(predict, separator):
    card("card", (10, 20))
    save(Path("card/=1+1 é.png"), scene(30, red=200))
    predict("card")
    card("card", (40,))
    predict("card")
    table = rows(OUT)
    for row, species in zip(table, ("crab", "-5", "=A1", "owl, tawny"), strict=True):
        row.update(species=species, output=row["output"].lstrip("0") if row["output"].isdigit() else row["output"])
        if separator == ";":
            row.update({key: row[key].replace(".", ",") for key in ("score", "area_share")})
    table[1]["objects"] = "7"
    with (OUT / "results.csv").open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, ["species", *(key for key in table[0] if key != "species")], delimiter=separator)
        writer.writeheader()
        writer.writerows([*reversed(table), {"species": "seen by Kim"}])

    save(Path("card/late.png"), scene(5))
    for _ in range(2):
        assert predict("card") == 0
        assert column(OUT, "species", "output", "objects", "score") == [
            ("crab", "0000", "1", "1.0"),
            ("-5", "0001", "7", "1.0"),
            ("'=A1", "'=1+1 é", "1", "0.7843"),
            ("owl, tawny", "0000_2", "1", "1.0"),
            ("", "late", "1", "1.0"),
            ("seen by Kim", "", "", ""),
        ]


@pytest.mark.parametrize(
    ("name", "content"), [("results.csv", b"notes"), ("results.csv", b"file\n\xe9"), ("results.json", b"{}")]
)
def test_a_table_that_cannot_be_merged_stops_the_run_before_it_starts(predict, name, content, capsys):
    card("card", (10,))
    predict("card")
    (OUT / name).write_bytes(content)
    card("card", (10, 20))
    before = contents(OUT)
    assert (predict("card"), RedFinder.seen, contents(OUT)) == (1, 0, before)
    assert name in capsys.readouterr().err


@pytest.mark.parametrize("options", [[], ["--threshold", 0.4], ["--min-area", 3], ["--tile", 32], ["--range", 0, 99]])
def test_other_models_and_settings_stay_out(predict, options, capsys):
    card("first", (10,))
    card("second", (20,))
    predict("first")
    before = contents(OUT)
    assert predict("second", *options, model="red" if options else "other") == 1
    assert (f"no {options[0]}" if options else "another model").replace("no --threshold", "--threshold 0.5") in (
        capsys.readouterr().err
    )
    assert contents(OUT) == before


def test_it_goes_on_after_ctrl_c(predict):
    card("card", range(1, 41))

    def interrupt():
        if RedFinder.seen == 30:
            raise KeyboardInterrupt

    RedFinder.before_each = interrupt
    assert predict("card") == 130
    done = len(rows(OUT))
    assert 20 <= done <= 30
    RedFinder.before_each = None
    assert (predict("card"), RedFinder.seen) == (0, 40 - done)
    assert column(OUT, "area") == [str(10 * width) for width in range(1, 41)]


KILLED = """
import os, pathlib, survey_helpers as helpers
from mmcamo.survey import store
from mmcamo.survey.run import Survey
store._COMMIT_EVERY = -1
helpers.RedFinder.before_each = lambda: helpers.RedFinder.seen == 30 and os._exit(9)
Survey(helpers.RedFinder(), pathlib.Path("out")).run([pathlib.Path("card")])
"""


def test_it_goes_on_after_a_kill(predict):
    card("card", range(1, 41))
    paths = os.pathsep.join(map(str, (REPOSITORY, REPOSITORY / "tests")))
    assert run(sys.executable, "-c", KILLED, cwd=".", check=False, PYTHONPATH=paths).returncode == 9
    assert predict("card") == 0
    assert 10 <= RedFinder.seen <= 20
    assert column(OUT, "output", "area") == [(f"{index:04}", str(10 * index + 10)) for index in range(40)]
    assert not list(OUT.rglob("*.partial"))


def test_a_broken_photo_is_tried_again(predict, capsys):
    paths = card("card", (10, 20))
    paths[0].write_bytes(paths[0].read_bytes()[:200])
    Path("card/gone.jpg").symlink_to("nowhere.jpg")
    assert predict("card") == 1
    assert [bool(error) for error in column(OUT, "error")] == [True, False, True]
    assert "1 of 1 photo\n" in capsys.readouterr().out
    card("card", (10, 20))
    save(Path("card/nowhere.jpg"), scene(0))
    assert predict("card") == 0
    assert column(OUT, "output", "area", "error")[:3] == [("0000", "100", ""), ("0001", "200", ""), ("gone", "0", "")]


@pytest.mark.parametrize("suffix", ["tif", "gif"])
def test_every_page_is_predicted(predict, suffix, capsys):
    first, *others = (Image.fromarray(scene(width)) for width in (10, 0, 30))
    save(Path(f"card/scan.{suffix}"), first, save_all=True, append_images=others)
    save(Path("card/scan.page-1.png"), scene(40))
    assert predict("card") == 0
    assert sorted(column(OUT, "output", "frame", "area")) == [
        ("scan", "0", "100"),
        ("scan.page-1", "1", "0"),
        ("scan.page-1_png", "", "400"),
        ("scan.page-2", "2", "300"),
    ]
    assert "3 of 4 photos" in capsys.readouterr().out


def test_a_tiff_that_is_cut_short_says_so(predict, capsys):
    first, *others = (Image.fromarray(scene(width)) for width in (10, 20, 30))
    path = save(Path("card/scan.tif"), first, save_all=True, append_images=others, compression="tiff_lzw")
    path.write_bytes(path.read_bytes()[:-900])
    assert predict("card") == 1
    assert column(OUT, "area") == ["100", "200", ""]
    assert "page 3" in capsys.readouterr().err


def test_a_strip_too_long_for_jpeg_gets_a_smaller_overlay(predict):
    save(Path("card/strip.png"), np.pad(scene(), ((0, 0), (0, 66_000), (0, 0))))
    assert predict("card", "--min-area", "1") == 0
    sizes = [Image.open(OUT / name).size for name in ("masks/strip.png", "overlays/strip.jpg", "review/full/strip.jpg")]
    assert sizes == [(66_064, 48), (65_500, 48), (65_500, 48)]


def test_a_name_that_is_not_utf8(predict):
    try:
        save(Path(os.fsdecode(b"card/caf\xe9.png")), scene())
    except OSError:
        pytest.skip("this file system takes only UTF-8")
    for seen in (1, 0):
        assert (predict("card", "--polygons", "labelme"), RedFinder.seen) == (0, seen)
    assert column(OUT, "file") == [r"caf\udce9.png"]


def test_outputs_among_the_inputs_are_no_photos(predict):
    card(".", (10, 20))
    assert predict(".", "--polygons", "yolo", out=".") == 0
    save(Path("masks/0000.png"), np.zeros((48, 64), np.uint8))
    for given in (["."], sorted(Path().glob("[!.]*"))):
        assert (predict(*given, out="."), RedFinder.seen) == (0, 0)
    assert predict("overlays", out=".") == 1
    assert (predict(".", out="elsewhere"), RedFinder.seen) == (0, 2)


def test_blanks_sort_below_finds_by_how_near_they_came(predict):
    for name, red in {"a": 0, "b": 100, "c": 204, "d": 153}.items():
        save(Path(f"card/{name}.png"), scene(red=red))
    speck = scene(0)
    speck[5, 5] = (255, 0, 0)
    save(Path("card/e.png"), speck)
    predict("card")
    assert column(OUT, "objects", "score") == [
        ("0", "0.0"),
        ("0", "0.2614"),
        ("1", "0.8"),
        ("0", "0.4"),
        ("0", "0.0"),
    ]
    assert np.asarray(Image.open(OUT / "maps/e.png"))[5, 5] == 255


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_tagging_keeps_the_id_and_turning_predicts_again(predict, suffix):
    path, tags = Path(f"card/a.{suffix}"), Image.Exif()
    save(path, scene())
    predict("card")
    ids = column(OUT, "id")
    tags[ExifTags.Base.Artist] = "Kim"
    path.unlink()
    path = save(path.with_stem("tagged"), scene(), exif=tags)
    assert (predict("card"), RedFinder.seen, column(OUT, "id")) == (0, 0, ids)
    tags[ExifTags.Base.Orientation] = 6
    save(path, scene(), exif=tags)
    assert (predict("card"), column(OUT, "id", "width")) == (0, [(ids[0], "48")])


def test_a_survey_goes_on_with_its_version_and_its_looks(predict, monkeypatch, capsys):
    card("card", (10,))
    predict("card", "--looks", 3, model="camo-base-v1")
    versions = {("camo-base-v1", "camo-base"): "camo-base-v1"}
    monkeypatch.setattr("mmcamo.inference.versions.version_behind", lambda *asked: versions.get(asked[:2]))
    card("card", (10, 20))
    assert (predict("card", model="camo-base"), RedFinder.seen) == (0, 1)
    assert "A newer camo-base exists" in capsys.readouterr().out
    assert predict("card", "--looks", 2, model="camo-base") == predict("card", model="camo-small") == 1
