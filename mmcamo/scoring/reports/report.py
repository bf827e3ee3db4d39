"""A folder of tables and curves, and one self-contained HTML page."""

import base64
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader

from mmcamo import __version__
from mmcamo.data.images import drawing
from mmcamo.scoring.measures.statistics import RESAMPLES, breakdown, interval_tables, size_groups, super_classes
from mmcamo.scoring.reports.curves import draw_curves, panels_of
from mmcamo.scoring.reports.field_table import FieldTable
from mmcamo.scoring.reports.glossary import GLOSSARY
from mmcamo.scoring.reports.published import PublishedRow, compare_with_published, published_rows
from mmcamo.scoring.reports.tables import TABLE_SUFFIXES, Row, Table, grouped_table, summary_table, table_text
from mmcamo.scoring.reports.worst_cases import worst_cases
from mmcamo.scoring.saved.seeds import group_by_seed
from mmcamo.scoring.summaries import Results, as_json, by_set, summaries
from mmcamo.support.outputs import Outputs

_TABLES = ("table", "scores", "by_size", "by_super_class", "differences", "intervals")
_FILES = (
    *(name + suffix for name in _TABLES for suffix in TABLE_SUFFIXES),
    *("metrics.json", "images.csv", "curves.csv", "curves.pdf", "curves.svg", "report.html"),
)


def report_files(folder: Path) -> list[Path]:
    return [folder / name for name in _FILES]


def check_report(folder: Path, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse, before the work, a folder in which a report would replace a file that is not ours."""
    Outputs(folder, "scores", inputs).check(report_files(folder))


def write_report(
    results: Results,
    folder: Path,
    published: Sequence[PublishedRow] | None = None,
    seed: int = 0,
    measures: Sequence[str] | None = None,
) -> Path:
    """Returns the page. `published` is by default the rows that ship with mmcamo."""
    figures = summaries(results)
    comparison = compare_with_published(figures, published_rows() if published is None else published)
    field_table = FieldTable(figures, measures, comparison)
    intervals, differences = interval_tables(results, seed, measures)
    tables = {
        "scores": summary_table(figures, comparison),
        "by_size": breakdown(results, "By object size", size_groups),
        "by_super_class": breakdown(results, "By super-class", super_classes),
        "differences": differences,
        "intervals": intervals,
    }
    tables = {name: table for name, table in tables.items() if table.rows}
    page = _page(results, field_table, tables, seed)

    with Outputs(folder, "scores").claimed(report_files(folder)) as outputs:
        for suffix in TABLE_SUFFIXES:
            outputs.write_text(folder / f"table{suffix}", table_text(field_table, suffix))
            for name in _TABLES[1:]:
                if name in tables:
                    outputs.write_text(folder / f"{name}{suffix}", table_text(tables[name], suffix))
                else:
                    outputs.remove(folder / f"{name}{suffix}")  # an earlier report's would pass for this one's
        outputs.write_json(folder / "metrics.json", as_json(results))
        outputs.write_text(folder / "images.csv", _table_of_images(results).csv())
        outputs.write_text(folder / "curves.csv", _table_of_curves(results).csv())
        for suffix in (".pdf", ".svg"):
            outputs.write_bytes(folder / f"curves{suffix}", draw_curves(results, suffix))
        outputs.write_text(folder / "report.html", page)
    return folder / "report.html"


def _page(results: Results, field_table: FieldTable, tables: dict[str, Table], seed: int) -> str:
    sets = {}
    for name, runs in by_set(results).items():
        one_set = {run: {name: scores} for run, scores in runs.items()}
        # A picture for each panel, so that they can stand below one another on a phone.
        curves = {panel: draw_curves(one_set, ".png", dpi=150, panels=[panel]) for panel in panels_of(one_set)}
        first_seeds = [members[0] for members in group_by_seed(runs).values()]
        sets[name] = (curves, {run: worst_cases(runs[run]) for run in first_seeds})
    environment = Environment(loader=PackageLoader("mmcamo.scoring.reports", "."), autoescape=True, trim_blocks=True)
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return environment.get_template("report.html").render(
        field_table=field_table,
        tables=tables,
        sets=sets,
        glossary=GLOSSARY,
        legend={"found": drawing.FOUND, "missed": drawing.MISSED, "false alarm": drawing.FALSE_ALARM},
        resamples=RESAMPLES,
        seed=seed,
        version=__version__,
    )


def _table_of_images(results: Results) -> Table:
    rows = []
    for method, sets in results.items():
        for name, scores in sets.items():
            rows += _rows((name, method), scores.names, scores.by_image())
    return grouped_table("", ["Set", "Method", "Image"], rows)


def _table_of_curves(results: Results) -> Table:
    rows = []
    for method, sets in results.items():
        for name, scores in sets.items():
            curves = scores.curves()
            rows += _rows((name, method), range(len(curves["recall"])), curves)
    return grouped_table("", ["Set", "Method", "Threshold"], rows)


def _rows(names: tuple[str, str], keys: Iterable[object], columns: dict[str, np.ndarray]) -> list[Row]:
    """A row for each key, with the value that each column has at its position."""
    return [
        ((*names, str(key)), {column: values[index].item() for column, values in columns.items()})
        for index, key in enumerate(keys)
    ]
