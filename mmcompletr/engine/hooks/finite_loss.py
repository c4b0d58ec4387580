"""Stopping a training that has broken down."""

from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

from ...annotations import InputError


class FiniteLossHook(Hook):
    """Unlike MMDetection's ``CheckInvalidLossHook``, it sees every step and gives no traceback."""

    priority = 'VERY_HIGH'  # before anything is saved

    def after_train_iter(self, runner: Runner, outputs: dict, **_: Any) -> None:
        if not outputs['loss'].isfinite():
            raise InputError(
                f'Training broke down: the loss is {outputs["loss"].item()} in step '
                f'{runner.iter + 1}. Try a lower optim_wrapper.optimizer.lr, or another seed.'
            )
