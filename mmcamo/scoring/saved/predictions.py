"""Decide which set and which method each folder or file of saved predictions is for.

A prediction's path is `<method>/<set>/<photo's name>`, where the first two may be left out.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from mmcamo.data.sets import BENCHMARK_SIZES, ImageSet, Sample, benchmark_named
from mmcamo.scoring.saved.coco_results import ResultFile
from mmcamo.scoring.saved.photo_names import Parts, PhotoNames
from mmcamo.scoring.saved.seeds import without_seed
from mmcamo.scoring.saved.sources import MapFolder, Source, SurveyMaps
from mmcamo.scoring.saved.written import read_tested
from mmcamo.support.errors import UserError, counted, first_few


class Predictions(NamedTuple):
    """One method's predictions for one set."""

    method: str
    truth: ImageSet
    source: Source
    matched: dict[str, list[Any]]  # for each image's name, its maps or its ids in a file of results


def place(
    root: Path,
    pictures: Sequence[Path],
    files: Sequence[SurveyMaps | ResultFile],
    sets: Sequence[ImageSet],
    notes: list[str],
) -> list[Predictions]:
    """Give each of the `pictures`, and of the `files` that list their photos, its set and its method."""
    fits = _fits_of_maps(root, pictures, sets)
    for file in files:
        open_sets = sorted(_sets_open_to(root, _parts(root, file), sets))
        fits[file] = [Predictions("", sets[number], file, file.match(sets[number])) for number in open_sets]
    placed = [each for source, candidates in fits.items() for each in _chosen(source, candidates, root)]

    # Beside a folder that is named after the set, one with another name is for a set that the truth lacks.
    named = {(id(each.truth), _above_set_name(root, each)) for each in placed}
    placed = [
        each
        for each in placed
        if _above_set_name(root, each) is not None
        or not any((id(each.truth), above) in named for above in _beginnings(_parts(root, each.source)))
    ]
    if not placed:
        return []
    for source in fits:
        used = {entry for each in placed if each.source is source for entry in _used(each)}
        if not any(each.source is source for each in placed):
            notes.append(f"{source.path} is not scored: no set of the truth has its name or its images")
        elif len(source) > len(used) and not _has_ids_only(source):
            spare = counted(len(source) - len(used), "prediction")
            notes.append(f"not scored, having no truth in these sets: {spare} in {source.path}")
    return _with_methods(root, placed)


def _fits_of_maps(root: Path, pictures: Sequence[Path], sets: Sequence[ImageSet]) -> dict[Source, list[Predictions]]:
    """The maps whose paths are the same before their photos' names make one folder of maps."""
    open_sets = cache(lambda folders: _sets_open_to(root, folders, sets))
    folder_of: dict[Path, Parts] = {}
    matched: dict[Parts, dict[int, dict[str, list[Path]]]] = defaultdict(lambda: defaultdict(dict))
    for shortened in (False, True):
        # Maps may leave out the folders of a set's names, but only if none of them has these folders.
        closed = {number for by_set in matched.values() for number in by_set}
        waiting = [path for path in pictures if path not in folder_of]
        names = PhotoNames(sets if waiting else (), shortened)
        for path in waiting:
            for folders, photos in names.endings(path.relative_to(root)):
                if numbers := photos.keys() & open_sets(folders) - closed:
                    folder_of[path] = folders
                    for number in numbers:
                        matched[folders][number].setdefault(photos[number], []).append(path)
                    break

    sources: dict[Parts, MapFolder] = {}
    for path in pictures:
        own = path.parent.relative_to(root).parts
        folders = folder_of.get(path, next((each for each in (own, *_beginnings(own)[::-1]) if each in matched), own))
        sources.setdefault(folders, MapFolder(root.joinpath(*folders))).files.append(path)
    return {
        source: [
            Predictions("", sets[number], source, matched[folders][number]) for number in sorted(open_sets(folders))
        ]
        for folders, source in sources.items()
    }


def _sets_open_to(root: Path, parts: Parts, sets: Sequence[ImageSet]) -> set[int]:
    """The positions of the sets that a path names, or else of all that it does not rule out."""
    parts = parts or (_own_name(root),)
    if named := {number for number, each in enumerate(sets) if any(_is_name_of(part, each) for part in parts)}:
        return named
    # "NC4K" and "NC4K-test" state a set, but "camo-base" is a model.
    stated = next((name for name in BENCHMARK_SIZES if re.fullmatch(f"{name}([-_ ]test)?", parts[-1], re.I)), None)
    return {number for number, each in enumerate(sets) if not stated or benchmark_named(each.name) in (None, stated)}


def _chosen(source: Source, candidates: list[Predictions], root: Path) -> list[Predictions]:
    """One folder may hold the predictions for several sets, as after `predict` on a whole dataset."""
    fitting = [each for each in candidates if each.matched]
    everything = {entry for each in fitting for entry in _used(each)}
    if _has_ids_only(source):  # such a list leaves out the images in which nothing was found
        exact = [each for each in candidates if len(each.matched) >= len(source)] or candidates
    else:
        exact = [each for each in fitting if len(each.matched) == len(each.truth.samples) and _used(each) == everything]
    names = _parts(root, source) or (_own_name(root),)
    fitting = exact or fitting or [each for each in candidates if any(_is_name_of(name, each.truth) for name in names)]

    # As in `test`: validation images count only without test images, and training images only without either.
    by_split = ([each for each in fitting if each.truth.split in splits] for splits in (("test", None), ("val",)))
    chosen = next(filter(None, by_split), fitting)
    owners: dict[Any, Predictions] = {}
    for each in chosen:
        for entry in [source.path] if _has_ids_only(source) else _used(each):
            if (rival := owners.setdefault(entry, each)) is not each:
                problem = f"{source.path} fits both {rival.truth.name} and {each.truth.name}"
                raise UserError(problem, "Name it after its set, or give only that set as the truth.")
    return chosen


def _has_ids_only(source: Source) -> bool:
    return isinstance(source, ResultFile) and source.images is None


def _used(predictions: Predictions) -> set[Any]:
    return {each for entries in predictions.matched.values() for each in entries}


def _own_name(root: Path) -> str:
    return root.resolve().name.removesuffix(".json")


def _parts(root: Path, source: Source) -> Parts:
    """The names that lead from the root to a source."""
    path = source.path
    if isinstance(source, ResultFile) and path != root:
        is_survey = path.name == "results.json" and (path.parent / "masks").is_dir()
        path = path.parent if is_survey else path.with_suffix("")
    return path.relative_to(root).parts


def _beginnings(parts: Parts) -> list[Parts]:
    return [parts[:length] for length in range(len(parts))]


def _is_name_of(part: str, images: ImageSet) -> bool:
    benchmark = benchmark_named(images.name)
    return part.casefold() == images.name.casefold() or (benchmark is not None and part.upper() == benchmark)


def _above_set_name(root: Path, predictions: Predictions) -> Parts | None:
    parts = _parts(root, predictions.source)
    return next((parts[:at] for at, part in enumerate(parts) if _is_name_of(part, predictions.truth)), None)


def _with_methods(root: Path, placed: list[Predictions]) -> list[Predictions]:
    root_name = _own_name(root)
    one_for_each_set = len({id(each.truth) for each in placed}) == len(placed)
    one_method = one_for_each_set and all(len(_parts(root, each.source)) <= 1 for each in placed)
    by_method: dict[tuple[str, int], Predictions] = {}
    for each in placed:
        parts = _parts(root, each.source)
        # `test --report` and `reproduce` keep their maps in a folder called predictions.
        own = [part for part in parts if not _is_name_of(part, each.truth) and part != "predictions"]
        if len(own) == len(parts) > 1 and without_seed(own[-1]) == own[-1]:
            own.pop()  # the set, under another name
        method = root_name if one_method or not own else "/".join(own)
        if not without_seed(method) and method != root_name:
            method = f"{root_name}/{method}"
        if (method, id(each.truth)) in by_method:
            first = by_method[method, id(each.truth)].source.path
            problem = f"both {first} and {each.source.path} fit the set {each.truth.name}"
            raise UserError(problem, "Lay predictions out as <method>/<set>.")
        by_method[method, id(each.truth)] = each._replace(method=method)
    return list(by_method.values())


def images_to_score(predictions: Predictions, truth: ImageSet, notes: list[str]) -> ImageSet:
    """The whole set, or the part of it that `test` scored. Stops if one of those has no prediction, or two."""
    source, matched, samples = predictions.source, predictions.matched, truth.samples
    tested = read_tested(source.path)
    if tested and truth.split != "test" and len(matched) < len(samples):
        names = set(tested.images)
        samples = tuple(sample for sample in samples if sample.name in names) or samples
        if left_out := len(truth.samples) - len(samples):
            notes.append(f"left out, as in the test that saved {source.path}: {counted(left_out, 'image')}")
    if _has_ids_only(source):
        if tested and (missing := sorted({sample.name for sample in samples} - set(tested.images))):
            problem = f"the test that saved {source.path} did not see {first_few(missing)} of {truth.name}"
            raise UserError(problem, "Test again: a score of the rest would not be the set's.")
    else:
        _refuse_gaps_and_doubles(predictions, samples)
    return replace(truth, samples=samples)


def _refuse_gaps_and_doubles(predictions: Predictions, samples: Sequence[Sample]) -> None:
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
