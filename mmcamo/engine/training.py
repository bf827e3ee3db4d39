"""Train: what `mim train mmcamo` does. Options and data become a plan, the plan a config, and mmengine runs it."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from mmengine import Config
from mmengine.dist import barrier, is_main_process

from mmcamo.engine import metric_outputs
from mmcamo.engine.hooks import steps as hooks
from mmcamo.engine.hooks.history import CurvesHook, History
from mmcamo.engine.padding import remember_padding
from mmcamo.engine.planning.options import Options
from mmcamo.engine.planning.plan import TrainingPlan, plan_training
from mmcamo.engine.planning.training_config import resolved_config, runner_config
from mmcamo.engine.planning.training_spec import planned_spec
from mmcamo.engine.planning.watched_scores import check_watched_scores, watched_scores
from mmcamo.engine.runner import CamoRunner, config_errors, parameter_count, say_data, say_model
from mmcamo.engine.work_folder import WorkFolder
from mmcamo.model.spec import ModelSpec
from mmcamo.scoring.saved.written import planned_comparisons
from mmcamo.support.console import say
from mmcamo.support.outputs import Outputs


def train(options: Options, same_run_only: bool = False) -> Path:
    """Returns the model file. With `same_run_only`, a checkpoint is resumed only if its run had these options."""
    with config_errors(options.config):
        plan = plan_training(options, same_run_only)
        resolved = resolved_config(plan)
        check_watched_scores(plan, watched_scores(resolved))
        spec = planned_spec(plan, resolved)
        config = runner_config(plan, resolved)
        if spec.predict_refusal() is None:
            remember_padding(config.get("val_dataloader"))
    _say_plan(plan, spec)

    folder = WorkFolder(plan)
    with folder.claimed(), _picture_folder(plan):
        with config_errors(options.config):
            runner = CamoRunner.from_cfg(config)
        # The seed was drawn just now if the config's is None.
        spec.training.update(seed=runner.seed, parameters=parameter_count(runner.bare_model))
        plan.task.check_model(runner.bare_model)
        say_model(runner, spec, spec.size)
        with config_errors(options.config, runner):
            trained_spec = _run(runner, plan, spec, resolved, folder)
        if is_main_process():
            folder.leave_model(Path(runner.checkpoint_hook.last_ckpt), trained_spec, resolved)
        barrier()
    for best in runner.best_checkpoints():
        say(best, "Best")
    say(str(folder.model_file), "Saved")
    return folder.model_file


def _say_plan(plan: TrainingPlan, spec: ModelSpec) -> None:
    say(plan.hardware.describe(plan.dtype), "Device")
    say_data(plan.data)
    if plan.show_dir and not plan.validates:
        say("with no validation set there is nothing for --show-dir; pass it to `mim test`", "Note")
    if refusal := spec.predict_refusal():
        say(f"{refusal}, so `test` will take this model but `predict` will not", "Note")


def _picture_folder(plan: TrainingPlan) -> AbstractContextManager[None]:
    show_dir = plan.show_dir
    if not show_dir or not plan.validates:
        return nullcontext()
    planned = [path for image_set in plan.data.val for path in planned_comparisons(show_dir, image_set)]
    by_our_metric = bool(metric_outputs.our_metrics(plan.config.val_evaluator, plan.task))
    return metric_outputs.claimed(Outputs(show_dir, "comparisons", plan.data.files()), planned, by_our_metric)


def _run(runner: CamoRunner, plan: TrainingPlan, spec: ModelSpec, resolved: Config, folder: WorkFolder) -> ModelSpec:
    """Add our hooks to the config's, and train. Returns the spec of the last step's model."""
    runner.data = plan.data
    runner.autocast_step("val_step", plan.hardware.device, plan.dtype)
    checkpoint, spec_hook = plan.start.checkpoint, hooks.SpecHook(spec, plan.resume_record)
    curves = CurvesHook(History.of_checkpoint(checkpoint.meta) if checkpoint else History(), folder.outputs)
    for hook in (hooks.FiniteLossHook(), hooks.SharedBuffersHook(), hooks.LastStepLoggerHook(), spec_hook, curves):
        runner.register_hook(hook)
    if watched := watched_scores(resolved):
        runner.register_hook(hooks.WatchedScoresHook(watched))
    if plan.start.init:
        runner.register_hook(hooks.WarmStartHook(plan.start.init, plan.classes))
    if checkpoint:
        checkpoint.model.load_into(runner.bare_model)  # refuses another model, which mmengine would not
        checkpoint.model.weights.clear()  # to free their memory

    steps = runner.max_iters
    say(f"{steps} steps of {plan.batch_size} images, seed {runner.seed}; the log is in {runner.log_dir}", "Run")
    try:
        runner.with_progress(runner.train)
    except KeyboardInterrupt:
        say(f"Stopped at step {runner.iter}. Add --resume to the same command to go on from the last checkpoint.")
        raise
    finally:
        curves.draw(steps)
    if runner.iter < steps:  # a hook such as EarlyStoppingHook has ended the run
        say(f"the run was stopped early, at step {runner.iter}", "Note")
        hook = runner.checkpoint_hook
        number = runner.epoch if hook.by_epoch else runner.iter
        hook._save_checkpoint_with_step(runner, number, {"epoch": runner.epoch, "iter": runner.iter})
    return spec_hook.spec_at(runner.iter)
