"""One run of `mmcamo predict`: add what is new to the survey, then write its tables anew."""

import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mmcamo.data.marks import read_marks
from mmcamo.inference.predictor import Predictor
from mmcamo.support.console import Progress
from mmcamo.support.errors import UserError, WriteError
from mmcamo.support.files import digest
from mmcamo.support.outputs import OLD_SOURCES
from mmcamo.survey.clips import predict_clip
from mmcamo.survey.folder import FOLDERS, SurveyFolder
from mmcamo.survey.inputs import Input, Recogniser, add_sources, find_inputs
from mmcamo.survey.labels import LabelFolder
from mmcamo.survey.migration import migrate
from mmcamo.survey.photos import Page, PhotoRun
from mmcamo.survey.records import Record, write_coco
from mmcamo.survey.review import write_page
from mmcamo.survey.store import SUMMARY, Source, open_store
from mmcamo.survey.table import read_edits, write_table


@dataclass
class Count:
    """Of photos, clips or frames."""

    seen: int = 0
    found: int = 0  # those with an object

    def add(self, row: dict[str, Any]) -> None:
        self.seen += 1
        self.found += row["objects"] > 0


@dataclass
class Tally:
    """What a run did. A page of a TIFF or GIF counts as a photo."""

    photos: Count = field(default_factory=Count)
    clips: Count = field(default_factory=Count)
    frames: Count = field(default_factory=Count)
    all_photos: Count = field(default_factory=Count)  # in the whole survey
    all_clips: Count = field(default_factory=Count)
    known: int = 0  # files that an earlier run did
    paged: dict[str, int] = field(default_factory=dict)  # files, and their pages
    bad_frames: dict[str, int] = field(default_factory=dict)
    failures: list[UserError] = field(default_factory=list)
    passed_over: list[Path] = field(default_factory=list)
    kept: list[Path] = field(default_factory=list)
    outlined: int = 0
    not_outlined: list[str] = field(default_factory=list)


class Survey:
    """`every` is the step between video frames, in seconds. `polygons` names a format for editable outlines, and
    `marks` a table from the review page that says which photos get them."""

    def __init__(
        self,
        predictor: Predictor,
        out: Path,
        every: float | None = None,
        polygons: str | None = None,
        marks: Path | None = None,
    ) -> None:
        self.predictor, self.every, self.polygons = predictor, every, polygons
        self.marks = read_marks(marks) if marks else None
        self.folder = SurveyFolder(out, predictor.spec.task.gives_probabilities)
        self.model = f"#{predictor.fingerprint[:8]}"  # with a sign, or a spreadsheet might take it for a number
        self.tally = Tally(kept=self.folder.kept)

    def run(self, given: Sequence[Path]) -> Tally:
        folder = self.folder
        inputs, self.tally.passed_over = find_inputs(given, folder)
        if folder.is_new:
            folder.refuse_strangers(FOLDERS)
            folder.outputs.check([folder.table, folder.coco])
        with folder.outputs.claimed([folder.page]), open_store(folder.out) as self.store:
            sources, waiting = self._plan(inputs)
            labels = None
            if self.polygons:
                labels = LabelFolder(folder, self.store, self.predictor, self.polygons)
            self.store.commit()
            try:
                self._photos([source for source in waiting if not source.video])
                for source in waiting:
                    if source.video:
                        self._clip(source)
            finally:  # also after Ctrl-C
                self.store.commit()
                self._write_tables()
            if labels:
                self.tally.outlined, self.tally.not_outlined = labels.write(sources, self.marks)
        return self.tally

    def _plan(self, inputs: list[Input]) -> tuple[list[Source], list[Source]]:
        """The sources of all inputs, and those to predict. Refuses whatever would stop the run later."""
        store, folder = self.store, self.folder
        if "id" not in store.settings:
            if (folder.out / OLD_SOURCES).exists():
                migrate(folder, store, self.predictor, inputs)
            store.set(id=uuid.uuid4().hex)
        self._keep_to("model", self._settings(), any(map(_has_results, store.sources.values())))
        folder.outputs.check([folder.coco])
        if not folder.outputs.records.written(folder.table):
            folder.outputs.check([folder.table])
        elif folder.outputs.objection(folder.table):
            read_edits(folder.table, store)

        known = Recogniser(store, lambda path: self.predictor.load(path)[0]).sources_of(inputs)
        new = add_sources([each for each, source in zip(inputs, known, strict=True) if source is None], store)
        folder.outputs.check(path for source in new for path in folder.results_of(source))
        sources = [*filter(None, known), *new]
        waiting = [source for source in sources if self._is_to_do(source)]
        self.tally.known = len(sources) - len(waiting)
        if any(source.video for source in sources):
            has_clips = any(source.video and _has_results(source) for source in store.sources.values())
            self._keep_to("video", {"--every": self.every}, has_clips)
        for source in sources:
            store.save(source)
        return sources, waiting

    def _is_to_do(self, source: Source) -> bool:
        if source.state != "done":
            return True
        return not source.carried_over and not all(map(os.path.lexists, self.folder.results_of(source)))

    def _settings(self) -> dict[str, Any]:
        predictor = self.predictor
        return {
            "model": predictor.fingerprint,
            "--threshold": predictor.threshold,
            "--min-area": predictor.min_area,
            "--tile": predictor.tile,
            "--range": predictor.value_range and list(predictor.value_range),
        }

    def _keep_to(self, key: str, settings: dict[str, Any], binding: bool) -> None:
        earlier = self.store.settings.get(key, settings) if binding else settings
        if changed := [name for name, value in settings.items() if earlier.get(name) != value]:
            theirs = " and ".join(_setting(name, earlier.get(name)) for name in changed)
            remedy = "Give the same again, or choose another folder for --out, so that the two do not mix."
            raise WriteError(f"the survey in {self.folder.out} was made with {theirs}", remedy)
        self.store.set(**{key: settings})

    def _photos(self, sources: list[Source]) -> None:
        progress = Progress("Predicting", len(sources))

        def note(page: Page, record: Record) -> None:
            source = page.source
            self.store.add(source, page.number, record)
            source.digest, source.pixels = page.digest or source.digest, page.pixels or source.pixels
            if page.number == page.of - 1:
                source.state = "done" if source.digest else "failed"
                progress.advance()
            self.store.save(source)
            self.store.commit(unless_recent=True)

        def failed(page: Page, error: UserError) -> None:
            self.tally.failures.append(error)
            if page.source.state != "done":  # else it keeps the result that it had
                note(page, Record({**page.columns, "error": error.problem}, []))

        predicted: Any = PhotoRun(self.predictor, self.folder, failed).run(sources)
        with closing(progress), closing(predicted):
            for page, record in predicted:
                record.row["model"] = self.model
                note(page, record)
                self.tally.photos.add(record.row)
                if page.of > 1:
                    self.tally.paged[page.source.file] = page.of

    def _clip(self, source: Source) -> None:
        """A clip joins the survey whole or not at all."""
        self.store.commit()
        try:
            row, shortfall = predict_clip(source, self.predictor, self.folder, self.store, self.every, self.model)
        except BaseException as error:
            self.store.roll_back()
            if isinstance(error, WriteError) or not isinstance(error, UserError):
                raise
            self.tally.failures.append(error)
            source.state = "failed"
            self.store.add(
                source, SUMMARY, Record({"file": source.file, "output": source.name, "error": error.problem}, [])
            )
        else:
            source.state, source.digest = "done", digest(Path(source.path))
            self.tally.clips.add(row)
            self.tally.frames.seen += row["frames"]
            self.tally.frames.found += row["frames_found"]
            if row["bad_frames"]:
                self.tally.bad_frames[source.file] = row["bad_frames"]
            if shortfall:
                self.tally.failures.append(shortfall)
        self.store.save(source)

    def _write_tables(self) -> None:
        write_table(self.folder, self.store)
        with self.folder.outputs.writing(self.folder.coco) as scratch:
            task, settings = self.predictor.spec.task.name, self._settings()
            write_coco(scratch, self.predictor.spec.classes, self._coco_entries, task=task, settings=settings)
        write_page(self.folder, self.store)
        for source, _, row in self.store.rows(frames=False):
            if "score" in row:
                (self.tally.all_clips if source.video else self.tally.all_photos).add(row)

    def _coco_entries(self) -> Iterator[tuple[dict[str, Any], list[dict[str, Any]]]]:
        for source in self.store.sources.values():
            if not source.video:
                identity = {"sha256": source.digest, "path": source.path} if source.digest else {}
                for _, record in self.store.records(source):
                    yield {**record.image(), **identity}, record.annotations


def _has_results(source: Source) -> bool:
    return source.state == "done" or bool(source.digest)


def _setting(name: str, value: Any) -> str:
    if name == "model":
        return f"another model (#{value[:8]})"
    if value is None:
        return f"no {name}"
    return " ".join(map(str, [name, *(value if isinstance(value, list) else [value])]))
