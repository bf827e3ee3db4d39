"""Photos that a person marked "no" in a survey, as a set that holds no object."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmcamo.data.fingerprints import pixel_hash
from mmcamo.data.formats.outlines import Outlines
from mmcamo.data.labels import read_labels
from mmcamo.data.sets import ImageSet, Sample
from mmcamo.support.errors import UserError
from mmcamo.support.parallel import in_threads


class Negative(NamedTuple):
    name: str
    photo: Path  # the original if it is at hand, and else the survey's copy
    copies: tuple[Path, ...]  # every file that shows it
    table: Path


# From the tables that --negatives names to their photos, and notes. The survey package has the one there is.
MarksReader = Callable[[Sequence[Path]], tuple[Sequence[Negative], list[str]]]


def negative_set(tables: Sequence[Path], read_marks: MarksReader, labelled: Sequence[Sample]) -> ImageSet:
    """A photo that is among the `labelled` stays there, so that none moves from a test set into training."""
    negatives, notes = read_marks(tables)
    by_photo = {sample.image: sample for sample in labelled if sample.image}
    known = dict(zip(in_threads(pixel_hash, by_photo), by_photo.values(), strict=True))
    samples, disputed = [], []
    for each in negatives:
        same = [known[key] for key in map(pixel_hash, each.copies) if key in known]
        if not same:
            outlines = Outlines(each.name, None)
            samples.append(Sample(each.name, each.photo, "negatives", outlines=outlines, label_file=each.table))
        elif np.any(read_labels(same[0]) == 1):
            disputed.append(str(same[0].image))
    problems = []
    if disputed:
        problem = f'{disputed[0]} is marked "no", but its label has an object'
        problems.append(UserError(problem, "Correct the label or the mark.", disputed))
    evidence = ('photos that are marked "no"',)
    return ImageSet("negatives", "train", "negatives", tables[0], tuple(samples), {}, evidence, (*problems,), (*notes,))
