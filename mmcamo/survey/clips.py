"""Predict on a video."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from mmcamo.data.images.video import Frame, VideoReader, writing_video
from mmcamo.inference.predictor import Predictor
from mmcamo.inference.result import Result
from mmcamo.support.console import track
from mmcamo.support.errors import UserError
from mmcamo.survey import capture
from mmcamo.survey.folder import SurveyFolder
from mmcamo.survey.photos import beside_the_model
from mmcamo.survey.records import Record, write_coco
from mmcamo.survey.store import SUMMARY, Source, Store


def predict_clip(
    source: Source, predictor: Predictor, folder: SurveyFolder, store: Store, every: float | None, model: str
) -> tuple[dict[str, Any], UserError | None]:
    """Returns the clip's own row, and whether it broke off. Raises if no frame of it can be read."""
    best: Result | None = None
    with ExitStack() as stack:
        reader = stack.enter_context(closing(VideoReader(Path(source.path), every)))
        frames = stack.enter_context(closing(_predicted(reader, predictor)))
        first = next(frames, None)
        if first is None:
            raise UserError(f"no frame of {source.path} can be decoded", "Replace the file or remove it.")
        overlay, writer = folder.overlay(source.name, video=True), None
        if not folder.is_theirs(overlay):
            writer = stack.enter_context(writing_video(stack.enter_context(folder.outputs.writing(overlay)), reader))
        columns = {"file": source.file, "output": source.name, "model": model}
        for frame, result, picture in track(chain([first], frames), source.file, reader.expected_frames):
            time = {"frame": frame.number, "seconds": round(frame.seconds, 3)}
            store.add(source, frame.number, Record.of(result, predictor.spec.classes, **columns, **time))
            if writer:
                writer.add(picture, frame.seconds)
            if best is None or result.score > best.score:
                best = result
        shortfall = reader.shortfall()
        row = {**summary(source, store), **capture.of_clip(reader.container.metadata), "bad_frames": reader.bad_frames}

    assert best is not None
    folder.write_views(source.name, best)
    folder.write_picture(folder.view("frames", source.name), best.draw())
    if not folder.is_theirs(folder.frames(source.name)):
        with folder.outputs.writing(folder.frames(source.name)) as scratch:
            write_coco(
                scratch,
                predictor.spec.classes,
                lambda: ((record.image(), record.annotations) for _, record in store.records(source)),
            )
    if shortfall:
        row["error"] = shortfall.problem
    store.add(source, SUMMARY, Record(row, []))
    return row, shortfall


def summary(source: Source, store: Store) -> dict[str, Any]:
    """The row of its best frame, with the most objects that any frame has."""
    best: dict[str, Any] = {}
    frames = found = most = 0
    classes = ""
    for _, (row, _) in store.records(source):
        frames += 1
        found += row["objects"] > 0
        if row["objects"] > most:
            most, classes = row["objects"], row["classes"]
        if not best or row["score"] > best["score"]:
            best = row
    best.pop("frame", None)
    best["best_seconds"] = best.pop("seconds", "")
    return {**best, "objects": most, "classes": classes, "frames": frames, "frames_found": found}


def _predicted(reader: VideoReader, predictor: Predictor) -> Any:
    def load(frame: Frame) -> tuple[Any, ...]:
        return frame, *predictor.load(frame.pixels)

    def draw(predicted: tuple[Frame, Callable[[], Result]]) -> tuple[Frame, Result, np.ndarray]:
        frame, finish = predicted
        result = finish()
        return frame, result, result.draw()

    with closing(beside_the_model(load, reader)) as loaded:
        yield from beside_the_model(draw, predictor.run(loaded))
