"""What `test --out` saves, in a form from which `evaluate` gets the very same figures.

The maps are stretched, as papers save them, which loses the pixels that the model itself put above a half. So each
PNG carries those in a text chunk. A hidden file beside each set's maps or results lists the images that were tested.
"""

import base64
import io
import json
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from mmcamo.data.images.files import open_picture
from mmcamo.data.maps import MapForm, read_map
from mmcamo.data.sets import ImageSet
from mmcamo.support.errors import UserError

_MADE_BY, _PIXELS, _ABOVE_HALF = "mmcamo model", "mmcamo crc32", "mmcamo above half"


class SavedMap(NamedTuple):
    path: Path
    form: MapForm | None = None  # None for a map of ours, whose bytes are probabilities whatever they look like

    def read(self) -> tuple[np.ndarray, np.ndarray]:
        """The bytes, and where the map was above a half before any stretching."""
        if self.form is not None:
            grey = read_map(self.path, self.form)
            return grey, grey > 127
        with open_picture(self.path) as image:
            grey = np.asarray(image.convert("L"))
            # An editor may change the pixels and keep the text.
            if image.info.get(_PIXELS) != str(zlib.crc32(grey.tobytes())):
                return grey, grey > 127
            try:
                bits = zlib.decompressobj().decompress(base64.b64decode(image.info.get(_ABOVE_HALF, "")), grey.size)
            except zlib.error as error:
                raise ValueError(error) from None
            return grey, np.unpackbits(np.frombuffer(bits, np.uint8))[: grey.size].reshape(grey.shape).view(bool)


def encode_map(grey: np.ndarray, above_half: np.ndarray, made_by: str) -> bytes:
    text = PngInfo()
    text.add_text(_MADE_BY, made_by)
    text.add_text(_PIXELS, str(zlib.crc32(grey.tobytes())))
    text.add_text(_ABOVE_HALF, base64.b64encode(zlib.compress(np.packbits(above_half).tobytes())).decode())
    file = io.BytesIO()
    Image.fromarray(grey).save(file, "PNG", pnginfo=text, compress_level=1)
    return file.getvalue()


def maker_of(path: Path) -> str | None:
    """What stands for the model whose test saved this map, or None for any other file."""
    with open_picture(path) as image:
        return image.info.get(_MADE_BY)


class Tested(NamedTuple):
    images: list[str]
    one_class: bool = False  # whether all classes were scored as one


def tested_list(predictions: Path) -> Path:
    """The hidden file beside a set's folder of maps or file of results."""
    return predictions.parent / f".{predictions.name}.tested"


def read_tested(predictions: Path) -> Tested | None:
    path = tested_list(predictions.resolve())
    if not path.is_file():
        return None
    try:
        return Tested(**json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        raise UserError(f"{path} is damaged", "Run the test again.") from None


def planned_predictions(out: Path, images: ImageSet, instances: bool) -> list[Path]:
    """Every file that our metric saves for this set under `--out`."""
    if instances:
        return [out / f"{images.name}.json", tested_list(out / f"{images.name}.json")]
    return [*(out / images.name / f"{sample.name}.png" for sample in images.samples), tested_list(out / images.name)]


def planned_comparisons(show_dir: Path, images: ImageSet) -> list[Path]:
    """The same under `--show-dir`."""
    return [show_dir / images.name / f"{sample.name}.jpg" for sample in images.samples]
