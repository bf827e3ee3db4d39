"""COCO AP against its definition, and the matching of results' classes and images."""

import numpy as np
import pytest
from helpers import coco, mmcamo, photo, read, save, write
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from mmcamo.data import rle
from mmcamo.data.labels import Instance
from mmcamo.data.sets import Sample
from mmcamo.scoring.measures.coco_ap import Detection, ImageInstances, InstanceScores

SHAPE = (24, 24)


def slow_ap(images, threshold):
    """From the definition, on masks: `images` holds ([(class, mask)], [(class, mask, score)])."""
    by_class = []
    for name in {name for truth, _ in images for name, _ in truth}:
        free = [[mask for each, mask in truth if each == name] for truth, _ in images]
        total = sum(map(len, free))
        found = [(score, at, mask) for at, (_, rows) in enumerate(images) for each, mask, score in rows if each == name]
        points, hits = [], 0
        for said, (_, at, mask) in enumerate(sorted(found, key=lambda row: -row[0]), 1):
            overlaps = [(mask & true).sum() / (mask | true).sum() for true in free[at]]
            if overlaps and max(overlaps) >= threshold:
                del free[at][len(overlaps) - 1 - np.argmax(overlaps[::-1])]
                hits += 1
            points.append((hits / total, hits / said))
        levels = np.linspace(0, 1, 101)
        by_class.append(np.mean([max([p for r, p in points if r >= level], default=0) for level in levels]))
    return np.mean(by_class)


def random_images(random):
    def box():
        mask, (top, left), (height, width) = np.zeros(SHAPE, bool), random.integers(2, 10, 2), random.integers(6, 13, 2)
        mask[top : top + height, left : left + width] = True
        return mask

    images = []
    for at in range(4):
        truth = [(str(random.choice(["crab", "frog"])), box()) for _ in range(random.integers(at == 0, 4))]
        near = [(name, np.roll(mask, random.integers(3), 0)) for name, mask in truth * 2 if random.random() < 0.6]
        stray = [(str(random.choice(["crab", "frog", "moth"])), box()) for _ in range(random.integers(1, 3))]
        images.append((truth, [(name, mask, random.random()) for name, mask in near + stray]))
    return images


@settings(max_examples=12)
@given(st.integers(0, 2**16))
def test_ap_is_as_defined_also_on_resampled_images(seed):
    random = np.random.default_rng(seed)
    images = random_images(random)
    scores = InstanceScores(
        [
            ImageInstances(
                Sample(str(at), None, "COCO"),
                SHAPE,
                [Instance(name, rle.encode(mask)) for name, mask in truth],
                [Detection(name, rle.encode(mask), score) for name, mask, score in found],
            )
            for at, (truth, found) in enumerate(images)
        ]
    )

    def expected(images):
        by_threshold = [slow_ap(images, threshold) for threshold in np.linspace(0.5, 0.95, 10)]
        return pytest.approx([np.mean(by_threshold), by_threshold[0], by_threshold[5]], abs=1e-9)

    assert [scores.summary()[name] for name in ("AP", "AP50", "AP75")] == expected(images)
    times = random.multinomial(3, [0.25] * 4) + np.array([1, 0, 0, 0])
    repeated = [image for image, count in zip(images, times, strict=True) for _ in range(count)]
    assert [values[0] for values in scores.weighted(times[None]).values()] == expected(repeated)


@pytest.fixture
def ap(tmp_path, capsys):
    """The AP of these results, or else the error."""

    def run(truth, results, *options):
        for number, image in enumerate(truth["images"]):
            save(tmp_path / "d/images" / image["file_name"], photo(number))
        write(tmp_path / "d/labels.json", truth)
        path, saved = write(tmp_path / "results.json", results), tmp_path / "scores.json"
        failed = mmcamo("evaluate", path, tmp_path / "d", "--json", saved, *options)
        said = capsys.readouterr()
        run.said = said.out
        return said.err if failed else pytest.approx(read(saved)["d"]["AP"])

    return run


def scored(content, **changes):
    return {**content, "annotations": [{**row, "score": 0.9, **changes} for row in content["annotations"]]}


NAMES = ["a.jpg", "b.jpg", "c.jpg", "d.jpg"]
TWO = ((1, "crab"), (2, "frog"))


@pytest.mark.parametrize(
    ("true", "found", "expected", "note"),
    [
        (TWO, ((7, "Crab"), (1, "FROG")), 1, ""),
        (TWO, ((1, "frog"), (2, "crab")), 0, ""),  # the same numbers, with other meanings
        (TWO, ((1, "crab"), (2, "moth")), 0.5, "no class moth"),
        (TWO, ((1, "object"),), 1, "as one class"),
        (((1, "foreground"),), TWO, 1, "as one class"),
        (TWO, ((1, "ant"), (2, "moth")), None, "--one-class"),
        (((1, "crab"),), ((1, "frog"),), None, "--one-class"),
    ],
)
def test_classes_match_by_name(ap, true, found, expected, note):
    results = scored(coco(NAMES, found))
    outcome = ap(coco(NAMES, true), results)
    if expected is None:
        assert note in outcome
    else:
        assert outcome == expected
        assert note in ap.said
    assert ap(coco(NAMES, true), results, "--one-class") == 1


def test_results_of_a_class_that_the_truth_lacks_find_nothing(ap):
    assert ap(coco(NAMES), scored(coco(NAMES, TWO), category_id=2)) == 0
    assert "no class frog" in ap.said


def test_a_plain_list_goes_by_the_truths_numbers(ap):
    assert ap(coco(NAMES, TWO), scored(coco(NAMES, TWO))["annotations"]) == 1
    assert "category_id 0" in ap(coco(NAMES, TWO), scored(coco(NAMES, ((0, "a"), (1, "b"))))["annotations"])
    assert ap(coco(NAMES), scored(coco(NAMES), category_id=0)["annotations"]) == 1
    assert "taken for crab" in ap.said
    assert ap(coco(NAMES), []) == 0


def test_images_match_by_their_paths(ap):
    truth = coco(["siteA/001.jpg", "siteB/001.jpg"])
    truth["annotations"][1]["segmentation"] = [[30, 20, 60, 20, 60, 40, 30, 40]]
    results = scored(truth)
    results["images"] = [{**row, "id": 1 - row["id"]} for row in truth["images"]]
    results["annotations"] = [{**row, "image_id": 1 - row["image_id"]} for row in results["annotations"]]
    assert ap(truth, results) == 1
    assert "1 of 2 images of d are not among" in ap(truth, scored(coco(["siteA/001.jpg"])))


def test_figure_colours_the_instances_that_are_sure(ap, tmp_path):
    truth = coco(NAMES[:1])
    ap(truth, [])
    for method, score in (("sure", 0.6), ("unsure", 0.4)):
        write(tmp_path / f"methods/{method}.json", scored(truth, score=score))
    assert mmcamo("figure", tmp_path / "methods", tmp_path / "d", "--out", tmp_path / "figure.png") == 0
    picture = np.asarray(Image.open(tmp_path / "figure.png").convert("RGB")).astype(int)
    true, sure, unsure = picture[-180, picture.shape[1] * np.array([5, 9, 13]) // 16]
    assert np.abs(true - sure).max() < 10 < 50 < np.abs(true - unsure).max()
