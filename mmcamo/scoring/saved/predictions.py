"""Decide which set and which method each folder or file of saved predictions is for."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from mmcamo.data.sets import BENCHMARK_SIZES, ImageSet, Sample, benchmark_named
from mmcamo.scoring.saved.coco_results import ResultFile
from mmcamo.scoring.saved.seeds import without_seed
from mmcamo.scoring.saved.sources import MapFolder, Source
from mmcamo.scoring.saved.written import read_tested
from mmcamo.support.errors import UserError, counted, first_few

_SPLITS = ("train", "val", None, "test")  # by rising preference


class Predictions(NamedTuple):
    """One method's predictions for one set."""

    method: str
    truth: ImageSet
    source: Source
    matched: dict[str, list[Any]]  # for each image's name, its maps or its ids in a file of results


class _Rank(NamedTuple):
    """How well a source suits a set. Earlier fields decide."""

    named: bool  # after the set
    fit: float  # the share of the two's images that both have
    split: int


def place(root: Path, sources: list[Source], sets: list[ImageSet], notes: list[str]) -> list[Predictions]:
    """`root` is one folder or file of predictions, or holds them as `<set>`, `<method>` or `<method>/<set>`."""
    placed = [each for source in sources for each in _sets_for(source, _parts(root, source), sets)]
    # Beside a folder that is named after the set, one with another name is for a set that the truth lacks.
    named = {(id(each.truth), _above_set_name(root, each)) for each in placed}
    placed = [
        each
        for each in placed
        if _above_set_name(root, each) is not None
        or not any((id(each.truth), above) in named for above in _beginnings(_parts(root, each.source)))
    ]
    for source in sources if placed else ():
        used = [paths for each in placed if each.source is source for paths in each.matched.values()]
        if not any(each.source is source for each in placed):
            notes.append(f"{source.path} is not scored: no set of the truth has its name or its images")
        elif len(source) > len(used) and not (isinstance(source, ResultFile) and source.images is None):
            spare = counted(len(source) - len(used), "prediction")
            notes.append(f"not scored, having no truth in these sets: {spare} in {source.path}")
    return _with_methods(root, placed)


def _parts(root: Path, source: Source) -> tuple[str, ...]:
    """The names that lead from the root to a source."""
    path = source.path
    if isinstance(source, ResultFile) and path != root:
        is_survey = path.name == "results.json" and (path.parent / "masks").is_dir()
        path = path.parent if is_survey else path.with_suffix("")
    return path.relative_to(root).parts


def _beginnings(parts: tuple[str, ...]) -> list[tuple[str, ...]]:
    return [parts[:length] for length in range(len(parts))]


def _is_name_of(part: str, found: ImageSet) -> bool:
    benchmark = benchmark_named(found.name)
    return part.casefold() == found.name.casefold() or (benchmark is not None and part.upper() == benchmark)


def _above_set_name(root: Path, predictions: Predictions) -> tuple[str, ...] | None:
    parts = _parts(root, predictions.source)
    return next((parts[:at] for at, part in enumerate(parts) if _is_name_of(part, predictions.truth)), None)


def _sets_for(source: Source, parts: tuple[str, ...], sets: list[ImageSet]) -> list[Predictions]:
    parts = parts or (source.path.resolve().name.removesuffix(".json"),)
    # "NC4K" and "NC4K-test" state a set, but "camo-base" is a model.
    stated = next((name for name in BENCHMARK_SIZES if re.fullmatch(f"{name}([-_ ]test)?", parts[-1], re.I)), None)
    by_ids = isinstance(source, ResultFile) and source.images is None
    ranked = []
    for found in sets:
        named = any(_is_name_of(part, found) for part in parts)
        if not named and stated and benchmark_named(found.name) not in (None, stated):
            continue
        matched: dict[str, list[Any]] = source.match(found.samples)
        if by_ids:  # a list leaves out the images in which nothing was found
            fit = float(len(matched) >= len(source))
        else:
            fit = len(matched) / max(len(found.samples) + len(source) - len(matched), 1)
        if fit or named or by_ids:
            ranked.append((_Rank(named, fit, _SPLITS.index(found.split)), Predictions("", found, source, matched)))
    ranked.sort(key=lambda entry: entry[0], reverse=True)
    if not ranked:
        return []

    # One folder may hold the predictions for several sets, as after `predict` on a whole dataset.
    best_rank, best = ranked[0]
    chosen, used = [best], _used(best)
    for rank, other in ranked[1:]:
        if rank.named != best_rank.named:
            break
        if not by_ids and used.isdisjoint(_used(other)):
            if len(other.matched) == len(other.truth.samples) or (other.matched and other.truth.split == "test"):
                chosen.append(other)
                used |= _used(other)
        elif rank == best_rank and other.truth.name != best.truth.name:
            problem = f"{source.path} fits both {best.truth.name} and {other.truth.name}"
            raise UserError(problem, "Name it after its set, or give only that set as the truth.")
    # As in `test`: validation images count only without test images, and training images only without either.
    for splits in (("test", None), ("val",)):
        if preferred := [each for each in chosen if each.truth.split in splits]:
            return preferred
    return chosen


def _used(predictions: Predictions) -> set[Any]:
    return {each for entries in predictions.matched.values() for each in entries}


def _with_methods(root: Path, placed: list[Predictions]) -> list[Predictions]:
    root_name = root.resolve().name.removesuffix(".json")
    one_for_each_set = len({id(each.truth) for each in placed}) == len(placed)
    one_method = one_for_each_set and all(len(_parts(root, each.source)) <= 1 for each in placed)
    found: dict[tuple[str, int], Predictions] = {}
    for each in placed:
        parts = _parts(root, each.source)
        # `test --report` and `reproduce` keep their maps in a folder called predictions.
        own = [part for part in parts if not _is_name_of(part, each.truth) and part != "predictions"]
        if len(own) == len(parts) > 1 and without_seed(own[-1]) == own[-1]:
            own.pop()  # the set, under another name
        method = root_name if one_method or not own else "/".join(own)
        if not without_seed(method) and method != root_name:
            method = f"{root_name}/{method}"
        if (method, id(each.truth)) in found:
            first = found[method, id(each.truth)].source.path
            problem = f"both {first} and {each.source.path} fit the set {each.truth.name}"
            raise UserError(problem, "Lay predictions out as <method>/<set>.")
        found[method, id(each.truth)] = each._replace(method=method)
    return list(found.values())


def images_to_score(predictions: Predictions, truth: ImageSet, notes: list[str]) -> ImageSet:
    """The whole set, or the part of it that `test` scored. Stops if one of those has no prediction, or two."""
    source, matched, samples = predictions.source, predictions.matched, truth.samples
    tested = read_tested(source.path)
    if tested and truth.split != "test" and len(matched) < len(samples):
        names = set(tested.images)
        samples = [sample for sample in samples if sample.name in names] or samples
        if left_out := len(truth.samples) - len(samples):
            notes.append(f"left out, as in the test that saved {source.path}: {counted(left_out, 'image')}")
    if isinstance(source, ResultFile) and source.images is None:
        if tested and (missing := sorted({sample.name for sample in samples} - set(tested.images))):
            problem = f"the test that saved {source.path} did not see {first_few(missing)} of {truth.name}"
            raise UserError(problem, "Test again: a score of the rest would not be the set's.")
    else:
        _refuse_gaps_and_doubles(predictions, samples)
    return replace(truth, samples=samples)


def _refuse_gaps_and_doubles(predictions: Predictions, samples: list[Sample]) -> None:
    source, matched, name = predictions.source, predictions.matched, predictions.truth.name
    if missing := [sample.name for sample in samples if sample.name not in matched]:
        if isinstance(source, MapFolder):
            problem = f"{len(missing)} of {len(samples)} masks of {name} have no map in {source.path}"
            remedy = "Add them: a mean of the rest would not be the set's score."
        else:
            problem = f"{len(missing)} of {len(samples)} images of {name} are not among those of {source.path}"
            remedy = "Predict on all of them as they are now: a score of the rest would not be the set's."
        raise UserError(f"{problem}: {first_few(missing)}", remedy, missing)
    if doubled := [sample.name for sample in samples if len(matched[sample.name]) > 1]:
        problem = f"{source.path} has more than one prediction for {first_few(doubled)}"
        raise UserError(f"{problem}: {first_few(matched[doubled[0]])}", "Keep one for each image.", doubled)
