"""Precision-recall, F and E curves, fit to print."""

import io
import warnings
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mmcamo.scoring.reports.tables import one_line
from mmcamo.scoring.results import Results, by_set
from mmcamo.scoring.saved.seeds import group_by_seed
from mmcamo.support.errors import UserError

FIGURE_SUFFIXES = (".pdf", ".svg", ".png", ".jpg", ".jpeg")
# Publishers refuse Type 3 fonts; a name such as "$5" is no formula; the same figure gives the same file.
PRINT_STYLE: Any = {"font.size": 8, "pdf.fonttype": 42, "text.parse_math": False, "svg.hashsalt": "mmcamo"}
# Okabe and Ito's colours, which colour-blind readers can tell apart. Dashes tell the lines apart in grey.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_DASHES = ("-", "--", "-.", ":")
_LABELS = {"recall": "Recall", "precision": "Precision", "threshold": "Threshold", "F": "F-measure", "E": "E-measure"}


def check_figure_name(path: Path) -> None:
    if path.suffix.lower() not in FIGURE_SUFFIXES:
        raise UserError(f"cannot save a figure as {path}", "End its name in .pdf, .svg, .png or .jpg.")


def encode_figure(figure: Figure, suffix: str, dpi: int) -> bytes:
    """Call it, and make the figure, under `PRINT_STYLE`."""
    form = suffix.lower().removeprefix(".")
    undated: dict[str, Any] = {"pdf": {"metadata": {"CreationDate": None}}, "svg": {"metadata": {"Date": None}}}
    with warnings.catch_warnings(), io.BytesIO() as file:
        warnings.filterwarnings("ignore", "Glyph")  # a method's name may be in any script
        figure.savefig(file, format=form, dpi=dpi, **undated.get(form, {}))
        return file.getvalue()


def draw_curves(results: Results, suffix: str, dpi: int = 300) -> bytes:
    """A row of panels for each set. A method's seeds give one line, their mean."""
    sets, methods = by_set(results), group_by_seed(results)
    of_maps = "F" in next(iter(next(iter(sets.values())).values())).curves()
    panels = [("recall", "precision"), ("threshold", "F"), ("threshold", "E")] if of_maps else [("recall", "precision")]
    longest = max(len(method) for method in methods)
    legend_columns = max(1, min(len(methods), (100 if of_maps else 48) // (longest + 8)))
    legend_height = 0.1 + 0.17 * -(-len(methods) // legend_columns)
    with matplotlib.rc_context(PRINT_STYLE):
        figure = Figure((7 if of_maps else 3.4, 2.2 * len(sets) + legend_height), layout="constrained")
        lines = {}
        for row, (name, runs) in zip(figure.subplots(len(sets), len(panels), squeeze=False), sets.items(), strict=True):
            for axes, (x, y) in zip(row, panels, strict=True):
                for index, (method, members) in enumerate(methods.items()):
                    if curves := [runs[run].curves() for run in members if run in runs]:
                        xs, ys = (np.mean([each.get(key, np.arange(256)) for each in curves], axis=0) for key in (x, y))
                        style = {"color": _COLOURS[index % len(_COLOURS)], "linestyle": _DASHES[index % len(_DASHES)]}
                        (lines[method],) = axes.plot(xs, ys, linewidth=1.2, **style)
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
