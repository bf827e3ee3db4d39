"""The two tasks. A command chooses one once, and then asks it instead of asking which it is."""

from mmcamo.support.errors import UserError
from mmcamo.tasks.base import Task
from mmcamo.tasks.instances import InstanceTask
from mmcamo.tasks.masks import MaskTask

__all__ = ["TASKS", "Task", "task_for_scope"]

TASKS: dict[str, Task] = {task.name: task for task in (MaskTask(), InstanceTask())}


def task_for_scope(scope: object) -> Task:
    """The task of a config with this `default_scope`."""
    for task in TASKS.values():
        if task.scope == scope:
            return task
    scopes = " or ".join(repr(task.scope) for task in TASKS.values())
    raise UserError(f"{scope!r} is not a scope that mmcamo runs", f"Set default_scope to {scopes}.")
