"""The files that a training run leaves beside its checkpoints."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mmengine import Config
from mmengine.dist import is_main_process

from mmcamo.engine.hooks.history import CURVES
from mmcamo.engine.planning.plan import TrainingPlan
from mmcamo.model.card import CARD, Scores, card_text
from mmcamo.model.downloads import turn_off_downloads
from mmcamo.model.file import SavedModel, read_checkpoint, save_model
from mmcamo.model.spec import ModelSpec
from mmcamo.stack.config_text import as_text
from mmcamo.support.console import say
from mmcamo.support.outputs import Outputs

KIND = "training run"


class WorkFolder:
    def __init__(self, plan: TrainingPlan) -> None:
        self.plan, self.path = plan, plan.work_dir
        self.model_file = self.path / "model.pth"
        inputs = [Path(plan.written.filename), Path(plan.warm_start.name) if plan.warm_start else None]
        self.outputs = Outputs(self.path, KIND, inputs, from_release=self._is_from_release)

    def _is_from_release(self, path: Path) -> bool:
        """Release 0.1.0 kept no record of the model and the config that it left at the end of a run."""
        checkpoint = self.plan.checkpoint
        is_old_run = checkpoint is not None and "started_with" in checkpoint.meta and self.model_file.exists()
        if path.name == "config.py":
            return is_old_run and b"\nwork_dir = " in path.read_bytes() and b"_base_" not in path.read_bytes()
        return is_old_run and path == self.model_file

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other runs out. A person's file under the name of one of our lesser files is kept."""
        if not is_main_process():
            yield
            return
        with self.outputs.claimed([self.model_file]):
            for name in ("config.py", CURVES, CARD):
                if objection := self.outputs.objection(self.path / name):
                    say(f"{self.path / name} {objection}, so it is kept as it is", "Note")
            yield

    def leave_model(self, last_checkpoint: Path, spec: ModelSpec, resolved: Config) -> None:
        # From the checkpoint and not the model, so that hooks such as EMAHook have had their say.
        last = read_checkpoint(last_checkpoint)
        config = copy.deepcopy(resolved)
        turn_off_downloads(config.model)
        for name in ("config.py", "config.resolved.py"):
            if not self.outputs.objection(self.path / name):
                self.outputs.write_text(self.path / name, as_text(config))
                break
        with self.outputs.writing(self.model_file) as scratch:
            save_model(scratch, last["state_dict"], spec, last["meta"].get("dataset_meta"))

        card, resumed = self.path / CARD, self.plan.checkpoint
        is_same_model = resumed is not None and resumed.step == last["meta"]["iter"]
        # The card of a run that had already ended may hold its test scores.
        if not (is_same_model and card.exists()) and not self.outputs.objection(card):
            self.outputs.write_text(card, card_text(spec))
        if resumed and not is_same_model:
            Outputs(self.path, "scores").remove(self.path / "metrics.json")  # they are those of the shorter run


def add_scores_to_card(model: SavedModel, scores: Scores) -> Path | None:
    """Write a tested model's card again, if it is the untouched one that its training left."""
    path = Path(model.name)
    card, outputs = path.with_name(CARD), Outputs(path.parent, KIND)
    is_its_card = path.name == "model.pth" and card.exists() and outputs.records.untouched(path)
    if model.spec is None or not is_its_card or outputs.objection(card):
        return None
    outputs.write_text(card, card_text(model.spec, scores))
    return card
