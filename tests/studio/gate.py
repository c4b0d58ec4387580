"""A hook that holds the studio's trainer up, so that a test can act in the middle of a training."""

from pathlib import Path

from filelock import FileLock
from mmdet.registry import HOOKS
from mmengine.hooks import Hook


@HOOKS.register_module()
class GateHook(Hook):
    """Makes the file ``reached``, and then waits until nobody holds the ``lock``."""

    def __init__(self, reached, lock):
        self.reached, self.lock = reached, lock

    def before_train(self, runner):
        Path(self.reached).touch()
        with FileLock(self.lock):
            pass
