"""Predict on many files and write the results: what `mmcamo predict` does.

Threads decode ahead of the model and write behind it, a few photos at a time.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

import cv2
import numpy as np

from mmcamo.console import track
from mmcamo.data.images import read_header, write_picture
from mmcamo.errors import UserError
from mmcamo.files import make_output_folder
from mmcamo.inference.inputs import Input, plan_outputs
from mmcamo.inference.predictor import Predictor
from mmcamo.inference.records import CsvWriter, Record, coco_file, csv_file
from mmcamo.inference.result import Result
from mmcamo.inference.video import VideoReader, VideoWriter
from mmcamo.parallel import cores, in_threads
from mmcamo.stack.openmp import use_one_core_in_this_thread
from mmcamo.stack.runtime import release_freed_memory

T = TypeVar("T")
_LARGE = 16_000_000  # pixels, from which a photo is handled alone


@dataclass
class Tally:
    photos: int = 0
    frames: int = 0
    with_objects: int = 0
    failures: list[tuple[Input, UserError]] = field(default_factory=list)
    passed_over: list[Path] = field(default_factory=list)


class Survey:
    def __init__(self, predictor: Predictor, out: Path) -> None:
        self.predictor, self.out, self.classes = predictor, out, predictor.facts.classes
        self.tally = Tally()

    def run(self, given: Sequence[Path]) -> Tally:
        inputs, self.tally.passed_over = plan_outputs(given, self.out)
        photos, videos = ([each for each in inputs if each.is_video == wanted] for wanted in (False, True))
        wanted = {
            "overlays": True,
            "masks": photos,
            "maps": photos and self.predictor.facts.task == "masks",
            "videos": videos,
        }
        for name in filter(wanted.get, wanted):
            make_output_folder(self.out / name)
        with csv_file(self.out / "results.csv") as rows, coco_file(self.out / "results.json", self.classes) as coco:
            for record in track(self._photos(photos), "Predicting", len(photos)):
                coco.add(record)
                rows.add(record.row)
                self.tally.photos += 1
                self.tally.with_objects += bool(record.annotations)
            for video in videos:
                try:
                    self._video(video, rows)
                except UserError as error:
                    self.tally.failures.append((video, error))
            for failed, reason in self.tally.failures:
                rows.add({"file": failed.file_name, "error": reason.problem})
        return self.tally

    def _photos(self, photos: list[Input]) -> Iterator[Record]:
        for large, group in groupby(photos, _is_large):
            if large:
                for photo in group:
                    yield from self._alone(photo)
            else:
                loaded = filter(None, _beside_the_model(self._load, group))
                yield from _beside_the_model(self._write, self.predictor.run(loaded))
        self.tally.failures.sort(key=lambda failure: failure[0].file_name)

    def _alone(self, photo: Input) -> Iterator[Record]:
        for predicted in self.predictor.run(filter(None, [self._load(photo)])):
            release_freed_memory()
            yield self._write(predicted)

    def _load(self, photo: Input) -> Any:
        try:
            return photo, *self.predictor.load(photo.path)
        except UserError as error:
            self.tally.failures.append((photo, error))
            return None

    def _write(self, predicted: tuple[Input, Callable[[], Result]]) -> Record:
        photo, finish = predicted
        result = finish()
        write_picture(self.out / "masks" / f"{photo.name}.png", result.mask.view(np.uint8) * np.uint8(255))
        if result.probabilities is not None:
            write_picture(self.out / "maps" / f"{photo.name}.png", cv2.convertScaleAbs(result.probabilities, alpha=255))
        write_picture(self.out / "overlays" / f"{photo.name}.jpg", result.draw())
        return Record.of(result, self.classes, file=photo.file_name, output=photo.name)

    def _video(self, video: Input, rows: CsvWriter) -> None:
        def draw(predicted: tuple[tuple[int, float], Callable[[], Result]]) -> tuple[Record, np.ndarray]:
            (frame, seconds), result = predicted[0], predicted[1]()
            columns = {"file": video.file_name, "frame": frame, "seconds": round(seconds, 3), "output": video.name}
            return Record.of(result, self.classes, **columns), result.draw()

        reader = VideoReader(video.path)
        loaded = _beside_the_model(lambda each: (each[:2], *self.predictor.load(each[2])), reader)
        drawn = _beside_the_model(draw, self.predictor.run(loaded))
        with (
            closing(VideoWriter(self.out / "overlays" / f"{video.name}.mp4", reader.rate)) as writer,
            coco_file(self.out / "videos" / f"{video.name}.json", self.classes) as coco,
        ):
            for record, picture in track(drawn, video.file_name, reader.stated_frames or None):
                writer.add(picture)
                coco.add(record)
                rows.add(record.row)
                self.tally.frames += 1
                self.tally.with_objects += bool(record.annotations)
        reader.check_whole()


def _beside_the_model(work: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
    jobs = min(cores(), 8)
    return in_threads(work, items, jobs, ahead=jobs, start=use_one_core_in_this_thread)


def _is_large(photo: Input) -> bool:
    with suppress(UserError):  # reported when the photo is loaded
        return math.prod(read_header(photo.path).shape) > _LARGE
    return False
