"""A trained model, ready for photos."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, overload

import numpy as np
from PIL import Image
from torch import Tensor

from mmcamo.data.images import from_memory, read_image
from mmcamo.errors import UserError
from mmcamo.inference.preprocessing import Prepared, batched, prepare
from mmcamo.inference.result import Found, Result
from mmcamo.inference.tiles import tiled
from mmcamo.nn.instances import instances
from mmcamo.nn.layers import resize
from mmcamo.nn.precision import choose_device, choose_precision

Source = str | os.PathLike[str] | np.ndarray | Image.Image
T = TypeVar("T")


class Predictor:
    """Call it on a path, a PIL image or an RGB array, or on a list of them.

    `threshold` cuts DPS-Net's probabilities and DCNet's scores. `precision` "auto" is the fastest type that the
    device runs natively. With `tile`, DPS-Net sees a photo in overlapping squares of that many pixels.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        device: str | None = None,
        precision: str = "auto",
        threshold: float = 0.5,
        tile: int | None = None,
        batch_size: int | None = None,
        compile: bool = False,
    ) -> None:
        if not 0 <= threshold <= 1:
            raise UserError(f"the threshold must be from 0 to 1, not {threshold}")
        self.backend = _backend(Path(model), device, precision, compile)
        self.facts, self.threshold, self.tile = self.backend.facts, threshold, tile
        if tile is not None and (tile < 32 or self.facts.task != "masks"):
            raise UserError("tiles are for DPS-Net, and at least 32 pixels wide", "Leave --tile out.")
        # A CPU gains from a batch only while the maps still fit its caches.
        pixels = 2**22 if self.backend.device.type == "cuda" else 2**19
        self.batch_size = batch_size or min(max(pixels // self.facts.size**2, 1), 16)

    @overload
    def __call__(self, photos: Source) -> Result: ...
    @overload
    def __call__(self, photos: list[Any] | tuple[Any, ...]) -> list[Result]: ...
    def __call__(self, photos: Any) -> Result | list[Result]:
        if not isinstance(photos, list | tuple):
            return self([photos])[0]
        results = [finish() for _, finish in self.run((None, *self.load(photo)) for photo in photos)]
        for result, photo in zip(results, photos, strict=True):
            result.source = Path(photo) if isinstance(photo, str | os.PathLike) else None
        return results

    def load(self, source: Source) -> tuple[np.ndarray, Prepared]:
        """The work before the model, which other threads may do."""
        photo = read_image(Path(source)) if isinstance(source, str | os.PathLike) else from_memory(source)
        return photo, prepare(photo, self.facts)

    def run(self, loaded: Iterable[tuple[T, np.ndarray, Prepared]]) -> Iterator[tuple[T, Callable[[], Result]]]:
        """For each tagged photo, in order: the work after the model, which other threads may do."""
        if self.tile:
            for tag, photo, _ in loaded:
                yield tag, partial(self._from_probabilities, photo, tiled(photo, self.tile, self._tile_maps))
            return
        finish = self._masks if self.facts.task == "masks" else self._instances
        for (tag, photo, prepared), outputs in self._outputs((each, each[2]) for each in loaded):
            yield tag, partial(finish, photo, prepared, *outputs)

    def _outputs(self, photos: Iterable[tuple[T, Prepared]]) -> Iterator[tuple[T, list[Tensor]]]:
        """Neighbours of one padded size go in one batch: extra padding would change DCNet's result."""

        def flush() -> Iterator[tuple[T, list[Tensor]]]:
            outputs = [each.cpu() for each in self.backend(*batched([prepared for _, prepared in batch]))]
            while batch:
                yield batch.pop(0)[0], [each[-len(batch) - 1] for each in outputs]

        batch: list[tuple[T, Prepared]] = []
        for tag, prepared in photos:
            if batch and batch[0][1].inputs[0].shape != prepared.inputs[0].shape:
                yield from flush()
            batch.append((tag, prepared))
            if len(batch) == self.batch_size:
                yield from flush()
        if batch:
            yield from flush()

    def _tile_maps(self, tiles: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        for shape, (logits,) in self._outputs((tile.shape[:2], prepare(tile, self.facts)) for tile in tiles):
            yield _probabilities(logits, shape)

    def _masks(self, photo: np.ndarray, prepared: Prepared, logits: Tensor) -> Result:
        return self._from_probabilities(photo, _probabilities(logits, photo.shape[:2]))

    def _from_probabilities(self, photo: np.ndarray, probabilities: np.ndarray) -> Result:
        return Result.from_probabilities(photo, probabilities, self.threshold, self.facts.classes[0])

    def _instances(self, photo: np.ndarray, prepared: Prepared, classes: Tensor, masks: Tensor) -> Result:
        found = instances(classes, masks, prepared.inputs[0].shape[:2], prepared.shape, photo.shape[:2], self.threshold)
        objects = [Found.from_mask(score, self.facts.classes[label], mask.numpy()) for score, label, mask in found]
        return Result(photo, sorted(objects, key=lambda each: -each.score))


def _probabilities(logits: Tensor, shape: tuple[int, ...]) -> np.ndarray:
    return resize(logits[None], shape)[0, 0].sigmoid_().numpy()


def _backend(path: Path, device_name: str | None, precision: str, compile: bool) -> Any:
    device = choose_device(device_name)
    dtype = choose_precision(precision, device)
    # Imported here, so that each kind of file needs only its own libraries.
    if path.suffix.lower() == ".onnx":
        from mmcamo.inference.onnx_file import OnnxBackend

        if precision != "auto" and dtype != OnnxBackend.dtype:
            raise UserError("an ONNX file runs in float32", "Leave --precision out.")
        return OnnxBackend(path, device)
    from mmcamo.inference.networks import TorchBackend

    return TorchBackend(path, device, dtype, compile)
