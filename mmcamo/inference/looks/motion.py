"""Where a photo differs from others of the same scene, also when the camera moved between them."""

import cv2
import numpy as np

from mmcamo.data.images.resizing import fitted_shape, resize_photo
from mmcamo.inference.looks.frames import Frame

SKETCH_SIDE = 640
_LEAST_CHANGE = 3.0  # how far a spot must stand out from the change all round it
_INFO_BAR = 0.05  # the share of the height, at the top and the bottom, where trail cameras print the time


def sketch(photo: np.ndarray) -> np.ndarray:
    """The small grey copy by which photos are compared."""
    shape = fitted_shape(photo.shape, min(SKETCH_SIDE, max(photo.shape[:2])))
    return cv2.cvtColor(resize_photo(photo, shape), cv2.COLOR_RGB2GRAY)


def camera_motion(source: np.ndarray, target: np.ndarray) -> np.ndarray | None:
    """The homography that lays one sketch on another, or None if they do not show the same scene."""
    if source.shape != target.shape or min(source.shape) < 32:
        return None
    corners = cv2.goodFeaturesToTrack(target, 200, 0.003, max(target.shape) / 40)
    if corners is None or len(corners) < 8:
        return np.eye(3)  # too plain to tell, as at night
    matches, tracked, _ = cv2.calcOpticalFlowPyrLK(target, source, corners, None, maxLevel=4)
    matches, corners = matches[tracked > 0], corners[tracked > 0]
    if len(corners) < 8:
        return None
    if np.median(np.linalg.norm(matches - corners, axis=1)) < 0.25:
        return np.eye(3)
    homography, agree = cv2.findHomography(matches, corners, cv2.RANSAC, 1.5)
    return homography if homography is not None and agree.mean() > 0.3 else None


def change_map(own: np.ndarray, others: list[np.ndarray]) -> np.ndarray | None:
    """How far each spot's change stands out. None if no other sketch can be laid on this one."""
    changes = []
    for other in others:
        if (homography := camera_motion(other, own)) is not None:
            # Where the other shows nothing, this sketch's own pixels remain, and so there is no change.
            aligned = own.copy()
            cv2.warpPerspective(other, homography, own.shape[::-1], aligned, borderMode=cv2.BORDER_TRANSPARENT)
            changes.append(difference_in_detail(own, aligned))
    if not changes:
        return None
    # An animal differs from all the others where it is now, and from only one where it was.
    change = cv2.GaussianBlur(np.min(changes, axis=0), (0, 0), max(own.shape) / 200)
    # Wind and noise change whole regions, so a spot is judged beside its region.
    coarse = cv2.resize(change, None, fx=0.125, fy=0.125, interpolation=cv2.INTER_AREA)
    usual = cv2.resize(cv2.GaussianBlur(coarse, (0, 0), max(coarse.shape) / 12), own.shape[::-1])
    bar = round(_INFO_BAR * len(own))
    change[:bar] = change[len(own) - bar :] = 0
    return change / (usual + 0.08)


def what_moved(own: np.ndarray, others: list[np.ndarray]) -> Frame | None:
    """The box of the spot whose change stands out most, if one does."""
    change = change_map(own, others)
    if change is None or change.max() < _LEAST_CHANGE:
        return None
    _, spots, statistics, _ = cv2.connectedComponentsWithStats((change > change.max() / 2).view(np.uint8))
    strongest = 1 + np.bincount(spots.ravel(), np.square(change).ravel())[1:].argmax()
    return Frame.of_box(statistics[strongest, :4].tolist(), own.shape)


def difference_in_detail(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Light that comes and goes, or a leaf that trembles, counts for little."""
    details = []
    for grey in (first, second):
        light = cv2.GaussianBlur(np.log(grey.astype(np.float32) + 12), (0, 0), 0.8)
        details.append(light - cv2.blur(light, (31, 31)))
    own, other = details
    beyond_neighbours = np.maximum(own - cv2.dilate(other, None), cv2.erode(other, None) - own).clip(min=0)
    contrast = cv2.blur(np.abs(own) + np.abs(other), (31, 31))
    return (beyond_neighbours + 0.3 * np.abs(own - other)) / (0.5 * contrast + 0.06)
