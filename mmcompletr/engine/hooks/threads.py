"""Keeping a small model's training from waiting for busy cores."""

import torch
from mmdet.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.runner import Runner


@HOOKS.register_module()
class TrainingThreadsHook(Hook):
    """Takes the training steps on so many of the CPU's threads, and leaves all to other work.

    A small model's step is thousands of tiny operations. Each waits for all its threads, so one
    core that another program keeps busy holds up the whole step.
    """

    priority = 'HIGHEST'  # the threads are back before any hook detects

    def __init__(self, threads: int = 1) -> None:
        self.threads = threads

    def before_train_epoch(self, runner: Runner) -> None:
        self._all_threads = torch.get_num_threads()
        torch.set_num_threads(min(self.threads, self._all_threads))

    def after_train_epoch(self, runner: Runner) -> None:
        torch.set_num_threads(self._all_threads)
