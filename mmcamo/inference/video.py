"""Read and write videos a frame at a time."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from mmcamo.errors import UserError


class VideoReader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
        if not self.capture.isOpened():
            raise UserError(f"cannot read {path}: it is damaged or not a video", "Replace the file or remove it.")
        self.capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        self.rate = self.capture.get(cv2.CAP_PROP_FPS) or 25
        self.stated_frames = max(int(self.capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
        self.frames, self.seconds = 0, 0.0

    def __iter__(self) -> Iterator[tuple[int, float, np.ndarray]]:
        """Each frame's number, time and RGB pixels."""
        try:
            while (frame := self.capture.read()[1]) is not None:
                self.seconds = self.capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                yield self.frames, self.seconds, cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
                self.frames += 1
        finally:
            self.capture.release()

    def check_whole(self) -> None:
        # Some containers only estimate their frames, from their length in time.
        reached = max(self.frames, self.seconds * self.rate + 1)
        if not self.frames or reached < 0.9 * self.stated_frames - 1:
            problem = f"{self.path} breaks off after {self.frames} of its {self.stated_frames} frames"
            raise UserError(problem, "Those frames were predicted; replace the file for the rest.")


class VideoWriter:
    def __init__(self, path: Path, rate: float) -> None:
        self.path, self.rate = path, rate
        self.writer: cv2.VideoWriter | None = None

    def add(self, frame: np.ndarray) -> None:
        # The encoder would cut an odd row or column off.
        frame = cv2.copyMakeBorder(frame, 0, frame.shape[0] % 2, 0, frame.shape[1] % 2, cv2.BORDER_REPLICATE)
        if self.writer is None:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            codec = cv2.VideoWriter.fourcc(*"mp4v")
            self.writer = cv2.VideoWriter(
                str(self.path.absolute()), cv2.CAP_FFMPEG, codec, self.rate, frame.shape[1::-1]
            )
            if not self.writer.isOpened():
                raise UserError(f"cannot write {self.path}", "OpenCV needs its FFmpeg support for videos.")
        self.writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))

    def close(self) -> None:
        if self.writer is not None:
            self.writer.release()
