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
from mmcamo.model.file import SavedModel, read_checkpoint, read_model, save_model
from mmcamo.model.spec import ModelSpec
from mmcamo.stack.config_text import as_text
from mmcamo.stack.config_tree import nodes_of_type
from mmcamo.support.console import say
from mmcamo.support.outputs import Outputs

KIND = "training run"


class WorkFolder:
    def __init__(self, plan: TrainingPlan) -> None:
        self.plan, self.path = plan, plan.work_dir
        self.model_file = self.path / "model.pth"
        init = plan.start.init
        self.outputs = Outputs(self.path, KIND, [Path(plan.config.filename), Path(init.name) if init else None])

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other runs out. A user's own config.py, curves.png or model card is kept, and the run goes on."""
        if not is_main_process():
            yield
            return
        if self._model_repeats_checkpoint():
            self.outputs.adopt(self.model_file)
        with self.outputs.claimed([self.model_file]):
            for name in ("config.py", CURVES, CARD):
                if objection := self.outputs.objection(self.path / name):
                    say(f"{self.path / name} {objection}, so it is kept as it is", "Note")
            yield

    def _model_repeats_checkpoint(self) -> bool:
        """A folder may come without its record. Its model.pth can still go if the checkpoint has the same weights."""
        checkpoint = self.plan.start.checkpoint
        if checkpoint is None or not self.model_file.is_file() or self.outputs.records.written(self.model_file):
            return False
        return read_model(self.model_file, foreign=True, vetted=False).fingerprint() == checkpoint.model.fingerprint()

    def leave_model(self, last_checkpoint: Path, spec: ModelSpec, resolved: Config) -> None:
        # From the checkpoint and not the model, so that hooks such as EMAHook have had their say.
        last = read_checkpoint(last_checkpoint)
        config = copy.deepcopy(resolved)
        turn_off_downloads(config.model)
        if spec.value_range:  # so that mmseg's and mmdet's own functions scale a deep photo as training did
            for reader in nodes_of_type(config, "LoadPhoto"):
                reader["value_range"] = reader.get("value_range") or spec.value_range
        for name in ("config.py", "config.resolved.py"):
            if not self.outputs.objection(self.path / name):
                self.outputs.write_text(self.path / name, as_text(config))
                break
        with self.outputs.writing(self.model_file) as scratch:
            save_model(scratch, last["state_dict"], spec, last["meta"].get("dataset_meta"))

        card, resumed = self.path / CARD, self.plan.start.checkpoint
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
