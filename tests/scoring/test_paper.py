"""The table, the intervals over seeds, the curves and the figure."""

import csv
import io
import shutil

import numpy as np
import pytest
from helpers import blob, mmcamo, photo, run, save, white
from PIL import Image
from scipy import stats

from mmcamo import UserError
from mmcamo.data.sets import Sample
from mmcamo.scoring.measures.map_scores import score_map
from mmcamo.scoring.measures.set_scores import Case, SetScores
from mmcamo.scoring.measures.statistics import interval, interval_tables, resampled
from mmcamo.scoring.reports.field_table import FieldTable
from mmcamo.scoring.reports.published import compare_with_published, published_rows
from mmcamo.scoring.saved.seeds import group_by_seed

ODD = 'a_b & 5% #1 $x^2$ {~\\} <é> "q"'
FIGURES = {
    "ours/seed0": {"CAMO": {"images": 248, "S": 0.90, "MAE": 0.050}, ODD: {"images": 9, "S": 0.5, "MAE": 0.2}},
    "ours/seed1": {"CAMO": {"images": 248, "S": 0.92, "MAE": 0.040}, ODD: {"images": 9, "S": 0.7, "MAE": 0.2}},
    "ours/seed2": {"CAMO": {"images": 248, "S": 0.91, "MAE": 0.045}, ODD: {"images": 9, "S": 0.6, "MAE": 0.2}},
    f"={ODD}": {"CAMO": {"images": 248, "S": 0.5, "MAE": 0.3}},
}


def field_table(*user_files):
    return FieldTable(FIGURES, ["S", "MAE"], compare_with_published(FIGURES, published_rows(user_files)))


def test_seeds_are_one_row_and_the_two_best_are_marked():
    table = field_table()
    latex, markdown = table.latex(), table.markdown()
    assert r"FOCUS (DINOv2-G) & \textbf{0.916} & -- & -- & -- \\" in latex
    assert r"DPS-Net-P & 0.878 & \textbf{0.044}" in latex
    assert r"ours (3 seeds) & \underline{0.910}{\scriptsize\,$\pm$0.010} & \underline{0.045}" in latex
    assert r"$S_\alpha$$\uparrow$ & $M$$\downarrow$" in latex
    assert "| ours (3 seeds) | <ins>0.910 ± 0.010</ins> | <ins>0.045 ± 0.005</ins> | 0.600 ± 0.100 |" in markdown
    assert "| C3Net (published) | 0.904 |" in markdown
    assert all("248 of 250" in text and "arXiv 2511.12627" in text for text in (latex, markdown, table.csv()))
    rows = {row["Method"]: row for row in csv.DictReader(io.StringIO(table.csv()))}
    ours = [float(rows["ours"][column]) for column in ("Seeds", "CAMO S", "CAMO S std", "CAMO S rank")]
    assert ours == pytest.approx([3, 0.91, 0.01, 2])
    assert f"'={ODD}" in rows


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("preamble", ["", r"\IfFileExists{booktabs.sty}{\usepackage{booktabs}}{}"])
def test_latex_compiles(preamble, tmp_path):
    (tmp_path / "table.tex").write_text(field_table().latex() + field_table().plain().latex(), encoding="utf-8")
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}{preamble}\begin{{document}}\input table \end{{document}}"
    )
    run("pdflatex", "-halt-on-error", "-interaction=batchmode", "paper.tex", cwd=tmp_path)
    assert (tmp_path / "paper.pdf").stat().st_size


@pytest.mark.parametrize(
    ("name", "images", "shown", "note"),
    [
        ("CAMO", 250, True, None),
        ("CAMO-test", 248, True, "248 of 250"),
        ("CAMO", 100, False, "do not compare"),
        ("CAMO", 1000, False, "do not compare"),
        ("reef", 250, False, "no published rows"),
    ],
)
def test_published_rows_are_shown_or_explained(name, images, shown, note):
    comparison = compare_with_published({"ours": {name: {"images": images, "S": 0.9}}}, published_rows())
    assert ("SINet-V2" in [row.method for row in comparison.rows.get(name, [])]) == shown
    assert [note in each for each in comparison.notes] == ([True] if note else [])


def test_a_user_adds_published_rows(tmp_path):
    path = tmp_path / "more.csv"
    path.write_text("method;set;S;source\nNewNet;camo;0,93;their paper\n;;;\n", encoding="utf-8-sig")
    assert "| NewNet (published) | **0.930** |" in field_table(path).markdown()
    for row, words in (("N,CAMO,93,x", "from 0 to 1"), ("N,CAMO,0.9,", "no source"), ("N,CAMO,0,9,x", "unknown")):
        path.write_text(f"method,set,S,source\n{row}\n")
        with pytest.raises(UserError, match=f"row 1 .*{words}"):
            published_rows([path])


def test_only_names_that_differ_by_seed_are_grouped():
    runs = ["a/seed0", "a/seed1", "b_seed1_big", "b_Seed-2_big", "c-seed0", "linseed1", "linseed2", "d1", "d2"]
    groups = group_by_seed(runs)
    assert groups == {"a": runs[:2], "b_big": runs[2:4], **{run: [run] for run in runs[4:]}}


def set_scores(shifts, sequences=None):
    scores = SetScores()
    for at, shift in enumerate(shifts):
        sample = Sample(str(at), None, "masks", sequence=sequences[at] if sequences else None)
        scores.add(Case(str(at), sample), score_map(white(np.roll(blob(), shift, 1)), blob()))
    return scores


def test_intervals_over_seeds_are_welchs_where_images_agree():
    shifts = {"a": (1, 2, 3), "b": (2, 4, 5, 9)}
    results = {
        f"{row}/seed{n}": {"set": set_scores([shift] * 3)} for row in shifts for n, shift in enumerate(shifts[row])
    }
    a, b = ([sets["set"].summary()["S"] for name, sets in results.items() if name[0] == row] for row in "ab")
    single, paired = interval_tables(results, measures=["S"])
    expected = [np.mean(a), *stats.ttest_1samp(a, 0).confidence_interval()]
    assert [cell.value for cell in single.rows[0][-3:]] == pytest.approx(expected, abs=1e-3)
    expected = [np.mean(a) - np.mean(b), *stats.ttest_ind(a, b, equal_var=False).confidence_interval()]
    assert [cell.value for cell in paired.rows[0][-3:]] == pytest.approx(expected, abs=1e-3)
    assert (len(single.rows), len(paired.rows)) == (2, 1)


def test_more_frames_of_the_same_sequences_narrow_no_interval():
    few, many = set_scores(range(6)), set_scores(np.repeat(range(6), 5), [f"s{at // 5}" for at in range(30)])
    assert interval(resampled(many, 0)["S"]) == pytest.approx(interval(resampled(few, 0)["S"]))


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Two methods that agree on a and c. One's map of b is black, and the other's white."""
    monkeypatch.chdir(tmp_path)
    for number, name in enumerate("abc"):
        save(tmp_path / f"d/images/{name}.jpg", photo(number))
        save(
            tmp_path / f"d/masks/{name}.png", white(blob() if name != "b" else np.arange(48 * 64).reshape(48, 64) < 300)
        )
        for method, value in (("_dark$", 0), ("light/seed0", 255), ("light/seed1", 255)):
            save(
                tmp_path / f"maps/{method}/{name}.png",
                np.full((48, 64), value, np.uint8) if name == "b" else white(blob()),
            )
    return tmp_path


def test_figure_shows_where_methods_differ_or_what_is_named(study, capsys):
    def middles(*options):
        assert mmcamo("figure", "maps", "d", "--jobs", 1, "--out", "f.png", *options) == 0
        picture = np.asarray(Image.open("f.png").convert("L"))
        return picture[-100, picture.shape[1] * np.array([3, 5, 7]) // 8].tolist()

    assert middles("--rows", 1) == [0, 0, 255]
    assert middles("--names", "c", "d/b.jpg", "--methods", "light", "_dark$") == [0, 255, 0]
    assert "d/c d/b" in capsys.readouterr().out
    for options in (["--names", "z"], ["--methods", "z"]):
        assert mmcamo("figure", "maps", "d", "--out", "f.png", *options) == 1
        assert " z" in capsys.readouterr().err


def test_curves_are_vectors_with_a_line_for_each_method(study):
    for name in ("c.pdf", "c.svg"):
        assert mmcamo("evaluate", "maps", "d", "--curves", name, "--jobs", 1) == 0
    pdf, svg = (study / "c.pdf").read_bytes(), (study / "c.svg").read_text()
    assert pdf.startswith(b"%PDF") and b"/Type3" not in pdf and b"/Subtype /Image" not in pdf
    assert "<!-- _dark$ -->" in svg and "<!-- light -->" in svg and "seed" not in svg
