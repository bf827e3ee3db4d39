"""Photos that a person marked "no" on the review page, as a set that holds no object."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mmcamo.data.fingerprints import pixel_hash
from mmcamo.data.formats.outlines import Outlines
from mmcamo.data.labels import read_labels
from mmcamo.data.marks import read_marks
from mmcamo.data.sets import ImageSet, Sample
from mmcamo.support.errors import UserError, counted
from mmcamo.support.parallel import in_threads


def negative_set(tables: Sequence[Path], labelled: Sequence[Sample]) -> ImageSet:
    """A photo that is among the `labelled` stays there, so that none moves from a test set into training."""
    found = ImageSet("negatives", "train", "negatives", tables[0], [])
    marked, gone = {}, 0
    for table in tables:
        if not table.is_file():
            raise UserError(f"there is no table of marks at {table}", "Save it from the survey's review.html.")
        for mark in read_marks(table):
            photo = mark.photo()
            if photo:  # a later table has the last word
                marked[photo] = (mark, table)
            gone += photo is None and mark.mark == "no"
    photos = [photo for photo, (mark, _) in marked.items() if mark.mark == "no"]
    with_photos = [sample for sample in labelled if sample.image]
    known = dict(
        zip(in_threads(pixel_hash, [each.image for each in with_photos if each.image]), with_photos, strict=True)
    )

    disputed = []
    for number, photo in enumerate(photos):
        mark, table = marked[photo]
        copy = Path(mark.copy)
        same = [known[key] for path in {photo, copy} if path.is_file() and (key := pixel_hash(path)) in known]
        if not same:
            name = f"{number}/{Path(mark.file).stem}"
            found.samples.append(Sample(name, photo, "negatives", outlines=Outlines(name, None), label_file=table))
        elif np.any(read_labels(same[0]) == 1):
            disputed.append(str(same[0].image))
    if disputed:
        problem = f'{disputed[0]} is marked "no", but its label has an object'
        found.problems.append(UserError(problem, "Correct the label or the mark.", disputed))
    if gone:
        found.notes.append(f'{counted(gone, "row")} marked "no" are of clips, or of photos that are gone: not used')
    if not photos:
        found.problems.append(
            UserError(f'{tables[0]} leads to no photo that is marked "no"', "Save it from review.html again.")
        )
    return found
