"""New scenes from one photo: its ground without the animal, and copies of the animal on that ground.

Patches of ground are pasted just as animals are, so that a seam never means "animal".
"""

from dataclasses import dataclass

import cv2
import numpy as np

from mmcamo.views.windows import IGNORE, objects_in

_SIDE = 640  # scenes are made from a copy of the photo that is at most this large
_FRAGMENT = 0.1  # a part of a mask under this share of the largest part belongs to the same animal
_LEAST_VISIBLE = 0.35  # of an animal, when others stand in front of it


@dataclass
class Scene:
    """`labels` is 0 on the background and 255 where unknown. Pasted animals are numbered from 1."""

    photo: np.ndarray
    labels: np.ndarray

    def reduced(self) -> "Scene":
        scale = min(_SIDE / max(self.labels.shape), 1)
        size = [max(round(side * scale), 1) for side in self.labels.shape[::-1]]
        photo = cv2.resize(self.photo, size, interpolation=cv2.INTER_AREA)
        return Scene(photo, cv2.resize(self.labels, size, interpolation=cv2.INTER_NEAREST_EXACT))


def can_paste(labels: np.ndarray) -> bool:
    """Whether there is an animal to copy, and enough ground to cover it with."""
    return min(labels.shape) >= 32 and objects_in(labels).mean() > 0.002 and (labels == 0).mean() > 0.4


def one_animal(mask: np.ndarray) -> np.ndarray:
    """1 on the largest part and its fragments. Beside other large parts: 1 on the largest, and 255 on the rest."""
    count, parts, statistics, _ = cv2.connectedComponentsWithStats(mask)
    areas = statistics[1:, cv2.CC_STAT_AREA]
    if count < 3 or np.sort(areas)[-2] < _FRAGMENT * areas.max():
        return mask
    return np.where(parts == 1 + areas.argmax(), 1, mask * IGNORE).astype(np.uint8)


def distant(source: Scene, generator: np.random.Generator) -> Scene:
    """A wide scene with up to four small animals, each in a fading patch of its real surroundings; or with none."""
    source = source.reduced()
    scene = ground(source, generator.uniform(0.4, 0.8) if generator.random() < 0.6 else 1, generator)
    animal = objects_in(source.labels)
    size = np.sqrt(animal.sum())
    surroundings = (1.5 - _distance_inside(~animal) / (0.15 * size)).clip(0, 1) * (source.labels != IGNORE)
    for number in range(1, 1 + generator.choice(5, p=(0.15, 0.4, 0.2, 0.15, 0.1))):
        share = np.exp(generator.uniform(np.log(0.0012), np.log(0.025)))
        scale = min(np.sqrt(share * animal.size) / size, 1)
        _paste_ground(scene, source, surroundings, scale, generator)
        place = _random_place(animal.shape, generator)
        copy = _Copy(source, surroundings.astype(np.float32), scale, place, generator)
        if not scene.labels[copy.opacity > 0].any():
            copy.paste(scene, number)
    return scene


def crowd(source: Scene, generator: np.random.Generator) -> Scene:
    """One to six copies of the animal, from small to frame-filling, beside, over and behind one another."""
    source = source.reduced()
    scene = ground(source, 1, generator)
    animal = objects_in(source.labels)
    outline = cv2.GaussianBlur(animal.astype(np.float32), (0, 0), 1)
    count = 1 + generator.choice(6, p=(0.14, 0.32, 0.22, 0.15, 0.1, 0.07))
    share = np.exp(generator.uniform(np.log(0.01), np.log(0.45 / count)))
    scale = min(np.sqrt(share / animal.mean()), 1.8)
    _paste_ground(scene, source, outline, scale, generator)

    placed: list[_Copy] = []
    for _ in range(8 * count):
        place = _random_place(animal.shape, generator)
        if placed and generator.random() < 0.8:  # most join a huddle, more often beside another than above it
            angle, distance = generator.uniform(0, 2 * np.pi), generator.uniform(0.45, 1.1)
            step = distance * scale * np.sqrt(animal.sum()) * np.array([1.15 * np.cos(angle), 0.8 * np.sin(angle)])
            place = placed[generator.integers(len(placed))].place + step
        copy = _Copy(source, outline, scale * generator.uniform(0.7, 1.25), place, generator)
        order = list(placed)
        order.insert(generator.integers(len(placed) + 1), copy)
        if _all_visible(order):
            placed = order
        if len(placed) == count:
            break
    for number, copy in enumerate(placed, 1):
        copy.paste(scene, number)
    return scene


def ground(source: Scene, scale: float, generator: np.random.Generator) -> Scene:
    """The scene without its animal: a patchwork of its own background at this scale."""
    background = source.labels == 0
    margin = 0.02 * max(background.shape)  # masks miss whiskers and shadows
    clear = ((_distance_inside(background) - margin) / margin).clip(0, 1).astype(np.float32)
    patch = clear * (_distance_inside(np.pad(np.ones_like(background), 1))[1:-1, 1:-1] / margin).clip(0, 1)
    plain = np.full_like(source.photo, source.photo[background].mean(axis=0))
    scene = Scene(plain, np.zeros_like(source.labels))
    bare = 1 - clear if scale == 1 else np.ones_like(clear)
    for _ in range(40):
        rows, columns = np.nonzero(bare[::8, ::8] > 0.5)
        if not len(rows):
            break
        spot = generator.integers(len(rows))
        place = 8 * np.array([columns[spot], rows[spot]])
        copy = _Copy(
            source, patch, scale * generator.uniform(0.9, 1.2), place, generator, _a_point_of(patch, generator)
        )
        copy.paste(scene, 0)
        bare *= 1 - copy.opacity
    if scale == 1:
        scene.photo = cv2.blendLinear(source.photo, scene.photo, clear, 1 - clear)
    return scene


class _Copy:
    """The part of `source` that `opacity` covers, scaled, turned, perhaps mirrored, and moved from `pivot` to `place`.

    The pivot is by default that part's middle.
    """

    def __init__(
        self,
        source: Scene,
        opacity: np.ndarray,
        scale: float,
        place: np.ndarray,
        generator: np.random.Generator,
        pivot: np.ndarray | None = None,
    ) -> None:
        if pivot is None:
            moments = cv2.moments(opacity)
            pivot = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
        turn = cv2.getRotationMatrix2D((0, 0), generator.normal(0, 18), scale)[:, :2]
        turn = turn * [generator.choice((-1, 1)), 1] * generator.uniform(0.88, 1.14, 2)
        self.matrix = np.column_stack([turn, place - turn @ pivot])
        self.source, self.scale, self.place, self.gain = source, scale, place, generator.uniform(0.82, 1.15)
        self.opacity = self._moved(opacity)
        animal = objects_in(source.labels).astype(np.float32)
        self.mask = self._moved(animal * opacity) > 0.5
        self.whole_area = animal.sum() * abs(np.linalg.det(turn))

    def _moved(self, pixels: np.ndarray, border: int = cv2.BORDER_CONSTANT) -> np.ndarray:
        return cv2.warpAffine(pixels, self.matrix, pixels.shape[1::-1], borderMode=border)

    def paste(self, scene: Scene, number: int) -> None:
        photo = self.source.photo
        if self.scale < 0.7:  # shrinking would alias
            photo = cv2.GaussianBlur(photo, (0, 0), 0.35 / self.scale)
        photo = cv2.convertScaleAbs(self._moved(photo, cv2.BORDER_REPLICATE), alpha=self.gain)
        scene.photo = cv2.blendLinear(photo, scene.photo, self.opacity, 1 - self.opacity)
        scene.labels[self.mask] = number


def _paste_ground(
    scene: Scene, source: Scene, opacity: np.ndarray, scale: float, generator: np.random.Generator
) -> None:
    """Paste a decoy: ground, cut out as an animal would be. It is turned over, so it has no animal's outline."""
    bare = Scene(scene.photo, np.zeros_like(source.labels))
    blob = cv2.GaussianBlur(opacity[::-1].astype(np.float32), (0, 0), 0.08 * np.sqrt(opacity.sum()) + 1)
    blob = ((blob - 0.4 * blob.max()) * 20).clip(0, 1)
    _Copy(bare, blob, scale, _random_place(opacity.shape, generator), generator).paste(bare, 0)
    unlabelled = ~cv2.dilate(scene.labels, np.ones((9, 9), np.uint8)).astype(bool)
    scene.photo = np.where(unlabelled[..., None], bare.photo, scene.photo)


def _all_visible(back_to_front: list[_Copy]) -> bool:
    hidden = np.zeros_like(back_to_front[0].mask)
    for copy in reversed(back_to_front):
        if np.count_nonzero(copy.mask & ~hidden) < _LEAST_VISIBLE * copy.whole_area:
            return False
        hidden |= copy.mask
    return True


def _distance_inside(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_3)


def _random_place(shape: tuple[int, ...], generator: np.random.Generator) -> np.ndarray:
    return generator.uniform(0.04, 0.96, 2) * shape[::-1]


def _a_point_of(opacity: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    rows, columns = np.nonzero(opacity[::4, ::4] >= opacity[::4, ::4].max())
    point = generator.integers(len(rows))
    return 4 * np.array([columns[point], rows[point]])
