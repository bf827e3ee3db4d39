"""Which predictions `evaluate` takes for which images, sets and methods."""

import os
import shutil

import numpy as np
import pytest
from helpers import blob, mmcamo, photo, read, save, white, write
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from survey_helpers import RedFinder

from mmcamo.scoring.measures.map_scores import stretched
from mmcamo.scoring.saved.written import SavedMap, encode_map
from mmcamo.support.files import digest
from mmcamo.survey.run import Survey


def mask_of(number):
    """No two are alike, so that a wrong pair shows."""
    return np.roll(blob(), (number % 7, number // 7), (0, 1))


def labelled(folder, names, first=0, images="images", masks="masks"):
    for number, name in enumerate(names, first):
        save(folder / images / f"{name}.jpg", photo(number))
        save(folder / masks / f"{name}.png", white(mask_of(number)))


def perfect(folder, names, first=0):
    for number, name in enumerate(names, first):
        save(folder / f"{name}.png", white(mask_of(number)))


def survey(folder, photos, maps, **info):
    """A folder as `predict` writes it."""
    images = []
    for number, (path, grey) in enumerate(zip(photos, maps, strict=True)):
        save(folder / f"maps/out{number}.png", grey)
        save(folder / f"masks/out{number}.png", white(grey > 127))
        images.append({"id": number, "file_name": path.name, "output": f"out{number}", "sha256": digest(path)})
    content = {"info": {"task": "masks", **info}, "images": images, "annotations": [], "categories": []}
    write(folder / "results.json", content)


@pytest.fixture
def evaluate(tmp_path, monkeypatch, capsys):
    """The scores, or else the error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        failed = mmcamo("evaluate", *arguments, "--json", "scores.json", "--jobs", 1)
        said = capsys.readouterr()
        run.said = said.out
        return said.err if failed else read(tmp_path / "scores.json")

    return run


def dice(sets):
    assert isinstance(sets, dict), sets
    return {name: (summary["images"], summary["Dice"]) for name, summary in sets.items()}


def test_one_base_name_in_two_folders_is_two_images(tmp_path, evaluate):
    names = ["siteA/001", "siteB/001", "siteB/002"]
    labelled(tmp_path / "d", names)
    perfect(tmp_path / "maps/one/d", names)
    perfect(tmp_path / "maps/two/d", names, first=5)
    assert dice(evaluate("maps/one/d", "d")) == dice(evaluate("maps/one", "d")) == {"d": (3, 1)}
    both = evaluate("maps", "d")
    assert both["one"]["d"]["Dice"] == 1 > both["two"]["d"]["Dice"]
    # Two methods' halves do not make one whole.
    shutil.rmtree(tmp_path / "maps/one/d/siteA")
    shutil.rmtree(tmp_path / "maps/two/d/siteB")
    assert "have no map in maps/" in evaluate("maps", "d")


def test_a_folder_of_masks_with_a_subfolder_is_one_set(tmp_path, evaluate):
    for folder in ("d/GT", "maps/a/d", "maps/b/d"):
        perfect(tmp_path / folder, ["1", "site/1"])
    assert {method: dice(sets) for method, sets in evaluate("maps", "d/GT").items()} == {
        "a": {"d": (2, 1)},
        "b": {"d": (2, 1)},
    }


def test_a_folder_that_fits_two_sets_is_a_question(tmp_path, evaluate):
    for name, stems in (("near", "12"), ("far", "123")):
        labelled(tmp_path / "d/test" / name, stems, 10 * len(stems))
    perfect(tmp_path / "maps", "12", 20)
    assert dice(evaluate("maps", "d")) == {"near": (2, 1)}
    (tmp_path / "maps/2.png").unlink()
    assert "fits both far and near" in evaluate("maps", "d")


def test_a_mask_without_a_photo_is_left_out_as_in_test(tmp_path, evaluate):
    labelled(tmp_path / "d/test", "abcd")
    (tmp_path / "d/test/images/d.jpg").unlink()
    perfect(tmp_path / "maps/test", "abc")
    assert dice(evaluate("maps", "d")) == {"test": (3, 1)}


def test_sequences_get_one_figure_and_their_own(tmp_path, evaluate):
    frames, root = ["00000", "00005", "00010"], tmp_path / "MoCA"
    for first, place in enumerate(["Train/crab", "Train/goby", "Test/fox", "Test/spider"]):
        labelled(root / place.replace("/", "Dataset_per_sq/"), frames, 3 * first, "Imgs", "GT")
    for layout in ("plain/{}", "deep/{}/Imgs"):
        perfect(tmp_path / layout.format("fox"), frames, 6)
        for frame in frames:
            save(tmp_path / layout.format("spider") / f"{frame}.png", white(~np.ones_like(blob())))
    photos = sorted(root.glob("Test*/*/Imgs/*.jpg"))
    survey(tmp_path / "found", photos, [white(mask_of(6 + index) & (index < 3)) for index in range(6)])
    for maps in ("plain", "deep", "found"):
        (summary,) = evaluate(maps, root).values()
        assert (summary["images"], summary["Dice"]) == (6, 0.5)
        assert dice(summary["sequences"]) == {"fox": (3, 1), "spider": (3, 0)}
        assert "/fox" in evaluate.said
    assert dice(evaluate("plain", root / "TestDataset_per_sq/fox")) == {"fox": (3, 1)}


def test_maps_of_a_whole_dataset_are_scored_on_its_test_sets(tmp_path, evaluate):
    for first, (place, names) in enumerate([("train", "abcde"), ("test/near", "fg"), ("test/far", "hi")]):
        labelled(tmp_path / "d" / place, names, 5 * first)
        perfect(tmp_path / "maps", names, 5 * first)
    assert dice(evaluate("maps", "d")) == {"near": (2, 1), "far": (2, 1)}


def test_a_survey_is_paired_by_its_photos(tmp_path, evaluate):
    labelled(tmp_path / "d/test", ["IMG_1", "IMG_2"])
    labelled(tmp_path / "card", ["IMG_1", "IMG_2"], first=9)
    ours, others = (sorted((tmp_path / folder / "images").iterdir()) for folder in ("d/test", "card"))
    survey(tmp_path / "both", [*others, *ours], [white(mask_of(number)) for number in (9, 10, 0, 1)])
    save(tmp_path / "both/maps/IMG_1.png", white(mask_of(20)))  # left by some earlier run
    assert dice(evaluate("both", "d")) == {"test": (2, 1)}

    survey(tmp_path / "half", [others[0], ours[1]], [white(mask_of(number)) for number in (9, 1)])
    assert "1 of 2 images of test are not among those of half: IMG_1" in evaluate("half", "d")

    # A survey's maps are probabilities, however dark.
    survey(tmp_path / "dark", ours, [mask_of(number).astype(np.uint8) for number in (0, 1)])
    assert dice(evaluate("dark", "d")) == {"test": (2, 0)}


def test_a_survey_of_the_first_release_gives_its_latest_run(tmp_path, evaluate):
    labelled(tmp_path / "d/test", "ab")
    perfect(tmp_path / "found/maps", "ab", first=9)
    for folder in ("masks", "maps"):
        perfect(tmp_path / "found" / folder, ["a_2", "b_2"])
    images = [{"id": number, "file_name": f"{name}.jpg"} for number, name in enumerate("ab")]
    content = {"images": images, "annotations": [], "categories": [{"id": 1, "name": "object"}]}
    write(tmp_path / "found/results.json", content)
    (tmp_path / "found/results.csv").write_text("file,output\na.jpg,a_2\nb.jpg,b_2\n")
    assert dice(evaluate("found", "d")) == {"test": (2, 1)}

    # DCNet then wrote its masks and results there, and left DPS-Net's maps.
    perfect(tmp_path / "found/masks", ["a_2", "b_2"], first=20)
    for path in (tmp_path / "found/maps").iterdir():
        os.utime(path, (0, 0))
    assert evaluate("found", "d", "--instances-from-parts")["test"]["AP"] == 0


def save_tested(folder, names, made_by="one", height=0.9):
    folder.mkdir(parents=True, exist_ok=True)
    for number, name in enumerate(names):
        probabilities = mask_of(number) * height
        (folder / f"{name}.png").write_bytes(encode_map(stretched(probabilities), probabilities > 0.5, made_by))


def test_a_tested_map_keeps_the_models_own_cut(tmp_path, evaluate):
    labelled(tmp_path / "d/test", "ab")
    save_tested(tmp_path / "timid/test", "ab", height=0.3)
    summary = evaluate("timid", "d")["test"]
    assert (summary["Dice"], summary["S"]) == pytest.approx((0, 1))

    path, text = tmp_path / "timid/test/a.png", PngInfo()
    with Image.open(path) as image:
        assert np.array_equal(image, white(mask_of(0)))
        for key, value in image.text.items():
            text.add_text(key, value)
    save(path, white(mask_of(3)), pnginfo=text)  # edited, with the text kept
    assert np.array_equal(SavedMap(path).read()[1], mask_of(3))


def test_maps_of_two_models_are_not_scored_as_one(tmp_path, evaluate):
    labelled(tmp_path / "d/test", "ab")
    save_tested(tmp_path / "maps/one/test", "ab")
    save_tested(tmp_path / "maps/two/test", "ab", made_by="two")
    assert evaluate("maps", "d").keys() == {"one", "two"}
    shutil.copy(tmp_path / "maps/two/test/b.png", tmp_path / "maps/one/test")
    assert "come from different models" in evaluate("maps", "d")
    write(tmp_path / "maps/two/test.json", [])
    assert "both maps/two/test and maps/two/test.json" in evaluate("maps/two", "d")


def test_an_unsplit_set_is_scored_on_what_was_tested(tmp_path, evaluate):
    labelled(tmp_path / "d", "abcd")
    save_tested(tmp_path / "maps/d", "ab")
    assert "2 of 4 masks of d have no map" in evaluate("maps", "d")
    write(tmp_path / "maps/.d.tested", {"images": ["a", "b"]})
    assert dice(evaluate("maps", "d")) == dice(evaluate("maps/d", "d")) == {"d": (2, 1)}
    (tmp_path / "maps/d/b.png").unlink()
    assert "1 of 2 masks of d have no map" in evaluate("maps", "d")


@pytest.mark.parametrize("option", ["--json", "--csv", "--markdown", "--latex", "--table", "--curves", "--out"])
def test_no_output_replaces_a_users_file(tmp_path, option, capsys):
    labelled(tmp_path / "d", "ab")
    perfect(tmp_path / "maps", "ab")
    command = ["figure" if option == "--out" else "evaluate", tmp_path / "maps", tmp_path / "d", "--jobs", 1, option]
    suffix = ".csv" if option == "--table" else ".png"
    (tmp_path / f"notes{suffix}").write_text("field notes")
    for path in (tmp_path / f"notes{suffix}", tmp_path / "maps/a.png", tmp_path / "d/masks/a.png"):
        before = path.read_bytes()
        assert mmcamo(*command, path) == 1
        assert path.read_bytes() == before
        assert "Dice" not in capsys.readouterr().out  # refused before the work
    assert [mmcamo(*command, tmp_path / f"ours{suffix}") for _ in range(2)] == [0, 0]


def test_a_report_leaves_no_stale_table_and_spares_a_users(tmp_path, evaluate):
    labelled(tmp_path / "d", "ab")
    for method in ("one", "two"):
        perfect(tmp_path / "maps" / method, "ab")
    evaluate("maps", "d", "--report", "report")
    assert (tmp_path / "report/differences.csv").exists()
    evaluate("maps/one", "d", "--report", "report")
    assert not (tmp_path / "report/differences.csv").exists()
    (tmp_path / "report/table.tex").write_text("polished")
    assert "table.tex" in evaluate("maps", "d", "--report", "report")
    assert (tmp_path / "report/table.tex").read_text() == "polished"


def test_a_folder_named_after_a_model_states_no_set(tmp_path, evaluate):
    labelled(tmp_path / "d/test/COD10K", "ab")
    for name in ("camo-base", "NC4K"):
        perfect(tmp_path / name, "ab")
    assert dice(evaluate("camo-base", "d")) == {"COD10K": (2, 1)}
    assert "nothing in NC4K" in evaluate("NC4K", "d")


def test_scores_may_be_kept_among_the_maps(tmp_path):
    labelled(tmp_path / "d", "ab")
    perfect(tmp_path / "maps", "ab")
    outputs = ["--json", tmp_path / "maps/scores.json", "--curves", tmp_path / "maps/curves.png", "--jobs", 1]
    assert [mmcamo("evaluate", tmp_path / "maps", tmp_path / "d", *outputs) for _ in range(2)] == [0, 0]


def test_what_predict_writes_is_scored(tmp_path, evaluate):
    for first, sequence in enumerate(("fox", "spider")):
        for number in range(2):
            mask, folder = mask_of(7 * first + 3 * number), tmp_path / "d/test" / sequence
            save(folder / f"Imgs/{number}.png", np.dstack([white(mask), *np.zeros((2, *mask.shape), np.uint8)]))
            save(folder / f"GT/{number}.png", white(mask))
    Survey(RedFinder(), tmp_path / "found").run(sorted(tmp_path.glob("d/test/*/Imgs")))
    assert {summary["Dice"] for summary in evaluate("found", "d").values()} == {1}


@pytest.mark.parametrize("form", ["colour", "palette", "alpha", "16 bits", "float"])
def test_maps_in_other_forms_score_the_same(form, tmp_path, evaluate):
    labelled(tmp_path / "d", "abc")
    for number, name in enumerate("abc"):
        mask = mask_of(number)
        palette = Image.fromarray(mask.astype(np.uint8)).convert("P")
        palette.putpalette([0, 0, 0, 128, 0, 0])
        forms = {
            "colour": mask[..., None] * np.uint8([0, 0, 200]),
            "palette": palette,
            "alpha": np.dstack([photo(number), white(mask)]),
            "16 bits": mask * np.uint16(65535),
            "float": mask * np.float32(0.9),
        }
        save(tmp_path / f"maps/{name}.{'tif' if form == 'float' else 'png'}", forms[form])
    assert dice(evaluate("maps", "d")) == {"d": (3, 1)}
