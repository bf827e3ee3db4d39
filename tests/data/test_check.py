import shutil

import numpy as np
import pytest
from helpers import blob, mmcamo, photo, read, run, save, shared, white
from PIL import Image

from mmcamo.data.lookalikes import find_copies, perceptual_hash


def test_every_problem_at_once(tmp_path, capsys):
    for index in range(5):
        save(tmp_path / f"data/train/images/{index}.jpg", photo(index))
        save(tmp_path / f"data/train/masks/{index}.png", white(blob()))
    assert mmcamo("check", tmp_path / "data") == 0
    for name in ("masks/0.png", "masks/1.png"):
        (tmp_path / "data/train" / name).unlink()
    save(tmp_path / "data/train/masks/one.png", white(blob()))
    (tmp_path / "data/train/images/2.jpg").write_bytes(b"")
    save(tmp_path / "data/train/masks/3.png", white(blob().T))
    assert mmcamo("check", tmp_path / "data", "--json", tmp_path / "found.json", "--sheet", tmp_path / "sheet.png") == 1
    errors = capsys.readouterr().err
    assert all(name in errors for name in ("0.jpg", "1.jpg", "2.jpg", "3.png"))
    findings = read(tmp_path / "found.json")
    assert len(findings["problems"]) == 3
    assert findings["sets"][0]["object_share"]["median"] == pytest.approx(blob().mean())
    assert Image.open(tmp_path / "sheet.png").width > 256


def test_names_in_an_ascii_terminal(tmp_path):
    save(tmp_path / "train/蟹/images/a.jpg", photo())
    save(tmp_path / "train/蟹/masks/a.png", white(blob()))
    assert r"\u87f9" in run("mmcamo", "check", ".", cwd=tmp_path, PYTHONIOENCODING="ascii").stdout


def test_copy_among_the_test_images(tmp_path, scenes):
    root = shutil.copytree(scenes, tmp_path / "data")
    original = Image.open(root / "train/generated/images/scene-007.png")
    original.transpose(Image.Transpose.FLIP_LEFT_RIGHT).resize((150, 150)).save(
        root / "test/generated/images/scene-002.png"
    )
    assert mmcamo("check", root, "--json", tmp_path / "found.json") == 0
    (copy,) = read(tmp_path / "found.json")["copies"]
    assert (copy["image"][-7:], copy["training_image"][-7:], copy["flipped_or_turned"]) == ("002.png", "007.png", True)


def test_copies_of_real_photos_and_no_false_alarms(tmp_path):
    paths = sorted(shared("data/cod10k-sample").rglob("*.jpg")) + sorted(
        shared("data/kvasir-seg/validation/images").iterdir()
    )
    hashes = np.array([perceptual_hash(path) for path in paths])
    assert not [copy for index in range(len(paths)) for copy in find_copies(hashes[[index]], hashes[:index])]
    copies = []
    for index, path in enumerate(paths):
        image = Image.open(path)
        image = image.resize((image.width // 3, image.height // 2)) if index % 2 else image
        image = image.transpose(index % 7) if index % 3 else image
        copies.append(perceptual_hash(save(tmp_path / "copy.jpg", image, quality=40)))
    assert [copy.original for copy in find_copies(np.array(copies), hashes)] == list(range(len(paths)))


def test_counts_against_the_benchmark(capsys):
    assert mmcamo("check", shared("data/cod10k-sample")) == 0
    assert "40 train images of COD10K: the benchmark has 3040" in capsys.readouterr().out
