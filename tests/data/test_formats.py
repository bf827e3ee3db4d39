"""LabelMe, YOLO, the formats that are only recognised, boxes, negatives, and labels on rotated photos."""

import base64
import io

import cv2
import numpy as np
import pytest
from helpers import coco, exif, photo, save, white, write
from PIL import Image, ImageDraw

from mmcamo import UserError
from mmcamo.data import rle
from mmcamo.data.boxes import read_boxes
from mmcamo.data.images.photos import read_image
from mmcamo.data.labels import count_instances, read_instances, read_labels
from mmcamo.data.negatives import Negative
from mmcamo.data.options import DatasetOptions
from mmcamo.data.selection import select_for_training
from mmcamo.data.sets import class_names

CORNERS = [[8, 8], [23, 8], [23, 31], [8, 31]]
BOX = np.zeros((48, 64), bool)
BOX[8:32, 8:24] = True


def select(root, instances=True, **options):
    return select_for_training(root, DatasetOptions.from_mapping(options), instances).raise_on_problems()


def shape(points=CORNERS, label="crab", kind="polygon", **more):
    return {"label": label, "points": points, "shape_type": kind, "group_id": None, **more}


def labelme(path, *shapes, size=(48, 64)):
    content = {"version": "5.4.1", "shapes": shapes, "imagePath": f"{path.stem}.jpg", "imageData": None}
    return write(path, {**content, "imageHeight": size[0], "imageWidth": size[1]})


def yolo(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\r\n" for line in lines), encoding="utf-8-sig")


def polygon_line(number=0, points=CORNERS, size=(48, 64)):
    return f"{number} " + " ".join(f"{x / size[1]:.6f} {y / size[0]:.6f}" for x, y in points)


def photos(folder, names):
    for name in names:
        save(folder / f"{name}.jpg", photo(sum(f"{folder.parts[-2:]}{name}".encode())))


def png_text(mask):
    buffer = io.BytesIO()
    Image.fromarray(mask.astype(np.uint8)).save(buffer, "PNG")
    return base64.b64encode(buffer.getvalue()).decode()


@pytest.mark.parametrize("labels", ["train/images", "train/annotations", "train/json"])
@pytest.mark.parametrize("instances", [True, False])
def test_labelme_folder_that_is_partly_labelled(tmp_path, labels, instances):
    photos(tmp_path / "train/images", ["crab", "blank", "later"])
    labelme(tmp_path / labels / "crab.json", shape())
    labelme(tmp_path / labels / "blank.json")
    selection = select(tmp_path, instances)
    blank, crab = selection.train[0].samples
    np.testing.assert_array_equal([read_labels(crab), read_labels(blank)], [BOX, 0 * BOX])
    assert [path.name for path in selection.unused()["photos without a label"]] == ["later.jpg"]


def test_labelme_shapes(tmp_path):
    photos(tmp_path / "train", ["a"])
    triangle = [[30.5, 2.2], [70, 9.9], [41.3, 20.7]]
    labelme(
        tmp_path / "train/a.json",
        shape([[23, 31], [8, 8]], "Crab", "rectangle"),
        shape([[40, 34], [44, 37]], "frog", "circle", group_id=1),
        shape(triangle, "frog", group_id=1),
        shape([[50, 40], [52, 41]], "crab", "mask", mask=png_text(np.array([[1, 0, 1], [1, 1, 1]]))),
        shape([[0, 40], [5, 47]], "__ignore__", "rectangle"),
        shape([[1, 1]], "eye", "point"),
    )
    frog = Image.new("1", (64, 48))
    ImageDraw.Draw(frog).ellipse([35, 29, 45, 39], fill=1, outline=1)
    ImageDraw.Draw(frog).polygon([tuple(point) for point in triangle], fill=1, outline=1)
    small = np.zeros_like(BOX)
    small[40:42, 50:53] = [[1, 0, 1], [1, 1, 1]]

    selection = select(tmp_path)
    (sample,) = selection.train[0].samples
    instances, _ = read_instances(sample)
    assert [each.category for each in instances] == ["Crab", "frog", "Crab"]
    assert (class_names(selection.train), count_instances(sample)) == (["Crab", "frog"], 3)
    np.testing.assert_array_equal([rle.decode(each.rle) for each in instances], [BOX, np.asarray(frog), small])
    expected = (BOX | np.asarray(frog) | small).astype(np.uint8)
    expected[40:, :6] = 255
    np.testing.assert_array_equal(read_labels(sample), expected)
    assert any("dropped 1 shape" in note for note in selection.notes)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_text("{"), r"b\.json is not valid JSON"),
        (lambda path: labelme(path, shape([[1, 1], [2, "x"], [3, 3]])), r"shape 1 in .*b\.json has a coordinate"),
        (lambda path: labelme(path, shape([[1, 1]], kind="point")), "no area"),
        (lambda path: labelme(path, shape([[1, 1], [9e9, 9]], kind="circle")), "far outside"),
        (lambda path: labelme(path, shape(kind="mask", mask="AAAA")), "not a picture"),
        (lambda path: labelme(path, shape(), size=(96, 128)), "said to be 128×96"),
        (lambda path: labelme(path.with_stem("c"), shape()), r"b\.jpg.*c\.json"),
    ],
)
def test_labelme_faults(tmp_path, damage, message):
    photos(tmp_path, "ab")
    labelme(tmp_path / "a.json", shape())
    damage(tmp_path / "b.json")
    with pytest.raises(UserError, match=message):
        select(tmp_path)


@pytest.mark.parametrize(
    ("images", "labels", "description", "classes"),
    [
        ("{}/images", "{}/labels", "names: [frog, crab]\ntrain: ../train/images", ["frog", "crab"]),
        ("images/{}", "labels/{}", "names:\n  0: no\n  1: crab", ["no", "crab"]),
        ("{}", "{}", None, ["1"]),
    ],
)
def test_yolo(tmp_path, images, labels, description, classes):
    triangle = np.array([[30, 2], [63, 9], [41, 20]])
    for split in ("train", "valid"):
        photos(tmp_path / images.format(split), ["crab", "empty", "missing"])
        yolo(tmp_path / labels.format(split) / "crab.txt", polygon_line(1), "", polygon_line(1, triangle))
    if description:
        (tmp_path / "data.yaml").write_text(description)
    selection = select(tmp_path)
    assert class_names(selection.train) == classes
    assert not selection.unused()
    for (images_set,) in (selection.train, selection.val):
        assert [count_instances(sample) for sample in images_set.samples] == [2, 0, 0]
        expected = cv2.fillPoly(BOX.astype(np.uint8), [triangle], 1)
        np.testing.assert_array_equal(
            [read_labels(sample) for sample in images_set.samples], [expected, 0 * BOX, 0 * BOX]
        )


def test_a_missing_yolo_file_beside_empty_ones_was_lost(tmp_path):
    photos(tmp_path / "train/images", ["crab", "lost"])
    photos(tmp_path / "val/images", ["empty"])
    yolo(tmp_path / "train/labels/crab.txt", polygon_line())
    yolo(tmp_path / "val/labels/empty.txt")
    selection = select(tmp_path)
    assert [[sample.name for sample in each.samples] for each in selection.sets] == [["crab"], ["empty"]]
    assert "probably lost" in selection.notes[0]


@pytest.mark.parametrize("hole_first", [False, True])
@pytest.mark.parametrize("form", ["LabelMe", "ISAT", "COCO", "YOLO"])
def test_the_background_class_cuts_a_hole(tmp_path, form, hole_first):
    photos(tmp_path / "train", "a")
    grow = int(form == "COCO")  # its corners lie between pixels
    drawn = [
        (name, [[left, top], [right + grow, top], [right + grow, bottom + grow], [left, bottom + grow]])
        for name, left, top, right, bottom in [("crab", 8, 8, 23, 31), ("__background__", 12, 12, 15, 19)]
    ][:: -1 if hole_first else 1]
    if form == "LabelMe":
        labelme(tmp_path / "train/a.json", *(shape(points, name, "rotation") for name, points in drawn))
    elif form == "ISAT":
        objects = [{"category": name, "segmentation": points, "group": 1} for name, points in drawn]
        write(
            tmp_path / "train/a.json", {"info": {"description": "ISAT", "width": 64, "height": 48}, "objects": objects}
        )
    elif form == "COCO":
        content = coco(["a.jpg"], list(enumerate(name for name, _ in drawn)))
        content["annotations"] = [
            {"image_id": 0, "category_id": number, "segmentation": [np.ravel(points).tolist()]}
            for number, (_, points) in enumerate(drawn)
        ]
        write(tmp_path / "train/coco.json", content)
    else:
        yolo(tmp_path / "train/a.txt", *(polygon_line(number, points) for number, (_, points) in enumerate(drawn)))
        yolo(tmp_path / "classes.txt", *(name for name, _ in drawn))
    expected = BOX.copy()
    expected[12:20, 12:16] = False
    sets = select(tmp_path).train
    (instance,), _ = read_instances(sets[0].samples[0])
    np.testing.assert_array_equal([rle.decode(instance.rle), read_labels(sets[0].samples[0])], [expected, expected])
    assert class_names(sets) == ["crab"]


def test_labelme_files_that_name_or_hold_their_photos(tmp_path):
    photos(tmp_path / "train", ["named"])
    write(tmp_path / "train/first try.json", {"shapes": [shape()], "imagePath": "..\\train\\named.jpg"})
    held = base64.b64encode(save(tmp_path / ".held.png", photo(7)).read_bytes()).decode()
    write(tmp_path / "train/held.json", {"shapes": [shape()], "imagePath": "gone.png", "imageData": held})
    samples = select(tmp_path).train[0].samples
    assert [sample.image.name for sample in samples] == ["held.json", "named.jpg"]
    np.testing.assert_array_equal(read_image(samples[0].image), photo(7))


def test_yolo_splits_from_its_description(tmp_path):
    for name in ("spring", "autumn"):
        photos(tmp_path / name / "images", "a")
        yolo(tmp_path / name / "labels/a.txt", polygon_line())
    (tmp_path / "data.yaml").write_text("names: [crab]\ntrain: spring/images\nval: [autumn/images]")
    selection = select(tmp_path / "data.yaml")
    assert (selection.train[0].name, selection.val[0].name) == ("spring", "autumn")


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("b", "0 0.5 0.5 0.2 0.2", "mmcamo outline"),
        ("b", polygon_line() + " 0.93", "9 numbers"),
        ("b", polygon_line(5), "class 5"),
        ("b", "0 8 8 23 8 23 31", "far outside"),
        ("b", "crab 0.1 0.1 0.2 0.2 0.1 0.3", "not a number"),
        ("B2", polygon_line(), r"b\.jpg.*B2\.txt"),
    ],
)
def test_yolo_faults(tmp_path, name, line, message):
    photos(tmp_path / "images", "ab")
    yolo(tmp_path / "labels/a.txt", polygon_line())
    yolo(tmp_path / "labels/classes.txt", "crab")
    yolo(tmp_path / f"labels/{name}.txt", line)
    with pytest.raises(UserError, match=message):
        select(tmp_path)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("via.json", '{"a.jpg1": {"filename": "a.jpg", "regions": []}}', r"VIA(.|\n)*COCO"),
        ("via.csv", "filename,file_size,region_shape_attributes", "VIA"),
        ("annotations.xml", '<?xml version="1.0"?><annotations><image/></annotations>', r"CVAT(.|\n)*COCO 1\.0"),
        ("project-1.json", '[{"data": {"image": "a.jpg"}, "annotations": []}]', "Label Studio"),
        ("Annotations/a.xml", "<annotation><object/></annotation>", r"VOC(.|\n)*outline"),
        ("labels/a.txt", "0 0.5 0.5 0.2 0.2", r"YOLO boxes(.|\n)*outline"),
    ],
)
def test_other_formats_are_named_unless_there_are_labels(tmp_path, name, text, message):
    photos(tmp_path / "images", "a")
    yolo(tmp_path / name, text)
    with pytest.raises(UserError, match=message):
        select(tmp_path)
    save(tmp_path / "instances/a.png", white(BOX))
    assert select(tmp_path).train[0].kind == "instance masks"


def rotated_scene(folder, orientation, name="a"):
    """Save a photo whose object stands out. Returns the object's mask as shown, and on the stored pixels."""
    stored = np.zeros((48, 64), bool)
    stored[4:20, 6:26] = True
    save(
        folder / f"{name}.jpg", np.where(stored[..., None], 250, photo() // 2).astype(np.uint8), exif=exif(orientation)
    )
    method = {2: 0, 3: 3, 4: 1, 5: 5, 6: 4, 7: 6, 8: 2}.get(orientation)
    return stored if method is None else np.asarray(Image.fromarray(stored).transpose(method)), stored


def label_as(kind, folder, mask, size):
    x, y, width, height = cv2.boundingRect(white(mask))
    if kind == "mask":
        save(folder / "masks/a.png", white(mask))
    elif kind == "COCO":
        content = coco(["a.jpg"])
        content["images"][0].update(height=size[0], width=size[1])
        content["annotations"][0]["segmentation"] = [[x, y, x + width, y, x + width, y + height, x, y + height]]
        write(folder / "labels.json", content)
    else:
        points = [[x, y], [x + width - 1, y], [x + width - 1, y + height - 1], [x, y + height - 1]]
        if kind == "LabelMe":
            labelme(folder / "images/a.json", shape(points), size=size)
        else:
            yolo(folder / "labels/a.txt", polygon_line(0, points, mask.shape))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["mask", "COCO", "LabelMe", "YOLO"])
def test_labels_land_on_the_object_under_every_orientation(tmp_path, kind, orientation):
    for frame, stated in (("shown", "shown"), ("stored", "stored"), ("shown", "stored")):
        root = tmp_path / f"{frame}-{stated}"
        masks = dict(zip(("shown", "stored"), rotated_scene(root / "train/images", orientation), strict=True))
        label_as(kind, root / "train", masks[frame], masks[stated].shape)
        selection = select_for_training(root, DatasetOptions(), False)
        if selection.problems:
            assert "stored" in (frame, stated)
            assert "--drawn-on" in selection.problems[0].remedy
            selection = select(root, False, drawn_on=frame)
        np.testing.assert_array_equal(read_labels(selection.train[0].samples[0]), masks["shown"])


def test_photos_that_show_how_a_set_was_drawn_speak_for_the_others(tmp_path):
    shown = []
    for orientation in (3, 6):
        upright, stored = rotated_scene(tmp_path / "train/images", orientation, orientation)
        save(tmp_path / f"train/masks/{orientation}.png", white(stored))
        shown.append(upright)
    for sample, expected in zip(select(tmp_path, False).train[0].samples, shown, strict=True):
        np.testing.assert_array_equal(read_labels(sample), expected)


def coco_boxes(root):
    content = coco(["reef/a.jpg", "forest/a.jpg"])
    content["annotations"] = [{"image_id": 0, "category_id": 1, "bbox": [8, 12, 16, 24]}]
    return write(root / "boxes.json", content)


def yolo_boxes(root):
    yolo(root / "labels/reef/a.txt", "0 0.25 0.5 0.25 0.5")
    yolo(root / "labels/forest/a.txt")
    yolo(root / "classes.txt", "crab")
    return root


def labelme_boxes(root):
    labelme(root / "images/reef/a.json", shape([[24, 36], [8, 12]], kind="rectangle"))
    labelme(root / "images/forest/a.json")
    return root


def detector_boxes(root):
    sure, doubtful = ({"category": "1", "conf": conf, "bbox": [0.125, 0.25, 0.25, 0.5]} for conf in (0.9, 0.1))
    images = [
        {"file": "reef\\a.jpg", "detections": [sure, doubtful]},
        {"file": "forest/a.jpg", "detections": []},
        {"file": "broken.jpg", "failure": "Failure image access"},
    ]
    write(root / "md.json", {"detection_categories": {"1": "crab"}, "images": images})
    return root


@pytest.mark.parametrize("make", [coco_boxes, yolo_boxes, labelme_boxes, detector_boxes])
def test_boxes(tmp_path, make):
    photos(tmp_path / "images/reef", ["a", "later"])
    photos(tmp_path / "images/forest", "a")
    boxed, notes = read_boxes(make(tmp_path), DatasetOptions())
    assert [(each.name, each.boxes) for each in boxed] == [("forest/a", []), ("reef/a", [("crab", 8, 12, 16, 24)])]
    assert "later.jpg" in notes[-1]


def outlined(root, **options):
    boxed, _ = read_boxes(root, DatasetOptions.from_mapping(options))
    return {each.name: [box.label for box in each.boxes] for each in boxed}


SEEN = {"crab": [(1, 0.9), (2, 0.9)], "faint": [(1, 0.3)], "walker": [(2, 0.9)], "car": [(3, 0.9)], "leaf": [(1, 0.01)]}


@pytest.mark.parametrize("form", ["MegaDetector", "COCO", "YOLO", "LabelMe"])
def test_only_sure_animals_are_outlined_and_doubt_is_never_a_blank(tmp_path, form):
    seen, names = {**SEEN, "blank": []}, {1: "animal", 2: "person", 3: "vehicle"}
    photos(tmp_path, seen)
    if form == "MegaDetector":
        images = [
            {
                "file": f"{name}.jpg",
                "detections": [{"category": str(c), "conf": p, "bbox": [0, 0, 0.5, 0.5]} for c, p in rows],
            }
            for name, rows in seen.items()
        ]
        write(tmp_path / "found.json", {"detection_categories": names, "images": images})
    elif form == "COCO":
        content = coco([f"{name}.jpg" for name in seen], list(names.items()))
        content["annotations"] = [
            {"image_id": number, "category_id": c, "score": p, "bbox": [0, 0, 9, 9]}
            for number, rows in enumerate(seen.values())
            for c, p in rows
        ]
        write(tmp_path / "found.json", content)
    for name, rows in seen.items():
        if form == "YOLO":
            yolo(tmp_path / f"{name}.txt", *(f"{c - 1} 0.5 0.5 0.2 0.2 {p}" for c, p in rows))
            yolo(tmp_path / "classes.txt", *names.values())
        elif form == "LabelMe":
            labelme(tmp_path / f"{name}.json", *(shape(label=names[c], score=p) for c, p in rows))
    assert outlined(tmp_path) == {"blank": [], "crab": ["animal"], "faint": ["animal"]}
    assert outlined(tmp_path, object="Person") == {"blank": [], "crab": ["person"], "walker": ["person"]}
    assert outlined(tmp_path, background="vehicle")["car"] == []
    with pytest.raises(UserError, match="has no class owl"):
        outlined(tmp_path, object="owl")


@pytest.mark.parametrize(
    ("info", "sure"),
    [
        ({"detector_metadata": {"typical_detection_threshold": 0.05}}, "abc"),
        ({"detector_metadata": {"typical_detection_threshold": 0.6}}, "c"),
        ({"detector": "md_v4.1.0.pb"}, "c"),
        ({"detector": "md_v5a.0.0.pt"}, "bc"),
    ],
)
def test_a_detectors_own_threshold_and_its_clips(tmp_path, info, sure):
    photos(tmp_path / "card", "abcz")
    images = [
        {"file": f"{name}.jpg", "detections": [{"category": category, "conf": conf, "bbox": [0, 0, 0.5, 0.5]}]}
        for name, category, conf in zip("abcz", "1110", (0.1, 0.5, 0.9, 0.9), strict=True)
    ]
    images += [
        {**images[2], "file": "visit.AVI"},
        {**images[2], "file": "wiped.jpg"},
        {"file": "x.jpg", "failure": "?"},
    ]
    path = write(tmp_path / "out/found.json", {"info": info, "detection_categories": {"1": "animal"}, "images": images})
    assert outlined(path, images=tmp_path / "card") == {"z": [], **{name: ["animal"] for name in sure}}


def test_boxes_from_masks_obey_the_mask_options(tmp_path):
    photos(tmp_path / "images", "a")
    save(tmp_path / "masks/a.png", np.kron(BOX + np.uint8(1), np.ones((2, 2), np.uint8)))
    ((box,),) = (each.boxes for each in read_boxes(tmp_path, DatasetOptions(object=("2",)))[0])
    assert box == ("object", 8, 8, 16, 24)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_boxes_on_the_stored_pixels_are_turned(tmp_path, orientation):
    shown, _ = rotated_scene(tmp_path, orientation)
    yolo(tmp_path / "a.txt", f"0 {16 / 64} {12 / 48} {20 / 64} {16 / 48}")
    ((box,),) = (each.boxes for each in read_boxes(tmp_path, DatasetOptions(drawn_on="stored"))[0])
    assert box[1:] == pytest.approx(cv2.boundingRect(white(shown)))


def test_photos_marked_no_are_negatives(tmp_path):
    photos(tmp_path / "data/train", "a")
    labelme(tmp_path / "data/train/a.json", shape())
    photos(tmp_path / "card", ["leaf"])

    def with_negative(path):
        marked = [Negative(path.stem, path, (path,), tmp_path / "marks.csv")]
        options = DatasetOptions(negatives=("marks.csv",))
        return select_for_training(tmp_path / "data", options, True, lambda tables: (marked, [])).raise_on_problems()

    selection = with_negative(tmp_path / "card/leaf.jpg")
    (negative,) = selection.train[1].samples
    assert (negative.image.name, read_instances(negative)) == ("leaf.jpg", ([], (48, 64)))
    assert class_names(selection.train) == ["crab"]
    with pytest.raises(UserError, match=r'a\.jpg is marked "no"'):
        with_negative(tmp_path / "data/train/a.jpg")
