"""A plan becomes the spec of the model that it will train."""

from pathlib import Path
from typing import Any

from mmengine import Config

from mmcamo.engine.photos_seen import UNKNOWN_KEY
from mmcamo.engine.planning.plan import TrainingPlan
from mmcamo.model.spec import ModelSpec
from mmcamo.nn.precision import type_name
from mmcamo.support.errors import counted


def planned_spec(plan: TrainingPlan, resolved: Config) -> ModelSpec:
    """Refuses a model that could be trained, but whose file could not be opened."""
    name, trained_on = Path(plan.config.filename).stem, plan.photos_seen.trained_on
    return ModelSpec.from_config(resolved, plan.classes, trained_on, plan.data.value_range, _record(plan), name)


def _record(plan: TrainingPlan) -> dict[str, Any]:
    """How the model was trained, for `mmcamo info` and the model card."""
    parent = plan.start.model
    optimizer = plan.config.optim_wrapper.get("optimizer", {})
    record = {
        "config": Path(plan.config.filename).name,
        "data": [f"{each.name}: {counted(len(each.samples), 'photo')}" for each in plan.data.train],
        UNKNOWN_KEY: plan.photos_seen.unknown if plan.photos_seen.known else None,
        "validated on": [f"{each.name}: {counted(len(each.samples), 'photo')}" for each in plan.data.val],
        "started from": plan.start.describe(plan.config.model),
        "terms": parent.spec.training.get("terms") if parent and parent.spec else None,
        "batch size": plan.batch_size,
        "optimiser": ", ".join(f"{value}" if key == "type" else f"{key} {value}" for key, value in optimizer.items()),
        "precision": type_name(plan.dtype),
    }
    return {key: value for key, value in record.items() if value}
