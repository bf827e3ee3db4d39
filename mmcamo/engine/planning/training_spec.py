"""A plan becomes the spec of the model that it will train."""

from pathlib import Path
from typing import Any

from mmengine import Config

from mmcamo.engine.photos_seen import UNKNOWN_KEY
from mmcamo.engine.planning.plan import TrainingPlan
from mmcamo.model.downloads import TIMM_TYPES
from mmcamo.model.spec import ModelSpec
from mmcamo.nn.precision import type_name
from mmcamo.stack.config_tree import nodes, nodes_of_type, unscoped_type
from mmcamo.support.errors import counted


def planned_spec(plan: TrainingPlan, resolved: Config) -> ModelSpec:
    """Refuses a model that could be trained, but whose file could not be opened."""
    name, trained_on = Path(plan.written.filename).stem, plan.photos_seen.trained_on
    return ModelSpec.from_config(resolved, plan.classes, trained_on, plan.data.value_range, _record(plan), name)


def _record(plan: TrainingPlan) -> dict[str, Any]:
    """How the model was trained, for `mmcamo info` and the model card."""
    parent = plan.checkpoint.model if plan.checkpoint else plan.warm_start
    earlier = parent.spec.training if parent and parent.spec else {}
    optimizer = plan.written.optim_wrapper.get("optimizer", {})
    record = {
        "config": Path(plan.written.filename).name,
        "data": [f"{each.name}: {counted(len(each.samples), 'photo')}" for each in plan.data.train],
        UNKNOWN_KEY: plan.photos_seen.unknown if plan.photos_seen.known else None,
        "validated on": [f"{each.name}: {counted(len(each.samples), 'photo')}" for each in plan.data.val],
        "started from": earlier.get("started from") if plan.checkpoint else _start(plan),
        "terms": earlier.get("terms"),
        "batch size": plan.batch_size,
        "optimiser": ", ".join(f"{value}" if key == "type" else f"{key} {value}" for key, value in optimizer.items()),
        "precision": type_name(plan.dtype),
    }
    return {key: value for key, value in record.items() if value}


def _start(plan: TrainingPlan) -> str:
    if plan.warm_start or plan.weights_url:
        return Path(plan.warm_start.name if plan.warm_start else str(plan.weights_url)).name
    model = plan.written.model
    sources = [each.get("checkpoint") for each in nodes_of_type(model, "Pretrained")]
    for node in nodes(model):
        pretrained = node.get("pretrained", unscoped_type(node) in TIMM_TYPES)
        sources.append(node.get("model_name") if pretrained is True else pretrained)
    names = [Path(source).name for source in sources if isinstance(source, str)]
    return f"the pretrained {' and '.join(names)}" if names and plan.downloads else "random weights"
