"""Read back a results.csv of an earlier release, whose rows have no `id`."""

from collections import defaultdict
from pathlib import Path

from mmcamo.data.spreadsheets import cell_text, read_table
from mmcamo.support.errors import UserError
from mmcamo.survey.cells import as_written
from mmcamo.survey.edits import REVISION, Edits, Row, compare
from mmcamo.survey.entries import count_in
from mmcamo.survey.store import SUMMARY, Source, Store
from mmcamo.survey.tables import RESULTS

_NOW_OURS = ("path", "id", "event", REVISION)  # a person's column of such a name becomes "my id", and so on


def is_old_table(path: Path, store: Store) -> bool:
    """A spreadsheet that had it open during the migration may save it again afterwards."""
    try:
        columns, rows = read_table(path, ["file"], ["id", REVISION])
    except UserError:
        return False
    has_our_ids = any(store.revisions(RESULTS.name, as_written(row.get("id", ""))) for row in rows)
    return not has_our_ids and not {"event", REVISION} <= set(columns)


def read_old_edits(path: Path, store: Store) -> Edits:
    known = [column for column in RESULTS.columns if column not in _NOW_OURS]
    columns, rows = read_table(path, ["file"], known, keep_titles=True)
    by_file = defaultdict(list)
    for source in store.sources:
        if source.state != "dropped":
            by_file[as_written(source.file)].append(source)
    keyed = (
        (_id_of(row, by_file[cell_text(row["file"])], path), {_renamed(column): cell for column, cell in row.items()})
        for row in rows
    )
    edits = compare([], keyed, RESULTS, store, path)
    return edits._replace(columns=list(map(_renamed, columns)))


def _renamed(column: str) -> str:
    return f"my {column}" if column in _NOW_OURS else column


def _id_of(row: Row, namesakes: list[Source], path: Path) -> str:
    """Empty for a row of no photo."""
    output, frame = cell_text(row.get("output", "")), count_in(row.get("frame", ""))
    named = [each for each in namesakes if output in map(as_written, (each.name, each.output(frame or 0)))]
    if not named and len(namesakes) > 1:
        if "output" not in row:
            problem = f"several photos are named {row['file']}, and the column `output` that tells them apart is gone"
            raise UserError(problem, f"Put the column back into {path}, or move that file away.")
        # A spreadsheet turns an output such as 0001 into 1, but leaves 0001_2 alone.
        namesakes = [each for each in namesakes if each.name == each.file.rpartition(".")[0]]
    for source in named or namesakes:
        return source.row_id(frame if frame is not None else SUMMARY if source.video else 0)
    return ""
