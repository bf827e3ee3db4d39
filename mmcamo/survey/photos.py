"""Predict on photos. Threads decode ahead of the model and write behind it, a few photos at a time."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from mmcamo.data.images.photos import read_header, read_pages
from mmcamo.inference.predictor import Predictor
from mmcamo.inference.result import Result
from mmcamo.stack.openmp import use_one_core_in_this_thread
from mmcamo.stack.runtime import release_freed_memory
from mmcamo.support.errors import UserError
from mmcamo.support.parallel import cores, in_threads
from mmcamo.survey.folder import SurveyFolder
from mmcamo.survey.store import Record, Source, stamp_of

T = TypeVar("T")
_LARGE = 16_000_000  # pixels, from which a photo is handled alone


class Page(NamedTuple):
    """A photo, or one page of a file that has several."""

    source: Source
    number: int = 0
    of: int = 1

    @property
    def cells(self) -> dict[str, Any]:
        return {"frame": self.number} if self.of > 1 else {}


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
                    yield from beside_the_model(self._write, self.predictor.run(self._readable(loaded)))

    def _alone(self, first: Page) -> Iterator[tuple[Page, Record]]:
        for loaded in self._readable(self._pages(first) if first.of > 1 else [self._load(first)]):
            for predicted in self.predictor.run([loaded]):
                release_freed_memory()
                yield self._write(predicted)

    def _readable(self, loaded: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
        for each in loaded:
            if isinstance(each[1], UserError):
                self.failed(*each)
            else:
                yield each

    def _load(self, page: Page) -> tuple[Any, ...]:
        try:
            return page, *self.predictor.load(unchanged_file(page.source))
        except UserError as error:
            return page, error

    def _pages(self, first: Page) -> Iterator[tuple[Any, ...]]:
        try:
            for number, pixels in enumerate(read_pages(unchanged_file(first.source), self.predictor.value_range)):
                page = first._replace(number=number)
                yield (page, pixels) if isinstance(pixels, UserError) else (page, *self.predictor.load(pixels))
        except UserError as error:
            yield Page(first.source), error

    def _write(self, predicted: tuple[Page, Callable[[], Result]]) -> tuple[Page, Record]:
        page, finish = predicted
        result = finish()
        self.folder.write_photo(page.source.output(page.number), result)
        return page, Record.of(result, **page.cells)


def unchanged_file(source: Source) -> Path:
    """Hours may pass between listing a file and predicting it, and the next card has the same names."""
    place = source.places[0]
    if place.stamp and stamp_of(place.path)[:2] not in ([], list(place.stamp[:2])):
        raise UserError(f"{place.path} was changed during the run", "Run the command again.")
    return Path(place.path)


def beside_the_model(work: Callable[[Any], T], items: Iterable[Any]) -> Any:
    jobs = min(cores(), 8)
    return in_threads(work, items, jobs, ahead=jobs, start=use_one_core_in_this_thread)


def _with_header(source: Source) -> tuple[Page, int]:
    """Its first page, and that page's number of pixels."""
    try:
        header = read_header(Path(source.path))
    except UserError:
        return Page(source), 0  # reported when the photo is loaded
    return Page(source, of=header.pages), header.shape[0] * header.shape[1]
