"""Count a run in steps, and stretch its schedule to the length asked for."""

from mmengine import Config

from mmcamo.engine.options import Options

# Scaled down with a very short run, validating and saving would take longer than training.
_LEAST_INTERVAL = 50


def count_in_steps(config: Config, options: Options, images: int) -> None:
    """Every batch is then full, and a run can resume at any step. An epoch is one pass over the images."""
    epoch = -(-images // config.train_dataloader.batch_size)
    loop, saving = config.train_cfg, config.default_hooks.checkpoint
    unit = epoch if "max_epochs" in loop else 1
    planned = unit * loop.get("max_epochs", loop.get("max_iters"))
    steps = options.steps or (options.epochs or 0) * epoch or planned
    stretch = steps / planned

    def interval(key: str, value: int, own_unit: int) -> int:
        if key in options.cfg_options:
            return value * (1 if options.steps else epoch if options.epochs else own_unit)
        return max(-(-value * own_unit * steps // planned), min(_LEAST_INTERVAL, value * own_unit))

    validate = interval("train_cfg.val_interval", loop.get("val_interval", planned // unit), unit)
    config.train_cfg = {"type": "StepLoop", "max_iters": steps, "val_interval": validate}
    if saving.get("interval", -1) > 0:
        own_unit = epoch if saving.get("by_epoch", True) else 1
        saving.interval = interval("default_hooks.checkpoint.interval", saving.interval, own_unit)
    saving.by_epoch = False
    config.log_processor = {**config.get("log_processor", {}), "by_epoch": False}
    config.default_hooks.logger = {
        **(config.default_hooks.get("logger") or {"type": "LoggerHook"}),
        "log_metric_by_epoch": False,
    }
    config.train_dataloader.sampler = {"type": "InfiniteSampler", "shuffle": True}

    schedulers = config.get("param_scheduler") or []
    config.param_scheduler = [schedulers] if isinstance(schedulers, dict) else schedulers
    for scheduler in config.param_scheduler:
        factor = stretch * (epoch if scheduler.get("by_epoch", True) else 1)
        scheduler.pop("convert_to_iter_based", None)
        begin = round(scheduler.get("begin", 0) * factor)
        end = round(scheduler["end"] * factor) if "end" in scheduler else steps
        scheduler.update(by_epoch=False, begin=begin, end=max(end, begin + 2))
        for key in {"T_max", "step_size"} & scheduler.keys():
            scheduler[key] = max(round(scheduler[key] * factor), 1)
        if "milestones" in scheduler:
            scheduler.milestones = [max(round(milestone * factor), 1) for milestone in scheduler.milestones]
