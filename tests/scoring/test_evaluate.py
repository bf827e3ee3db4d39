import csv
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser

import numpy as np
import pytest
from helpers import blob, mmcamo, photo, read, run, save, shared, white, write
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mmcamo.data import rle
from mmcamo.data.options import DatasetOptions
from mmcamo.scoring.evaluate import pair_with_truth
from mmcamo.scoring.measures.coco_ap import AP_MEASURES, InstanceScores
from mmcamo.scoring.measures.map_scores import score_map
from mmcamo.scoring.measures.set_scores import Case, SetScores
from mmcamo.scoring.measures.statistics import interval, resampled

ODD = "<b>=1+1&_%"
NAMES = [
    f"COD10K-CAM-2-{group}-1-Ant-{n}" for n, group in enumerate(["Terrestial", "Terrestrial", "Aquatic", "Aquatic"])
]


@pytest.fixture
def study(tmp_path):
    for set_name, names in (("COD10K", NAMES), ("CAMO", ["a", ODD, "=2+2"])):
        for index, name in enumerate(names):
            save(tmp_path / "data/TestDataset" / set_name / "Imgs" / f"{name}.jpg", photo(index))
            save(tmp_path / "data/TestDataset" / set_name / "GT" / f"{name}.png", white(blob()))
            save(tmp_path / "maps/exact" / set_name / f"{name}.png", white(blob()))
            save(tmp_path / "maps" / f"={ODD}$" / set_name / f"{name}.png", white(np.roll(blob(), 2 + index, 1)))
    return tmp_path


def scores(root, *arguments):
    assert mmcamo("evaluate", *arguments, "--json", root / "scores.json") == 0
    return read(root / "scores.json")


def test_one_folder_sets_and_methods(study):
    by_method = scores(study, study / "maps", study / "data")
    assert by_method["exact"]["CAMO"]["Dice"] == 1 > by_method[f"={ODD}$"]["CAMO"]["Dice"]
    assert scores(study, study / "maps/exact", study / "data") == by_method["exact"]
    for truth in ("data", "data/TestDataset/CAMO", "data/TestDataset/CAMO/GT"):
        assert scores(study, study / "maps/exact/CAMO", study / truth) == {"CAMO": by_method["exact"]["CAMO"]}
    assert scores(study, study / "maps", study / "data", "--jobs", 1) == scores(
        study, study / "maps", study / "data", "--jobs", 3
    )


def test_scoring_never_forks(study, monkeypatch):
    """A child would inherit any lock that another thread holds, and wait for ever."""
    monkeypatch.setattr("os.fork", lambda: pytest.fail("forked"), raising=False)
    assert scores(study, study / "maps/exact", study / "data", "--jobs", 3)["CAMO"]["Dice"] == 1


def test_missing_map_is_an_error(study, capsys):
    (study / "maps/exact/CAMO/a.png").unlink()
    assert mmcamo("evaluate", study / "maps", study / "data") == 1
    assert re.search("1 of 3 masks of CAMO have no map in .*exact/CAMO: a", capsys.readouterr().err)


def test_forms_and_sizes(tmp_path):
    for index in range(6):  # the first few say nothing of the set's form
        mask = blob() * (index > 3)
        save(tmp_path / f"gt/{index}.png", mask.astype(np.uint8))
        save(tmp_path / f"maps/{index}.png", np.kron(mask, np.ones((2, 2))).astype(np.uint8))
    (found,) = scores(tmp_path, tmp_path / "maps", tmp_path / "gt").values()
    assert (found["Dice"], found["MAE"], found["empty"], found["resized"]) == (1, 0, 4, 6)


def test_report_keeps_names_as_text(study, capsys):
    assert mmcamo("evaluate", study / "maps", study / "data", "--report", study / "report", "--intervals") == 0
    assert f"={ODD}$" in capsys.readouterr().out
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = (
        lambda tag, attributes: tags.append((tag, dict(attributes))),
        texts.append,
    )
    parser.feed((study / "report/report.html").read_text())
    assert not {"b", "script", "link"} & {tag for tag, _ in tags}
    assert any(text.endswith(f". {ODD}: ") for text in texts)
    assert {attributes["src"][:11] for tag, attributes in tags if tag == "img"} == {"data:image/"}

    rows = list(csv.DictReader((study / "report/images.csv").open()))
    assert len(rows) == 14
    assert {row["Method"] for row in rows} == {"exact", f"'={ODD}$"}
    assert {ODD, "'=2+2"} < {row["Image"] for row in rows}
    latex = (study / "report/scores.tex").read_text()
    assert r"=\textless{}b\textgreater{}=1+1\&\_\%\$" in latex
    assert r"exact & 3 & \textbf{1.000}" in latex
    assert r"=\<b\>=1+1\&\_%\$" in (study / "report/scores.md").read_text()
    groups = {(row["Group"], row["images"]) for row in csv.DictReader((study / "report/by_super_class.csv").open())}
    assert groups == {("Aquatic", "2"), ("Terrestrial", "2")}
    paired = next(row for row in csv.DictReader((study / "report/differences.csv").open()) if row["Measure"] == "S")
    assert float(paired["Low"]) <= float(paired["Difference"]) <= float(paired["High"]) < 0


def test_interval_is_as_wide_as_the_standard_error_says():
    random, found = np.random.default_rng(0), SetScores()
    for _ in range(200):
        found.add(Case(""), score_map(white(np.roll(blob(), random.integers(20), 1)), blob()))
    low, high = interval(resampled(found, seed=0)["S"])
    assert high - low == pytest.approx(2 * 1.96 * found.by_image()["S"].std() / 200**0.5, rel=0.1)
    assert interval(resampled(found, seed=0)["S"]) == [low, high]


def test_coco_results_agree_with_pycocotools(tmp_path, capsys):
    root, random = shared("data/nuts-coco"), np.random.default_rng(0)
    truth = COCO(root / "trainval.json")
    rows = [
        {
            "image_id": each["image_id"],
            "category_id": each["category_id"] if random.random() < 0.8 else 1,
            "segmentation": rle.encode(np.roll(truth.annToMask(each), random.integers(25), 0)),
            "score": random.random(),
        }
        for each in truth.anns.values()
    ]
    path = write(tmp_path / "results.json", rows)
    peer = COCOeval(truth, truth.loadRes(str(path)), "segm")
    peer.evaluate(), peer.accumulate(), peer.summarize()
    (ours,) = scores(tmp_path, path, root, "--report", tmp_path / "report").values()
    assert [-1 if ours[name] is None else ours[name] for name in AP_MEASURES] == pytest.approx(
        peer.stats.tolist(), abs=1e-9
    )

    found = pair_with_truth(path, root / "trainval.json", DatasetOptions()).score()["results"]["nuts-coco"]
    times = random.multinomial(18, [1 / 18] * 18)
    repeated = InstanceScores(
        [image for image, count in zip(found.images, times, strict=True) for _ in range(count)]
    ).summary()
    assert {name: values[0] for name, values in found.weighted(times[None]).items()} == pytest.approx(
        {name: repeated[name] for name in AP_MEASURES[:3]}
    )

    assert mmcamo("evaluate", write(path, [{**rows[0], "image_id": 77}]), root) == 1
    assert "image_id 77" in capsys.readouterr().err


def test_needs_neither_pytorch_nor_openmmlab(study):
    script = """
import sys
sys.modules.update(dict.fromkeys(["torch", "timm", "mmengine", "mmseg", "mmdet"]))
from mmcamo.cli import build_parser, main
build_parser()
assert "numpy" not in sys.modules, "--help would be slow"
assert main(["evaluate", "maps", "data", "--report", "report"]) == 0
assert main(["figure", "maps", "data", "--out", "figure.pdf"]) == 0
assert main(["check", "data"]) == 1
from mmcamo import Scorer
scorer = Scorer()
scorer.update([[0.9] * 5] * 5, [[1] * 5] * 5)
assert scorer.compute()["Dice"] == 1
assert main(["train", "dpsnet_r18.py"]) == 1
"""
    assert "mmcamo[openmmlab]" in run(sys.executable, "-c", script, cwd=study).stderr


@pytest.mark.parametrize("jobs", [1, 3])
def test_jobs_also_covers_the_check_of_the_masks(jobs, study, monkeypatch):
    pools = []
    monkeypatch.setattr(
        "mmcamo.support.parallel.ThreadPoolExecutor",
        lambda size, **options: pools.append(size) or ThreadPoolExecutor(size, **options),
    )
    scores(study, study / "maps/exact/CAMO", study / "data", "--jobs", jobs)
    assert len(pools) > 1
    assert set(pools) == {jobs}
