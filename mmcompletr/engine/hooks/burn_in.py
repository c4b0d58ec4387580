"""Updating Unbiased Teacher's teacher."""

from typing import Any

from mmdet.engine import MeanTeacherHook
from mmdet.registry import HOOKS
from mmengine.runner import Runner

from ..access import bare_model


@HOOKS.register_module()
class BurnInTeacherHook(MeanTeacherHook):
    """The teacher is a copy of the student for ``burn_in`` iterations, then its moving average."""

    def __init__(self, burn_in: int, momentum: float) -> None:
        super().__init__(momentum, skip_buffer=False)
        self.burn_in = burn_in

    def before_train_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        bare_model(runner).burning_in = runner.iter < self.burn_in

    def after_train_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        model = bare_model(runner)
        self.momentum_update(model, 1 if model.burning_in else self.momentum)
