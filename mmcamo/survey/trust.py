"""How far to trust a survey, from the yes and no marks that a person gave its photos."""

import math
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from mmcamo.data.marks import Mark, cell_text, read_marks, read_table
from mmcamo.scoring.reports.tables import Cell, Table, figure
from mmcamo.scoring.saved.result_files import ResultFile
from mmcamo.support.errors import UserError, counted, first_few


class _Photo(NamedTuple):
    """A photo, a page or a clip."""

    file: str
    output: str
    score: float | None  # None if it could not be read
    alarm: bool


def score_marks(survey: Path, marks_file: Path, wanted_recall: float) -> tuple[dict[str, Any], list[str]]:
    """The figures and the notes. `survey` is a folder that `predict` wrote, or its results.csv."""
    table = survey if survey.is_file() else survey / "results.csv"
    if not table.is_file():
        raise UserError(f"there is no results.csv in {survey}", "Name the folder that `mmcamo predict` wrote.")
    photos = _read_photos(table)
    answers = _answers(photos, read_marks(marks_file), table, marks_file)
    scored = [photo for photo in photos if photo.score is not None]
    yes = [photo for photo in scored if answers.get(photo.output) is True]
    no = [photo for photo in scored if answers.get(photo.output) is False]
    if not yes and not no:
        raise UserError(f"{marks_file} marks no photo that has a score", "Mark some in review.html, and save again.")

    found, false_alarms = sum(photo.alarm for photo in yes), sum(photo.alarm for photo in no)
    unmarked = len(scored) - len(yes) - len(no)
    figures: dict[str, Any] = {"yes": len(yes), "no": len(no), "unmarked": unmarked}
    figures.update(found=found, missed=len(yes) - found, false_alarms=false_alarms)
    figures.update(_share("recall", found, len(yes)))
    figures.update(_share("false_alarm_rate", false_alarms, len(no)))
    figures.update(_share("precision", found, found + false_alarms))
    figures.update(wanted_recall=wanted_recall, threshold=None)
    if yes:
        yes_scores, no_scores, all_scores = (np.array([each.score for each in group]) for group in (yes, no, scored))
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


def _read_photos(table: Path) -> list[_Photo]:
    photos: dict[str, _Photo] = {}
    for line, row in enumerate(read_table(table, needed=("file", "output", "score", "objects"))[1], 2):
        try:
            # A spreadsheet may have saved it with a decimal comma.
            score = float(row["score"].replace(",", ".")) if row["score"].strip() else None
            alarm = score is not None and int(row["objects"]) > 0
            if score is not None and not 0 <= score <= 1:
                raise ValueError
        except ValueError:
            problem = f"row {line} of {table} has no score from 0 to 1, or no count of objects"
            raise UserError(problem, "Keep those two columns as mmcamo wrote them.") from None
        photo = _Photo(cell_text(row["file"]), cell_text(row["output"] or row["file"]), score, alarm)
        first = photos.setdefault(photo.output, photo)
        if row.get("seconds") and first.score is not None and score is not None:
            # A clip counts once. Release 0.1.0 gave it no row of its own, so its best frame stands for it.
            photos[photo.output] = first._replace(score=max(first.score, score), alarm=first.alarm or alarm)
    return list(photos.values())


def _answers(photos: list[_Photo], marks: list[Mark], table: Path, marks_file: Path) -> dict[str, bool]:
    """Whether something is there, by output name. The marks may come from another model's survey of these photos."""
    listed = table.with_name("results.json")
    images = (ResultFile(listed).images or {}).values() if listed.is_file() else ()
    digests = {image.output: image.digest for image in images}
    by_file, by_digest = defaultdict(list), defaultdict(list)
    by_output = {photo.output: [photo] for photo in photos}
    for photo in photos:
        by_file[photo.file].append(photo)
        by_digest[digests.get(photo.output)].append(photo)

    answers: dict[str, bool] = {}
    unknown: list[str] = []
    for mark in marks:
        places = [by_output.get(mark.output, []), by_file[mark.file], by_digest[mark.sha256]]
        places[0] = [photo for photo in places[0] if photo.file == mark.file or mark.sha256]
        if mark.sha256:  # another card's IMG_1.jpg is another photo
            places = [[each for each in place if digests.get(each.output) in (None, mark.sha256)] for place in places]
        marked = next((place[0] for place in places if len(place) == 1), None)
        if marked is None:
            unknown.append(mark.file)
        elif answers.setdefault(marked.output, mark.mark != "no") != (mark.mark != "no"):
            raise UserError(f"{marks_file} marks {mark.file} both yes and no", "Keep one row for each photo.")
    if unknown:
        problem = (
            f"{counted(len(unknown), 'mark')} in {marks_file} fit no single photo of {table}: {first_few(unknown)}"
        )
        raise UserError(problem, "Name the survey whose photos were marked, or remove those rows.", unknown)
    return answers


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
