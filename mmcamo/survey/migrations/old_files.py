"""Know a file again that an earlier release predicted, and that was not at hand when the survey was migrated."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from PIL import ImageOps

from mmcamo.data import rle
from mmcamo.data.images.drawing import caption, paint
from mmcamo.data.images.files import open_picture
from mmcamo.data.images.photos import encode_picture, read_image
from mmcamo.data.images.video import VideoReader
from mmcamo.inference.result import Found, Result
from mmcamo.support.colours import COLOURS
from mmcamo.support.errors import UserError
from mmcamo.survey.folder import SurveyFolder
from mmcamo.survey.identity import Identity
from mmcamo.survey.store import Record, Source, Store

_SKETCH = 12  # pixels a side
_NEAREST = 5  # old files that a renamed one is compared with
_FRAMES = 30  # of a clip that are compared


class OldFileFinder:
    """Call it on a file that the survey does not know by its bytes. Each source's `legacy` says how to tell it:

    - "pixels": release 0.2.0 kept a digest of the decoded photo, which tagging does not change.
    - "sketch": release 0.1.0 kept only the overlay. This is a tiny copy of it, for choosing which to compare.
    - "size": the file was never read. It is -1 if even that is unknown.
    """

    def __init__(self, store: Store, folder: SurveyFolder) -> None:
        self.store, self.folder = store, folder
        self.sources = [source for source in store.sources if source.legacy and source.state != "dropped"]
        self.similar: dict[str, list[Source]] = defaultdict(list)  # by name, and by time
        for source in self.sources:
            for key in filter(None, (source.base_name, source.capture.get("taken"))):
                self.similar[key].append(source)
        self.sketched = [source for source in self.sources if "sketch" in source.legacy]
        self.sketches = np.array([list(bytes.fromhex(each.legacy["sketch"])) for each in self.sketched], np.int16)

    def __call__(self, identity: Identity) -> Source | None:
        path = Path(identity.place.path)
        candidates = [*self.similar.get(path.name, ()), *self.similar.get(identity.capture.get("taken", ""), ())]
        if not candidates and not self.sketched:
            return None
        try:
            picture = first_picture(path, identity.video)
        except UserError:
            picture = None
        if picture is not None and self.sketched:
            distances = np.abs(self.sketches - sketch(picture)).mean(axis=1)
            candidates += [self.sketched[index] for index in np.argsort(distances)[:_NEAREST]]
        for source in candidates:
            if source.legacy and source.video == identity.video and self._is_its_file(source, identity, picture):
                return source
        return None

    def _is_its_file(self, source: Source, identity: Identity, picture: np.ndarray | None) -> bool:
        if "size" in source.legacy:
            size = int(source.legacy["size"])
            return picture is None if size < 0 else list(identity.place.stamp[:1]) == [size]
        if picture is None:
            return False
        if "pixels" in source.legacy:
            return hashlib.sha256(picture[::3].tobytes()).hexdigest()[:16] == source.legacy["pixels"]
        return gives_overlay(Path(identity.place.path), source, self.store, self.folder)


def first_picture(path: Path, video: bool) -> np.ndarray:
    """As release 0.1.0 read it: with no colour profile, and 16 bits scaled to 8."""
    if video:
        with closing(VideoReader(path)) as reader:
            for frame in reader:
                return frame.pixels
        raise UserError(f"no frame of {path} can be decoded")
    with open_picture(path) as image:
        if image.mode in ("RGB", "L"):
            return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
        if image.mode.startswith("I"):
            deep = np.asarray(ImageOps.exif_transpose(image)).clip(0, 65535).astype(np.uint16)
            return cv2.cvtColor(cv2.convertScaleAbs(deep, alpha=1 / 257), cv2.COLOR_GRAY2RGB)
    return read_image(path)


def sketch(picture: np.ndarray) -> np.ndarray:
    grey = cv2.cvtColor(np.ascontiguousarray(picture), cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, (_SKETCH, _SKETCH), interpolation=cv2.INTER_AREA).ravel()


def old_result(photo: np.ndarray, record: Record) -> Result:
    masks = map(rle.decode, record.masks)
    objects = [Found.from_mask(find.score, find.label, mask) for find, mask in zip(record.finds, masks, strict=True)]
    return Result(photo, objects)


def gives_overlay(path: Path, source: Source, store: Store, folder: SurveyFolder) -> bool:
    """The next card's photo has the same name and often the same scene. Only the right one gives 0.1.0's overlay."""
    has_maps = (folder.out / "maps").is_dir()
    with suppress(UserError):
        if source.video:
            return _gives_clip(path, source, store, folder, has_maps)
        photo, record, saved = (
            first_picture(path, False),
            store.record(source, 0),
            read_image(folder.overlay(source.name)),
        )
        if record and photo.shape == saved.shape:
            drawn = encode_picture(_drawn(photo, record, has_maps), ".jpg")
            again = cv2.cvtColor(cv2.imdecode(np.frombuffer(drawn, np.uint8), cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)
            # Not all of it, because another OpenCV draws other letters.
            return bool(np.mean(cv2.absdiff(again, saved).max(axis=2) > 0) < 0.02)
    return False


def _gives_clip(path: Path, source: Source, store: Store, folder: SurveyFolder, has_maps: bool) -> bool:
    """A video is not encoded alike twice, so blocks of each frame are compared by their mean colour."""
    records = dict(islice(store.frames(source, masks=True), _FRAMES))
    compared = 0
    with closing(VideoReader(path)) as clip, closing(VideoReader(folder.overlay(source.name, video=True))) as overlay:
        for (number, pixels), saved in zip(_frames_of(clip, list(records)), overlay, strict=False):
            cells = records[number].cells
            if pixels.shape[:2] != (cells["height"], cells["width"]):
                return False
            size = max(cells["width"] // 16, 1), max(cells["height"] // 16, 1)
            pair = (_drawn(pixels, records[number], has_maps), saved.pixels)
            ours, theirs = (cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in pair)
            if cv2.absdiff(ours, theirs).max() > 16:
                return False
            compared += 1
    return compared == len(records)


def _frames_of(clip: VideoReader, numbers: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
    for frame in clip:
        if frame.number in numbers:
            yield frame.number, frame.pixels
        if frame.number >= numbers[-1]:
            break


def _drawn(photo: np.ndarray, record: Record, has_maps: bool) -> np.ndarray:
    """As release 0.1.0 drew it."""
    canvas, objects = np.array(photo, order="C"), old_result(photo, record).objects
    colours = COLOURS[:1] if has_maps else COLOURS
    for index, each in enumerate(objects):
        paint(canvas, each.patch, colours[index % len(colours)], at=each.box[:2])
    for index, each in enumerate(objects[:30]):
        text = f"{each.score:.2f}" if each.label == "object" else f"{each.label} {each.score:.2f}"
        caption(canvas, text, each.box[:2], colours[index % len(colours)])
    return canvas
