"""Tell the pages of a file from its previews, overviews and transparency masks."""

from itertools import count

from PIL import Image
from PIL.TiffImagePlugin import TiffImageFile

_NEW_SUBFILE_TYPE, _OLD_SUBFILE_TYPE = 254, 255
_REDUCED, _TRANSPARENCY_MASK = 1, 4  # bits of the new type
_OLD_REDUCED = 2


def page_frames(image: Image.Image) -> list[int]:
    """The frame of each page, up to and with the first broken one. This moves a freshly opened image."""
    if image.format == "MPO":  # the further pictures in a camera's JPEG are previews
        return [0]
    if not isinstance(image, TiffImageFile):
        # HEIC opens at its main picture, which need not be the first.
        first = image.tell()
        return [first, *(frame for frame in range(_count_frames(image)) if frame != first)]
    frames: list[int] = []
    for frame in count():
        previous_tags = image.tag_v2.offset
        try:
            image.seek(frame)
        except EOFError:
            break
        except Exception:  # Pillow's errors for a page that is broken, or of a kind that it lacks, share no base class
            if image.tag_v2.offset == previous_tags or not is_extra_frame(image):
                return [*frames, frame]
        if not is_extra_frame(image):
            frames.append(frame)
    return frames or [0]


def is_extra_frame(image: Image.Image) -> bool:
    if not isinstance(image, TiffImageFile):
        return False
    new_type, old_type = image.tag_v2.get(_NEW_SUBFILE_TYPE, 0), image.tag_v2.get(_OLD_SUBFILE_TYPE)
    return bool(new_type & (_REDUCED | _TRANSPARENCY_MASK)) or old_type == _OLD_REDUCED


def _count_frames(image: Image.Image) -> int:
    try:
        return getattr(image, "n_frames", 1)
    except (OSError, IndexError, ValueError):  # a GIF that is cut short
        return image.tell() + 2
