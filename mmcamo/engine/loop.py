"""The training loop."""

import itertools
import random

import numpy as np
import torch
from mmengine.registry import LOOPS
from mmengine.runner import IterBasedTrainLoop
from mmengine.runner.loops import _InfiniteDataloaderIterator


@LOOPS.register_module()
class StepLoop(IterBasedTrainLoop):
    """IterBasedTrainLoop, but it resumes without loading the batches that it skips.

    Each step has its own seed, so that without loader workers a resumed run repeats an unbroken one exactly.
    """

    def __init__(self, runner: object, dataloader: dict, max_iters: int, val_interval: int = 1000) -> None:
        # The parent starts the loader's workers at once, before it is known where to resume.
        super(IterBasedTrainLoop, self).__init__(runner, dataloader)
        self._max_iters, self._max_epochs, self._iter, self._epoch = max_iters, 1, 0, 0
        self.val_interval, self.stop_training = val_interval, False
        self.runner.visualizer.dataset_meta = getattr(self.dataloader.dataset, "metainfo", None)

    def run(self) -> torch.nn.Module:
        runner = self.runner
        runner.call_hook("before_train")
        runner.call_hook("before_train_epoch")
        batch_sampler = self.dataloader.batch_sampler
        sampler = batch_sampler.sampler
        sampler.indices = itertools.islice(sampler.indices, self._iter * batch_sampler.batch_size, None)
        batches = _InfiniteDataloaderIterator(self.dataloader)
        while self._iter < self._max_iters and not self.stop_training:
            self._seed_step()
            runner.model.train()
            self.run_iter(next(batches))
            if runner.val_loop is not None and (self._iter % self.val_interval == 0 or self._iter == self._max_iters):
                runner.val_loop.run()
        runner.call_hook("after_train_epoch")
        runner.call_hook("after_train")
        return runner.model

    def _seed_step(self) -> None:
        seed = int(np.random.SeedSequence([self.runner.seed, self.runner.rank, self._iter]).generate_state(1)[0])
        random.seed(seed)
        np.random.seed(seed)
        torch.manual_seed(seed)
