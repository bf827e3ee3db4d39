"""What happens around the steps of our runs."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import torch
from mmengine.dist import all_reduce, broadcast
from mmengine.hooks import Hook, LoggerHook
from mmengine.runner import Runner

from mmcamo.engine.hooks.history import headline, numbers_in
from mmcamo.model.file import KEY, SavedModel
from mmcamo.model.spec import ModelSpec
from mmcamo.model.warm_start import load_what_fits
from mmcamo.support.console import Progress, say
from mmcamo.support.errors import UserError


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
        shown = [f"{key} {value:.3f}" for key, value in headline(numbers_in(metrics)).items()]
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
    """Stop the run before any other hook saves a model whose loss is not finite."""

    priority = "HIGHEST"

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        mean = outputs["loss"].detach().float().clone()
        all_reduce(mean, "mean")  # so that all processes stop, and none waits for the others for ever
        if not math.isfinite(loss := float(mean)):
            raise UserError(
                f"the loss is not finite ({loss}) at step {runner.iter + 1}, so training has stopped",
                "Lower the learning rate (--cfg-options optim_wrapper.optimizer.lr=…) or pass --no-amp.",
            )


class SharedBuffersHook(Hook):
    """Validate every process with the first one's BatchNorm statistics, which are the ones that get saved."""

    def before_val(self, runner: Runner) -> None:
        for buffer in runner.model.buffers():
            broadcast(buffer)


class LastStepLoggerHook(Hook):
    """Log the last step's losses, which LoggerHook does only if the step falls on its interval."""

    priority = "BELOW_NORMAL"  # as LoggerHook

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        logger = next((hook for hook in runner.hooks if isinstance(hook, LoggerHook)), None)
        if logger and self.is_last_train_iter(runner) and not self.every_n_inner_iters(batch_idx, logger.interval):
            scalars, line = runner.log_processor.get_log_after_iter(runner, batch_idx, "train")
            runner.logger.info(line)
            runner.visualizer.add_scalars(scalars, step=runner.iter + 1, file_path=logger.json_log_path)


class WarmStartHook(Hook):
    """Load another model's weights over the freshly initialised ones, before any other hook looks at them."""

    priority = "HIGHEST"

    def __init__(self, saved: SavedModel, classes: list[str]) -> None:
        self.saved, self.classes = saved, classes

    def before_train(self, runner: Runner) -> None:
        load_what_fits(self.saved, runner.bare_model, self.classes)
        self.saved.weights.clear()  # to free their memory


class SpecHook(Hook):
    """Make every checkpoint a model file too, and add to its `meta` what --resume needs."""

    def __init__(self, spec: ModelSpec, meta: dict[str, Any]) -> None:
        self.spec, self.meta = spec, meta
        self.validation: tuple[int, dict[str, float]] = (0, {})  # the latest step and its scores

    def after_val_epoch(self, runner: Runner, metrics: dict[str, Any] | None = None) -> None:
        self.validation = runner.iter, numbers_in(metrics)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint[KEY] = self.spec_at(checkpoint["meta"]["iter"]).stored()
        checkpoint["meta"].update(self.meta)

    def spec_at(self, step: int) -> ModelSpec:
        """The spec of the model after this step, with its own validation scores if it has any."""
        training = {**self.spec.training, "steps": step}
        validated_at, scores = self.validation
        if validated_at == step and scores:
            training["validation"] = {key: round(value, 4) for key, value in scores.items()}
        return replace(self.spec, training=training)


class WatchedScoresHook(Hook):
    """Refuse, before the first step, a run that waits for a score which its validation does not give."""

    priority = "LOWEST"  # after any hook that readies the model

    def __init__(self, watched: dict[str, str]) -> None:
        self.watched = watched

    @torch.no_grad()
    def before_train(self, runner: Runner) -> None:
        # Only a metric's results tell its keys. The validation loop itself would save and log the untrained model.
        loop = runner.val_loop
        runner.model.eval()
        for batch in loop.dataloader:
            loop.evaluator.process(data_samples=runner.model.val_step(batch), data_batch=batch)
        self._check(loop.evaluator.evaluate(len(loop.dataloader.dataset)))

    def _check(self, given: Collection[str]) -> None:
        for key, watcher in self.watched.items():
            # CocoMetric gives nothing at all while a model finds nothing.
            if given and key not in given:
                plain_keys = [name for name in given if "/" not in name and name != "images"]
                raise UserError(
                    f"{watcher} waits for the score {key!r}, which validation does not give",
                    f"It gives {', '.join(plain_keys or given)}.",
                )
