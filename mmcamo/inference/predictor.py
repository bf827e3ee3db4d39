"""A trained model, ready for photos."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, overload

import cv2
import numpy as np
from PIL import Image

from mmcamo.data.images.photos import from_memory, read_image
from mmcamo.data.options import ValueRange, as_range
from mmcamo.inference import counting
from mmcamo.inference.backends import Backend, open_backend
from mmcamo.inference.lanes import in_lanes_of
from mmcamo.inference.looks import neighbours
from mmcamo.inference.looks.following import Follower, followed
from mmcamo.inference.looks.frames import WHOLE, Frame, Shape, first_frames, is_panorama
from mmcamo.inference.looks.merging import Look, expecting, merged, mirrored
from mmcamo.inference.looks.motion import what_moved
from mmcamo.inference.looks.planning import look_at
from mmcamo.inference.looks.tiles import tiled
from mmcamo.inference.result import Found, Result
from mmcamo.model.names import ModelName
from mmcamo.model.parts import import_parts
from mmcamo.model.spec import ModelSpec
from mmcamo.support.console import say
from mmcamo.support.errors import UserError
from mmcamo.tasks.base import Outputs, Prediction
from mmcamo.tasks.preprocessing import Prepared, batched

Source = str | os.PathLike[str] | np.ndarray | Image.Image
T = TypeVar("T")
Finish = Callable[[], Result]  # the work after the model, which other threads may do


class Loaded(NamedTuple):
    """What is worked out about a photo before the model sees it."""

    prepared: Prepared  # the whole photo, as the network takes it
    moved: Frame | None = None  # where it differs from the others of its burst
    in_burst: bool = False


class Predictor:
    """Call it on a path, a PIL image or an RGB array, or on a list of them.

    Args:
        model: A model file, a checkpoint, an exported file, or the name of a built-in model.
        device: "cpu", "cuda" or "cuda:N". By default, the best one present.
        precision: "float32", "bfloat16", "float16" or "int8". "auto" is the fastest that is known to be safe here.
        threshold: The least probability of a pixel (DPS-Net), or the least score of an instance (DCNet).
        tile: DPS-Net sees a photo in overlapping squares of this many pixels.
        batch_size: How many photos go through the network together. By default, what suits the device.
        compile: Run the network through `torch.compile`.
        min_area: Objects of fewer pixels are dropped. By default DPS-Net drops specks.
        value_range: Black and white of deep photos. By default, the range that the model was trained with.
        imports: Modules or Python files that register the user's own parts.
        runtime: "auto" compiles a model of masks with OpenVINO on a CPU, once. "pytorch" never does.
        looks: The most looks at one photo. 1 is the whole photo alone, which is the default but for built-in models.
    """

    def __init__(
        self,
        model: ModelName,
        device: str | None = None,
        precision: str = "auto",
        threshold: float = 0.5,
        tile: int | None = None,
        batch_size: int | None = None,
        compile: bool = False,
        min_area: int | None = None,
        value_range: ValueRange | None = None,
        imports: Iterable[str] = (),
        runtime: str = "auto",
        looks: int | None = None,
    ) -> None:
        if not 0 <= threshold <= 1:
            raise UserError(f"the threshold must be from 0 to 1, not {threshold}")
        if looks is not None and (not isinstance(looks, int) or looks < 1):
            raise UserError(f"the number of looks must be a whole number from 1, not {looks}")
        if tile is not None and tile < 32:
            raise UserError(f"a tile must be at least 32 pixels wide, not {tile}")
        if tile is not None and looks not in (None, 1):
            raise UserError("--tile and --looks are two ways to look closer", "Give one of them.")
        import_parts(imports)
        # Imported code may replace our parts, and no cache would follow it.
        self.backend = open_backend(model, device, precision, "pytorch" if imports else runtime, compile)
        self.spec = self.backend.spec
        if tile is not None:
            self.spec.task.require_probabilities("--tile")
        self.looks = 1 if tile else looks or self.spec.looks
        self.counting = self.spec.counting if self.looks == 1 else counting.NEWEST_RULES
        self.mention_panoramas = looks is None and tile is None and self.looks == 1
        self.threshold, self.tile, self.min_area = threshold, tile, min_area
        self.value_range = as_range(value_range) if value_range else self.spec.value_range
        # A CPU gains from a batch only while the maps still fit its caches.
        pixels = 2**22 if self.backend.device.startswith("cuda") else 2**19
        self.batch_size = batch_size or min(max(pixels // self.spec.preprocess.size**2, 1), 16)

    @property
    def fingerprint(self) -> str:
        """Differs between two models, and between two ways of preparing a photo for one."""
        return fingerprint_of(self.backend.fingerprint, self.spec, self.value_range)

    @overload
    def __call__(self, photos: Source) -> Result: ...
    @overload
    def __call__(self, photos: list[Any] | tuple[Any, ...]) -> list[Result]: ...
    def __call__(self, photos: Any) -> Result | list[Result]:
        if not isinstance(photos, list | tuple):
            return self([photos])[0]
        results = []
        for source, finish in self.run((source, *self.load(source)) for source in photos):
            results.append(finish())
            if isinstance(source, str | os.PathLike):
                results[-1].source = Path(source)
        return results

    def load(self, source: Source) -> tuple[np.ndarray, Loaded]:
        """The work before the model, which other threads may do."""
        burst = None
        if isinstance(source, str | os.PathLike):
            photo = read_image(Path(source), value_range=self.value_range)
            burst = neighbours.in_burst(Path(source), self.value_range) if self.looks > 1 else None
        else:
            photo = from_memory(source, self.value_range)
        moved = what_moved(burst.own, burst.others) if burst else None
        return photo, Loaded(self.spec.prepare(photo), moved, burst is not None)

    def run(self, loaded: Iterable[tuple[T, np.ndarray, Loaded]]) -> Iterator[tuple[T, Finish]]:
        """Each tagged photo, in order."""
        if self.tile:
            for tag, photo, _ in loaded:
                yield tag, partial(self._result, photo, Prediction(tiled(photo, self.tile, self._tile_maps)))
        elif self.looks > 1:
            yield from in_lanes_of(self.backend, self._look_closely, loaded)
        else:
            batches = self._batches((tag, photo, each.prepared) for tag, photo, each in loaded)
            for finishes in in_lanes_of(self.backend, self._look_at_batch, batches):
                yield from finishes
                finishes.clear()  # so that these photos can go while the next ones load

    def run_clip(self, frames: Iterable[tuple[T, np.ndarray]]) -> Iterator[tuple[T, Finish]]:
        """Each tagged frame, in order."""
        if self.looks == 1:
            yield from self.run((tag, *self.load(pixels)) for tag, pixels in frames)
            return
        last_seen: list[Frame] = []
        follower = None
        for (tag, photo), nearby in neighbours.in_clip(frames, lambda frame: frame[1]):
            if follower and follower.step(nearby.own):
                yield tag, partial(followed, follower.seen, follower.flow, photo)
                continue
            moved = what_moved(nearby.own, nearby.others)
            take = partial(self._look, self.backend, photo, self.spec.prepare(photo))
            looks, last_seen = look_at(photo.shape[:2], take, self.looks, moved, last_seen)
            if follower:
                looks = expecting(looks, [Frame.of_box(each.box, photo.shape) for each in follower.seen.objects])
            follower = Follower(self._finish_looks(photo, looks), nearby.own)
            yield tag, partial(replace, follower.seen)

    def look_once(self, photo: np.ndarray, threshold: float) -> Prediction:
        """What one look at these RGB bytes shows, before any rule for counting."""
        look = self._look(self.backend, photo, self.spec.prepare(photo), WHOLE, first=True)
        return look.predict(photo.shape[:2], threshold)

    def _look_at_batch(self, lane: Backend, batch: list[tuple[T, np.ndarray, Prepared]]) -> list[tuple[T, Finish]]:
        finishes: list[tuple[T, Finish]] = []
        for (tag, photo, prepared), outputs in zip(batch, _forward(lane, batch), strict=True):
            self._mention_panorama(photo)
            finishes.append((tag, partial(self._finish, photo, prepared, outputs)))
        batch.clear()
        return finishes

    def _look_closely(self, lane: Backend, loaded: tuple[T, np.ndarray, Loaded]) -> tuple[T, Finish]:
        """One look at a time: in a batch, rounding would depend on the other photos, and so might the next look."""
        tag, photo, each = loaded
        take = partial(self._look, lane, photo, each.prepared)
        looks, _ = look_at(photo.shape[:2], take, self.looks, each.moved, in_burst=each.in_burst)
        return tag, partial(self._finish_looks, photo, looks)

    def _look(self, lane: Backend, photo: np.ndarray, whole: Prepared, frame: Frame, first: bool) -> Look:
        """A closer look is at the mirror image, whose errors differ more from the first look's."""
        part = photo[frame.window(photo.shape)]
        if not first:
            prepared = self.spec.prepare(cv2.flip(part, 1))
        else:
            prepared = whole if part.shape == photo.shape else self.spec.prepare(part)
        (outputs,) = _forward(lane, [(None, part, prepared)])

        def predict(shape: Shape, threshold: float) -> Prediction:
            seen = self.spec.task.postprocess(outputs, prepared, shape, self.spec.preprocess, threshold)
            return seen if first else mirrored(seen)

        return Look(frame, predict, self.spec.preprocess.size, first)

    def _finish_looks(self, photo: np.ndarray, looks: list[Look]) -> Result:
        height, width = photo.shape[:2]
        predict = looks[0].predict if len(looks) == 1 else partial(merged, looks)
        result = self._result(photo, predict((height, width), self.threshold), seen_closely=not looks[-1].first)
        result.looks = len(looks)
        return result

    def _mention_panorama(self, photo: np.ndarray) -> None:
        if self.mention_panoramas and is_panorama(photo.shape):
            self.mention_panoramas = False
            enough = len(first_frames(photo.shape, 100))
            say(
                f"one look misses small objects in a panorama; see it in parts with --looks {enough} or --tile",
                "Note",
            )

    def _batches(
        self, loaded: Iterable[tuple[T, np.ndarray, Prepared]]
    ) -> Iterator[list[tuple[T, np.ndarray, Prepared]]]:
        """Neighbours of one padded size go together: extra padding would change DCNet's result."""
        batch: list[tuple[T, np.ndarray, Prepared]] = []
        for tag, photo, prepared in loaded:
            if batch and batch[0][2].padded_shape != prepared.padded_shape:
                yield batch
                batch = []
            batch.append((tag, photo, prepared))
            if len(batch) == self.batch_size:
                yield batch
                batch = []
        if batch:
            yield batch

    def _postprocess(self, photo: np.ndarray, prepared: Prepared, outputs: Outputs) -> Prediction:
        height, width = photo.shape[:2]
        return self.spec.task.postprocess(outputs, prepared, (height, width), self.spec.preprocess, self.threshold)

    def _finish(self, photo: np.ndarray, prepared: Prepared, outputs: Outputs) -> Result:
        return self._result(photo, self._postprocess(photo, prepared, outputs))

    def _tile_maps(self, tiles: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        for batch in self._batches((None, tile, self.spec.prepare(tile)) for tile in tiles):
            for (_, tile, prepared), outputs in zip(batch, _forward(self.backend, batch), strict=True):
                probabilities = self._postprocess(tile, prepared, outputs).probabilities
                assert probabilities is not None
                yield probabilities

    def _result(self, photo: np.ndarray, prediction: Prediction, seen_closely: bool = False) -> Result:
        classes = self.spec.classes
        if prediction.probabilities is not None:
            return Result.from_probabilities(
                photo,
                prediction.probabilities,
                self.threshold,
                classes[0],
                self.min_area,
                self.tile,
                self.counting,
                seen_closely,
            )
        objects = [Found.from_mask(score, classes[label], mask) for score, label, mask in prediction.instances]
        return Result.from_instances(photo, objects, min_area=self.min_area, runner_up=prediction.best_confidence)


def _forward(backend: Backend, batch: list[tuple[T, np.ndarray, Prepared]]) -> list[Outputs]:
    """Each photo's own outputs."""
    outputs = backend(*batched([prepared for _, _, prepared in batch]))
    return [[output[index] for output in outputs] for index in range(len(batch))]


def fingerprint_of(weights: str, spec: ModelSpec, value_range: ValueRange | None) -> str:
    parts = (weights, spec.preprocess, spec.classes, value_range)
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
