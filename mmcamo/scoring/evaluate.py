"""Score saved predictions of any method: what `mmcamo evaluate` does."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from mmcamo.data.options import DatasetOptions
from mmcamo.data.selection import open_truth, select_truth
from mmcamo.data.sets import ImageSet
from mmcamo.scoring.saved.coco_results import NotResults, ResultFile
from mmcamo.scoring.saved.instance_scoring import score_instances
from mmcamo.scoring.saved.map_scoring import refuse_mixed_maps, score_maps
from mmcamo.scoring.saved.predictions import Predictions, images_to_score, place
from mmcamo.scoring.saved.sources import MapFolder, SavedPredictions, Source
from mmcamo.scoring.summaries import Results, Scores
from mmcamo.support.errors import UserError, counted, first_few


@dataclass
class Evaluation:
    """Predictions paired with their truth, ready to be scored."""

    predictions: list[Predictions]
    instances: bool
    options: DatasetOptions
    notes: list[str]  # on whatever was resized or left out

    def inputs(self) -> list[Path]:
        """The files that are read."""
        files: set[Path] = set()
        for each in self.predictions:
            files.update((each.source.path, each.truth.source))
            files.update(path for sample in each.truth.samples for path in sample.files())
            if not self.instances:
                files.update(path for paths in each.matched.values() for path in paths)
        return list(files)

    def score(self, one_class: bool = False) -> Results:
        same_images = defaultdict(list)
        for each in self.predictions:
            same_images[each.truth.name, tuple(sample.name for sample in each.truth.samples)].append(each)
        results: Results = {each.method: {} for each in self.predictions}
        for (name, _), methods in same_images.items():
            scores: list[Scores]
            if self.instances:
                scores = [score_instances(each, one_class, self.notes) for each in methods]
            else:
                scores = [*score_maps(methods, self.options, self.notes)]
            for each, scored in zip(methods, scores, strict=True):
                results[each.method][name] = scored
        names = [name for name, _ in same_images]
        for name in sorted({name for name in names if names.count(name) > 1}):
            self.notes.append(f"the methods were tested on different images of {name}, so they do not compare there")
        return results


def pair_with_truth(root: Path, truth: Path, options: DatasetOptions) -> Evaluation:
    """Maps are scored where any fit the truth, and otherwise COCO results."""
    if not truth.exists() and not options.labels:
        raise UserError(f"there is no truth at {truth}", "Name a folder of masks, a dataset or a COCO file.")
    saved = SavedPredictions(root)
    placed: list[Predictions] = []
    sets: list[ImageSet] = []
    notes: list[str] = []
    instances = False
    if saved.pictures or saved.survey_maps:
        sets, notes = _sets(truth, options, instances=False)
        placed = place(root, saved.pictures, saved.survey_maps, sets, notes)
    if placed:
        _refuse_results_beside_maps([each.source for each in placed])
        notes += [
            f"{each.path} is not scored: it holds instances, and the others are maps" for each in saved.survey_results()
        ]
    elif results := saved.results():
        instances = True
        sets, notes = _sets(truth, options, instances=True)
        placed = place(root, [], results, sets, notes)
    if not sets:
        _sets(truth, options, instances)  # a fault of the truth comes first
        raise UserError(f"found no maps and no COCO results in {root}", "docs/scoring.md shows how to lay them out.")
    if not placed:
        names = first_few([f"{each.name} ({each.samples[0].name}, …)" for each in sets if each.samples])
        remedy = "Name each map as its mask or its photo. Results of `predict` fit only the very photos that it saw."
        raise UserError(f"nothing in {root} has the name of a mask in {names}", remedy)

    scored = {each.truth.name for each in placed}
    for name in sorted({each.name for each in sets if each.split == "test"} - scored):
        notes.append(f"there are no predictions for {name}")
    placed = _with_opened_truth(placed, sets, options, instances, notes)
    if not instances:
        refuse_mixed_maps(placed)
    return Evaluation(placed, instances, options, notes)


def _sets(truth: Path, options: DatasetOptions, instances: bool) -> tuple[list[ImageSet], list[str]]:
    selection = select_truth(truth, options, instances).raise_on_problems()
    sets = [*selection.test, *selection.val, *selection.train]
    if not sets:
        raise UserError(f"found no masks and no COCO file in {truth}", "docs/data.md shows the layouts.")
    return sets, list(selection.notes)


def _refuse_results_beside_maps(sources: list[Source]) -> None:
    """Where a set has both maps and COCO results, nothing says which of the two is meant."""
    for source in sources:
        results = source.path.parent / f"{source.path.name}.json"
        if isinstance(source, MapFolder) and results.is_file():
            try:
                ResultFile(results)
            except NotResults:
                continue
            raise UserError(f"both {source.path} and {results} hold predictions", "Name the one to score.")


def _with_opened_truth(
    placed: list[Predictions], sets: list[ImageSet], options: DatasetOptions, instances: bool, notes: list[str]
) -> list[Predictions]:
    """Only the sets that have predictions are opened."""
    opened: list[Predictions] = []
    for images in sets:
        methods = [each for each in placed if each.truth is images]
        if not methods:
            continue
        truth = open_truth(images, options, instances)
        if instances and truth.kind == "masks":
            remedy = "Give a COCO file or instance masks, or pass --instances-from-parts."
            raise UserError(f"{truth.source} has plain masks, which do not tell instances apart", remedy)
        if images.split == "train":
            notes.append(f"{images.source} is a training set")
        if any(each.truth.name == truth.name for each in opened):
            truth = replace(truth, name=f"{truth.name}-{truth.split}")
        notes += truth.notes
        opened += _on_shared_images(
            [each._replace(truth=images_to_score(each, truth, notes)) for each in methods], notes
        )
    return sorted(opened, key=lambda each: (each.truth.name, each.method))


def _on_shared_images(methods: list[Predictions], notes: list[str]) -> list[Predictions]:
    """A model that was trained on part of a folder is tested on the rest, and a built-in model on all of it."""
    names = [{sample.name for sample in each.truth.samples} for each in methods]
    shared = set.intersection(*names)
    if shared not in names or all(each == shared for each in names):
        return methods
    truth = methods[names.index(shared)].truth
    notes.append(f"scored on the {counted(len(shared), 'image')} of {truth.name} on which every method was tested")
    return [each._replace(truth=truth) for each in methods]
