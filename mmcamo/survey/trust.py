"""How far to trust a survey, from the yes and no marks that a person gave its photos."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from mmcamo.scoring.reports.tables import Cell, Table, figure
from mmcamo.support.errors import UserError, counted
from mmcamo.survey.entries import load_entries
from mmcamo.survey.marks import match_marks, read_marks
from mmcamo.survey.migrations import reading


def score_marks(survey: Path, marks_file: Path, wanted_recall: float) -> tuple[dict[str, Any], list[str]]:
    """The figures and the notes. They score what the model said, whatever people have corrected since.

    `survey` is a folder that `predict` wrote, or its results.csv. The marks may be from another model's survey.
    """
    survey = survey.parent if survey.is_file() else survey
    with reading(survey) as store:
        marked = match_marks([mark for mark in read_marks(marks_file) if mark.mark], marks_file, store, survey)
        scored = [entry for entry in load_entries(store) if entry.is_read]
    answers = {each.id: each.mark.mark != "no" for each in marked}  # whether something is there
    yes = [photo for photo in scored if answers.get(photo.id) is True]
    no = [photo for photo in scored if answers.get(photo.id) is False]
    if not yes and not no:
        raise UserError(f"{marks_file} marks no photo that has a score", "Mark some in review.html, and save again.")

    hits, false_alarms = (sum(photo.raises_alarm for photo in group) for group in (yes, no))
    unmarked = len(scored) - len(yes) - len(no)
    figures: dict[str, Any] = {"yes": len(yes), "no": len(no), "unmarked": unmarked}
    figures.update(found=hits, missed=len(yes) - hits, false_alarms=false_alarms)
    figures.update(_share("recall", hits, len(yes)))
    figures.update(_share("false_alarm_rate", false_alarms, len(no)))
    figures.update(_share("precision", hits, hits + false_alarms))
    figures.update(wanted_recall=wanted_recall, threshold=None)
    if yes:
        yes_scores, no_scores, all_scores = (
            np.array([each.cells["score"] for each in group]) for group in (yes, no, scored)
        )
        needed = max(1, math.ceil(round(wanted_recall * len(yes), 9)))
        threshold = float(np.sort(yes_scores)[-needed])
        figures["threshold"] = threshold
        figures.update(_share("recall_at_threshold", int(np.sum(yes_scores >= threshold)), len(yes)))
        figures.update(_share("false_alarm_rate_at_threshold", int(np.sum(no_scores >= threshold)), len(no)))
        figures["photos_at_threshold"] = int(np.sum(all_scores >= threshold))

    notes = []
    if unmarked:
        notes.append(
            f"no mark: {counted(unmarked, 'photo')}. If those with low scores were passed over, the recall is too high"
        )
    if failed := len(answers) - len(yes) - len(no):
        notes.append(f"not counted, since `predict` could not read them: {counted(failed, 'marked photo')}")
    return figures, notes


def _share(name: str, count: int, total: int) -> dict[str, Any]:
    """With Wilson's 95% interval."""
    if not total:
        return {name: None, f"{name}_interval": None}
    bounds = stats.binomtest(count, total).proportion_ci(method="wilson")
    return {name: count / total, f"{name}_interval": [float(bounds.low), float(bounds.high)]}


def marks_table(figures: dict[str, Any]) -> Table:
    title = f"{figures['yes']} marked yes or fix, {figures['no']} marked no; with 95% intervals"
    table = Table(title, ["Alarm", "Measure", "Share", "Low", "High"], 2)
    rows = [("an object", key) for key in ("recall", "false_alarm_rate", "precision")]
    if figures["threshold"] is not None:
        rule = f"a score of {figures['threshold']:g} or more"
        rows += [(rule, "recall_at_threshold"), (rule, "false_alarm_rate_at_threshold")]
    for rule, key in rows:
        if figures[key] is not None:
            measure = key.removesuffix("_at_threshold").replace("_", " ")
            table.rows.append([Cell(rule), Cell(measure), *map(figure, (figures[key], *figures[f"{key}_interval"]))])
    return table
