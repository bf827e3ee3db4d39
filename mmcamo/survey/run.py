"""One run of `mmcamo predict`: add what is new to the survey, then write its tables anew."""

import os
import uuid
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from mmcamo.inference.predictor import Predictor
from mmcamo.support.console import Progress
from mmcamo.support.errors import UserError, WriteError
from mmcamo.support.files import digest
from mmcamo.survey import events
from mmcamo.survey.boxes import outline_boxes
from mmcamo.survey.clips import ClipOutcome, predict_clip
from mmcamo.survey.entries import Entry, load_entries, settle
from mmcamo.survey.folder import FOLDERS, TABLES, SurveyFolder
from mmcamo.survey.inputs import Input, find_inputs
from mmcamo.survey.labels import UNFINISHED, LabelFolder, LabelTally
from mmcamo.survey.marks import match_marks, read_marks, store_marks
from mmcamo.survey.migrations import import_old_results
from mmcamo.survey.migrations.old_files import OldFileFinder
from mmcamo.survey.migrations.take_over import is_of_first_release, take_over
from mmcamo.survey.photos import Page, PhotoRun
from mmcamo.survey.publishing import SHEETS, publish, read_back
from mmcamo.survey.recognition import Recogniser
from mmcamo.survey.repeats import mark_repeats
from mmcamo.survey.sharing import Team
from mmcamo.survey.store import SUMMARY, Record, Source, Store, connected
from mmcamo.survey.tables import RESULTS


@dataclass
class Count:
    """Of photos, clips, frames or events."""

    seen: int = 0
    with_objects: int = 0

    def add(self, objects: int) -> None:
        self.seen += 1
        self.with_objects += objects > 0


@dataclass
class Tally:
    """What a run did. A page of a TIFF or GIF counts as a photo."""

    photos: Count = field(default_factory=Count)
    clips: Count = field(default_factory=Count)
    frames: Count = field(default_factory=Count)
    all_photos: Count = field(default_factory=Count)  # in the whole survey, with people's corrections
    all_clips: Count = field(default_factory=Count)
    events: Count = field(default_factory=Count)
    known: int = 0  # files that an earlier run did
    marked: int = 0
    repeated: int = 0  # finds that are set aside, in the whole survey
    copies: list[str] = field(default_factory=list)  # inputs that are another input again
    unfinished: list[str] = field(default_factory=list)  # files that an interrupted run did not get to
    paged: dict[str, int] = field(default_factory=dict)  # files, and their pages
    bad_frames: dict[str, int] = field(default_factory=dict)
    failures: list[UserError] = field(default_factory=list)
    passed_over: list[Path] = field(default_factory=list)
    absent: list[Path] = field(default_factory=list)  # cards that were named with marks, and are not there
    kept: list[Path] = field(default_factory=list)
    labels: LabelTally | None = None


class Survey:
    """
    Args:
        every: The step between a clip's frames, in seconds.
        polygons: The format of editable outlines.
        marks: A file from the review page.
        event_gap: The longest pause within an event, in seconds. By default, the one that the survey has.
        fingerprint: Under which the survey knows the model, if an earlier release gave it another.
        team: The processes that share the work, under torchrun.
    """

    def __init__(
        self,
        predictor: Predictor,
        out: Path,
        every: float | None = None,
        polygons: str | None = None,
        marks: Path | None = None,
        event_gap: float | None = None,
        fingerprint: str | None = None,
        team: Team | None = None,
    ) -> None:
        self.predictor, self.every, self.polygons, self.event_gap = predictor, every, polygons, event_gap
        self.marks_file, self.marks = marks, read_marks(marks) if marks else []
        self.folder, self.team = SurveyFolder(out), team
        self.fingerprint = fingerprint or predictor.fingerprint
        self.model = f"#{self.fingerprint[:8]}"  # with a sign, or a spreadsheet might take it for a number
        self.tally = Tally(kept=self.folder.kept)

    def run(self, given: Sequence[Path]) -> Tally:
        """With nothing given, it only brings in marks and edits."""
        folder = self.folder
        inputs = self._inputs(given)
        with folder.outputs.claimed(), connected(folder.out) as database:
            self.store = Store(database)
            self._open(inputs)
            sources, waiting = self._plan(inputs)
            labels = self._labels()
            try:
                self._take_marks()
            except UserError as error:  # the wrong file of marks is no reason to lose a night of predicting
                self.tally.failures.append(error)
                labels = None
            self.store.commit()
            finished = False
            try:
                self._photos([source for source in waiting if not source.video])
                self._clips([source for source in waiting if source.video])
                finished = True
            finally:  # also after Ctrl-C
                self.store.commit()
                entries = self._write_tables(with_boxes=finished)
            if labels:
                self._write_labels(labels, entries, sources)
        return self.tally

    def _inputs(self, given: Sequence[Path]) -> list[Input]:
        folder = self.folder
        folder.refuse_if_store_is_lost()
        may_be_gone = self.marks_file and not folder.is_new  # marks need no card
        if may_be_gone:
            self.tally.absent = [path for path in given if not path.exists()]
        inputs, self.tally.passed_over = find_inputs([each for each in given if each not in self.tally.absent], folder)
        if not inputs and given and not may_be_gone:
            places = ", ".join(map(str, given))
            raise UserError(f"found no photos or videos in {places}", "docs/surveys.md lists the formats.")
        if folder.is_new:
            if not given:
                raise UserError(f"there is no survey in {folder.out} yet", "Give photos, videos, or folders of them.")
            folder.refuse_strangers(FOLDERS)
            folder.outputs.check(folder.out / name for name in TABLES)
        return inputs

    def _open(self, inputs: list[Input]) -> None:
        """Migrates the survey if need be, and takes in the edited tables. Refuses whatever would stop the run later."""
        store, folder = self.store, self.folder
        release = import_old_results(store, folder.out)
        store.set(id=store.settings.get("id") or uuid.uuid4().hex)
        self._keep_to("model", self._settings(), any(source.state == "done" for source in store.sources))
        if release:
            take_over(release, folder, store, self.predictor, inputs)
        for sheet in SHEETS:
            read_back(sheet, folder, store, just_migrated=bool(release) and sheet is RESULTS)
        folder.outputs.check(folder.out / name for name in TABLES)
        if self.event_gap is not None:
            store.set(**{"event gap": self.event_gap})

    def _plan(self, inputs: list[Input]) -> tuple[list[Source], list[Source]]:
        """The sources of the inputs, and those to predict."""
        store, folder = self.store, self.folder
        recogniser = Recogniser(store, OldFileFinder(store, folder))
        by_input = recogniser.sources_of(inputs)
        folder.outputs.check(folder.out / name for each in recogniser.new for name in folder.results_of(each, True))
        sources = {source.number: source for source in by_input}
        given = {each.path for each in inputs}
        for each, source in zip(inputs, by_input, strict=True):
            if source.path != each.path and source.path in given:
                self.tally.copies.append(each.file)
        has_maps = (folder.out / "maps").is_dir()
        waiting = [source for source in sources.values() if self._is_to_do(source, has_maps)]
        self.tally.known = len(sources) - len(waiting)
        self.tally.unfinished = [
            source.path for source in store.sources if source.state == "waiting" and source.number not in sources
        ]
        if any(source.video for source in waiting):
            has_clips = any(source.video and source.state == "done" for source in store.sources)
            self._keep_to("video", {"--every": self.every}, has_clips)
        return list(sources.values()), waiting

    def _is_to_do(self, source: Source, has_maps: bool) -> bool:
        if source.state != "done" or _was_turned(source):
            return True
        out = f"{self.folder.out}{os.sep}"
        is_whole = all(os.path.lexists(out + name) for name in self.folder.results_of(source, has_maps))
        return not is_whole and not is_of_first_release(source, self.store)

    def _settings(self) -> dict[str, Any]:
        predictor = self.predictor
        return {
            "model": self.fingerprint,
            "--threshold": predictor.threshold,
            "--min-area": predictor.min_area,
            "--tile": predictor.tile,
            "--range": predictor.value_range and list(predictor.value_range),
            "--looks": predictor.looks,
        }

    def _keep_to(self, key: str, settings: dict[str, Any], binding: bool) -> None:
        earlier = self.store.settings.get(key, settings) if binding else settings
        if changed := [name for name, value in settings.items() if earlier.get(name) != value]:
            theirs = " and ".join(_setting(name, earlier.get(name)) for name in changed)
            remedy = "Give the same again, or choose another folder for --out, so that the two do not mix."
            raise WriteError(f"the survey in {self.folder.out} was made with {theirs}", remedy)
        self.store.set(**{key: settings})

    def _take_marks(self) -> None:
        """The same file a second time changes nothing, so that it does not undo what was typed in a table since."""
        if self.marks_file:
            marked = match_marks(self.marks, self.marks_file, self.store, self.folder.out)
            self.tally.marked = len({each.id for each in marked})
            if self.store.settings.get("last marks") != (content := digest(self.marks_file)):
                store_marks(marked, self.store)
                self.store.set(**{"last marks": content})

    def _photos(self, sources: list[Source]) -> None:
        progress = Progress("Predicting", len(sources))
        is_read: set[int] = set()  # the sources of which any page was

        def note(page: Page, record: Record) -> None:
            source = page.source
            # Where only a picture was missing, the model's word stays: people's corrections refer to it.
            if source.state != "done" or (_was_turned(source) and "score" in record.cells):
                self.store.add(source, page.number, record)
                if _was_turned(source):
                    self.store.forget("geometry", source.row_id(page.number))
                if page.number == page.of - 1:
                    self._finish(source, source.number in is_read)
            if page.number == page.of - 1:
                progress.advance()
            self.store.commit(unless_recent=True)

        def failed(page: Page, error: UserError) -> None:
            self.tally.failures.append(error)
            note(page, Record({**page.cells, "error": error.problem}))

        predicted: Any
        if self.team:
            predicted = self.team.photos(sources, self.folder, failed)
        else:
            predicted = PhotoRun(self.predictor, self.folder, failed).run(sources)
        with closing(progress), closing(predicted):
            for page, record in predicted:
                record.cells["model"] = self.model
                is_read.add(page.source.number)
                note(page, record)
                self.tally.photos.add(record.cells["objects"])
                if page.of > 1:
                    self.tally.paged[page.source.file] = page.of

    def _clips(self, sources: list[Source]) -> None:
        settings = self.folder, self.store, self.every, self.model
        jobs: Any
        if self.team:
            jobs = self.team.clips(sources, *settings)
        else:
            jobs = (partial(predict_clip, source, self.predictor, *settings) for source in sources)
        with closing(jobs):
            for source, job in zip(sources, jobs, strict=True):
                self._clip(source, job)

    def _clip(self, source: Source, predict: Callable[[], ClipOutcome]) -> None:
        """A clip joins the survey whole or not at all."""
        self.store.commit()
        try:
            record, shortfall = predict()
        except BaseException as error:
            self.store.roll_back()
            if isinstance(error, WriteError) or not isinstance(error, UserError):
                raise
            record, shortfall = Record({}), error
        if shortfall:
            record.cells["error"] = shortfall.problem
            self.tally.failures.append(shortfall)
        if source.state == "done":  # only a picture was missing
            self.store.roll_back()
        else:
            self.store.add(source, SUMMARY, record)
            self._finish(source, "score" in record.cells)
        if "score" in record.cells:
            self.tally.clips.add(record.cells["objects"])
            self.tally.frames.seen += record.cells["frames"]
            self.tally.frames.with_objects += record.cells["frames_found"]
            if record.cells["bad_frames"]:
                self.tally.bad_frames[source.file] = record.cells["bad_frames"]

    def _finish(self, source: Source, is_read: bool) -> None:
        source.state, source.orientation = "done" if is_read else "failed", source.places[0].orientation
        self.store.save(source)
        if is_read and not self.store.settings.get("has results"):
            self.store.set(**{"has results": True})

    def _write_tables(self, with_boxes: bool) -> list[Entry]:
        store, folder, tally = self.store, self.folder, self.tally
        for sheet in SHEETS:  # again, since a long run gives people time to edit
            try:
                read_back(sheet, folder, store)
            except UserError as error:
                tally.failures.append(error)
        entries = load_entries(store)
        visits = events.group(entries, store)
        mark_repeats(visits, store, folder)
        if with_boxes:
            outline_boxes(entries, store, folder, self.predictor)
        settle(entries, store)
        store.commit()
        tally.failures += publish(entries, visits, folder, store, self.predictor.spec)

        for entry in entries:
            if entry.is_read:
                (tally.all_clips if entry.source.video else tally.all_photos).add(entry.count)
                tally.repeated += len(entry.objects) - len(entry.animals)
        for event in visits:
            tally.events.add(max(entry.count for entry in event.entries))
        return entries

    def _labels(self) -> LabelFolder | None:
        """Once a survey has labels, every run keeps them up to date."""
        if self.polygons:
            return LabelFolder(self.folder, self.store, self.predictor, self.polygons)
        form, root = self.store.settings.get("polygons", ""), self.folder.out / "labels"
        has_labels = form and (root.is_dir() or root.with_name(UNFINISHED).is_dir())
        if has_labels and not (form == "coco" and self.folder.is_theirs(root / "annotations.json")):
            return LabelFolder(self.folder, self.store, self.predictor, form)
        return None

    def _write_labels(self, labels: LabelFolder, entries: list[Entry], sources: list[Source]) -> None:
        if self.marks_file or (self.polygons and not sources):
            tally = labels.write(entries, lambda entry: entry.is_reviewed, remove_others=bool(self.polygons))
        else:
            given = {source.number for source in sources if self.polygons}
            tally = labels.write(entries, lambda entry: entry.source.number in given, remove_others=False)
        if self.polygons or tally.written or tally.unfinished:
            self.tally.labels = tally


def _was_turned(source: Source) -> bool:
    """Whether its rotation tag was corrected after it was predicted."""
    return source.orientation != 0 and source.places[0].orientation not in (0, source.orientation)


def _setting(name: str, value: Any) -> str:
    if name == "model":
        return f"another model (#{value[:8]})"
    if value is None:
        return f"no {name}"
    return " ".join(map(str, [name, *(value if isinstance(value, list) else [value])]))
