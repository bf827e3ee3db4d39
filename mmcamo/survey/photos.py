"""Predict on photos. Threads decode ahead of the model and write behind it, a few photos at a time."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from PIL import Image

from mmcamo.data.images.photos import MAX_PIXELS, open_picture
from mmcamo.inference.predictor import Predictor
from mmcamo.inference.result import Result
from mmcamo.stack.openmp import use_one_core_in_this_thread
from mmcamo.stack.runtime import release_freed_memory
from mmcamo.support.errors import UserError
from mmcamo.support.files import digest
from mmcamo.support.parallel import cores, in_threads
from mmcamo.survey import capture
from mmcamo.survey.folder import SurveyFolder, page_name
from mmcamo.survey.inputs import pixel_digest
from mmcamo.survey.records import Record
from mmcamo.survey.store import Source

T = TypeVar("T")
_LARGE = 16_000_000  # pixels, from which a photo is handled alone
_PAGED_FORMATS = ("TIFF", "GIF", "WEBP", "PNG", "AVIF", "HEIF")  # a JPEG's further pictures are previews


class Page(NamedTuple):
    """A photo, or one page of a file that has several."""

    source: Source
    number: int = 0
    of: int = 1
    digest: str = ""
    pixels: str = ""
    capture: dict[str, Any] | None = None

    @property
    def columns(self) -> dict[str, Any]:
        frame = {"frame": self.number} if self.of > 1 else {}
        return {"file": self.source.file, "output": page_name(self.source, self.number), **frame}


class PhotoRun:
    """`failed` is told of each page that cannot be read, in the calling thread."""

    def __init__(self, predictor: Predictor, folder: SurveyFolder, failed: Callable[[Page, UserError], None]) -> None:
        self.predictor, self.folder, self.failed = predictor, folder, failed

    def run(self, sources: Iterable[Source]) -> Iterator[tuple[Page, Record]]:
        for alone, group in groupby(map(_with_header, sources), lambda each: each[1] > _LARGE or each[0].of > 1):
            firsts = (page for page, _ in group)
            if alone:
                for first in firsts:
                    yield from self._alone(first)
            else:
                with closing(beside_the_model(self._load, firsts)) as loaded:
                    yield from beside_the_model(self._write, self.predictor.run(self._sound(loaded)))

    def _alone(self, first: Page) -> Iterator[tuple[Page, Record]]:
        for loaded in self._sound(self._pages(first)):
            for predicted in self.predictor.run([loaded]):
                release_freed_memory()
                yield self._write(predicted)

    def _sound(self, loaded: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
        for each in loaded:
            if isinstance(each[1], UserError):
                self.failed(*each)
            else:
                yield each

    def _load(self, page: Page) -> tuple[Any, ...]:
        path = Path(page.source.path)
        try:
            photo, prepared = self.predictor.load(path)
        except UserError as error:
            return page, error
        known = page._replace(digest=digest(path), pixels=pixel_digest(photo), capture=capture.of_photo(path))
        return known, photo, prepared

    def _pages(self, first: Page) -> Iterator[tuple[Any, ...]]:
        yield (loaded := self._load(first))
        first, path = loaded[0], Path(first.source.path)
        number = 1
        while number < first.of:  # opened again only after a bad page: a GIF is decoded from its start
            try:
                with open_picture(path) as image:
                    while number < first.of:
                        yield first._replace(number=number), *self.predictor.load(at_page(image, number))
                        number += 1
            except UserError as error:
                yield first._replace(number=number), UserError(f"page {number + 1}: {error.problem}", error.remedy)
                number += 1

    def _write(self, predicted: tuple[Page, Callable[[], Result]]) -> tuple[Page, Record]:
        page, finish = predicted
        result = finish()
        self.folder.write_photo(page.columns["output"], result)
        return page, Record.of(result, self.predictor.spec.classes, **page.columns, **(page.capture or {}))


def at_page(image: Image.Image, number: int) -> Image.Image:
    try:
        image.seek(number)
    except (TypeError, KeyError, IndexError) as error:  # from a page whose header is cut off
        raise OSError(f"it is damaged ({error})") from None
    if image.width * image.height > MAX_PIXELS:
        raise UserError(f"it has more than {MAX_PIXELS // 10**6} megapixels", "Scale it down or cut it up.")
    return image


def beside_the_model(work: Callable[[Any], T], items: Iterable[Any]) -> Any:
    jobs = min(cores(), 8)
    return in_threads(work, items, jobs, ahead=jobs, start=use_one_core_in_this_thread)


def _with_header(source: Source) -> tuple[Page, int]:
    """Its first page, and that page's pixels."""
    try:
        with open_picture(Path(source.path)) as image:
            pixels = image.width * image.height
            return Page(source, of=_count_pages(image)), pixels
    except UserError:
        return Page(source), 0  # reported when the photo is loaded


def _count_pages(image: Image.Image) -> int:
    """Up to and with the first page that is broken, so that it is reported."""
    pages = 1
    while image.format in _PAGED_FORMATS:
        try:
            image.seek(pages)
        except EOFError:
            break
        except Exception:  # Pillow's errors for a broken page are of many kinds
            return pages + 1
        pages += 1
    return pages
