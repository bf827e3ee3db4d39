"""Checkpoints that are whole and hold only plain values, for any mmengine Runner.

mmengine pickles its own classes and NumPy's, which PyTorch 2.6 and later refuse to load, and it writes in place.
This can go when mmengine does neither.
"""

import re
from pathlib import Path
from typing import Any

import torch
from mmengine.dist import is_main_process
from mmengine.hooks import CheckpointHook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from mmcamo.stack.config_tree import nodes
from mmcamo.stack.plain_values import plain
from mmcamo.support.errors import UserError
from mmcamo.support.files import replacing
from mmcamo.support.outputs import Outputs


def saved_steps(folder: Path, template: str) -> list[Path]:
    """The checkpoints named by a template such as "iter_{}.pth", oldest first."""
    pattern = re.compile(re.escape(template).replace(r"\{\}", r"(\d+)"))
    matches = (pattern.fullmatch(path.name) for path in folder.glob("*"))
    return [folder / match[0] for match in sorted(filter(None, matches), key=lambda match: int(match[1]))]


@HOOKS.register_module()
class PlainCheckpointHook(CheckpointHook):
    """A CheckpointHook for local folders. It removes old checkpoints only once the new one is on disk.

    Its parameters are CheckpointHook's.
    """

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        if not all(tensor.isfinite().all() for tensor in checkpoint["state_dict"].values() if torch.is_tensor(tensor)):
            raise UserError(
                f"the weights are not finite after step {runner.iter + 1}, so they were not saved",
                "Lower the learning rate or turn --amp off; earlier checkpoints are untouched.",
            )
        hub = checkpoint["message_hub"]
        kept = {key: value for key, value in hub["runtime_info"].items() if key != "cfg"}
        checkpoint["message_hub"] = {"log_scalars": {}, "runtime_info": kept, "resumed_keys": dict.fromkeys(kept, True)}
        checkpoint["meta"].pop("cfg", None)  # Python text, which some of OpenMMLab's loaders would run
        for scheduler in nodes(checkpoint.get("param_schedulers")):
            # Such as OneCycleLR's annealing function, which building the scheduler again brings back.
            for key in [key for key, value in scheduler.items() if callable(value)]:
                del scheduler[key]
        checkpoint.update(plain(checkpoint))

    def _save_checkpoint_with_step(self, runner: Runner, step: int, meta: dict[str, Any]) -> None:
        path = Path(self.out_dir, self.filename_tmpl.format(step))
        self.last_ckpt = str(path)
        if not is_main_process():
            return
        try:
            with replacing(path) as scratch:
                runner.save_checkpoint(
                    self.out_dir,
                    scratch.name,
                    save_optimizer=self.save_optimizer,
                    save_param_scheduler=self.save_param_scheduler,
                    meta=meta,
                    by_epoch=self.by_epoch,
                )
        except OSError as error:
            remedy = "Earlier checkpoints are intact. Make room, then continue with --resume."
            raise UserError(f"cannot save {path}: {error.strerror or error}", remedy) from None
        checkpoints = Outputs(path.parent, "training run")
        checkpoints.adopt(path)
        with replacing(Path(runner.work_dir, "last_checkpoint")) as scratch:  # mmengine's own --resume reads this
            scratch.write_text(str(path), encoding="utf-8")
        if self.max_keep_ckpts > 0:
            saved = saved_steps(path.parent, self.filename_tmpl)
            for old in saved[: saved.index(path) + 1][: -self.max_keep_ckpts]:
                checkpoints.remove(old)  # only if we wrote it
