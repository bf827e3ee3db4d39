import csv
import shutil

import cv2
import numpy as np
import pytest
from helpers import exif, mmcamo, photo, read, save, write
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO

from mmcamo import Predictor, UserError
from mmcamo.data.images.photos import read_image
from mmcamo.data.scenes import generate_scene
from mmcamo.inference.looks.tiles import tiled

SCENE, TRUTH = (each[:84] for each in generate_scene(np.random.default_rng(5), 96, objects=1))


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def rows(out):
    return list(csv.DictReader((out / "results.csv").open()))


@pytest.mark.parametrize("model", ["dpsnet", "dcnet"])
def test_forms_of_a_photo_give_one_mask(model, request, tmp_path):
    folder, out = tmp_path / "photos", tmp_path / "out"
    save(folder / "plain.png", SCENE)
    save(folder / "turned.png", np.rot90(SCENE).copy(), exif=exif(6))
    save(folder / "rgba.png", Image.fromarray(SCENE).convert("RGBA"))
    save(folder / "cmyk.tif", Image.fromarray(SCENE).convert("CMYK"))
    cv2.imwrite(str(folder / "deep.png"), SCENE[..., ::-1] * np.uint16(257))
    options = ["--out", out, "--precision", "float32", "--threshold", 0.3]
    assert mmcamo("predict", request.getfixturevalue(model), folder, *options) == 0
    masks = [np.asarray(Image.open(path)) for path in (out / "masks").glob("*.png")]
    assert len(masks) == 5
    assert all(np.array_equal(mask, masks[0]) for mask in masks)
    assert set(np.unique(masks[0])) == {0, 255}
    assert iou(masks[0] > 0, TRUTH > 0) > 0.5

    coco = COCO(out / "results.json")
    for annotation in coco.anns.values():
        mask = coco.annToMask(annotation)
        assert (annotation["area"], tuple(annotation["bbox"])) == (
            mask.sum(),
            cv2.boundingRect(np.ascontiguousarray(mask)),
        )
    np.testing.assert_array_equal(np.any([coco.annToMask(each) for each in coco.imgToAnns[1]], axis=0), masks[0] > 0)
    assert {int(row["area"]) for row in rows(out)} == {np.count_nonzero(masks[0])}


def test_large_photos_take_their_turn_alone(dpsnet, tmp_path, monkeypatch):
    for name, scale in zip("abcde", (1, 2, 2, 2, 1), strict=True):
        save(tmp_path / f"photos/{name}.png", np.roll(SCENE, ord(name), 1).repeat(scale, 0).repeat(scale, 1))
    (tmp_path / "photos/c.png").write_bytes((tmp_path / "photos/c.png").read_bytes()[:900])
    for out, large in (("together", 10**9), ("alone", TRUTH.size)):
        monkeypatch.setattr("mmcamo.survey.photos._LARGE", large)
        assert mmcamo("predict", dpsnet, tmp_path / "photos", "--out", tmp_path / out, "--batch-size", 1) == 1
    together, alone = (
        [(row["file"], row["area"], row["error"]) for row in rows(tmp_path / out)] for out in ("together", "alone")
    )
    assert alone == together
    assert [name[0] for name, _, error in alone if not error] == [*"abde"]


def test_broken_file_is_named_and_the_rest_are_written(dpsnet, tmp_path, capsys):
    for index in range(30):
        save(tmp_path / f"photos/{index}.jpg", photo(index))
    (tmp_path / "photos/13.jpg").write_bytes((tmp_path / "photos/13.jpg").read_bytes()[:900])
    assert mmcamo("predict", dpsnet, tmp_path / "photos", "--out", tmp_path / "out") == 1
    assert "13.jpg" in capsys.readouterr().err
    assert len(list((tmp_path / "out/maps").glob("*.png"))) == len(read(tmp_path / "out/results.json")["images"]) == 29
    assert [row["file"] for row in rows(tmp_path / "out") if row["error"]] == ["13.jpg"]


def test_nothing_is_overwritten_or_read_twice(dpsnet, tmp_path):
    names = ["a/x.jpg", "a/x.png", "a/X.bmp", "a/x_jpg.png", "a/sub/x.jpg", "a/=1+1.jpg", "b/x.jpg"]
    photos = {save(tmp_path / name, photo(shape=(40, 40 + index))): 40 + index for index, name in enumerate(names)}
    out = tmp_path / "a"

    def widths():
        return sorted(Image.open(path).width for path in (out / "masks").rglob("*.png"))

    for _ in range(2):
        assert mmcamo("predict", dpsnet, tmp_path / "a", "--out", out) == 0
        assert widths() == list(range(40, 46))
    assert "'=1+1.jpg" in [row["file"] for row in rows(out)]
    assert mmcamo("predict", dpsnet, tmp_path / "b", "--out", out) == 0
    assert widths() == list(range(40, 47))
    assert mmcamo("predict", dpsnet, tmp_path / "a", tmp_path / "b", "--out", tmp_path / "both") == 0
    assert (
        len({row["file"] for row in rows(tmp_path / "both")})
        == len(list((tmp_path / "both/masks").rglob("*.png")))
        == 7
    )
    assert {path: Image.open(path).width for path in photos} == photos


def test_users_own_files_are_not_replaced(dpsnet, scenes, tmp_path, capsys):
    data = shutil.copytree(scenes / "test/generated", tmp_path / "data")
    write(tmp_path / "other/results.json", "mine")
    for source, out in ((data / "images", data), (data / "masks", data), (data / "images", tmp_path / "other")):
        assert mmcamo("predict", dpsnet, source, "--out", out) == 1
        assert "another folder" in capsys.readouterr().err
    assert (data / "masks/scene-000.png").read_bytes() == (scenes / "test/generated/masks/scene-000.png").read_bytes()


def test_from_python(dpsnet, tmp_path):
    predictor, path = Predictor(dpsnet), save(tmp_path / "scene.png", SCENE)
    first, *others = predictor([path, str(path), SCENE, Image.open(path)])
    assert all(np.array_equal(each.mask, first.mask) for each in others)
    assert first.objects[0].score == pytest.approx(first.probabilities[first.objects[0].mask].mean())
    first.save(tmp_path / "drawn.png")
    np.testing.assert_array_equal(read_image(tmp_path / "drawn.png"), first.draw())
    assert first._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(UserError, match="the photo itself"):
        first.save(path)


def test_nothing_here(dpsnet):
    result = Predictor(dpsnet)(generate_scene(np.random.default_rng(1), 96, objects=0)[0])
    assert result.mask.mean() < 0.02
    assert result.probabilities.max() < 0.99


def test_tiles_find_objects_that_shrinking_loses(dpsnet):
    scenes = [generate_scene(np.random.default_rng(seed), 96) for seed in range(16)]
    large, truth = (
        np.vstack([np.hstack([each[part] for each in scenes[row::4]]) for row in range(4)]) for part in (0, 1)
    )
    whole, in_tiles = (iou(Predictor(dpsnet, tile=tile)(large).mask, truth > 0) for tile in (None, 96))
    assert in_tiles > max(0.5, whole + 0.2)


@given(st.integers(1, 150), st.integers(1, 150), st.integers(32, 80))
def test_tiles_blend_without_a_trace(height, width, tile):
    values = np.random.default_rng(0).random((height, width))
    np.testing.assert_allclose(tiled(values, tile, lambda tiles: tiles), values, atol=1e-6)
