"""Tables that people edit."""

import csv
import random
import shutil
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from survey_helpers import RedFinder, column, contents, rows, scene, shot, write_marks, write_rows

from mmcamo.survey import run, store
from mmcamo.survey.cells import is_same

OUT = Path("out")
TABLE = OUT / "results.csv"
TIME = "2026-05-01T18:30:15"


@pytest.mark.parametrize(
    ("written", "reformatted", "changed"),
    [
        (0.7843, ["0,7843", "0.78", "78%", "7843", "7.84E-01"], ["0.79", "1", "0.5", "high", ""]),
        (-33.861234, ["-33,861234", "-33.861.234", "-33.8612"], ["33.861234", "-33.87"]),
        (12345, ["12.345", "12,345", "12 345", "12345.00"], ["12346", "1234"]),
        (1, ["1.0", "1,00"], ["10", "0.1", "1+", "0"]),
        (
            TIME,
            ["01.05.2026 18:30", "5/1/26 6:30 PM", "2026-05-01 18:30:15", "1-May-26", "46143,77101", "2026/5/1 18:30"],
            ["01.05.2026 19:30", "02.05.2026 18:30", "2026-01-05T18:30:15", "5/1/26 6:30 AM", "dusk", ""],
        ),
        ("0001", ["1"], ["2"]),
        ("1.25", ["1,25"], ["1.3", "125"]),  # a person's own number is never taken for rounded
        ("=fox", ["'=fox"], ["fox"]),
        ("Käfer", ["Ka\u0308fer "], ["käfer"]),
    ],
)
def test_reformatting_is_no_change(written, reformatted, changed):
    assert [cell for cell in reformatted + changed if is_same(cell, written)] == reformatted


def card(count=2):
    for index in range(count):
        shot(f"card/{index:04}.png", scene(10 + index))


def test_a_table_that_stayed_open_undoes_nothing(predict):
    card()
    predict("card")
    still_open = rows(OUT)
    card(3)
    predict("card", "--marks", write_marks(OUT, {"0000": {"species": "fox", "count": 3}}))
    still_open[0]["note"] = "wet"
    write_rows(TABLE, still_open)
    assert predict() == 0
    assert column(OUT, "objects", "species", "note") == [("3", "fox", "wet"), ("1", "", ""), ("1", "", "")]

    # Going back to an earlier value is a change too, and the same marks again do not undo it.
    table = [{"remark" if name == "note" else name: cell for name, cell in row.items()} for row in rows(OUT)]
    table[0].update(objects="1", species="")
    write_rows(TABLE, table)
    assert predict("--marks", "marks.csv") == 0
    assert column(OUT, "objects", "species", "remark")[0] == ("1", "", "wet") and "note" not in rows(OUT)[0]


def test_doubled_rows_stay_two(predict):
    card()
    predict("card")
    first, second = rows(OUT)
    write_rows(TABLE, [{**first, "classes": "fox 1", "area": 900}, first, second, {**second, "sex": "f"}])
    for count in (3, 4):
        card(count)
        write_rows(TABLE, rows(OUT)[::-1])
        assert predict("card") == 0
        assert column(OUT, "area", "sex")[:4] == [("100", ""), ("900", ""), ("110", ""), ("110", "f")]


def test_a_table_that_is_held_open_costs_no_work(predict, monkeypatch, capsys):
    card()
    predict("card")
    card(3)
    replace = Path.replace

    def locked(path, target):
        if Path(target).name == "results.csv":
            raise PermissionError(13, "Permission denied")
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", locked)
        assert predict("card") == 1
    assert "spreadsheet" in capsys.readouterr().err and (len(rows(OUT)), len(rows(OUT, "objects.csv"))) == (2, 3)
    assert (predict("card"), RedFinder.seen, len(rows(OUT))) == (0, 0, 3)


@pytest.mark.parametrize("damage", ["no ids", "foreign id", "open quote"])
def test_a_table_that_cannot_be_understood_is_kept_and_named(predict, damage, capsys):
    card()
    predict("card")
    table = rows(OUT)
    if damage == "no ids":
        write_rows(TABLE, [{name: cell for name, cell in row.items() if name != "id"} for row in table])
    elif damage == "foreign id":
        write_rows(TABLE, [{**table[0], "id": "p1"}, table[1]])
    else:
        TABLE.write_bytes(TABLE.read_bytes().replace(b"0000.png", b'"0000.png'))
    before = contents(OUT)
    assert predict("card") == 1
    assert "results.csv" in capsys.readouterr().err and contents(OUT) == before


def test_a_copy_without_the_hidden_files_says_so(predict, capsys):
    card()
    predict("card")
    shutil.copytree(OUT, "copy", ignore=shutil.ignore_patterns(".*"))
    assert predict("card", out="copy") == 1
    assert ".mmcamo-survey" in capsys.readouterr().err


def save_in(locale, table):
    """As a spreadsheet of that language opens and saves it."""
    if locale == "all in column A":
        ours = [name for name in table[0] if name != "later"]
        lines = [[*ours, "later"], *([row[name] for name in ours] + [row.get("later", "")] for row in table)]
        with TABLE.open("w", encoding="utf-8-sig", newline="") as file:
            for *cells, last in lines:
                packed = ",".join(f'"{cell}"' if "," in cell else cell for cell in cells)
                csv.writer(file, delimiter=";").writerow([packed, last])
        return
    for row in table:
        row["output"] = row["output"].lstrip("0")
        if row["taken"]:
            row["taken"] = format(
                datetime.fromisoformat(row["taken"]), "%d.%m.%Y %H:%M" if locale == "de" else "%m/%d/%y %I:%M %p"
            )
        for name in ("score", "area_share"):
            row[name] = row[name] and f"{float(row[name]):.3f}".replace(".", "," if locale == "de" else ".")
    write_rows(TABLE, table, {"de": ";", "us": ",", "tabs": "\t"}[locale])


class Killed(BaseException):
    pass


@pytest.mark.parametrize("seed", range(4))
def test_a_random_season(predict, monkeypatch, seed):
    """Each photo, known by its area, ends with one row, the model's own figures, and all that was typed."""
    chance, taken, typed, folders = random.Random(seed), {}, {}, []

    def new_card():
        if Path("reader").exists():
            folders.append(Path("reader").rename(f"archive-{len(folders)}"))
        for index in range(chance.randint(1, 3)):
            width = len(taken) + 5
            taken[width] = datetime(2026, 5, 1) + timedelta(seconds=chance.randrange(200_000))
            moved = np.roll(scene(width, seed=width), 3 * (width % 7), axis=0)  # or it would pass for a leaf
            shot(f"reader/{index:04}.png", moved, taken[width])
        return "reader"

    def copy_card():
        folders.append(shutil.copytree(chance.choice([*folders, "reader"]), Path(f"archive-{len(folders)}")))
        return folders[-1]

    def rename_photos():
        folder = Path(chance.choice([*folders, "reader"]))
        for path in sorted(folder.iterdir()):
            path.rename(folder / f"Río {chance.getrandbits(20)}.png")
        return folder

    def edit_table():
        locale, table = chance.choice(["de", "us", "tabs", "all in column A"]), rows(OUT)
        if TABLE.read_bytes() == last_written and table:
            row = chance.choice(table)
            name = "later" if locale == "all in column A" else chance.choice(["note", "species", "objects"])
            row[name] = (
                str(chance.randint(2, 9)) if name == "objects" else chance.choice(["Käfer, klein", "007", "a; b"])
            )
            typed[row["area"], name] = row[name]
            save_in(locale, chance.sample(table, len(table)))
        return "reader"

    def killed_run(given):
        """It dies at some commit or replacement of a file, and does nothing more."""
        left = chance.randrange(25)

        def dying(function):
            def call(*arguments, **named):
                nonlocal left
                left -= 1
                if left < 0:
                    raise Killed
                return function(*arguments, **named)

            return call

        with monkeypatch.context() as patch:
            patch.setattr(store, "_COMMIT_EVERY", -1)
            patch.setattr(store.Store, "commit", dying(store.Store.commit))
            patch.setattr(Path, "replace", dying(Path.replace))
            try:
                run.Survey(RedFinder(), OUT).run([Path(given)])
            except Killed:
                return

    assert predict(new_card()) == 0
    last_written = TABLE.read_bytes()
    for _ in range(14):
        given = chance.choice([new_card, copy_card, rename_photos, edit_table, edit_table])()
        if chance.random() < 0.4:
            killed_run(given)
        else:
            assert predict(given) == 0
            last_written = TABLE.read_bytes()
    assert predict("reader", *folders) == 0

    table = {row["area"]: row for row in rows(OUT)}
    assert len(rows(OUT)) == len(set(column(OUT, "id"))) == len(taken)
    for width, time in taken.items():
        row = table[str(10 * width)]
        assert (row["taken"], row["score"], row["area_share"]) == (
            time.isoformat(),
            "1.0",
            str(round(width / 307.2, 6)),
        )
        for name, default in (("note", ""), ("later", ""), ("species", ""), ("objects", "1")):
            assert row.get(name, "") == typed.get((row["area"], name), default)
