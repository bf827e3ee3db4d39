"""Precision-recall, F and E curves, fit to print."""

import io
import math
import warnings
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mmcamo.scoring.reports.tables import one_line
from mmcamo.scoring.saved.seeds import group_by_seed
from mmcamo.scoring.summaries import Results, by_set
from mmcamo.support.colours import LINE_COLOURS
from mmcamo.support.errors import UserError

FIGURE_SUFFIXES = (".pdf", ".svg", ".png", ".jpg", ".jpeg")
# Publishers refuse Type 3 fonts; a name such as "$5" is no formula; the same figure gives the same file.
PRINT_STYLE: Any = {"font.size": 8, "pdf.fonttype": 42, "text.parse_math": False, "svg.hashsalt": "mmcamo"}
# Dashes tell the lines apart in grey.
_DASHES = ("-", "--", "-.", ":")
_LABELS = {"recall": "Recall", "precision": "Precision", "threshold": "Threshold", "F": "F-measure", "E": "E-measure"}


def check_figure_name(path: Path) -> None:
    if path.suffix.lower() not in FIGURE_SUFFIXES:
        raise UserError(f"cannot save a figure as {path}", "End its name in .pdf, .svg, .png or .jpg.")


def encode_figure(figure: Figure, suffix: str, dpi: int) -> bytes:
    """For print, call it and make the figure under `PRINT_STYLE`."""
    form = suffix.lower().removeprefix(".")
    undated: dict[str, Any] = {"pdf": {"metadata": {"CreationDate": None}}, "svg": {"metadata": {"Date": None}}}
    with warnings.catch_warnings(), io.BytesIO() as file:
        warnings.filterwarnings("ignore", "Glyph")  # a method's or a set's name may be in any script
        figure.savefig(file, format=form, dpi=dpi, **undated.get(form, {}))
        return file.getvalue()


def panels_of(results: Results) -> list[str]:
    """Each is named after what it plots. Instances have only the first."""
    some_scores = next(scores for sets in results.values() for scores in sets.values())
    return [name for name in ("precision", "F", "E") if name in some_scores.curves()]


def draw_curves(results: Results, suffix: str, dpi: int = 300, panels: list[str] | None = None) -> bytes:
    """A row of panels for each set. A method's seeds give one line, their mean."""
    sets, methods = by_set(results), group_by_seed(results)
    of_maps = "F" in panels_of(results)
    panels = panels or panels_of(results)
    width, letters_across = (7, 100) if len(panels) > 1 else (3.4, 48)  # in inches, and in the legend's letters
    longest = max(len(method) for method in methods)
    legend_columns = max(1, min(len(methods), letters_across // (longest + 8)))
    legend_height = 0.1 + 0.17 * math.ceil(len(methods) / legend_columns)
    with matplotlib.rc_context(PRINT_STYLE):
        figure = Figure((width, 2.2 * len(sets) + legend_height), layout="constrained")
        lines = {}
        for row, (name, runs) in zip(figure.subplots(len(sets), len(panels), squeeze=False), sets.items(), strict=True):
            for axes, y in zip(row, panels, strict=True):
                x = "recall" if y == "precision" else "threshold"
                for index, (method, members) in enumerate(methods.items()):
                    if curves := [runs[run].curves() for run in members if run in runs]:
                        xs, ys = (np.mean([each.get(key, np.arange(256)) for each in curves], axis=0) for key in (x, y))
                        colour, dashes = LINE_COLOURS[index % len(LINE_COLOURS)], _DASHES[index % len(_DASHES)]
                        (lines[method],) = axes.plot(xs, ys, linewidth=1.2, color=colour, linestyle=dashes)
                _label(axes, name, x, _LABELS[y] if of_maps else "Precision at IoU 0.5")
        legend = figure.legend(
            lines.values(), ["."] * len(lines), loc="outside lower center", ncols=legend_columns, frameon=False
        )
        for text, method in zip(legend.get_texts(), lines, strict=True):
            text.set_text(one_line(method))  # afterwards, since a legend drops names that start with an underscore
        return encode_figure(figure, suffix, dpi)


def _label(axes: Axes, title: str, x: str, y_label: str) -> None:
    axes.set(xlabel=_LABELS[x], ylabel=y_label, xlim=(0, 1 if x == "recall" else 255), ylim=(0, 1.02))
    axes.set_title(one_line(title), fontsize=9)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
