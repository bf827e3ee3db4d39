"""Score saved predictions of any method: what `mmcamo evaluate` does."""

from collections import defaultdict
from pathlib import Path

from mmcamo.data.inspection import inspect_set
from mmcamo.data.layouts import find_sets
from mmcamo.data.sets import DatasetOptions
from mmcamo.errors import UserError
from mmcamo.scoring.predictions import find_predictions
from mmcamo.scoring.results import Results, Scores
from mmcamo.scoring.saved_instances import score_instances
from mmcamo.scoring.saved_maps import score_maps


def evaluate(predictions: Path, truth: Path, reading: DatasetOptions, jobs: int | None = None) -> tuple[Results, list[str]]:
    """The scores, and notes on whatever was resized or left out."""
    if not truth.exists():
        raise UserError(f"there is no truth at {truth}", "Name a folder of masks, a dataset or a COCO file.")
    layout = find_sets(truth, reading, need_images=False)
    for problem in layout.problems:
        raise problem
    if not layout.sets:
        raise UserError(f"found no masks and no COCO file in {truth}", "docs/data.md shows the layouts.")
    notes = [note for note in layout.notes if "NonCAM" in note]
    by_set = defaultdict(list)
    for each in find_predictions(predictions, layout.sets, notes):
        by_set[id(each.truth)].append(each)

    results: Results = defaultdict(dict)
    for methods in by_set.values():
        found = methods[0].truth
        if methods[0].maps is None and found.kind != "COCO":
            found = inspect_set(found, reading, instances=True)
            if found.kind == "masks" and not found.problems:
                remedy = "Give a COCO file or instance masks, or pass --instances-from-parts."
                raise UserError(f"{found.source} has plain masks, which do not tell instances apart", remedy)
        for problem in found.problems:
            raise problem
        scores: list[Scores] = (
            [score_instances(each.source, found, jobs) for each in methods]
            if methods[0].maps is None
            else [*score_maps(methods, reading, jobs, notes)]
        )
        taken = any(found.name in sets for sets in results.values())
        for each, scored in zip(methods, scores, strict=True):
            results[each.method][f"{found.name}-{found.split}" if taken else found.name] = scored
    scored_names = {methods[0].truth.name for methods in by_set.values()}
    for name in sorted({found.name for found in layout.sets if found.split == "test"} - scored_names):
        notes.append(f"there are no predictions for {name}")
    return dict(results), notes
