"""Tables for the terminal, Markdown, CSV, LaTeX and HTML. In each, names from users' files stay text."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from mmcamo.console import printable
from mmcamo.scoring.published import published_rows

Summaries = Mapping[str, Mapping[str, Mapping[str, Any]]]  # by method, then by set, then by measure

_LOWER_IS_BETTER = ("MAE", "false_alarm_rate")
_COUNTS = ("images", "empty", "resized")
_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "−": "$-$"},
}


@dataclass
class Cell:
    text: str
    value: float | None = None  # a number's full precision, for CSV
    best: bool = False


@dataclass
class Table:
    title: str
    columns: list[str]
    labels: int  # how many columns at the left hold names, not figures
    rows: list[list[Cell]] = field(default_factory=list)

    def show(self, console: Console) -> None:
        """In a narrow terminal the figures go on in a second table: one cut short would be a wrong figure."""
        lines = [[*map(Cell, self.columns)], *self.rows]
        widths = [max(cell_len(printable(cell.text)) for cell in column) + 2 for column in zip(*lines, strict=True)]
        pages: list[list[int]] = [[*range(self.labels)]]
        for index in range(self.labels, len(widths)):
            too_wide = sum(widths[each] for each in [*pages[-1], index]) > console.width
            if too_wide and console.is_terminal and len(pages[-1]) > self.labels:
                pages.append([*range(self.labels)])
            pages[-1].append(index)
        console.print(f"\n{self.title}".rstrip(" "), end="\n" * bool(self.title), style="italic")
        for page in pages:
            table = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
            for index in page:
                table.add_column(Text(self.columns[index]), justify="left" if index < self.labels else "right")
            for row in self.rows:
                table.add_row(*(Text(printable(row[index].text), "bold" * row[index].best) for index in page))
            Console(file=console.file, width=sum(widths), quiet=console.quiet).print(table, "")

    def markdown(self) -> str:
        def text(cell: Cell) -> str:
            return f"**{cell.text}**" if cell.best else re.sub(r"([\\`*_\[\]<>|&~$!])", r"\\\1", _one_line(cell.text))

        rules = ["---" if index < self.labels else "---:" for index in range(len(self.columns))]
        lines = [self.columns, rules, *([text(cell) for cell in row] for row in self.rows)]
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)

    def latex(self) -> str:
        def line(cells: Iterable[Cell]) -> str:
            texts = ((cell.best, "".join(_LATEX.get(each, each) for each in _one_line(cell.text))) for cell in cells)
            return " & ".join(rf"\textbf{{{text}}}" if best else text for best, text in texts) + r" \\"

        layout = "l" * self.labels + "r" * (len(self.columns) - self.labels)
        head = [rf"\begin{{tabular}}{{{layout}}}", r"\hline", line(map(Cell, self.columns)), r"\hline"]
        return "\n".join([*head, *map(line, self.rows), r"\hline", r"\end{tabular}", ""])

    def csv(self) -> str:
        rows = ([cell.text if cell.value is None else cell.value for cell in row] for row in self.rows)
        return csv_line(self.columns) + "".join(map(csv_line, rows))


def _one_line(text: str) -> str:
    return printable(text).replace("\n", " ")


def csv_line(values: Iterable[object]) -> str:
    """A spreadsheet would run text that starts like a formula, so that gets an apostrophe."""
    line = io.StringIO()
    csv.writer(line).writerow(
        f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r\n]", value) else value for value in values
    )
    return line.getvalue()


def figure(value: float | None) -> Cell:
    if value is None or value != value:
        return Cell("")
    return Cell(str(value) if isinstance(value, int) else f"{value:.3f}", value)


def grouped_table(title: str, labels: Sequence[str], rows: Sequence[tuple[Sequence[str], Mapping[str, Any]]]) -> Table:
    """Rows that differ only in their last label are rivals, and the best of them is marked."""
    measures = list(dict.fromkeys(measure for _, summary in rows for measure in summary))
    table = Table(title, [*labels, *measures], len(labels))
    rivals: dict[tuple[str, ...], list[list[Cell]]] = {}
    for names, summary in rows:
        table.rows.append([*map(Cell, names), *(figure(summary.get(measure)) for measure in measures)])
        rivals.setdefault(tuple(names[:-1]), []).append(table.rows[-1])
    for group in rivals.values() if labels[-1] == "Method" else ():
        for measure, cells in zip(table.columns, zip(*group, strict=True), strict=True):
            values = [cell.value for cell in cells if cell.value is not None]
            if len(values) > 1 and measure not in _COUNTS:
                best = figure((min if measure in _LOWER_IS_BETTER else max)(values)).text
                for cell in cells:
                    cell.best = cell.text == best
    return table


def summary_table(summaries: Summaries, published: bool = False) -> Table:
    """With `published`, a benchmark at its full size also gets the papers' rows."""
    rows: list[tuple[Sequence[str], Mapping[str, Any]]] = []
    for name in dict.fromkeys(name for sets in summaries.values() for name in sets):
        ours = [((name, method), sets[name]) for method, sets in summaries.items() if name in sets]
        theirs = published_rows(name, ours[0][1]) if published else {}
        rows += [*ours, *(((name, f"{method} (published)"), summary) for method, summary in theirs.items())]
    if len({names[1] for names, _ in rows}) == 1:
        return grouped_table("", ["Set"], [(names[:1], summary) for names, summary in rows])
    return grouped_table("", ["Set", "Method"], rows)
