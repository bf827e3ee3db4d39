"""Where each output of a survey lies, and writing its pictures."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from mmcamo.data.images.drawing import thumbnail
from mmcamo.data.images.photos import encode_picture
from mmcamo.data.listing import list_files
from mmcamo.support.errors import WriteError
from mmcamo.support.outputs import Outputs
from mmcamo.survey.review import pictures
from mmcamo.survey.store import STORE, Source

if TYPE_CHECKING:
    from mmcamo.inference.result import Result

FOLDERS = ("masks", "maps", "overlays", "videos", "review")
TABLES = ("results.csv", "events.csv", "objects.csv", "results.json", "megadetector.json", "review.html")
OLD_SOURCES = ".sources.json"  # in place of a store, release 0.1.0 listed its inputs here
_LONGEST_JPEG = 65_500  # pixels along a side; a panorama or a line scan may have more


class SurveyFolder:
    def __init__(self, out: Path) -> None:
        self.out = out
        self.outputs = Outputs(out, "survey")
        self.kept: list[Path] = []  # a person's files, where ours would have gone

    @property
    def is_new(self) -> bool:
        return not (self.out / STORE).exists() and not (self.out / OLD_SOURCES).exists()

    def mask(self, name: str) -> Path:
        return self.out / f"masks/{name}.png"

    def map(self, name: str) -> Path:
        return self.out / f"maps/{name}.png"

    def overlay(self, name: str, video: bool = False) -> Path:
        return self.out / f"overlays/{name}.{'mp4' if video else 'jpg'}"

    def frames(self, name: str) -> Path:
        return self.out / f"videos/{name}.json"

    def reduced_copy(self, name: str) -> Path:
        return self.out / f"review/photos/{name}.jpg"

    def own_copies(self, name: str, is_blank: bool) -> list[Path]:
        """The survey's copies of a photo with nothing drawn on them, the largest first."""
        largest = self.overlay(name) if is_blank else self.out / f"review/full/{name}.jpg"
        return [path for path in (largest, self.reduced_copy(name)) if path.is_file()]

    def results_of(self, source: Source, with_map: bool) -> list[str]:
        """Below the folder. As text, because making paths for a whole season takes seconds."""
        if source.video:
            return [f"overlays/{source.name}.mp4", f"videos/{source.name}.json"]
        names = [f"masks/{source.name}.png", f"overlays/{source.name}.jpg"]
        return [*names, f"maps/{source.name}.png"] if with_map else names

    def refuse_if_store_is_lost(self) -> None:
        if self.is_new and (self.out / "review.html").exists() and (self.out / "results.json").exists():
            problem = f"{self.out} looks like a survey, but its hidden file {STORE} is missing"
            raise WriteError(problem, "Copy the survey's folder whole, with its hidden files: `cp -r survey copy`.")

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
        if path.suffix == ".jpg" and max(pixels.shape[:2]) > _LONGEST_JPEG:
            pixels = thumbnail(pixels, _LONGEST_JPEG)
        if not self.is_theirs(path):
            self.outputs.write_bytes(path, encode_picture(pixels, path.suffix))

    def write_photo(self, name: str, result: "Result") -> None:
        self.write_picture(self.mask(name), result.mask.view(np.uint8) * np.uint8(255))
        if result.probabilities is not None:
            self.write_picture(self.map(name), cv2.convertScaleAbs(result.probabilities, alpha=255))
        self.write_picture(self.overlay(name), result.draw())
        self.write_views(name, result)

    def write_views(self, name: str, result: "Result", clip: bool = False) -> None:
        for relative, pixels in pictures(name, result, clip):
            self.write_picture(self.out / relative, pixels)


def yolo_name(name: str) -> str:
    """Ultralytics finds a photo's labels by the last `images` in its path, so no subfolder may be called that."""
    *folders, last = name.split("/")
    return "/".join([*(f"{each}_" if each.rstrip("_") == "images" else each for each in folders), last])
