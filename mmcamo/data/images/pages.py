"""Tell the pages of a file from its previews, overviews and transparency masks."""

import copy
from collections.abc import Iterator

from PIL import Image
from PIL.TiffImagePlugin import ImageFileDirectory_v2, TiffImageFile

_NEW_SUBFILE_TYPE, _OLD_SUBFILE_TYPE = 254, 255
_REDUCED, _TRANSPARENCY_MASK = 1, 4  # bits of the new type
_OLD_REDUCED = 2


def page_frames(image: Image.Image) -> list[int]:
    """The frame of each page, up to and with the first broken one. The image must not be loaded yet."""
    if image.format == "MPO":  # the further pictures in a camera's JPEG are previews
        return [0]
    if not isinstance(image, TiffImageFile):
        # HEIC opens at its main picture, which need not be the first.
        first = image.tell()
        return [first, *(frame for frame in range(_count_frames(image)) if frame != first)]
    return [frame for frame, tags in enumerate(_tags_of_frames(image)) if not _is_extra(tags)] or [0]


def is_extra_frame(image: Image.Image) -> bool:
    return isinstance(image, TiffImageFile) and _is_extra(image.tag_v2)


def _is_extra(tags: ImageFileDirectory_v2) -> bool:
    new_type, old_type = tags.get(_NEW_SUBFILE_TYPE, 0), tags.get(_OLD_SUBFILE_TYPE)
    return bool(new_type & (_REDUCED | _TRANSPARENCY_MASK)) or old_type == _OLD_REDUCED


def _tags_of_frames(image: TiffImageFile) -> Iterator[ImageFileDirectory_v2]:
    """Without going to the frames, which Pillow refuses for a kind that it cannot decode, such as a mask."""
    current = image.tell()
    image.seek(0)
    tags, file = copy.copy(image.tag_v2), image.fp
    image.seek(current)
    assert file is not None
    offset, seen = tags.offset, set()
    while offset and offset not in seen:  # tags that are cut off leave `next` as it was
        seen.add(offset)
        file.seek(offset)
        tags.load(file)
        yield tags
        offset = tags.next


def _count_frames(image: Image.Image) -> int:
    try:
        return getattr(image, "n_frames", 1)
    except (OSError, IndexError, ValueError):  # a GIF that is cut short
        return image.tell() + 2
