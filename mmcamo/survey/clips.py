"""Predict on a clip."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from itertools import chain
from typing import Any

import numpy as np

from mmcamo.data.images.video import Frame, VideoReader, writing_video
from mmcamo.inference.predictor import Predictor
from mmcamo.inference.result import Result
from mmcamo.support.console import track
from mmcamo.support.errors import UserError
from mmcamo.survey.entries import clip_summary
from mmcamo.survey.exports import write_clip_results
from mmcamo.survey.folder import SurveyFolder
from mmcamo.survey.photos import beside_the_model, unchanged_file
from mmcamo.survey.store import Record, Source, Store

ClipOutcome = tuple[Record, UserError | None]  # the clip's own record, and why it broke off, if it did


def predict_clip(
    source: Source, predictor: Predictor, folder: SurveyFolder, store: Store, every: float | None, model: str
) -> ClipOutcome:
    """Stores its frames. Raises if no frame can be read."""
    best: Result | None = None
    with ExitStack() as stack:
        reader = stack.enter_context(closing(VideoReader(unchanged_file(source), every)))
        frames = stack.enter_context(closing(_predicted(reader, predictor)))
        first = next(frames, None)
        if first is None:
            raise UserError(f"no frame of {source.path} can be decoded", "Replace the file or remove it.")
        overlay, writer = folder.overlay(source.name, video=True), None
        if not folder.is_theirs(overlay):
            writer = stack.enter_context(writing_video(stack.enter_context(folder.outputs.writing(overlay)), reader))
        for frame, result, picture in track(chain([first], frames), source.file, reader.expected_frames):
            record = Record.of(result, model=model, frame=frame.number, seconds=round(frame.seconds, 3))
            store.add(source, frame.number, record)
            if writer:
                writer.add(picture, frame.seconds)
            if best is None or round(result.score, 4) > round(best.score, 4):  # as `clip_summary` chooses
                best = result
        summary, shortfall = clip_summary(source, store), reader.shortfall()
        summary.cells.update(bad_frames=reader.bad_frames, frame_rate=round(float(reader.rate), 3))

    assert best is not None
    folder.write_views(source.name, best, clip=True)
    if not folder.is_theirs(folder.frames(source.name)):
        with folder.outputs.writing(folder.frames(source.name)) as scratch:
            write_clip_results(scratch, source, store, predictor.spec.classes)
    return summary, shortfall


def _predicted(reader: VideoReader, predictor: Predictor) -> Any:
    def draw(predicted: tuple[Frame, Callable[[], Result]]) -> tuple[Frame, Result, np.ndarray]:
        frame, finish = predicted
        result = finish()
        return frame, result, result.draw()

    return beside_the_model(draw, predictor.run_clip((frame, frame.pixels) for frame in reader))
