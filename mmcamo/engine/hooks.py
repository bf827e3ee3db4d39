"""What happens around the steps of our runs."""

import math
from typing import Any

from mmengine.dist import broadcast
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmcamo.console import Progress, say
from mmcamo.engine.model_file import KEY, Description
from mmcamo.errors import UserError


class ProgressHook(Hook):
    """Progress and time left on the terminal; mmengine's own lines go to the log file."""

    priority = "LOW"

    def __init__(self) -> None:
        self.bar: Progress | None = None
        self.loss: float | None = None

    def before_train(self, runner: Runner) -> None:
        self.bar = Progress("Step", runner.max_iters, runner.iter, long=True)

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        loss = float(outputs["loss"].detach())
        self.loss = loss if self.loss is None else 0.9 * self.loss + 0.1 * loss
        assert self.bar is not None
        self.bar.advance(f"loss {self.loss:.3f}")

    def after_val_epoch(self, runner: Runner, metrics: dict[str, Any] | None = None) -> None:
        headline = ("S", "MAE", "Dice", "AP", "AP50", "mIoU", "segm_mAP")
        shown = [f"{key} {value:.3f}" for key, value in (metrics or {}).items() if key.rpartition("/")[2] in headline]
        say(f"step {runner.iter}: {', '.join(shown)}", "Validate")

    def before_test(self, runner: Runner) -> None:
        self.bar = Progress("Testing", len(runner.test_dataloader))

    def after_test_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        assert self.bar is not None
        self.bar.advance()

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()


class FiniteLossHook(Hook):
    priority = "HIGHEST"

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        if not math.isfinite(loss := float(outputs["loss"].detach())):
            raise UserError(
                f"the loss is not finite ({loss}) at step {runner.iter + 1}, so training has stopped",
                "Lower the learning rate (--cfg-options optim_wrapper.optimizer.lr=…) or pass --no-amp.",
            )


class SharedBuffersHook(Hook):
    """Validate every process with the first one's BatchNorm statistics, which are the ones that get saved."""

    def before_val(self, runner: Runner) -> None:
        for buffer in runner.model.buffers():
            broadcast(buffer)


class DescriptionHook(Hook):
    """Make every checkpoint a model file too, and note how its run was started."""

    def __init__(self, description: Description, started_with: dict[str, Any]) -> None:
        self.description, self.started_with = description, started_with

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint[KEY] = self.description.stored()
        checkpoint["meta"]["started_with"] = self.started_with
