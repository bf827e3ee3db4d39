"""The training loop."""

import itertools
import math
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from mmengine.registry import LOOPS
from mmengine.runner import IterBasedTrainLoop, Runner
from mmengine.runner.utils import calc_dynamic_intervals


@LOOPS.register_module()
class StepLoop(IterBasedTrainLoop):
    """IterBasedTrainLoop, but it also has epochs, and it resumes without loading the batches that it skips.

    Each step has its own seed, so that without loader workers a resumed run repeats an unbroken one exactly.

    Args:
        runner: The runner.
        dataloader: Its config. Any sampler will do: it is run again whenever it ends.
        max_iters: The number of steps.
        epoch_length: The steps in an epoch, for the hooks and schedulers that count epochs.
        val_begin: The first step after which to validate.
        val_interval: The steps between validations.
        dynamic_intervals: Pairs of a step and the `val_interval` from that step on.
    """

    def __init__(
        self,
        runner: Runner,
        dataloader: dict[str, Any],
        max_iters: int,
        epoch_length: int,
        val_begin: int = 1,
        val_interval: int = 1000,
        dynamic_intervals: list[tuple[int, int]] | None = None,
    ) -> None:
        # The parent starts the loader's workers at once, before it is known where to resume.
        super(IterBasedTrainLoop, self).__init__(runner, dataloader)
        self._iter, self._max_iters = 0, max_iters
        self._epoch, self._max_epochs = 0, math.ceil(max_iters / epoch_length)
        self.epoch_length, self.val_begin, self.val_interval = epoch_length, val_begin, val_interval
        self.dynamic_milestones, self.dynamic_intervals = calc_dynamic_intervals(val_interval, dynamic_intervals)
        self.stop_training = False
        runner.visualizer.dataset_meta = getattr(self.dataloader.dataset, "metainfo", None)

    def run(self) -> torch.nn.Module:
        self._epoch = self._iter // self.epoch_length
        self.runner.call_hook("before_train")
        if self._iter > 0:
            self._validate_if_due()  # a step's checkpoint is saved before its validation
        batch_sampler = self.dataloader.batch_sampler
        batch_sampler.sampler = EndlessSampler(batch_sampler.sampler, skip=self._iter * batch_sampler.batch_size)
        batches = iter(self.dataloader)
        while self._iter < self._max_iters and not self.stop_training:
            self._run_epoch(batches)
        self.runner.call_hook("after_train")
        return self.runner.model

    def _run_epoch(self, batches: Iterator[Any]) -> None:
        self.runner.call_hook("before_train_epoch")
        last_step = min((self._epoch + 1) * self.epoch_length, self._max_iters)
        while self._iter < last_step and not self.stop_training:
            self._seed_step()
            self.runner.model.train()
            self.run_iter(next(batches))
            if self._iter < last_step:
                self._validate_if_due()
        # In the order of mmengine's EpochBasedTrainLoop.
        self.runner.call_hook("after_train_epoch")
        self._epoch += 1
        if self._iter == last_step:
            self._validate_if_due()

    def _validate_if_due(self) -> None:
        self._decide_current_val_interval()
        is_due = self._iter % self.val_interval == 0 or self._iter == self._max_iters
        if self.runner.val_loop is not None and self._iter >= self.val_begin and is_due:
            self.runner.val_loop.run()

    def _seed_step(self) -> None:
        seed = int(np.random.SeedSequence([self.runner.seed, self.runner.rank, self._iter]).generate_state(1)[0])
        random.seed(seed)
        np.random.seed(seed)
        torch.manual_seed(seed)


class EndlessSampler:
    """A sampler's indices, pass after pass, less the first `skip`. Batches run across passes, so all are full."""

    def __init__(self, sampler: Any, skip: int) -> None:
        self.sampler, self.skip = sampler, skip
        self.dataset = getattr(sampler, "dataset", None)  # mmdet's batch samplers look at it

    def __len__(self) -> int:
        return len(self.sampler)

    def __iter__(self) -> Iterator[int]:
        return itertools.islice(self._indices(), self.skip, None)

    def _indices(self) -> Iterator[int]:
        for number in itertools.count():
            if hasattr(self.sampler, "set_epoch"):
                self.sampler.set_epoch(number)
            yield from self.sampler
