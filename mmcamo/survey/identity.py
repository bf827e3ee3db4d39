"""What a file is, whatever its name and its tags: a digest of the picture alone.

It is taken of the compressed picture where the format allows. That is quick, and the same with every decoder.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from PIL import ImageSequence
from PIL.ExifTags import Base

from mmcamo.data.images.files import open_picture
from mmcamo.data.images.jpeg_tags import without_tags
from mmcamo.data.images.taken import read_tags
from mmcamo.support.errors import UserError
from mmcamo.support.files import digest
from mmcamo.survey import capture
from mmcamo.survey.store import Place, Source, stamp_of

_PNG_PICTURE_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"fdAT")


class Identity(NamedTuple):
    place: Place
    video: bool
    content: str
    capture: dict[str, Any]


def identify(path: str, file: str, video: bool) -> Identity:
    """A file that cannot be read has an identity too, so that it gets a row that says why."""
    place = Place(path, file, stamp_of(path))
    if place.stamp and place.stamp[0]:
        with suppress(OSError):
            place = place._replace(digest=digest(Path(path)))
    if not place.digest:  # with no stamp, so that the next run looks at it again
        return Identity(Place(path, file), video, _digest_of([b"nothing at", os.fsencode(path)]), {})
    content = place.digest
    columns: dict[str, Any] = {}
    # Decoders' errors for damaged files are of many kinds. Predicting reports them, and here the bytes will do.
    with suppress(Exception):
        if video:
            content, columns = _of_clip(Path(path))
        else:
            tags = read_tags(Path(path))
            place, columns = place._replace(orientation=int(tags.get(Base.Orientation, 1))), capture.of_photo(tags)
            content = _digest_of(_picture_parts(Path(path)))
    return Identity(place, video, content, columns)


def id_of(content: str, video: bool) -> str:
    """It starts with a letter, so that a spreadsheet leaves it alone."""
    return ("c" if video else "p") + content[:15]


def unused_id(content: str, video: bool, used: set[str]) -> str:
    """For the rare files that have one content and still count as two. The id is added to `used`."""
    while (id := id_of(content, video)) in used:
        content = _digest_of([content.encode()])
    used.add(id)
    return id


def file_at_hand(source: Source) -> Path | None:
    """A file that still holds this very photo, and not the next card's of the same name."""
    for place in source.places:
        if stamp_of(place.path):
            now = identify(place.path, place.file, source.video)
            same = now.content == source.content or now.place.digest in source.digests
            if same and source.orientation in (0, now.place.orientation):
                return Path(place.path)
    return None


def _digest_of(parts: Iterable[bytes]) -> str:
    hashed, size = hashlib.sha256(), 0
    for part in parts:
        hashed.update(part)
        size += len(part)
    if not size:
        raise UserError("there is no picture in it")
    return hashed.hexdigest()[:32]


def _of_clip(path: Path) -> tuple[str, dict[str, Any]]:
    from mmcamo.data.images.video import VideoReader  # FFmpeg takes a while to import

    with closing(VideoReader(path)) as reader:
        content = _digest_of(map(bytes, reader.container.demux(reader.stream)))
        return content, capture.of_clip(reader.container.metadata)


def _picture_parts(path: Path) -> Iterator[bytes]:
    stored = path.read_bytes()
    if jpeg := without_tags(stored, keep_colours=False):
        yield jpeg
    elif stored.startswith(b"\x89PNG"):
        at = 8
        while at < len(stored):  # each chunk is its length, its type, its data and a checksum
            length = int.from_bytes(stored[at : at + 4], "big")
            if stored[at + 4 : at + 8] in _PNG_PICTURE_CHUNKS:
                yield stored[at + 8 : at + 8 + length]
            at += length + 12
    else:
        with open_picture(path) as image:
            for page in ImageSequence.Iterator(image):
                if image.format == "TIFF":  # not decoded, since Pillow drops the lower byte of 16-bit colour
                    tags = page.tag_v2  # type: ignore[attr-defined]
                    starts = tags.get(Base.StripOffsets) or tags[Base.TileOffsets]
                    lengths = tags.get(Base.StripByteCounts) or tags[Base.TileByteCounts]
                    yield str((tags[Base.ImageWidth], tags[Base.ImageLength])).encode()
                    yield from (stored[start : start + length] for start, length in zip(starts, lengths, strict=True))
                else:
                    yield str(page.size).encode() + page.convert("RGBA" if page.mode == "P" else None).tobytes()
