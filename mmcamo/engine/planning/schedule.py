"""Count a run in steps, and stretch its schedule to the length asked for."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from mmengine import Config

from mmcamo.engine.planning.configs import Node
from mmcamo.engine.planning.options import Options
from mmcamo.stack.config_tree import unscoped_type
from mmcamo.support.errors import UserError

# Scaled down with a very short run, validating and saving would take longer than training.
_SHORTEST_INTERVAL = 50
_LOG_LINES = 20  # in a shortened run
# A scheduler's settings that are times. Rates, such as gamma, do not stretch.
_DURATIONS = ("T_max", "step_size", "total_steps")
_LISTS_OF_DURATIONS = ("milestones", "periods")


@dataclass(frozen=True)
class Schedule:
    """When things happen in a run. All times are steps, except in schedulers that count epochs."""

    steps: int
    epoch_length: int
    validation: Node  # val_begin, val_interval and dynamic_intervals, as mmengine's loops take them
    saving: Node  # interval and save_begin, as CheckpointHook takes them
    log_interval: int
    schedulers: list[Node] | dict[str, list[Node]]  # by name where there are several optimisers


def has_stock_loop(config: Config) -> bool:
    """Whether the config trains with one of mmengine's two loops, whose settings we know."""
    loop = config.train_cfg
    return "type" not in loop or unscoped_type(loop) in ("EpochBasedTrainLoop", "IterBasedTrainLoop")


def plan_schedule(config: Config, options: Options, epoch_length: int) -> Schedule:
    """Every batch is then full, and a run can resume at any step."""
    loop = config.train_cfg
    known = {"type", "_scope_", "by_epoch", "max_epochs", "max_iters", "val_begin", "val_interval", "dynamic_intervals"}
    if unknown := sorted(loop.keys() - known):
        raise UserError(f"train_cfg has no setting {unknown[0]}", "It takes those of mmengine's training loops.")
    length_key = _length_key(loop)
    loop_unit = epoch_length if length_key == "max_epochs" else 1
    written_steps = loop[length_key] * loop_unit
    steps = options.steps or (options.epochs or 0) * epoch_length or written_steps
    timeline = _Timeline(options, epoch_length, steps, written_steps)

    # With no interval, mmengine would validate after every epoch, or every 1000 steps.
    val_interval = loop.get("val_interval", 1 if length_key == "max_epochs" else 1000)
    validation: Node = {"val_interval": timeline.interval("train_cfg.val_interval", val_interval, loop_unit)}
    if "val_begin" in loop:
        validation["val_begin"] = timeline.time("train_cfg.val_begin", loop.val_begin, loop_unit)
    if loop.get("dynamic_intervals"):
        key = "train_cfg.dynamic_intervals"
        validation["dynamic_intervals"] = [
            (timeline.time(key, start, loop_unit), timeline.interval(key, interval, loop_unit))
            for start, interval in loop.dynamic_intervals
        ]

    hooks = config.get("default_hooks") or {}
    return Schedule(
        steps,
        epoch_length,
        validation,
        _saving(hooks.get("checkpoint", {"interval": 1}) or {}, timeline),
        _log_interval(hooks.get("logger") or {}, options, steps),
        _schedulers(config.get("param_scheduler") or [], timeline),
    )


def _length_key(loop: Node) -> str:
    keys = [key for key in ("max_epochs", "max_iters") if loop.get(key) is not None]
    if len(keys) == 2:
        remedy = "Keep one: start train_cfg with _delete_=True, or give the length as --epochs or --steps."
        raise UserError("train_cfg has both max_epochs and max_iters", remedy)
    if not keys or not isinstance(loop[keys[0]], int) or loop[keys[0]] < 1:
        raise UserError("train_cfg does not say how long to train", "Give max_epochs or max_iters, 1 or more.")
    return keys[0]


@dataclass(frozen=True)
class _Timeline:
    """Turns a config's times into steps of this run. `unit` is the number of steps in one of the config's units."""

    options: Options
    epoch_length: int
    steps: int
    written_steps: int

    @property
    def stretch(self) -> Fraction:
        return Fraction(self.steps, self.written_steps)

    def time(self, key: str, value: int, unit: int) -> int:
        if key in self.options.cfg_options:
            # Given on the same command line as the length, a time is in the same unit and is meant as it stands.
            if self.options.steps:
                return value
            return value * (self.epoch_length if self.options.epochs else unit)
        written = value * unit
        stretched = max(math.ceil(written * self.stretch), min(written, _SHORTEST_INTERVAL))
        return min(stretched, self.steps) if written <= self.written_steps else stretched

    def interval(self, key: str, value: int, unit: int) -> int:
        if value < 1:
            raise UserError(f"{key} cannot be {value}", "Give 1 or more.")
        return self.time(key, value, unit)


def _saving(hook: Node, timeline: _Timeline) -> Node:
    unit = timeline.epoch_length if hook.get("by_epoch", True) else 1
    saving = {"interval": -1}  # only the last step
    if hook.get("interval", -1) > 0:
        saving["interval"] = timeline.interval("default_hooks.checkpoint.interval", hook["interval"], unit)
    if hook.get("save_begin"):
        saving["save_begin"] = timeline.time("default_hooks.checkpoint.save_begin", hook["save_begin"], unit)
    return saving


def _log_interval(hook: Node, options: Options, steps: int) -> int:
    interval: int = hook.get("interval", 10)
    if (options.steps or options.epochs) and "default_hooks.logger.interval" not in options.cfg_options:
        return min(interval, math.ceil(steps / _LOG_LINES))
    return interval


def _schedulers(written: Any, timeline: _Timeline) -> Any:
    if isinstance(written, dict) and "type" not in written:
        return {name: _schedulers(each, timeline) for name, each in written.items()}
    return [_stretched(each, timeline) for each in ([written] if isinstance(written, dict) else written)]


def _stretched(written: Node, timeline: _Timeline) -> Node:
    """A scheduler that counts epochs goes on doing so, unless it asks for `convert_to_iter_based`."""
    scheduler, factor, length = dict(written), timeline.stretch, timeline.steps
    if scheduler.pop("convert_to_iter_based", False):
        factor *= timeline.epoch_length if scheduler.get("by_epoch", True) else 1
        scheduler["by_epoch"] = False
    elif scheduler.get("by_epoch", True):
        length = math.ceil(timeline.steps / timeline.epoch_length)

    begin = round(scheduler.get("begin", 0) * factor)
    end = round(scheduler["end"] * factor) if "end" in scheduler else length
    # mmengine's schedulers divide by end - begin - 1.
    scheduler.update(begin=begin, end=end if factor == 1 and "end" in scheduler else max(end, begin + 2))
    for key in _DURATIONS:
        if scheduler.get(key):
            scheduler[key] = max(round(scheduler[key] * factor), 1)
    for key in _LISTS_OF_DURATIONS:
        if scheduler.get(key) and factor != 1:
            scheduler[key] = [max(round(duration * factor), 1) for duration in scheduler[key]]
    return scheduler
