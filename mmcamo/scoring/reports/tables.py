"""Tables for the terminal, Markdown, CSV, LaTeX and HTML. In each, names from users' files stay text."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from mmcamo.data.spreadsheets import as_text
from mmcamo.scoring.measures.names import LOWER_IS_BETTER
from mmcamo.scoring.reports.published import PublishedComparison
from mmcamo.support.console import printable

Summaries = Mapping[str, Mapping[str, Mapping[str, Any]]]  # by method, then by set, then by measure
Row = tuple[Sequence[str], Mapping[str, Any]]  # its names, and its figures by measure

TABLE_SUFFIXES = (".tex", ".md", ".csv")
_COUNTS = ("images", "empty", "resized")
_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "−": "$-$"},
    **{"±": r"$\pm$", "↑": r"$\uparrow$", "↓": r"$\downarrow$", '"': r"\texttt{\char34}", "`": r"\`{}"},
}


@dataclass
class Cell:
    text: str
    value: float | None = None  # a number's full precision, for CSV
    best: bool = False
    second: bool = False

    @property
    def style(self) -> str:
        if self.best:
            return "bold"
        return "underline" if self.second else ""


@dataclass
class Table:
    title: str
    columns: list[str]
    labels: int  # how many columns at the left hold names, not figures
    rows: list[list[Cell]] = field(default_factory=list)

    def show(self, console: Console) -> None:
        """In a narrow terminal the figures go on in a second table: one cut short would be a wrong figure."""
        lines = [[*map(Cell, self.columns)], *self.rows]
        widths = [max(_width(cell.text) for cell in column) + 2 for column in zip(*lines, strict=True)]
        pages: list[list[int]] = [[*range(self.labels)]]
        for index in range(self.labels, len(widths)):
            too_wide = sum(widths[each] for each in [*pages[-1], index]) > console.width
            if too_wide and console.is_terminal and len(pages[-1]) > self.labels:
                pages.append([*range(self.labels)])
            pages[-1].append(index)
        console.print()
        if self.title:
            console.print(self.title, style="italic")
        for page in pages:
            table = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
            for index in page:
                table.add_column(
                    Text(printable(self.columns[index])), justify="left" if index < self.labels else "right"
                )
            for row in self.rows:
                table.add_row(*(Text(printable(row[index].text), row[index].style) for index in page))
            Console(file=console.file, width=sum(widths), quiet=console.quiet).print(table, "")

    def markdown(self) -> str:
        def text(cell: Cell) -> str:
            if cell.best:
                return f"**{cell.text}**"
            return f"<ins>{cell.text}</ins>" if cell.second else markdown_text(cell.text)

        rules = ["---" if index < self.labels else "---:" for index in range(len(self.columns))]
        lines = [map(markdown_text, self.columns), rules, *([text(cell) for cell in row] for row in self.rows)]
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)

    def latex(self) -> str:
        def line(cells: Iterable[Cell]) -> str:
            texts = ((cell.best, latex_text(cell.text)) for cell in cells)
            return " & ".join(rf"\textbf{{{text}}}" if best else text for best, text in texts) + r" \\"

        layout = "l" * self.labels + "r" * (len(self.columns) - self.labels)
        head = [rf"\begin{{tabular}}{{{layout}}}", r"\hline", line(map(Cell, self.columns)), r"\hline"]
        return "\n".join([*head, *map(line, self.rows), r"\hline", r"\end{tabular}", ""])

    def csv(self) -> str:
        rows = ([cell.text if cell.value is None else cell.value for cell in row] for row in self.rows)
        return csv_line(self.columns) + "".join(map(csv_line, rows))


class Savable(Protocol):
    def latex(self) -> str: ...

    def markdown(self) -> str: ...

    def csv(self) -> str: ...


def table_text(table: Savable, suffix: str) -> str:
    return {".tex": table.latex, ".md": table.markdown, ".csv": table.csv}[suffix.lower()]()


def _width(text: str) -> int:
    return max(map(cell_len, printable(text).split("\n")))


def one_line(text: str) -> str:
    return printable(text).replace("\n", " ")


def markdown_text(text: str) -> str:
    # An underscore inside a word starts no emphasis, and names such as false_alarm_rate read better without escapes.
    return re.sub(r"([\\`*\[\]<>|&~$!]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", one_line(text))


def latex_text(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in one_line(text))


def csv_line(values: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(as_text(value) if isinstance(value, str) else value for value in values)
    return line.getvalue()


def figure(value: float | None) -> Cell:
    if value is None or math.isnan(value):
        return Cell("")
    return Cell(str(value) if isinstance(value, int) else f"{value:.3f}", value)


def grouped_table(title: str, labels: Sequence[str], rows: Sequence[Row]) -> Table:
    """Among rows that differ only in their method, the best figure of each measure is marked."""
    measures = list(dict.fromkeys(measure for _, summary in rows for measure in summary))
    table = Table(title, [*labels, *measures], len(labels))
    groups: dict[tuple[str, ...], list[list[Cell]]] = {}
    for names, summary in rows:
        table.rows.append([*map(Cell, names), *(figure(summary.get(measure)) for measure in measures)])
        groups.setdefault(tuple(names[:-1]), []).append(table.rows[-1])
    if labels[-1] != "Method":
        return table
    for group in groups.values():
        for measure, cells in zip(table.columns, zip(*group, strict=True), strict=True):
            values = [cell.value for cell in cells if cell.value is not None]
            if len(values) > 1 and measure not in _COUNTS:
                best = figure((min if measure in LOWER_IS_BETTER else max)(values)).text
                for cell in cells:
                    cell.best = cell.text == best
    return table


def summary_table(
    summaries: Summaries, published: PublishedComparison | None = None, measures: Sequence[str] | None = None
) -> Table:
    """A row for each set and method. A set's sequences follow it, as `<set>/<sequence>`."""

    def figures(summary: Mapping[str, Any]) -> dict[str, Any]:
        keys = ["images", *measures] if measures else summary
        return {key: summary[key] for key in keys if key in summary and key != "sequences"}

    published_rows = published.rows if published else {}
    rows: list[Row] = []
    for name in dict.fromkeys(name for sets in summaries.values() for name in sets):
        ours = {method: sets[name] for method, sets in summaries.items() if name in sets}
        rows += [((name, method), figures(summary)) for method, summary in ours.items()]
        for theirs in published_rows.get(name, []):
            if figures(theirs.scores):
                rows.append(((name, f"{theirs.method} (published)"), figures(theirs.scores)))
        for sequence in dict.fromkeys(each for summary in ours.values() for each in summary.get("sequences", ())):
            for method, summary in ours.items():
                if sequence in summary.get("sequences", ()):
                    rows.append(((f"{name}/{sequence}", method), figures(summary["sequences"][sequence])))
    if len({names[1] for names, _ in rows}) == 1:
        return grouped_table("", ["Set"], [(names[:1], summary) for names, summary in rows])
    return grouped_table("", ["Set", "Method"], rows)
