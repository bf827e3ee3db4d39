"""The steps of a migration that need the model or the photos. Only `predict` takes them."""

import json
import shutil
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from mmcamo.data import rle
from mmcamo.data.images.jpeg_tags import without_tags
from mmcamo.data.images.photos import read_image
from mmcamo.inference.predictor import Predictor
from mmcamo.inference.result import Found, Result
from mmcamo.support.console import say, track
from mmcamo.support.errors import UserError, WriteError, counted
from mmcamo.survey.folder import SurveyFolder
from mmcamo.survey.identity import identify, unused_id
from mmcamo.survey.inputs import Input
from mmcamo.survey.migrations import release_0_2
from mmcamo.survey.migrations.old_files import first_picture, gives_overlay, old_result, sketch
from mmcamo.survey.migrations.release_0_1 import MODEL
from mmcamo.survey.review import outline_of
from mmcamo.survey.store import SUMMARY, Record, Source, Store

_TRIED = 3  # photos that are predicted again, to tell whether the model is the same


def take_over(release: str, folder: SurveyFolder, store: Store, predictor: Predictor, inputs: Sequence[Input]) -> None:
    """Follows `import_old_results`. Changes no file if the folder holds another model's results."""
    classes = list(predictor.spec.classes)
    if store.settings.get("classes", classes) != classes:
        raise _another_model(folder)
    _complete_finds(store, classes)
    from_0_1 = [source for source in store.sources if is_of_first_release(source, store)]
    at_hand = _read_files_at_hand(from_0_1, folder, store, inputs)
    if release == "0.1.0":
        _check_model(from_0_1, at_hand, folder, store, predictor)
        rows = ((source, position) for source in store.sources for position in _positions(source, store))
        for source, position in rows:
            cells = (store.record(source, position) or Record({})).cells
            store.remember_rows("results.csv", [(source.row_id(position), "old", json.dumps(cells))])
        for source in at_hand:
            _write_views(source, folder, store)
    else:
        release_0_2.import_what_was_written(store)
        _clean_labels(folder, store)
    for source in store.sources:
        store.save(source)
    _keep_copies(release, folder)
    has_results = any(source.state == "done" for source in store.sources)
    store.set(classes=classes, **{"migrated from": release, "has results": has_results})
    note = f"took over the survey of release {release}; copies of its tables are in {folder.out / f'.mmcamo-{release}'}"
    if release == "0.1.0" and from_0_1 and not at_hand:
        note += f". None of its {counted(len(from_0_1), 'file')} is at hand, to tell whether this is the same model"
    say(note, "Note")


def is_of_first_release(source: Source, store: Store) -> bool:
    record = store.record(source, SUMMARY if source.video else 0)
    return source.state == "done" and record is not None and record.cells.get("model") == MODEL


def _positions(source: Source, store: Store) -> list[int]:
    query = "SELECT position FROM results WHERE source = ?"
    return [position for (position,) in store.database.execute(query, (source.number,))]


def _complete_finds(store: Store, classes: list[str]) -> None:
    """Names their classes, and traces the outlines that the review page draws."""
    for source in track(store.sources, "Taking over", len(store.sources)):
        for position in _positions(source, store):
            record = store.record(source, position)
            if record and record.finds:
                finds = [find._replace(label=classes[int(find.label) - 1]) for find in record.finds]
                if not source.video:
                    objects = (Found.from_mask(0, "", rle.decode(mask)) for mask in record.masks)
                    outlines = (outline_of(each.patch, each.box) for each in objects)
                    finds = [find._replace(outline=outline) for find, outline in zip(finds, outlines, strict=True)]
                store.add(source, position, record._replace(finds=finds))


def _read_files_at_hand(
    from_0_1: list[Source], folder: SurveyFolder, store: Store, inputs: Sequence[Input]
) -> list[Source]:
    """They get the ids that a new survey would give them. Returns those of release 0.1.0."""
    given = defaultdict(list)
    for each in inputs:
        given[each.file].append(each.path)
    unread = {source.number for source in from_0_1 if not source.digest}
    ids, at_hand = {source.id for source in store.sources}, []
    for source in track(store.sources, "Reading", len(store.sources)):
        path = source.path if source.digest and source.places[0].is_unchanged() else None
        if source.number in unread:
            paths = dict.fromkeys([source.path, *given[source.file]])
            path = next((each for each in paths if gives_overlay(Path(each), source, store, folder)), None)
            if path:
                at_hand.append(source)
            else:
                with suppress(UserError):  # without its overlay, nothing tells it again
                    overlay = first_picture(folder.overlay(source.name, source.video), source.video)
                    source.legacy = {"sketch": sketch(overlay).tobytes().hex()}
        if path:
            identity = identify(path, source.file, source.video)
            ids.remove(source.id)
            source.id, source.content, source.legacy = (
                unused_id(identity.content, source.video, ids),
                identity.content,
                {},
            )
            source.places, source.digests = [identity.place], [identity.place.digest]
            source.capture |= identity.capture
            source.orientation = identity.place.orientation
    return at_hand


def _write_views(source: Source, folder: SurveyFolder, store: Store) -> None:
    if not source.video and (record := store.record(source, 0)):
        folder.write_views(source.name, old_result(first_picture(Path(source.path), video=False), record))


def _clean_labels(folder: SurveyFolder, store: Store) -> None:
    """Release 0.2.0 copied photos with their tags, the position among them."""
    for note in store.all("labels").values():
        copy = folder.out / note["files"][0]
        if copy.is_file() and not folder.outputs.objection(copy) and (clean := without_tags(copy.read_bytes())):
            folder.outputs.write_bytes(copy, clean)


def _keep_copies(release: str, folder: SurveyFolder) -> None:
    for path in filter(Path.exists, (folder.out / "results.csv", folder.out / "results.json")):
        (folder.out / f".mmcamo-{release}").mkdir(exist_ok=True)
        shutil.copyfile(path, folder.out / f".mmcamo-{release}" / path.name)
        if release == "0.1.0":  # which kept no record of what it wrote
            folder.outputs.adopt(path)


def _check_model(
    sources: list[Source], at_hand: list[Source], folder: SurveyFolder, store: Store, predictor: Predictor
) -> None:
    """Release 0.1.0 noted no model, so its pictures have to tell."""
    photos = [source for source in sources if not source.video]
    if photos and any(folder.map(source.name).exists() for source in photos) != (predictor.spec.task.name == "masks"):
        raise _another_model(folder)
    for source in photos[:20]:
        if not _fits_threshold(folder.map(source.name), store.record(source, 0), predictor.threshold):
            raise _another_model(folder)
    for source in [source for source in at_hand if not source.video][:_TRIED]:
        result = predictor(first_picture(Path(source.path), video=False))
        if not _agrees(result, folder.map(source.name), store.record(source, 0)):
            raise _another_model(folder)


def _fits_threshold(map_file: Path, record: Record | None, threshold: float) -> bool:
    finds = record.finds if record else ()
    if not map_file.exists():
        return all(find.score >= threshold for find in finds)
    grey = read_image(map_file)[..., 0]
    least, most = (np.count_nonzero(grey > 255 * threshold + margin) for margin in (1, -1))
    return bool(least <= sum(find.area for find in finds) <= most)


def _agrees(result: Result, map_file: Path, record: Record | None) -> bool:
    """To within what another device or precision changes."""
    if result.probabilities is not None:
        if not map_file.exists():
            return True
        saved = read_image(map_file)[..., 0] / 255
        return bool(np.abs(result.probabilities - saved).sum() <= 0.05 * saved.sum() + saved.size / 500)
    finds = record.finds if record else ()
    if not result.objects or not finds:
        return len(result.objects) + len(finds) <= 1
    return abs(result.score - finds[0].score) < 0.03


def _another_model(folder: SurveyFolder) -> WriteError:
    problem = f"{folder.out} holds the results of another model or other settings, written by release 0.1.0"
    return WriteError(problem, "Give the same again, or choose another folder for --out, so that the two do not mix.")
