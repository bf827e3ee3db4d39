"""Small review pages, and real browsers to drive them from disk."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from PIL import Image

from mmcamo.survey.review import Photo, write_page

SURVEY_ID = "0123456789abcdef0123456789abcdef"
# Neither browser may call home.
_CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
_CHROMIUM_FLAGS += ["--disable-component-update", "--disable-sync"]
_FIREFOX_SETTINGS = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "browser.download.alwaysOpenPanel": False,  # it would take the focus
}


@contextmanager
def launched(name, downloads):
    playwright = pytest.importorskip("playwright.sync_api")
    programs = {"chromium": ("chromium", "google-chrome"), "firefox": ("firefox-esr", "firefox")}[name]
    program = next(filter(None, map(shutil.which, programs)), None)
    if program is None:
        pytest.skip(f"needs `apt install {programs[0]}`")
    with playwright.sync_playwright() as driver:
        if name == "chromium":
            browser = driver.chromium.launch(executable_path=program, args=_CHROMIUM_FLAGS, downloads_path=downloads)
        else:  # this channel drives an ordinary Firefox, through WebDriver BiDi
            browser = driver.firefox.launch(
                channel="moz-firefox",
                executable_path=program,
                firefox_user_prefs=_FIREFOX_SETTINGS,
                downloads_path=downloads,
            )
        with browser:
            yield browser


def photo(name, score=0.9, **fields):
    usual = {"id": f"p-{name}", "file": f"{name}.jpg", "output": name, "folder": "", "event": f"e-{name}", "taken": ""}
    return Photo(**{**usual, "width": 2000, "height": 1500, "score": score, **fields})


def numbered(count):
    """Named 0, 1, 2 and so on, by falling score."""
    return [photo(str(number), 1 - number / count) for number in range(count)]


def write_survey(folder, photos, kinds=("review/thumbnails", "review/photos", "review/full", "overlays")):
    """Each kind of picture has a width of its own: 4, 8, 12 and 16 pixels."""
    for number, kind in enumerate(kinds, 1):
        for output in {each.output for each in photos}:
            path = Path(folder, kind, f"{output}.jpg")
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.new("L", (4 * number, 3 * number), 128).save(path)
    write_page(Path(folder, "review.html"), "survey", SURVEY_ID, photos)
    return Path(folder, "review.html")


class Reviewer:
    """Acts as a person does: by keys and the mouse, and only after seeing the picture."""

    def __init__(self, tab, folder, downloads):
        self.tab, self.folder, self.downloads = tab, folder, downloads

    def open(self, photos, **options):
        self.tab.goto(write_survey(self.folder, photos, **options).as_uri())
        self.look()
        return self.tab

    def look(self):
        self.tab.evaluate("""async () => {
            const frame = () => new Promise(requestAnimationFrame);
            const loading = () => [...document.images].some((image) => !image.complete)
                || !large.hidden && sheet.hidden && missing.hidden;
            const [large, sheet, missing] = ["viewer", "sheet", "missing"].map((id) => document.getElementById(id));
            do await frame(); while (loading());
            await frame();
        }""")

    def press(self, *keys):
        for key in keys:
            self.tab.keyboard.press(key)
            self.look()

    def type(self, key, text):
        self.press(key)
        self.tab.keyboard.type(text)
        self.press("Enter")

    def click(self, selector):
        self.tab.click(selector)
        self.look()

    def in_window(self, x, y):
        """Where a point of a 2000 x 1500 photo is."""
        sheet = self.tab.locator("#sheet").bounding_box()
        return sheet["x"] + x * sheet["width"] / 2000, sheet["y"] + y * sheet["height"] / 1500

    def drag(self, start, end):
        self.tab.mouse.move(*map(round, start))
        self.tab.mouse.down()
        self.tab.mouse.move(*map(round, end), steps=2)
        self.tab.mouse.up()
        self.look()

    def names(self):
        return [name.removesuffix(".jpg") for name in self.tab.locator(".card .name").all_text_contents()]

    def marks(self):
        """Of the cards."""
        if self.tab.is_visible("#viewer"):
            self.press("Escape")
        return self.tab.eval_on_selector_all(".card", "cards => cards.map((card) => card.dataset.mark)")

    def text(self, selector):
        return self.tab.text_content(selector)

    def save(self):
        """Watches the folder, since Playwright is not told of Firefox's downloads."""
        self.press("Control+s")
        for _ in range(400):
            files = list(self.downloads.iterdir())
            if len(files) == 1 and files[0].suffix in ("", ".csv") and files[0].stat().st_size:
                return files[0].replace(self.folder / "marks.csv")
            self.tab.wait_for_timeout(50)
        raise TimeoutError(f"no whole download among {files}")

    def load(self, content):
        self.tab.evaluate("document.getElementById('message').textContent = ''")
        path = Path(self.folder, "given.csv")
        path.write_bytes(content)
        self.tab.set_input_files("#file", path)
        self.tab.wait_for_selector("#message:not(:empty)")
        return self.text("#message")

    def forget(self):
        """As in another browser."""
        self.tab.evaluate("localStorage.clear()")
        self.tab.reload()
        self.look()
