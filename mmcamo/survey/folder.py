"""Where each output of a survey lies, and writing its pictures."""

import os
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from mmcamo.data.images.drawing import thumbnail
from mmcamo.data.images.photos import encode_picture
from mmcamo.data.listing import list_files
from mmcamo.inference.result import Result
from mmcamo.support.errors import WriteError
from mmcamo.support.outputs import OLD_SOURCES, Outputs
from mmcamo.survey.store import STORE, Source

FOLDERS = ("masks", "maps", "overlays", "videos", "review")
TABLES = ("results.csv", "results.json", "review.html")
_LARGE_VIEW, _THUMBNAIL = 1280, 320  # pixels along the longer side


class SurveyFolder:
    def __init__(self, out: Path, with_maps: bool) -> None:
        self.out, self.with_maps = out, with_maps
        # No file of release 0.1.0 is replaced unasked: migration.py sees to them.
        self.outputs = Outputs(out, "survey", from_release=lambda path: False)
        self.table, self.coco, self.page = (out / name for name in TABLES)
        self.kept: list[Path] = []  # a person's files, where ours would have gone

    @property
    def is_new(self) -> bool:
        return not (self.out / STORE).exists() and not (self.out / OLD_SOURCES).exists()

    def mask(self, name: str) -> Path:
        return self.out / "masks" / f"{name}.png"

    def map(self, name: str) -> Path:
        return self.out / "maps" / f"{name}.png"

    def overlay(self, name: str, video: bool = False) -> Path:
        return self.out / "overlays" / (f"{name}.mp4" if video else f"{name}.jpg")

    def frames(self, name: str) -> Path:
        return self.out / "videos" / f"{name}.json"

    def view(self, kind: str, name: str) -> Path:
        """A picture for the review page: of "thumbnails", "photos", or "frames", the outlined best frame of a clip."""
        return self.out / "review" / kind / f"{name}.jpg"

    def results_of(self, source: Source) -> list[Path]:
        if source.video:
            return [self.overlay(source.name, video=True), self.frames(source.name)]
        maps = [self.map(source.name)] if self.with_maps else []
        return [self.mask(source.name), self.overlay(source.name), *maps]

    def refuse_strangers(self, folders: Iterable[str]) -> None:
        """Predictions must not settle among a dataset's masks, even under other names."""
        for folder in filter(Path.is_dir, (self.out / name for name in folders)):
            for path in list_files(folder, skip_outputs=False):
                if not any(entry.kind == self.outputs.kind for entry in self.outputs.records.written(path)):
                    problem = f"{folder} holds files that `mmcamo predict` did not write, such as {path.name}"
                    raise WriteError(problem, "Choose another folder for --out.")

    def is_theirs(self, path: Path) -> bool:
        """Whether a person's file lies there. It is then noted as kept."""
        theirs = os.path.lexists(path) and self.outputs.objection(path) is not None
        if theirs:
            self.kept.append(path)
        return theirs

    def write_picture(self, path: Path, pixels: np.ndarray) -> None:
        if not self.is_theirs(path):
            self.outputs.write_bytes(path, encode_picture(pixels, path.suffix))

    def write_photo(self, name: str, result: Result) -> None:
        self.write_picture(self.mask(name), result.mask.view(np.uint8) * np.uint8(255))
        if result.probabilities is not None:
            self.write_picture(self.map(name), cv2.convertScaleAbs(result.probabilities, alpha=255))
        self.write_picture(self.overlay(name), result.draw())
        self.write_views(name, result)

    def write_views(self, name: str, result: Result) -> None:
        """The page has its own copy of each photo, because cards are wiped."""
        large = reduced(result.photo, _LARGE_VIEW)
        self.write_picture(self.view("photos", name), large)
        self.write_picture(self.view("thumbnails", name), result.outlined(reduced(large, _THUMBNAIL)))

    def write_thumbnail(self, name: str, overlay: np.ndarray) -> None:
        self.write_picture(self.view("thumbnails", name), reduced(overlay, _THUMBNAIL))


def reduced(pixels: np.ndarray, size: int) -> np.ndarray:
    return thumbnail(pixels, size) if max(pixels.shape[:2]) > size else pixels


def page_name(source: Source, page: int) -> str:
    """Of the outputs of one page of a TIFF or GIF."""
    return f"{source.name}.page-{page}" if page else source.name
