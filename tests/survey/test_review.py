"""Drives review.html in headless Chromium, from disk."""

import shutil
from pathlib import Path

import pytest
from helpers import save
from PIL import ExifTags, Image
from survey_helpers import rows, scene

from mmcamo.data.marks import read_marks

ODD = "=<b>1+1 #é&\"'%20<img src=x onerror=alert(1)>.png"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        found = [*map(shutil.which, ("chromium", "google-chrome")), driver.chromium.executable_path]
        program = next((path for path in found if path and Path(path).exists()), None)
        if program is None:
            pytest.skip("needs Chromium: `apt install chromium` or `playwright install chromium`")
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser, predict):
    photos = {"north/a.png": (230, 1), "north/deep/b.png": (255, 2), "south/c.png": (90, 3), ODD: (200, 9)}
    for name, (red, day) in photos.items():
        exif = Image.Exif()
        exif[ExifTags.Base.DateTime] = f"2026:05:{day:02} 06:00:00"
        save(Path("card<", "script>", name), scene(red=red), exif=exif)
    assert predict("card</script>") == 0
    with browser.new_context(offline=True) as context:
        page, troubles = context.new_page(), []
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("dialog", lambda dialog: troubles.append(dialog))
        page.on("requestfailed", lambda request: "ABORTED" in request.failure or troubles.append(request))
        page.goto(Path("out/review.html").absolute().as_uri())
        yield page
        assert not troubles


def names(page):
    return page.locator(".card .name").all_text_contents()


def test_filter_mark_reload_and_save(page, predict):
    everything = ["north/deep/b.png", "north/a.png", ODD, "south/c.png"]
    assert names(page) == everything and page.locator("b").count() == 0
    assert page.locator("#folder option").all_text_contents() == ["all", "north", "north/deep", "south"]
    page.select_option("#folder", label="north")
    assert names(page) == everything[:2]
    page.select_option("#folder", label="all")
    for field, value, wanted in (
        ("#from", "2026-05-03", everything[2:]),
        ("#to", "2026-05-02", everything[:2]),
        ("#least", "0.6", everything[:3]),
    ):
        page.fill(field, value)
        assert names(page) == wanted
        page.fill(field, "")

    page.click(".card")
    page.keyboard.type("yf")
    assert page.text_content("#name") == ODD
    for picture in ("#plain", "#outlined"):
        assert page.locator(picture).evaluate("image => image.decode().then(() => image.naturalWidth)") == 64
    assert page.is_visible("#outlined")
    page.keyboard.press("o")
    assert not page.is_visible("#outlined")
    page.click("#actions [data-mark=no]")

    save(Path("week 2/d.png"), scene(0))
    assert predict("week 2") == 0
    page.reload()
    page.select_option("#marked", "none")
    assert names(page) == ["south/c.png", "d.png"]
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as("marks.csv")
    marks = read_marks(Path("marks.csv"))
    assert [(mark.file, mark.mark) for mark in marks] == list(zip(everything, ("yes", "fix", "no"), strict=False))
    assert [row["file"] for row in rows(Path(), "marks.csv")][2:] == [f"'{ODD}", "south/c.png", "d.png"]
    assert marks[2].photo().samefile(Path("card</script>", ODD))
    save(Path("card</script>", ODD), scene(seed=1))  # the next card
    assert marks[2].photo().parent.samefile("out/review/photos")


def test_ten_thousand_photos_make_few_cards_and_fit_a_phone(page):
    path = Path("out/review.html")
    start, rest = path.read_text().split('<script id="items" type="application/json">[')
    items, end = rest.split("]</script>")
    path.write_text(f'{start}<script id="items" type="application/json">[{",".join([items] * 2500)}]</script>{end}')
    page.set_viewport_size({"width": 360, "height": 700})
    page.reload()
    assert page.text_content("#count").startswith("10000 of 10000")
    cards = page.locator(".card").count()
    assert cards < 300 and page.evaluate("document.documentElement.scrollWidth") <= 360
    page.locator("#more").scroll_into_view_if_needed()
    page.locator(".card").nth(cards).wait_for(state="attached")
