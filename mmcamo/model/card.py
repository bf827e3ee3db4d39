"""A model in words: what `mmcamo info MODEL` prints, and the card beside a trained model."""

from collections.abc import Mapping
from typing import Any

from mmcamo.model.pipeline import names_of
from mmcamo.model.spec import ModelSpec
from mmcamo.scoring.measures.names import AP_MEASURES, MEASURES
from mmcamo.scoring.reports.tables import markdown_text
from mmcamo.support.errors import counted

CARD = "model-card.md"

Sections = dict[str, dict[str, str]]  # by title, then by label
Scores = Mapping[str, Mapping[str, Any]]  # by set, then by measure, as in metrics.json


def describe(spec: ModelSpec, test_scores: Scores | None = None) -> Sections:
    """Sections with nothing to say are left out. The texts are a stranger's: escape them for wherever they go."""
    training = dict(spec.training)
    terms, validation = training.pop("terms", None), training.pop("validation", None)
    model = {
        "name": spec.name,
        "is": spec.description(),
        "parameters": training.pop("parameters", None),
        "finds": f"{spec.task.name} of {', '.join(spec.classes)}",
        "needs": " ".join(f"--import {module}" for module in spec.imports),
        "terms": terms,
    }
    photos = "not recorded" if spec.trained_on is None else f"{counted(len(spec.trained_on), 'photo')}, by fingerprint"
    sections = {
        "Model": model,
        "Input": _input(spec),
        "Training": {**training, "known to have seen": photos},
        "Validation scores": _scores(_by_set(validation)) if isinstance(validation, dict) else {},
        "Test scores": _scores(test_scores or {}),
        "Trained with": spec.versions,
    }
    texts = {
        title: {str(label): _text(value) for label, value in rows.items() if value not in (None, "", [], {})}
        for title, rows in sections.items()
    }
    return {title: rows for title, rows in texts.items() if rows}


def card_text(spec: ModelSpec, test_scores: Scores | None = None) -> str:
    """The model card, as Markdown."""
    lines = [f"# {markdown_text(spec.name or spec.description())}"]
    for title, rows in describe(spec, test_scores).items():
        lines += ["", f"## {title}", ""]
        lines += [f"- **{markdown_text(label)}:** {markdown_text(text)}" for label, text in rows.items()]
    return "\n".join(lines) + "\n"


def _input(spec: ModelSpec) -> dict[str, Any]:
    rows: dict[str, Any] = {"size": spec.size, "most looks": spec.looks, "steps": names_of(spec.photo_steps or [])}
    if refusal := spec.predict_refusal():
        rows["limit"] = refusal
    else:
        preprocess = spec.preprocess
        rows["normalising"] = f"{preprocess.channel_order} minus {preprocess.mean}, divided by {preprocess.std}"
    if spec.value_range:
        rows["deep photos"] = "black at {:g} and white at {:g}".format(*spec.value_range)
    return rows


def _by_set(flat_scores: dict[Any, Any]) -> Scores:
    """{"val/S": 0.8} -> {"val": {"S": 0.8}}. Keys without a set repeat the others, unless there are no others."""
    by_set: dict[str, dict[str, Any]] = {}
    for key, value in flat_scores.items():
        set_name, _, measure = str(key).rpartition("/")
        by_set.setdefault(set_name, {})[measure] = value
    unnamed = by_set.pop("", {})
    return by_set or {"all": unnamed}


def _scores(scores: Scores) -> dict[str, Any]:
    rows = {}
    for set_name, values in scores.items():
        numbers = {measure: value for measure, value in values.items() if isinstance(value, int | float)}
        ours = [measure for measure in ("images", *MEASURES, *AP_MEASURES) if measure in numbers]
        rows[set_name] = ", ".join(_score(measure, numbers[measure]) for measure in ours or numbers)
    return rows


def _score(measure: str, value: float) -> str:
    return f"images {value:.0f}" if measure == "images" else f"{measure} {value:.3f}"


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_text(each)}" for key, each in value.items())
    if isinstance(value, list | tuple):
        return "; ".join(map(_text, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)
