"""Making a resumed training equal to one that was never stopped."""

from mmdet.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.runner import Runner, set_random_seed

from .revising import restart_workers


@HOOKS.register_module()
class EpochSeedHook(Hook):
    """Checkpoints hold no random state. Seeding each epoch makes it needless."""

    def before_train_epoch(self, runner: Runner) -> None:
        set_random_seed(runner.seed + runner.epoch, diff_rank_seed=True)
        restart_workers(runner)
