"""A stand-in for a model, whose right answers are known: whatever is red is an object."""

import csv
from fractions import Fraction
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
from helpers import save
from PIL import ExifTags, Image

from mmcamo.inference.predictor import Predictor
from mmcamo.tasks.base import Prediction


class RedFinder(Predictor):
    """The probability is the red less the green. Its name is its fingerprint, and `seen` counts its work."""

    seen = 0
    before_each = None

    def __init__(self, model="red", threshold=0.5, tile=None, min_area=None, value_range=None, looks=None, **unused):
        self.name, self.threshold, self.tile, self.min_area = str(model), threshold, tile, min_area
        self.value_range, self.looks, self.counting = value_range, looks or 1, 1
        task = SimpleNamespace(name="masks")
        self.spec = SimpleNamespace(classes=["object"], task=task, prepare=lambda photo: None)
        self.backend = SimpleNamespace(description="CPU")

    @property
    def fingerprint(self):
        return self.name

    def run(self, loaded):
        for tag, photo, _ in loaded:
            if RedFinder.before_each:
                RedFinder.before_each()
            RedFinder.seen += 1
            yield tag, partial(self._result, photo, self.look_once(photo, self.threshold))

    def look_once(self, photo, threshold):
        return Prediction(((photo[..., 0].astype(np.float32) - photo[..., 1]) / 255).clip(0, 1))


def scene(width=20, red=255, seed=0):
    """A 64×48 photo with a red block of `width` × 10 pixels."""
    pixels = np.random.default_rng(seed).integers(0, 100, (48, 64, 1), np.uint8).repeat(3, axis=2)
    pixels[16:26, 8 : 8 + width] = (red, 0, 0)
    return pixels


def rows(out, name="results.csv"):
    with (out / name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def column(out, *names):
    return [row[names[0]] if len(names) == 1 else tuple(row[name] for name in names) for row in rows(out)]


def contents(folder):
    """Of each file that a user sees."""
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def shot(path, pixels, taken=None):
    """Save a photo, with a time of capture."""
    tags = Image.Exif()
    if taken:
        tags[ExifTags.IFD.Exif] = {36867: f"{taken:%Y:%m:%d %H:%M:%S}"}
    return save(Path(path), pixels, exif=tags, quality=98, subsampling=0)


def write_rows(path, table, separator=","):
    """As a spreadsheet saves them."""
    columns = list(dict.fromkeys(name for row in table for name in row))
    with Path(path).open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, columns, delimiter=separator)
        writer.writeheader()
        writer.writerows(table)
    return Path(path)


def write_marks(out, said, path="marks.csv"):
    """`said` has the cells of each photo, by its output."""
    ids = {row["output"]: row["id"] for row in reversed(rows(out))}
    return write_rows(path, [{"id": ids[output], "mark": "", **cells} for output, cells in said.items()])


def clip(name, widths, times=None, codec="h264", sound=0, rotation=0, metadata=None):
    """By default at ten frames a second. `times` are in milliseconds, and `sound` is its length in seconds."""
    with av.open(name, "w") as container:
        container.metadata.update(metadata or {})
        stream = container.add_stream(codec, 10)
        stream.width, stream.height, stream.pix_fmt = 64, 48, "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if times:
            stream.codec_context.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        audio = container.add_stream("pcm_s16le", 8000, layout="mono") if sound else None
        for index, width in enumerate(widths):
            pixels = scene(0)
            pixels[16:32, :width] = (255, 0, 0)
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts, frame.time_base = times[index] if times else 100 * index, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if audio:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound), np.int16), layout="mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux(audio.encode(silence))
    return Path(name)
