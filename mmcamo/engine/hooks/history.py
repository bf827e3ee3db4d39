"""A run's losses and validation scores, and curves.png."""

import math
import time
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from mmengine.dist import is_main_process
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmcamo.scoring.measures.names import LOWER_IS_BETTER
from mmcamo.scoring.reports.curves import encode_figure
from mmcamo.support.colours import LINE_COLOURS
from mmcamo.support.console import printable
from mmcamo.support.outputs import Outputs

CURVES = "curves.png"
_HEADLINE = ("S", "wF", "Dice", "MAE", "AP", "AP50", "AP75", "mIoU", "segm_mAP")
_MARKERS = "osD^vP*"


def headline(scores: dict[str, float]) -> dict[str, float]:
    """The few scores worth showing: over all sets where the metric gives that, and else whatever it gives."""
    over_all_sets = {key: scores[key] for key in _HEADLINE if key in scores}
    by_set = {key: value for key, value in scores.items() if key.rpartition("/")[2] in _HEADLINE}
    return over_all_sets or by_set or dict(list(scores.items())[:4])


def numbers_in(metrics: dict[str, Any] | None) -> dict[str, float]:
    """A loop's metrics, without timings and whatever is not a number."""
    return {
        key: float(value)
        for key, value in (metrics or {}).items()
        if isinstance(value, Real) and key not in ("time", "data_time")
    }


@dataclass
class History:
    losses: list[float] = field(default_factory=list)  # of each step; NaN where a checkpoint had no record of it
    scores: dict[int, dict[str, float]] = field(default_factory=dict)  # by step

    @classmethod
    def of_checkpoint(cls, meta: dict[str, Any]) -> "History":
        stored = meta.get("history") or {"losses": torch.full([meta["iter"]], math.nan), "scores": {}}
        return cls(stored["losses"].tolist(), stored["scores"])

    def stored(self) -> dict[str, Any]:
        return {"losses": torch.tensor(self.losses), "scores": self.scores}


class CurvesHook(Hook):
    """Add to a run's history, keep it in each checkpoint, and keep curves.png current."""

    priority = "NORMAL"  # before the checkpoint hook

    def __init__(self, history: History, outputs: Outputs) -> None:
        self.history, self.outputs = history, outputs
        self.started = self.drawn = time.monotonic()
        self.is_current = False

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        self.history.losses.append(float(outputs["loss"].detach()))
        self.is_current = False
        # Drawing takes a moment, so a long run does it less often.
        now = time.monotonic()
        if now - self.drawn > np.clip((now - self.started) / 20, 10, 120):
            self.draw(runner.max_iters)

    def after_val_epoch(self, runner: Runner, metrics: dict[str, Any] | None = None) -> None:
        self.history.scores[runner.iter] = numbers_in(metrics)
        self.is_current = False
        self.draw(runner.max_iters)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint["meta"]["history"] = self.history.stored()

    def draw(self, steps: int) -> None:
        path = self.outputs.folder / CURVES
        if is_main_process() and self.history.losses and not self.is_current and not self.outputs.objection(path):
            self.outputs.write_bytes(path, curves_png(self.history, steps))
        self.drawn, self.is_current = time.monotonic(), True


def curves_png(history: History, steps: int) -> bytes:
    panels = 2 if any(history.scores.values()) else 1
    figure = Figure((4.4 * panels + 0.6, 3.2), dpi=200, layout="constrained")
    all_axes = figure.subplots(1, panels, squeeze=False)[0]
    _draw_losses(all_axes[0], np.array(history.losses))
    if panels == 2:
        _draw_scores(all_axes[1], history.scores)
    for axes in all_axes:
        axes.set(xlabel="Step", xlim=(0, steps * 1.02))
        axes.set_ylim(bottom=min(axes.get_ylim()[0], 0))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 2.5, 5, 10]))
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    return encode_figure(figure, ".png", dpi=200)


def _draw_losses(axes: Axes, losses: np.ndarray) -> None:
    steps, window = np.arange(1, len(losses) + 1), len(losses) // 25
    axes.set_ylabel("Training loss")
    if window < 2:
        axes.plot(steps, losses, color=LINE_COLOURS[0], marker=".")
        return
    means = np.convolve(losses, np.ones(window) / window, "valid")
    axes.plot(steps, losses, color=LINE_COLOURS[0], alpha=0.25, linewidth=0.6, label="each step")
    axes.plot(steps[: len(means)] + (window - 1) / 2, means, color=LINE_COLOURS[0], label=f"mean of {window} steps")
    axes.legend(frameon=False, loc="upper right")


def _draw_scores(axes: Axes, scores: dict[int, dict[str, float]]) -> None:
    steps = sorted(scores)
    keys = list(dict.fromkeys(key for step in steps for key in headline(scores[step])))
    for key, colour, marker in zip(keys, LINE_COLOURS, _MARKERS, strict=False):
        arrow = "↓" if key.rpartition("/")[2] in LOWER_IS_BETTER else "↑"
        label = f"{printable(key)} {arrow}" if key.rpartition("/")[2] in _HEADLINE else printable(key)
        values = [scores[step].get(key, math.nan) for step in steps]
        axes.plot(steps, values, color=colour, marker=marker, markersize=3.5, label=f" {label}", clip_on=False)
    axes.set_ylabel("Validation score")
    if axes.get_ylim()[1] < 1.1:
        axes.set_ylim(0, 1)
    for text in axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1)).get_texts():
        text.set_parse_math(False)
