"""The review page's jobs, in Chromium and in Firefox."""

import csv
import io
import random
import re
from pathlib import Path

import pytest
from helpers import save
from review_helpers import SURVEY_ID, Reviewer, launched, numbered, photo
from survey_helpers import column, scene

from mmcamo.survey.review import Find, Review

pytestmark = pytest.mark.xdist_group("review")  # so that each browser starts once

ODD = "=<b>1+1 #é&\"',;%20{{x}}<img src=x onerror=alert(1)></script>"
OWL, LEAF = Find((1500, 200, 80, 60), 0.9), Find((100, 1200, 200, 100), 0.99, repeated=True)
STONE = Find((900, 700, 100, 100), 0.8)
BURST = [
    photo("a1", 0.2, event="a", taken="2026-05-01T06:00:00"),
    photo("a2", 0.9, event="a", taken="2026-05-01T06:00:01", finds=[OWL]),
    photo("a3", 0.1, event="a", taken="2026-05-01T06:00:02"),
    photo("b", 0.5, taken="2026-05-02T06:00:00"),
]


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, downloads):
    with launched(request.param, downloads) as browser:
        yield browser


@pytest.fixture(scope="module")
def tab(browser):
    """One for all tests, since a new one is slow to start."""
    return browser.new_context().new_page()


@pytest.fixture
def reviewer(tab, tmp_path, downloads):
    troubles = []

    def note(trouble):
        troubles.append(trouble)

    tab.set_default_timeout(20_000)
    tab.set_viewport_size({"width": 1000, "height": 700})
    for kind in ("pageerror", "dialog"):
        tab.on(kind, note)
    yield Reviewer(tab, tmp_path / "sur vey é", downloads)
    tab.evaluate("localStorage.clear()")
    for kind in ("pageerror", "dialog"):
        tab.remove_listener(kind, note)
    assert not troubles


def said(path):
    """The filled cells of a marks file, by the name of the photo."""
    columns = ("mark", "count", "species", "boxes", "rejected", "restored", "cleared")
    rows = csv.DictReader(io.StringIO(path.read_text("utf-8-sig")))
    return {row["output"]: {column: row[column] for column in columns if row[column]} for row in rows}


def layers(tab):
    return tab.eval_on_selector_all("#layers img", "images => images.map((image) => image.naturalWidth)")


# Only what the reviewer sees is marked


@pytest.mark.parametrize("key", ["y", "u", "r", "s"])
def test_a_key_on_a_card_out_of_sight_only_brings_it_back(reviewer, key):
    tab = reviewer.open([each._replace(review=Review("fix"), finds=[LEAF]) for each in numbered(30)])
    tab.evaluate("scrollTo(0, 1500)")
    reviewer.look()
    reviewer.press(key)
    assert reviewer.text("#save .unsaved") == "" and not tab.is_visible("#viewer")
    header = tab.locator("header").bounding_box()
    assert header["height"] <= tab.locator(".card.current").bounding_box()["y"] < 300


@pytest.mark.parametrize("large", [False, True])
def test_u_takes_back_the_mark_just_given(reviewer, large):
    reviewer.open([photo("a", 0.9), photo("b", 0.8, review=Review("fix")), photo("c", 0.7, review=Review("no"))])
    reviewer.press(*["Enter"] * large, "y", "n", "u", "u")
    assert reviewer.marks() == ["", "fix", "no"] and reviewer.text(".card.current .name") == "a.jpg"
    reviewer.press("y", "ArrowRight", "u")  # after a move, it clears the chosen photo
    assert reviewer.marks() == ["yes", "fix", ""]
    reviewer.press("z", "z", "Shift+Z")
    assert reviewer.marks() == ["yes", "fix", "no"]


def test_a_held_key_a_double_click_and_enter_mark_one_photo(reviewer):
    tab = reviewer.open(numbered(6))
    for _ in range(3):
        tab.keyboard.down("y")
        reviewer.look()
    tab.keyboard.up("y")
    reviewer.press("Enter")
    tab.dblclick("#actions [data-mark=no]", delay=40)
    reviewer.look()
    reviewer.press("Enter", "Space")
    tab.focus("#actions [data-mark=fix]")  # as with Tab
    for _ in range(3):
        tab.keyboard.down("Enter")
        reviewer.look()
    tab.keyboard.up("Enter")
    assert reviewer.marks() == ["yes", "no", "fix", "", "", ""]


def test_picture_and_name_agree_and_a_photo_not_yet_shown_is_not_marked(reviewer):
    tab = reviewer.open(numbered(8))
    reviewer.press("Enter")
    # Faster than any picture can load or be painted.
    seen = tab.evaluate("""() => [..."123456"].map(() => {
        for (const key of ["ArrowRight", "y"]) document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
        return [document.getElementById("name").textContent, [...document.querySelectorAll("#layers img")].map((image) => image.src)];
    })""")  # noqa: E501
    assert [name for name, _ in seen] == [f"{number}.jpg" for number in range(1, 7)]
    assert all(source.endswith(f"/{name}") for name, sources in seen for source in sources)
    assert seen[0][1] and not any(reviewer.marks())


def test_a_photo_whose_picture_is_missing_is_not_marked(reviewer):
    reviewer.folder.mkdir()
    tab = reviewer.open(numbered(2), kinds=())
    reviewer.press("y", "Enter", "y")
    assert tab.is_visible("#missing") and reviewer.marks() == ["", ""]


def test_back_leads_to_the_grid_at_the_photo_reached(reviewer):
    tab = reviewer.open(numbered(30))
    reviewer.press("Enter", "Escape", "Enter", "End")
    tab.evaluate("history.back()")
    tab.wait_for_selector("#viewer", state="hidden")
    reviewer.look()
    assert tab.evaluate("history.state") is None and reviewer.text(".card.current .name") == "29.jpg"
    reviewer.press("y")
    assert reviewer.marks()[-1] == "yes"


# Finding photos


def test_filters(reviewer):
    tab = reviewer.open(
        [
            photo("leaf", 0.99, folder="card/south", finds=[LEAF]),
            photo("a", 0.9049, folder="card/north/deep", taken="2026-05-03T23:59:00"),
            photo("b", 0.8951, folder="card/north", taken="2026-05-02T06:00:00", review=Review("no")),
            photo("c", 0.3, folder="card/north2", taken="2026-05-01T06:00:00"),
        ]
    )
    assert reviewer.names() == ["a", "b", "c", "leaf"]
    assert tab.locator("#folder option").all_text_contents() == ["all", "north", "north/deep", "north2", "south"]
    for least, most, wanted in (
        ("0,9", "", ["a", "b", "leaf"]),
        ("0.90", "0,90", ["a", "b"]),  # the score that both show
        ("0.9049", "0.9049", ["a"]),  # as in results.csv
        ("", ",5", ["c"]),
        ("0.5", "0.4", []),
        ("high", "", ["a", "b", "c", "leaf"]),
    ):
        tab.fill("#least", least)
        tab.fill("#most", most)
        assert reviewer.names() == wanted and reviewer.text("#count").startswith(f"{len(wanted)} of 4 photos")
    assert tab.get_attribute("#least", "aria-invalid") == "true"
    for field, label, wanted in (
        ("#folder", "north", ["a", "b"]),
        ("#marked", "not marked", ["a", "c", "leaf"]),
        ("#marked", "repeated finds", ["leaf"]),
        ("#order", "by time", ["b", "a", "c", "leaf"]),
    ):
        tab.select_option(field, label=label)
        assert reviewer.names() == wanted
        tab.select_option(field, index=0)
    tab.fill("#from", "2026-05-02")
    tab.fill("#to", "2026-05-03")
    assert reviewer.names() == ["a", "b"]


def test_undo_shows_a_photo_that_the_filters_have_since_left_out(reviewer):
    tab = reviewer.open(numbered(3))
    reviewer.press("y")
    tab.select_option("#marked", "none")
    reviewer.press("z")
    assert reviewer.text(".card.current .name") == "0.jpg" and reviewer.marks() == ["", "", ""]


def test_a_large_survey_makes_few_cards_and_fits_a_phone(reviewer):
    reviewer.tab.set_viewport_size({"width": 360, "height": 640})
    tab = reviewer.open([each._replace(output="one") for each in numbered(5000)])
    reviewer.press("End", "y")
    assert reviewer.names()[-1] == "4999" and reviewer.marks()[-1] == "yes" and len(reviewer.names()) < 30
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
    reviewer.press("Enter")
    for button in tab.locator("#actions button, #close").all():
        box = button.bounding_box()
        assert box["x"] + box["width"] <= 360 and box["y"] + box["height"] <= 640


# Looking closely


def test_zoom_reaches_the_photos_own_pixels(reviewer):
    tab = reviewer.open([photo("a", finds=[OWL]), photo("blank", 0.1)])
    reviewer.press("Enter")
    assert layers(tab) == [8]
    x, y = map(round, reviewer.in_window(1540, 700))
    tab.mouse.move(x, y)
    for _ in range(2):
        tab.mouse.wheel(0, -400)
    tab.wait_for_selector("#layers img + img")
    assert layers(tab) == [8, 12] and reviewer.in_window(1540, 700) == pytest.approx((x, y), abs=4)

    reviewer.press("1")
    assert tab.locator("#sheet").bounding_box()["width"] == pytest.approx(2000, abs=1)
    x, y = reviewer.in_window(0, 0)
    reviewer.drag((300, 300), (350, 320))
    reviewer.press("Shift+ArrowLeft")
    assert reviewer.in_window(0, 0) == pytest.approx((x + 50 + 120, y + 20), abs=1)

    reviewer.press("0", "Space")
    stage = tab.locator("#stage").bounding_box()
    middle = (stage["x"] + stage["width"] / 2, stage["y"] + stage["height"] / 2)
    assert reviewer.in_window(1540, 230) == pytest.approx(middle, abs=1) and reviewer.text("#zoom") == "400%"
    reviewer.press("o")
    assert not tab.is_visible("#shapes")

    reviewer.press("ArrowRight", "+", "+", "+")
    tab.wait_for_selector("#layers img + img")
    assert layers(tab) == [8, 16] and reviewer.marks() == ["", ""]  # a blank's overlay is the photo itself


def test_overlays_stand_in_for_the_pictures_that_an_old_survey_lacks(reviewer):
    tab = reviewer.open([photo("a", finds=[OWL])], kinds=("review/thumbnails", "overlays"))
    reviewer.press("Enter", "y")
    assert layers(tab) == [8] and reviewer.marks() == ["yes"]


def test_fingers_pinch_swipe_and_draw(browser, tmp_path, downloads):
    if browser.browser_type.name != "chromium":
        pytest.skip("only Chromium's protocol gives Playwright several fingers")
    with browser.new_context(viewport={"width": 400, "height": 700}, has_touch=True) as context:
        reviewer = Reviewer(context.new_page(), tmp_path, downloads)
        tab, session = reviewer.open(numbered(3)), context.new_cdp_session(reviewer.tab)

        def touch(start, end):
            for kind, points in (("touchStart", start), ("touchMove", end), ("touchEnd", [])):
                points = [{"x": x, "y": y} for x, y in points]
                session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
            reviewer.look()

        reviewer.click(".card")
        touch([(300, 250)], [(100, 250)])
        assert reviewer.text("#name") == "1.jpg"
        touch([(160, 250), (240, 250)], [(80, 250), (320, 250)])
        assert tab.locator("#sheet").bounding_box()["width"] == pytest.approx(3 * 400, abs=1)
        reviewer.click("#draw")
        touch([(100, 200)], [(160, 260)])
        assert re.fullmatch(r"x\d+ y\d+ w100 h100", said(reviewer.save())["1"]["boxes"])


# Events


def test_flick_through_an_event_and_mark_it_at_once(reviewer):
    tab = reviewer.open(BURST)
    reviewer.press("e")
    assert reviewer.names() == ["a2", "b"] and "any of these 3 photos?" in reviewer.text("#hint")
    reviewer.press("Enter", "Space")
    zoomed = tab.locator("#sheet").bounding_box()
    for name in ("a3", "a1"):
        reviewer.press("ArrowDown")
        assert reviewer.text("#name") == f"{name}.jpg" and tab.locator("#sheet").bounding_box() == zoomed
    reviewer.press("n")
    assert reviewer.text("#name") == "b.jpg" and "3 no" in reviewer.text("#count")

    reviewer.press("u", "e", "n", "e")  # a1 alone is empty
    reviewer.press("Home", "y", "ArrowLeft")
    reviewer.type("s", "owl")
    owl = {"mark": "yes", "species": "owl"}
    assert said(reviewer.save()) == {"a1": {"mark": "no"}, "a2": owl, "a3": owl}


# Corrections


def test_boxes_rejections_counts_and_species(reviewer):
    tab = reviewer.open([photo("a", finds=[LEAF, OWL, STONE]), photo("b", 0.1, review=Review("yes", species="hare"))])
    reviewer.press("Enter")
    assert tab.input_value("#animals") == "2"
    tab.mouse.click(*map(round, reviewer.in_window(950, 750)))
    reviewer.press("x")
    assert tab.input_value("#animals") == "1"
    reviewer.press("r")
    reviewer.drag(reviewer.in_window(700, 500), reviewer.in_window(400, 300))
    assert tab.input_value("#animals") == "3"
    reviewer.type("s", "funny owl")  # its letters are keys too
    reviewer.type("c", "2,5")
    assert tab.input_value("#animals") == "3"
    reviewer.type("c", "5")
    reviewer.press("ArrowRight", "s")
    offered = tab.eval_on_selector_all("#used-species option", "options => options.map((option) => option.value)")
    assert offered == ["funny owl", "hare"]
    tab.keyboard.type("fox")
    reviewer.click("#previous")  # what was typed stays with its photo

    marks = said(reviewer.save())
    assert list(map(int, re.findall(r"\d+", marks["a"].pop("boxes")))) == pytest.approx([400, 300, 300, 200], abs=4)
    assert marks == {
        "a": {"mark": "yes", "count": "5", "species": "funny owl", "rejected": "#3", "restored": "#1"},
        "b": {"mark": "yes", "species": "fox"},
    }
    reviewer.press("n")
    assert said(reviewer.save())["a"] == {"mark": "no", "rejected": "#3", "cleared": "count species boxes restored"}


def test_any_run_of_keys_can_be_undone(reviewer):
    photos = [*BURST, photo("c", 0.7, finds=[LEAF, OWL], review=Review("fix", 4, "owl", [(1, 2, 30, 40)], [2]))]
    reviewer.open(photos)
    before = said(reviewer.save())
    keys = [*"ynfuzrxe", "Shift+Z", "Space", "Enter", "Escape", "ArrowLeft", "ArrowRight", "ArrowDown", "Home"]
    reviewer.press(*random.Random(0).choices(keys, k=60))
    assert reviewer.text("#save .unsaved") != ""
    while reviewer.tab.is_enabled("header [data-do=undo]"):
        reviewer.tab.keyboard.press("z")
    assert reviewer.text("#save .unsaved") == "" and said(reviewer.save()) == before


# Keeping and handing on


def test_marks_go_on_in_another_browser_and_text_stays_text(reviewer):
    photos = [photo(ODD, finds=[OWL, LEAF], sha256="1" * 64), photo("b", 0.5), photo("c", 0.1)]
    tab = reviewer.open(photos)
    reviewer.press("Enter", "r", "Space", "x", "0")
    reviewer.drag((100, 200), (200, 300))
    reviewer.type("s", ODD)
    reviewer.press("f", "n", "Escape")
    assert reviewer.text("#save .unsaved") == "2 unsaved"
    tab.reload()
    assert reviewer.text("#save .unsaved") == "2 unsaved" and reviewer.names()[0] == ODD
    assert ODD in reviewer.text(".card .facts") and tab.locator("b").count() == 0

    first = reviewer.save().read_bytes()
    row = next(csv.DictReader(io.StringIO(first.decode("utf-8-sig"))))
    assert first.startswith(b"\xef\xbb\xbf") and reviewer.text("#save .unsaved") == ""
    assert (row["file"], row["species"], Path(row["survey"])) == (f"'{ODD}.jpg", f"'{ODD}", reviewer.folder)

    by_german_excel = io.StringIO()
    csv.writer(by_german_excel, delimiter=";").writerows(csv.reader(io.StringIO(first.decode("utf-8-sig"))))
    for content in (first, by_german_excel.getvalue().encode()):
        reviewer.forget()
        assert "2 photos" in reviewer.load(content) and reviewer.text("#save .unsaved") == ""
        assert reviewer.save().read_bytes() == first
    reviewer.press("z")
    assert reviewer.marks() == ["", "", ""]


def test_marks_flow_into_the_survey_and_back_to_its_page(reviewer, predict):
    for name, red in (("a", 255), ("b", 230), ("c", 0)):
        save(Path(f"card/{name}.png"), scene(red=red))
    assert predict("card") == 0
    reviewer.folder, tab = Path("out").absolute(), reviewer.tab
    assert str(Path.cwd()) not in Path("out/review.html").read_text()
    tab.goto(Path("out/review.html").absolute().as_uri())
    reviewer.press("Shift", "Enter")
    reviewer.type("s", ODD)
    reviewer.type("c", "3")
    reviewer.press("ArrowRight", "x", "ArrowRight")
    reviewer.drag((100, 200), (300, 400))
    assert predict("card", "--marks", reviewer.save()) == 0
    assert column(Path("out"), "mark", "objects", "species") == [
        ("yes", "3", f"'{ODD}"),
        ("", "0", ""),
        ("yes", "1", ""),
    ]

    before = said(reviewer.folder / "marks.csv")
    reviewer.forget()
    assert said(reviewer.save()) == before
    reviewer.press("u")
    assert predict("card", "--marks", reviewer.save()) == 0
    assert column(Path("out"), "mark", "objects", "species")[0] == ("", "1", "")


def test_loading_loses_nothing(reviewer):
    reviewer.open([each._replace(sha256=each.output * 64) for each in numbered(4)])
    reviewer.press("y")
    for content, cause in (
        (b"file,mark\n1.jpg,yes\n2.jpg,maybe\n", "row 3 has “maybe”"),
        (b"file,mark,rejected\n1.jpg,yes,#1\n", "row 2 has “#1”"),
        (b"file,score\n1.jpg,0.5\n", "needs the columns"),
        (b"", "needs the columns"),
        ("file,mark,species\n1.jpg,yes,café\n".encode("cp1252"), "not UTF-8"),
    ):
        assert cause in reviewer.load(content) and reviewer.marks() == ["yes", "", "", ""]
    # As release 0.2.0 saved them. The last is of another survey's photo.
    lines = [
        "File,output,Mark,sha256",
        f"0.jpg,0,no,{'0' * 64}",
        f"1.jpg,1,Fix,{'1' * 64}",
        "2.jpg,2,,",
        "3.jpg,3,no,f",
    ]
    message = reviewer.load("\r\n".join(lines).encode())
    assert "unsaved marks on 1 photo" in message and "1 row matched no photo" in message
    assert reviewer.marks() == ["yes", "fix", "", ""]


def test_marks_that_release_0_2_0_left_in_the_browser_are_kept(reviewer):
    tab = reviewer.open(numbered(3))
    tab.evaluate(f"localStorage.setItem('mmcamo:{SURVEY_ID}:1', 'fix'); localStorage.setItem('mmcamo:other:2', 'no')")
    for _ in range(2):
        tab.reload()
        assert reviewer.marks() == ["", "fix", ""] and reviewer.text("#save .unsaved") == "1 unsaved"


def test_the_surveys_later_word_replaces_saved_marks_but_not_unsaved_ones(reviewer):
    reviewer.open(numbered(4))
    reviewer.press("y", "y", "y")
    reviewer.save()
    reviewer.press("f")
    words = [Review("yes"), Review("no"), Review(), Review("no")]
    reviewer.open([each._replace(review=word) for each, word in zip(numbered(4), words, strict=True)])
    assert reviewer.marks() == ["yes", "no", "yes", "fix"] and reviewer.text("#save .unsaved") == "1 unsaved"
    reviewer.press("u")
    assert said(reviewer.save())["0"] == {"cleared": "mark"}


def test_two_tabs_share_their_marks(reviewer):
    tab = reviewer.open(numbered(2))
    with tab.context.new_page() as second:
        second.goto(tab.url)
        other = Reviewer(second, reviewer.folder, reviewer.downloads)
        other.look()
        other.press("n")
    tab.bring_to_front()
    tab.wait_for_selector(".card[data-mark=no]")
    reviewer.press("ArrowRight", "y")
    assert said(reviewer.save()) == {"0": {"mark": "no"}, "1": {"mark": "yes"}}


def test_a_browser_that_cannot_keep_marks_says_so(reviewer):
    tab = reviewer.open(numbered(2))
    tab.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full'); }; }")
    reviewer.press("y")
    assert tab.is_visible("#warning") and said(reviewer.save()) == {"0": {"mark": "yes"}}
