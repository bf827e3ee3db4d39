"""Make a test set of generated crowds from a set's test photos: `python tools/paste_crowds.py CAMO crowds`.

Each picture holds copies of one photo's animal, pasted as PasteAnimals does it, so its instance labels are true.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

from mmcamo.data.images.photos import read_image, write_picture
from mmcamo.data.images.resizing import resize_labels
from mmcamo.data.labels import read_labels
from mmcamo.data.options import DatasetOptions
from mmcamo.data.selection import select_for_testing
from mmcamo.views.choosing import make_view, photo_seed
from mmcamo.views.pasting import Scene, one_animal
from mmcamo.views.windows import IGNORE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--pictures", type=int, default=100)
    arguments = parser.parse_args()

    images, instances = arguments.out / "test" / "images", arguments.out / "test" / "instances"
    images.mkdir(parents=True)
    instances.mkdir()
    selection = select_for_testing(arguments.data, DatasetOptions(), False).raise_on_problems()
    made = 0
    for sample in (sample for image_set in selection.test for sample in image_set.samples):
        assert sample.image is not None
        photo = np.ascontiguousarray(read_image(sample.image)[..., ::-1])
        labels = one_animal(resize_labels(read_labels(sample), photo.shape))
        scene = make_view(Scene(photo, labels), ("crowds", 0), photo_seed(photo), night=0.2)
        if scene and IGNORE not in labels and made < arguments.pictures:
            write_picture(images / f"{made:03}.png", scene.photo[..., ::-1])
            Image.fromarray(scene.labels).save(instances / f"{made:03}.png")
            made += 1
    print(f"Wrote {made} pictures to {arguments.out}")


if __name__ == "__main__":
    main()
