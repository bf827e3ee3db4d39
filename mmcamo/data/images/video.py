"""Read and write videos a frame at a time, through PyAV."""

import heapq
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
import numpy as np

from mmcamo.data.images.frames import as_shown, is_sideways
from mmcamo.support.errors import UserError

_TICK = Fraction(1, 90_000)  # MPEG's unit of time, in which the usual frame rates are whole
_SLACK = 0.5  # seconds by which a whole file may fall short of its stated length, or be undecodable
# Cameras write tags that are not UTF-8. Before its version 19, PyAV refuses them by default.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}


class Frame(NamedTuple):
    number: int  # bad frames have one too
    seconds: float  # from the start of the picture, by the file's own timestamps
    pixels: np.ndarray  # RGB, upright


class VideoReader:
    """With `every`, gives only the first frame of each span of that many seconds."""

    def __init__(self, path: Path, every: float | None = None) -> None:
        self.path, self.every = path, every
        remedy = "Replace the file or remove it."
        try:
            # A playlist in a video's clothes must not make FFmpeg fetch anything.
            self.container = av.open(str(path.absolute()), "r", options={"protocol_whitelist": "file"}, **_ANY_TAGS)
        except av.FFmpegError as error:
            raise UserError(f"cannot read {path} as a video: {error.strerror}", remedy) from None
        stream = self.container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            self.container.close()
            raise UserError(f"{path} holds no picture that FFmpeg can decode", remedy)
        self.stream = stream
        rate, aspect = stream.average_rate or stream.guessed_rate or 25, stream.sample_aspect_ratio or 1
        # PyAV's own type of ratio lacks some of Fraction's methods.
        self.rate = Fraction(rate.numerator, rate.denominator)
        self.pixel_aspect = self._stored_aspect = Fraction(aspect.numerator, aspect.denominator)
        if stream.codec_context.name == "mjpeg":  # it would otherwise fill in what a frame lacks
            stream.codec_context.options = {"err_detect": "explode"}
        self.good_frames = self.bad_frames = 0
        # These containers give the times of decoding. With B-frames, frames are shown in another order.
        self._has_no_showing_times = self.container.format.name in ("avi", "asf")
        self._unshown_times: list[int] = []
        self._start_time = None if self._has_no_showing_times else stream.start_time
        self._end = 0.0  # of the last packet of any stream: the sound may outlast the picture

    @property
    def expected_frames(self) -> int | None:
        seconds = (self.container.duration or 0) / av.time_base
        frames = round(seconds * self.rate)
        return (min(frames, math.ceil(seconds / self.every)) if self.every else frames) or None

    def __iter__(self) -> Iterator[Frame]:
        last_span = -math.inf
        for frame in self._decoded():
            number = self.good_frames + self.bad_frames
            seconds = self._seconds_of(frame, number)
            if frame.is_corrupt:
                self.bad_frames += 1
                continue
            self.good_frames += 1
            if self.every:
                span = math.floor(seconds / self.every + 1e-6)
                if span == last_span:
                    continue
                last_span = span
            if is_sideways(frame):
                self.pixel_aspect = 1 / self._stored_aspect
            yield Frame(number, seconds, as_shown(frame, self.stream.codec_context))

    def _seconds_of(self, frame: av.VideoFrame, number: int) -> float:
        time = heapq.heappop(self._unshown_times) if self._unshown_times else frame.pts
        if time is None or self.stream.time_base is None:
            return float(number / self.rate)
        return float((time - (self._start_time or 0)) * self.stream.time_base)

    def _decoded(self) -> Iterator[av.VideoFrame]:
        with suppress(av.FFmpegError):  # the file cannot be followed any further, which `shortfall` reports
            for packet in self.container.demux():
                time = packet.dts if packet.pts is None else packet.pts
                if time is not None:
                    self._end = max(self._end, float((time + (packet.duration or 0)) * packet.time_base))
                if packet.stream.index == self.stream.index and packet.size:
                    yield from self._decode(packet)
        yield from self._decode(None)  # the frames that the decoder still holds

    def _decode(self, packet: Any) -> list[av.VideoFrame]:
        time = packet.dts if packet is not None and self._has_no_showing_times else None
        if self._start_time is None:
            self._start_time = time
        try:
            frames = self.stream.codec_context.decode(packet)
        except av.FFmpegError:
            self.bad_frames += 1
            return []
        if time is not None:
            heapq.heappush(self._unshown_times, time)
        return frames

    def shortfall(self) -> UserError | None:
        """Once all is read: whether the file ends before it says that it does, or much of it is damaged."""
        if self.container.format.name == "avi":  # for a cut AVI, FFmpeg gives the length that is left
            stated, slack = float(self.stream.frames * (self.stream.time_base or 0)), float(1 / self.rate) / 2
        else:  # not by its frames: a trimmed clip holds more than it shows
            stated, slack = (self.container.duration or 0) / av.time_base, max(_SLACK, float(1 / self.rate))
        if self._end < stated - slack:
            problem = f"{self.path} breaks off after {self._end:.2f} of its {stated:.2f} seconds"
        elif self.bad_frames > max(1, _SLACK * self.rate):
            problem = f"{self.bad_frames} of the {self.good_frames + self.bad_frames} frames of {self.path} are damaged"
        else:
            return None
        return UserError(problem, "What could be read was predicted; replace the file for the rest.")

    def close(self) -> None:
        self.container.close()


class VideoWriter:
    """H.264 in MP4, which browsers play. Each frame keeps its own time."""

    def __init__(self, container: Any, source: VideoReader) -> None:
        self.container, self.source = container, source
        self.stream: Any = None
        self.last_tick = -1

    def add(self, pixels: np.ndarray, seconds: float) -> None:
        # The format needs even sides.
        pixels = cv2.copyMakeBorder(pixels, 0, pixels.shape[0] % 2, 0, pixels.shape[1] % 2, cv2.BORDER_REPLICATE)
        with _as_os_error():
            if self.stream is None:
                self._start(*pixels.shape[:2])
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            self.last_tick = max(round(seconds / _TICK), self.last_tick + 1)
            frame.pts, frame.time_base = self.last_tick, _TICK
            self._store(self.stream.encode(frame))

    def finish(self) -> None:
        with _as_os_error():
            if self.stream is not None:
                self._store(self.stream.encode())
            self.container.close()

    def _start(self, height: int, width: int) -> None:
        self.rate = min(self.source.rate, 1 / Fraction(self.source.every)) if self.source.every else self.source.rate
        options = {"preset": "veryfast", "crf": "20", "bf": "0"}
        self.stream = self.container.add_stream("h264", self.rate.limit_denominator(10_000), options)
        self.stream.width, self.stream.height, self.stream.pix_fmt = width, height, "yuv420p"
        self.stream.codec_context.time_base = _TICK
        self.stream.codec_context.sample_aspect_ratio = self.source.pixel_aspect

    def _store(self, packets: list[Any]) -> None:
        for packet in packets:
            packet.duration = round(1 / self.rate / _TICK)  # or players would cut the last frame short
            self.container.mux(packet)


@contextmanager
def writing_video(path: Path, source: VideoReader) -> Iterator[VideoWriter]:
    container = av.open(str(path.absolute()), "w", format="mp4", options={"movflags": "faststart"})
    try:
        writer = VideoWriter(container, source)
        yield writer
        writer.finish()
    finally:
        with suppress(av.FFmpegError):  # a failure is already on its way up
            container.close()


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        raise OSError(error.errno, error.strerror) from None
