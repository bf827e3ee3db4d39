"""Pictures of masks on photos. All are RGB bytes."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from mmcamo.data.images.resizing import fitted_shape, resize_labels, resize_photo
from mmcamo.support.colours import BLUE, COLOURS, VERMILION, YELLOW, Colour
from mmcamo.support.console import printable

FOUND, MISSED, FALSE_ALARM = YELLOW, BLUE, VERMILION


def paint(
    canvas: np.ndarray,
    mask: np.ndarray,
    colour: Colour,
    strength: float = 0.35,
    at: tuple[int, int] = (0, 0),
    casing: bool = False,
) -> None:
    """Tint and outline a mask, in place. `at` is the x and y of its corner.

    With `casing` the line has black edges, so that it shows on sand as well as on foliage.
    """
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    if width == 0:
        return
    inside = mask[y : y + height, x : x + width].view(np.uint8)
    x, y = x + at[0], y + at[1]
    region = canvas[y : y + height, x : x + width]
    tint = np.column_stack([np.eye(3) * (1 - strength), np.multiply(colour, strength)])
    cv2.copyTo(cv2.transform(region, tint), inside, region)
    outlines, _ = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=(x, y))
    width = max(1, max(canvas.shape) // 500)
    if casing:
        cv2.drawContours(canvas, outlines, -1, (0, 0, 0), 2 * width + 2)
    cv2.drawContours(canvas, outlines, -1, colour, width + casing)


def caption(canvas: np.ndarray, text: str, at: tuple[int, int] = (0, 0), colour: Colour = (255, 255, 255)) -> None:
    text = printable(text)  # OpenCV crashes on a name that is not UTF-8
    scale = max(0.4, max(canvas.shape) / 1600)
    thickness = max(1, round(1.5 * scale))
    (width, height), descent = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, thickness)
    x, y = max(0, min(at[0], canvas.shape[1] - width - 4)), max(0, at[1] - height - descent - 4)
    cv2.rectangle(canvas, (x, y), (x + width + 4, y + height + descent + 3), (0, 0, 0), cv2.FILLED)
    cv2.putText(canvas, text, (x + 2, y + height + 2), cv2.FONT_HERSHEY_SIMPLEX, scale, colour, thickness, cv2.LINE_AA)


def overlay(photo: np.ndarray, masks: Iterable[np.ndarray], labels: Sequence[str] = ()) -> np.ndarray:
    canvas = np.array(photo, order="C")
    corners = []
    for index, mask in enumerate(masks):
        mask = np.ascontiguousarray(resize_labels(mask, canvas.shape))
        paint(canvas, mask, COLOURS[index % len(COLOURS)])
        corners.append(cv2.boundingRect(mask.view(np.uint8))[:2])
    for index, (label, corner) in enumerate(zip(labels, corners, strict=False)):
        caption(canvas, label, corner, COLOURS[index % len(COLOURS)])
    return canvas


def mistakes(photo: np.ndarray, truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    canvas = np.array(photo, order="C")
    truth, predicted = resize_labels(truth, canvas.shape), resize_labels(predicted, canvas.shape)
    for mask, colour in ((truth & predicted, FOUND), (truth & ~predicted, MISSED), (predicted & ~truth, FALSE_ALARM)):
        paint(canvas, mask, colour, strength=0.55)
    return canvas


def thumbnail(photo: np.ndarray, size: int) -> np.ndarray:
    return resize_photo(photo, fitted_shape(photo.shape, size))


def sheet(panels: Sequence[tuple[str, np.ndarray]], columns: int) -> np.ndarray:
    """Captioned panels in a grid."""
    height, width = (max(panel.shape[axis] for _, panel in panels) + 4 for axis in (0, 1))
    canvas = np.full((-(-len(panels) // columns) * height - 4, min(columns, len(panels)) * width - 4, 3), 255, np.uint8)
    for index, (title, panel) in enumerate(panels):
        panel = np.array(panel, order="C")
        if title:
            caption(panel, title)
        top, left = index // columns * height, index % columns * width
        canvas[top : top + panel.shape[0], left : left + panel.shape[1]] = panel
    return canvas


def comparison(
    photo: np.ndarray, truth: Iterable[np.ndarray], predicted: Iterable[np.ndarray], labels: Sequence[str] = ()
) -> np.ndarray:
    photo = thumbnail(photo, min(max(*photo.shape, 256), 640))
    return sheet(
        [("photo", photo), ("truth", overlay(photo, truth)), ("prediction", overlay(photo, predicted, labels))], 3
    )
