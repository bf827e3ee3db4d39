"""Tell photos from clips, and both from other files."""

from pathlib import Path
from typing import Literal

from mmcamo.data.images.photos import PICTURE_SUFFIXES, read_header
from mmcamo.support.errors import UserError

CLIP_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2"),
    *(".avi", ".tlv", ".mlt"),  # the last two are AVI files of time-lapse cameras
    *(".asf", ".wmv", ".mkv", ".webm", ".flv", ".ogv", ".mxf", ".dav"),
    *(".mpg", ".mpeg", ".vob", ".mod", ".tod", ".ts", ".mts", ".m2ts", ".m2t"),
    *(".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"),
}


def media_kind(path: Path) -> Literal["photo", "clip"] | None:
    """The suffix decides, because the content cannot tell a photo from its thumbnail (.THM) or backup (.JPG_original).

    Only a file with no suffix is opened.
    """
    suffix = path.suffix.lower()
    if suffix in PICTURE_SUFFIXES:
        return "photo"
    if suffix in CLIP_SUFFIXES:
        return "clip"
    if suffix or not path.is_file():
        return None
    try:
        read_header(path)
    except UserError:
        return "clip" if _opens_as_clip(path) else None
    return "photo"


def _opens_as_clip(path: Path) -> bool:
    from mmcamo.data.images.video import VideoReader  # FFmpeg takes a while to import

    try:
        VideoReader(path).close()
    except UserError:
        return False
    return True
