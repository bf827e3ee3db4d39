"""Figures as others publish them, from published.csv and from a user's file of the same form. We measured none.

Of the DPS-Net paper only S and MAE are kept: it does not say which E-measure it gives, and its weighted F is high
for its S.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from mmcamo.data.sets import BENCHMARK_SIZES, benchmark_named
from mmcamo.data.spreadsheets import read_table
from mmcamo.scoring.measures.names import AP_MEASURES, MEASURES
from mmcamo.support.errors import UserError

# Parameters in millions, and images a second on an RTX 3090.
DPSNET_TABLE_3 = {"dpsnet_res2net": (41.9, 36.3), "dpsnet_pvt": (76.7, 12.7)}

# A copy of a benchmark that lacks a few images still compares, roughly. One that lacks more does not.
_LEAST_SHARE = 0.95
_NEEDED = ("method", "set", "source")
_OPTIONAL = ("images", "study", *MEASURES, *AP_MEASURES)
_REMEDY = "Give it the columns method, set, source and one for each measure, such as S. Leave unknown cells empty."


class PublishedRow(NamedTuple):
    method: str
    set_name: str
    source: str
    scores: dict[str, float]
    images: int | None  # the size of the set that the figures are for, where it is known
    study: str  # the ablation that the row belongs to, or "" for a comparison of methods


@dataclass
class PublishedComparison:
    """The published rows that go beside ours. The keys are our names of the sets."""

    rows: dict[str, list[PublishedRow]] = field(default_factory=dict)
    incomplete: dict[str, str] = field(default_factory=dict)  # such as "248 of 250"
    notes: list[str] = field(default_factory=list)


def published_rows(user_files: Sequence[Path] = (), study: str = "") -> list[PublishedRow]:
    """Ours and the user's. Their row replaces ours for the same method and set."""
    rows = {}
    for path in (Path(__file__).with_suffix(".csv"), *user_files):
        for row in _read_rows(path):
            if row.study == study:
                rows[row.method, row.set_name.casefold()] = row
    return list(rows.values())


def _read_rows(path: Path) -> list[PublishedRow]:
    _, lines = read_table(path, _NEEDED, _OPTIONAL)
    rows = []
    for number, line in enumerate(lines, 1):
        try:
            rows.append(_row({name: cell.strip() for name, cell in line.items() if cell.strip()}))
        except ValueError as error:
            raise UserError(f"cannot use row {number} below the header of {path}: {error}", _REMEDY) from None
    return rows


def _row(cells: dict[str, str]) -> PublishedRow:
    for name in cells:
        if name not in (*_NEEDED, *_OPTIONAL):
            raise ValueError(f"it has a cell in the unknown column {name!r}")
    for name in _NEEDED:
        if name not in cells:
            raise ValueError(f"it has no {name}")
    scores = {name: float(cells[name].replace(",", ".")) for name in (*MEASURES, *AP_MEASURES) if name in cells}
    for name, value in scores.items():
        if not 0 <= value <= 1:
            raise ValueError(f"its {name} is {cells[name]}, but scores run from 0 to 1")
    images = int(cells["images"]) if "images" in cells else BENCHMARK_SIZES.get(cells["set"].upper(), {}).get("test")
    return PublishedRow(cells["method"], cells["set"], cells["source"], scores, images, cells.get("study", ""))


def compare_with_published(
    summaries: Mapping[str, Mapping[str, Mapping[str, Any]]], rows: Sequence[PublishedRow]
) -> PublishedComparison:
    """`summaries` goes by method, then by set. Each set gets its rows, or a note that says why it has none."""
    comparison = PublishedComparison()
    if not rows:
        return comparison
    ours = {name: summary for sets in summaries.values() for name, summary in sets.items()}
    for name, summary in ours.items():
        names = {name.casefold(), (benchmark_named(name) or name).casefold()}
        matches = [row for row in rows if row.set_name.casefold() in names and row.scores.keys() & summary.keys()]
        if not matches:
            comparison.notes.append(f"no published rows are known for a set named {name}")
            continue
        count = summary["images"]
        whole = next((row.images for row in matches if row.images), count)
        if not _LEAST_SHARE * whole <= count <= whole:
            comparison.notes.append(
                f"{name} has {count} images and the published figures are for {whole}, so they do not compare"
            )
            continue
        comparison.rows[name] = matches
        if count < whole:
            comparison.incomplete[name] = f"{count} of {whole}"
            comparison.notes.append(f"{name} is scored on {count} of {whole} images; the published rows are for all")
    return comparison
