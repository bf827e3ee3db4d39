"""report.html, as a browser shows it."""

import base64
import io
import re

import numpy as np
import pytest
from helpers import blob, mmcamo, save, white
from PIL import Image
from review_helpers import launched

from mmcamo.scoring.measures.names import AP_MEASURES, MEASURES
from mmcamo.scoring.reports.glossary import GLOSSARY

LONG = "a_method_with_a_name_that_is_far_wider_than_the_screen_of_any_phone"
GREYS = {"good": 60, "bad[1]": 200, "middling": 130}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp("study")
    for (name, grey), shift in zip(GREYS.items(), (1, 12, 5), strict=True):
        save(root / f"set/Imgs/{name}.JPG", np.full((*blob().shape, 3), grey, np.uint8))
        save(root / f"set/GT/{name}.png", white(blob()))
        for method in (LONG, "other"):
            save(root / f"maps/{method}/set/{name}.png", white(np.roll(blob(), shift, 1)))
    # Only the masks are named, as is usual in the field.
    assert mmcamo("evaluate", root / "maps", root / "set/GT", "--report", root / "report") == 0
    return root


def test_every_measure_is_spelt_out():
    assert {*MEASURES, *AP_MEASURES} <= set(GLOSSARY)


def test_worst_cases_are_named_and_have_their_own_photos(study):
    page = (study / "report/report.html").read_text()
    assert re.findall(r"<h4>\d\. (.*?):", page)[:3] == ["bad[1]", "middling", "good"]
    assert re.findall("<figcaption>(.*?)<", page)[:4] == ["Photo", "Truth", "Prediction", "Mistakes"]
    photos = re.findall(r'alt="Photo of (.*?)" src="data:image/jpeg;base64,(.*?)"', page)
    greys = {name: np.mean(Image.open(io.BytesIO(base64.b64decode(data)))) for name, data in photos}
    assert greys == pytest.approx(GREYS, abs=2)


def test_nothing_is_wider_than_a_phone(study, tmp_path):
    with launched("chromium", tmp_path) as browser:
        tab = browser.new_page(viewport={"width": 340, "height": 640})
        tab.goto((study / "report/report.html").as_uri())
        edges = tab.eval_on_selector_all("body *", "all => all.map((each) => each.getBoundingClientRect().right)")
        assert max(edges) <= 340 and "Mean absolute error" in tab.inner_text("dl")
