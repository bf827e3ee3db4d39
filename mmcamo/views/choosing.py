"""Which views a photo has, and making one of them.

A photo's views depend only on its own pixels and mask. So a frozen backbone's features can be cached, and they stay
valid when photos are added to the set or renamed.
"""

import zlib
from collections.abc import Mapping

import numpy as np

from mmcamo.views import camera, disguises, pasting, windows
from mmcamo.views.pasting import Scene

# A kind's place here seeds its views, so add new kinds at the end.
KINDS = ("crops", "negatives", "close_ups", "decoys", "distant", "crowds", "disguises")
EMPTY = ("negatives", "decoys")
PASTED = ("distant", "crowds")
# Decoys are small crops to begin with. Unless close-ups are as coarse, a model learns that blur means "nothing".
_COARSE_SIDES = {"close_ups": (40, 150), "decoys": (90, 320)}
View = tuple[str, int]  # its kind, and its number among the photo's views of that kind
WHOLE = ("whole", 0)


def photo_seed(photo: np.ndarray) -> int:
    """A number that follows the pixels, and so survives renaming and reordering."""
    return zlib.crc32(photo[::8, ::8].tobytes())


def views_of(seed: int, counts: Mapping[str, float]) -> list[View]:
    """Beside the whole photo. `counts` gives each kind's mean number: 0.5 gives every other photo one."""
    views = []
    for kind, mean in counts.items():
        number = int(mean + np.random.default_rng([seed, KINDS.index(kind)]).random())
        views += [(kind, index) for index in range(number)]
    return views


def pick_view(
    photo: np.ndarray, counts: Mapping[str, float], weights: Mapping[str, float], fixed: bool
) -> tuple[View, int]:
    """One of a photo's views at random, and its seed. A kind's weight is 1 unless `weights` gives another."""
    seed = photo_seed(photo) if fixed else np.random.randint(2**31)
    views = [WHOLE, *views_of(seed, counts)]
    chances = np.array([weights.get(kind, 1) for kind, _ in views])
    return views[np.random.choice(len(views), p=chances / chances.sum())], seed


def make_view(source: Scene, view: View, seed: int, night: float, least: float = 0.45) -> Scene | None:
    """None if the photo has no room for a view of this kind."""
    if view == WHOLE:
        return source
    kind, index = view
    generator = np.random.default_rng([seed, KINDS.index(kind), index + 1])
    if kind == "disguises":
        return disguises.disguised(source, generator)
    if kind in PASTED:
        paste = pasting.distant if kind == "distant" else pasting.crowd
        scene = paste(source, generator) if pasting.can_paste(source.labels) else None
    else:
        window = _window(source, kind, least, generator)
        scene = Scene(source.photo[window], source.labels[window]) if window else None
    if scene and night:
        scene.photo = camera.in_other_light(scene.photo, night, generator)
    # A closer look at a small thing has few pixels. In a wide scene, so few would leave nothing to see.
    if scene and kind in _COARSE_SIDES and generator.random() < 0.5:
        scene.photo = camera.coarse(scene.photo, _COARSE_SIDES[kind], generator)
    return scene


def _window(source: Scene, kind: str, least: float, generator: np.random.Generator) -> windows.Window | None:
    if kind == "crops":
        return windows.window_with_object(source.labels, least, generator)
    if kind == "negatives":
        return windows.object_free_window(source.labels, generator)
    if kind == "close_ups":
        return windows.window_round_object(source.labels, generator)
    return windows.window_round_decoy(source.photo, source.labels, generator)
