"""A progress bar, for runs whose log goes to a file."""

from typing import Any

from mmdet.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.runner import Runner

from ..progress import progress


@HOOKS.register_module()
class ProgressHook(Hook):
    priority = 'LOWEST'

    def before_train(self, runner: Runner) -> None:
        self._bar = progress(None, 'Training', total=runner.max_iters, initial=runner.iter)

    def after_train_iter(self, runner: Runner, **_: Any) -> None:
        self._bar.update()

    def after_train(self, runner: Runner) -> None:
        self._bar.close()
