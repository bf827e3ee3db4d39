"""Share a survey's work among the processes of `torchrun`.

The first process alone owns the survey. Every process, the first too, predicts a few files at a time into a scratch
folder, and hands in the records and the pictures.
"""

import os
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from mmcamo.data.listing import list_files
from mmcamo.inference.lanes import in_lanes
from mmcamo.inference.predictor import Predictor
from mmcamo.support.errors import UserError
from mmcamo.survey.clips import ClipOutcome, predict_clip
from mmcamo.survey.folder import SurveyFolder
from mmcamo.survey.photos import Page, PhotoRun
from mmcamo.survey.store import Record, Source, Store, connected

_PHOTOS_AT_A_TIME = 16
Files = dict[str, bytes]  # by their paths below the survey's folder
Task = Callable[[Predictor, SurveyFolder], Any]


class Done(NamedTuple):
    outcome: Any  # what the task returned, or the UserError that it raised
    files: Files


def under_torchrun() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1


@contextmanager
def joined() -> Iterator[bool]:
    """Gives whether this is the first process. When that one leaves, the others are told to."""
    import torch.distributed as dist

    dist.init_process_group("gloo", timeout=timedelta(days=7))  # the others wait while a whole season is listed
    try:
        yield dist.get_rank() == 0
    finally:
        if dist.get_rank() == 0:
            for rank in range(1, dist.get_world_size()):
                _send(None, rank)
        dist.destroy_process_group()


def own_device(asked: str | None) -> str | None:
    """Each process of a machine takes another of its GPUs."""
    import torch

    if asked in (None, "cuda") and torch.cuda.is_available():
        return f"cuda:{int(os.environ['LOCAL_RANK']) % torch.cuda.device_count()}"
    return asked


def serve(device: str | None) -> None:
    """The life of every process but the first."""
    if (settings := _receive(0)) is None:
        return
    try:
        predictor = Predictor(**{**settings, "device": own_device(device)})
    except UserError as error:  # the first process reports it, and then ends the others
        _send(error, 0)
        _receive(0)
        return
    _send(_identity(predictor), 0)
    while (task := _receive(0)) is not None:
        _send(_do(predictor, task), 0)


class Team:
    """The first process's view of all. `settings` are those that its own predictor was made with."""

    def __init__(self, predictor: Predictor, settings: dict[str, Any]) -> None:
        others = range(1, int(os.environ["WORLD_SIZE"]))
        for rank in others:
            _send(settings, rank)
        answers = [_receive(rank) for rank in others]
        for rank, answer in zip(others, answers, strict=True):
            if isinstance(answer, UserError):
                raise UserError(f"in process {rank}: {answer.problem}", answer.remedy)
        if set(answers) != {_identity(predictor)}:
            problem = "the processes differ in their model or their precision, so results would depend on chance"
            raise UserError(problem, "Give every machine the same model file, and the same --precision.")
        self.members = [partial(_do, predictor), *(partial(_ask, rank) for rank in others)]

    def photos(
        self, sources: list[Source], folder: SurveyFolder, failed: Callable[[Page, UserError], None]
    ) -> Iterator[tuple[Page, Record]]:
        """As `PhotoRun.run`."""
        size = min(max(len(sources) // len(self.members), 1), _PHOTOS_AT_A_TIME)
        originals = {source.number: source for source in sources}
        tasks = (partial(_photos, sources[start : start + size]) for start in range(0, len(sources), size))
        for done in self._share(tasks):
            for page, record in _take_in(done, folder):
                page = page._replace(source=originals[page.source.number])
                if isinstance(record, UserError):
                    failed(page, record)
                else:
                    yield page, record

    def clips(
        self, sources: list[Source], folder: SurveyFolder, store: Store, every: float | None, model: str
    ) -> Iterator[Callable[[], ClipOutcome]]:
        """For each clip, what stands in for `predict_clip`."""

        def take_in(source: Source, done: Done) -> ClipOutcome:
            outcome, frames = _take_in(done, folder)
            for number, record in frames:
                store.add(source, number, record)
            return outcome

        for index, done in enumerate(self._share(partial(_clip, source, every, model) for source in sources)):
            yield partial(take_in, sources[index], done)

    def _share(self, tasks: Iterator[Task]) -> Iterator[Done]:
        return in_lanes(self.members, lambda member, task: member(task), tasks)


def _photos(sources: list[Source], predictor: Predictor, folder: SurveyFolder) -> list[tuple[Page, Record | UserError]]:
    pages: list[tuple[Page, Record | UserError]] = []
    for predicted in PhotoRun(predictor, folder, lambda page, error: pages.append((page, error))).run(sources):
        pages.append(predicted)
    return pages


def _clip(source: Source, every: float | None, model: str, predictor: Predictor, folder: SurveyFolder) -> Any:
    with connected(folder.out, in_memory=True) as database:
        store = Store(database)
        outcome = predict_clip(source, predictor, folder, store, every, model)
        return outcome, list(store.frames(source, masks=True))


def _do(predictor: Predictor, task: Task) -> Done:
    with TemporaryDirectory() as scratch:
        folder = SurveyFolder(Path(scratch))
        try:
            with folder.outputs.claimed():
                outcome = task(predictor, folder)
        except UserError as error:
            return Done(error, {})
        paths = list_files(folder.out, skip_outputs=False)
        return Done(outcome, {path.relative_to(scratch).as_posix(): path.read_bytes() for path in paths})


def _take_in(done: Done, folder: SurveyFolder) -> Any:
    if isinstance(done.outcome, UserError):
        raise done.outcome
    for name, content in done.files.items():
        if not folder.is_theirs(folder.out / name):
            folder.outputs.write_bytes(folder.out / name, content)
    return done.outcome


def _identity(predictor: Predictor) -> tuple[str, str]:
    return predictor.fingerprint, predictor.backend.precision


def _ask(rank: int, task: Task) -> Done:
    _send(task, rank)
    return _receive(rank)


def _send(value: Any, rank: int) -> None:
    """PyTorch has `send_object_list` only from 2.4."""
    import torch

    content = torch.frombuffer(bytearray(pickle.dumps(value)), dtype=torch.uint8)
    torch.distributed.send(torch.tensor([len(content)]), rank)
    torch.distributed.send(content, rank)


def _receive(rank: int) -> Any:
    import torch

    length = torch.tensor([0])
    torch.distributed.recv(length, rank)
    content = torch.empty(int(length), dtype=torch.uint8)
    torch.distributed.recv(content, rank)
    return pickle.loads(content.numpy().data)
