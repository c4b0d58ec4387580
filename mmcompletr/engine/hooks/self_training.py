"""Learning from the detector's own finds."""

from mmdet.registry import HOOKS
from mmengine.runner import Runner

from ...labeling.rounds import Round, SelfTraining
from .revising import RevisingHook


@HOOKS.register_module()
class SelfTrainingHook(RevisingHook):
    """After each epoch, makes targets of the detections that are probably real.

    Each has its chance of being real as its soft label. The previous epoch's are discarded.

    Args:
        min_chance: Detections less likely than this stay background.
        weight: A found box's weight in the loss, where a drawn box has 1.
    """

    priority = 50

    def __init__(self, min_chance: float = 0.5, weight: float = 1) -> None:
        super().__init__()
        self.min_chance = min_chance
        self.weight = weight

    def steps(self, runner: Runner) -> dict:
        return dict(self_training=SelfTraining(self.min_chance, self.weight))

    def adopt(self, runner: Runner, outcome: Round) -> None:
        runner.logger.info(f'Self-training on {len(outcome.store.found)} found boxes')
