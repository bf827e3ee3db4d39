"""The table that the field's papers print: methods down, sets across, the best and second best marked."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from rich.console import Console

from mmcamo.scoring.measures.names import LOWER_IS_BETTER, USUAL_MEASURES
from mmcamo.scoring.reports.published import PublishedComparison
from mmcamo.scoring.reports.tables import Cell, Summaries, Table, csv_line, latex_text, markdown_text, one_line
from mmcamo.scoring.saved.seeds import group_by_seed

_SYMBOLS = {
    "S": r"$S_\alpha$",
    "wF": r"$F_\beta^w$",
    "MAE": "$M$",
    **{f"{kind}E": rf"$E_\phi^\mathrm{{{kind}}}$" for kind in ("mean", "max", "adp")},
    **{f"{kind}F": rf"$F_\beta^\mathrm{{{kind}}}$" for kind in ("mean", "max", "adp")},
    "AP50": "AP$_{50}$",
    "AP75": "AP$_{75}$",
}
# The table uses booktabs' rules where the document loads that package, and compiles without it.
_RULES = [
    r"\providecommand{\toprule}{\hline}\providecommand{\midrule}{\hline}\providecommand{\bottomrule}{\hline}%",
    r"\ifdefined\cmidrule\else\def\cmidrule(#1){\cline}\fi",
]

Column = tuple[str, str]  # a set and a measure


@dataclass
class Entry:
    mean: float
    deviation: float | None = None  # the sample standard deviation over seeds
    rank: int = 0  # 1 for the best, 2 for the second best

    @property
    def text(self) -> str:
        return f"{self.mean:.3f}" if self.deviation is None else f"{self.mean:.3f} ± {self.deviation:.3f}"


@dataclass
class MethodRow:
    method: str
    entries: dict[Column, Entry] = field(default_factory=dict)
    seeds: int = 1
    sources: list[str] = field(default_factory=list)  # of a published row

    @property
    def name(self) -> str:
        return f"{self.method} ({self.seeds} seeds)" if self.seeds > 1 else self.method


class FieldTable:
    def __init__(
        self,
        summaries: Summaries,
        measures: Sequence[str] | None = None,
        published: PublishedComparison | None = None,
    ) -> None:
        self.published = published or PublishedComparison()
        self.notes: list[str] = []
        self.measures: dict[str, list[str]] = {}  # by set
        for sets in summaries.values():
            for name, summary in sets.items():
                if shown := [measure for measure in measures or USUAL_MEASURES if measure in summary]:
                    self.measures[name] = shown
        self.columns = [(name, measure) for name, shown in self.measures.items() for measure in shown]
        ours = [self._our_row(method, runs, summaries) for method, runs in group_by_seed(summaries).items()]
        self.rows = [*self._published_rows(), *ours]
        for column in self.columns:
            _rank([row.entries[column] for row in self.rows if column in row.entries], column[1])

    def _our_row(self, method: str, runs: list[str], summaries: Summaries) -> MethodRow:
        row = MethodRow(method, seeds=len(runs))
        for name, shown in self.measures.items():
            present = [summaries[run][name] for run in runs if name in summaries[run]]
            if 0 < len(present) < len(runs):
                self.notes.append(f"only {len(present)} of the {len(runs)} seeds of {method} are scored on {name}")
            for measure in shown:
                if values := [summary[measure] for summary in present if summary.get(measure) is not None]:
                    deviation = statistics.stdev(values) if len(values) > 1 else None
                    row.entries[name, measure] = Entry(statistics.fmean(values), deviation)
        return row

    def _published_rows(self) -> list[MethodRow]:
        rows: dict[str, MethodRow] = {}
        for name, measure in self.columns:
            for theirs in self.published.rows.get(name, []):
                if measure in theirs.scores:
                    row = rows.setdefault(theirs.method, MethodRow(theirs.method))
                    row.entries[name, measure] = Entry(theirs.scores[measure])
                    if theirs.source not in row.sources:
                        row.sources.append(theirs.source)
        return list(rows.values())

    def _set_title(self, name: str) -> str:
        return f"{name} ({self.published.incomplete[name]})" if name in self.published.incomplete else name

    def caption(self) -> list[str]:
        """The sentences that a reader of the table needs."""
        sentences = ["The best is bold, and the second best underlined."] if len(self.rows) > 1 else []
        if any(row.seeds > 1 for row in self.rows):
            sentences.append("± is the standard deviation over seeds.")
        sentences += [f"Note: {note}." for note in (*self.notes, *self.published.notes)]
        by_source: dict[str, list[str]] = {}
        for row in self.rows:
            for source in row.sources:
                by_source.setdefault(source, []).append(row.method)
        return sentences + [f"{', '.join(methods)}: as published in {source}." for source, methods in by_source.items()]

    def plain(self) -> Table:
        """With one line of headings, for the terminal, Markdown and HTML."""
        headings = []
        for name, measure in self.columns:
            arrow = "↓" if measure in LOWER_IS_BETTER else "↑"
            first = measure == self.measures[name][0]
            headings.append(f"{self._set_title(name) if first else name}\n{measure} {arrow}")
        table = Table("", ["Method", *headings], 1)
        for row in self.rows:
            cells = [Cell(f"{row.name} (published)" if row.sources else row.name)]
            for column in self.columns:
                entry = row.entries.get(column)
                cells.append(Cell(entry.text, entry.mean, entry.rank == 1, entry.rank == 2) if entry else Cell("–"))
            table.rows.append(cells)
        return table

    def show(self, console: Console) -> None:
        self.plain().show(console)

    def markdown(self) -> str:
        return self.plain().markdown() + "\n" + "".join(f"{markdown_text(line)}\n" for line in self.caption())

    def csv(self) -> str:
        """At full precision. A column of deviations and one of ranks follow each measure's."""
        parts = ("", " std", " rank") if any(row.seeds > 1 for row in self.rows) else ("", " rank")
        headings = [f"{name} {measure}{part}" for name, measure in self.columns for part in parts]
        lines = [csv_line(["Method", "Seeds", *headings, "Published in", "Note"])]
        for row in self.rows:
            figures = []
            for column in self.columns:
                entry = row.entries.get(column)
                values = {"": entry.mean, " std": entry.deviation, " rank": entry.rank or None} if entry else {}
                figures += [values.get(part) for part in parts]
            if row.sources:
                lines.append(csv_line([row.method, None, *figures, "; ".join(row.sources), None]))
            else:
                sizes = [f"{name}: {count} images" for name, count in self.published.incomplete.items()]
                lines.append(csv_line([row.method, row.seeds, *figures, None, "; ".join(sizes)]))
        return "".join(lines)

    def latex(self) -> str:
        """A tabular for \\input, which needs no package. Its caption is in the comments above it."""
        titles, rules, first = [""], [], 2
        for name, shown in self.measures.items():
            titles.append(rf"\multicolumn{{{len(shown)}}}{{c}}{{{latex_text(self._set_title(name))}}}")
            rules.append(rf"\cmidrule(lr){{{first}-{first + len(shown) - 1}}}")
            first += len(shown)
        headings = ["Method"]
        for _, measure in self.columns:
            arrow = r"$\downarrow$" if measure in LOWER_IS_BETTER else r"$\uparrow$"
            headings.append(_SYMBOLS.get(measure, latex_text(measure)) + arrow)

        lines = [f"% {one_line(sentence)}" for sentence in self.caption()]
        lines += [r"\begingroup", *_RULES, r"\setlength{\tabcolsep}{4pt}%"]
        lines += [rf"\begin{{tabular}}{{l{'c' * len(self.columns)}}}", r"\toprule"]
        lines += [_latex_line(titles), " ".join(rules), _latex_line(headings)]
        theirs, ours = [row for row in self.rows if row.sources], [row for row in self.rows if not row.sources]
        for title, rows in (("As published", theirs), ("Measured here", ours)):
            if rows:
                lines.append(r"\midrule")
            if theirs:
                lines.append(_latex_line([rf"\multicolumn{{{len(headings)}}}{{l}}{{\textit{{{title}}}}}"]))
            for row in rows:
                figures = [_latex_entry(row.entries.get(column)) for column in self.columns]
                lines.append(_latex_line([latex_text(row.name), *figures]))
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}%", r"\endgroup", ""])


def _rank(entries: list[Entry], measure: str) -> None:
    """By the digits that are printed, so that figures which look alike share a place."""
    printed = sorted({round(entry.mean, 3) for entry in entries}, reverse=measure not in LOWER_IS_BETTER)
    if len(entries) > 1:
        for entry in entries:
            place = printed.index(round(entry.mean, 3)) + 1
            entry.rank = place if place <= 2 else 0


def _latex_line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _latex_entry(entry: Entry | None) -> str:
    if entry is None:
        return "--"
    text = f"{entry.mean:.3f}"
    if entry.rank:
        text = rf"\textbf{{{text}}}" if entry.rank == 1 else rf"\underline{{{text}}}"
    return text if entry.deviation is None else rf"{text}{{\scriptsize\,$\pm${entry.deviation:.3f}}}"
