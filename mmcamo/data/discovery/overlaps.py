"""Where two sets hold the same photos or the same classes, count them once."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mmcamo.data.fingerprints import file_hash
from mmcamo.data.formats.coco import read_coco
from mmcamo.data.sets import ImageSet, Sample, class_key
from mmcamo.support.errors import UserError


class Identities:
    """Gives the copies of a photo one key. Only files of equal size are read."""

    def __init__(self, sets: Sequence[ImageSet]) -> None:
        paths = {sample.image for found in sets for sample in found.samples if sample.image and not sample.benchmark}
        self._sizes = {path: path.stat().st_size for path in paths if len(sets) > 1 and path.is_file()}
        self._counts = Counter(self._sizes.values())

    def of(self, sample: Sample) -> object:
        # The benchmarks' names are unique the world over, and survive the recompression in some copies.
        if sample.benchmark:
            return sample.name.rpartition("/")[2]
        if sample.image is None:
            return sample.mask or (sample.label_file, sample.name)
        return file_hash(sample.image) if self._counts[self._sizes.get(sample.image, -1)] > 1 else sample.image


def settle_rival_files(sets: list[ImageSet], notes: list[str]) -> list[ImageSet]:
    """Drop a set that only sums up split ones, as trainval.json may. Other rival COCO files are a question."""
    in_splits: dict[str, set[object]] = defaultdict(set)
    for found in sets:
        if found.split:
            in_splits[found.kind] |= _photos(found)
    kept = []
    for found in sets:
        if found.split is None and found.samples and _photos(found) <= in_splits[found.kind]:
            notes.append(f"{found.source} is not used: its images are in the sets of the splits")
        else:
            kept.append(found)

    owners: dict[tuple[object, object], tuple[ImageSet, Sample]] = {}
    for found in kept:
        for sample in found.samples if found.kind == "COCO" else ():
            rival, other = owners.setdefault((found.split, _photo(found, sample)), (found, sample))
            if rival is not found and _drawn(other) != _drawn(sample):
                problem = f"both {rival.source} and {found.source} label {sample.image or sample.name}, and they differ"
                error = UserError(problem, "Name the right one with --labels, or move the other out of the dataset.")
                rival.problems.insert(0, error)
                found.problems.insert(0, error)
                break
    return kept


def _photo(found: ImageSet, sample: Sample) -> object:
    return sample.image or (found.source.parent, sample.name)


def _photos(found: ImageSet) -> set[object]:
    return {sample.image or (found.source, sample.name) for sample in found.samples}


def _drawn(sample: Sample) -> list[object]:
    assert sample.outlines is not None
    return [(class_key(each.category), each.shape, each.crowd) for each in sample.outlines.annotations]


def unify_classes(sets: list[ImageSet]) -> None:
    """One spelling for each class over all sets, and no class for a category that only heads the others."""
    named = sorted((found for found in sets if found.names_classes), key=lambda found: found.split != "train")
    in_use = {
        class_key(each.category)
        for found in named
        for sample in found.samples
        if sample.outlines
        for each in sample.outlines.annotations
    }
    spellings: dict[str, str] = {}
    for found in named:
        parents = read_coco(Path(found.source)).parents if found.kind == "COCO" else set()
        names = {name: spellings.setdefault(class_key(name), name) for name in found.categories}
        classes = {
            names[name]: number
            for name, number in found.categories.items()
            if name not in parents or class_key(name) in in_use
        }
        found.categories = classes or found.categories
        if any(name != spelling for name, spelling in names.items()):
            found.samples = [_respelled(sample, names) for sample in found.samples]
    # LabelMe gives no numbers, so all its sets share ours.
    drawn = [found for found in named if found.kind == "LabelMe"]
    numbers = {
        name: number for number, name in enumerate(sorted({name for found in drawn for name in found.categories}), 1)
    }
    for found in drawn:
        found.categories = {name: numbers[name] for name in sorted(found.categories)} or dict(numbers)


def _respelled(sample: Sample, names: dict[str, str]) -> Sample:
    assert sample.outlines is not None
    annotations = tuple(
        each._replace(category=names.get(each.category, each.category)) for each in sample.outlines.annotations
    )
    return replace(sample, outlines=sample.outlines._replace(annotations=annotations))
