"""A folder of tables, and one self-contained HTML page."""

import base64
from pathlib import Path

from jinja2 import Environment, PackageLoader

from mmcamo import __version__
from mmcamo.data import drawing
from mmcamo.files import make_output_folder, write_json, write_text
from mmcamo.scoring.figures import curves_png, worst_cases
from mmcamo.scoring.results import Results, as_json, by_set, summaries
from mmcamo.scoring.statistics import RESAMPLES, breakdown, interval_tables, size_groups, super_classes
from mmcamo.scoring.tables import Table, grouped_table, summary_table


def write_report(results: Results, folder: Path, published: bool = True, seed: int = 0) -> Path:
    """Returns the page."""
    make_output_folder(folder)
    intervals, differences = interval_tables(results, seed)
    tables = {
        "scores": summary_table(summaries(results), published),
        "by_size": breakdown(results, "By object size", size_groups),
        "by_super_class": breakdown(results, "By super-class", super_classes),
        "differences": differences,
        "intervals": intervals,
    }
    tables = {name: table for name, table in tables.items() if table.rows}
    for name, table in tables.items():
        for suffix, text in (("csv", table.csv()), ("md", table.markdown()), ("tex", table.latex())):
            write_text(folder / f"{name}.{suffix}", text)
    write_json(folder / "metrics.json", as_json(results))
    write_text(folder / "images.csv", _rows_of_images(results).csv())
    write_text(folder / "curves.csv", _rows_of_curves(results).csv())

    environment = Environment(loader=PackageLoader("mmcamo.scoring", "."), autoescape=True, trim_blocks=True)
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    page = environment.get_template("report.html").render(
        tables=tables,
        sets={
            name: (curves_png(methods), {method: worst_cases(scores) for method, scores in methods.items()})
            for name, methods in by_set(results).items()
        },
        legend={"found": drawing.FOUND, "missed": drawing.MISSED, "false alarm": drawing.FALSE_ALARM},
        resamples=RESAMPLES,
        seed=seed,
        version=__version__,
    )
    write_text(folder / "report.html", page)
    return folder / "report.html"


def _rows_of_images(results: Results) -> Table:
    rows = []
    for method, sets in results.items():
        for name, scores in sets.items():
            figures = scores.by_image()
            for index, image in enumerate(scores.names):
                rows.append(
                    ((name, method, image), {measure: values[index].item() for measure, values in figures.items()})
                )
    return grouped_table("", ["Set", "Method", "Image"], rows)


def _rows_of_curves(results: Results) -> Table:
    rows = []
    for method, sets in results.items():
        for name, scores in sets.items():
            curves = scores.curves()
            for index in range(len(curves["recall"])):
                rows.append(
                    ((name, method, str(index)), {curve: float(values[index]) for curve, values in curves.items()})
                )
    return grouped_table("", ["Set", "Method", "Threshold"], rows)
