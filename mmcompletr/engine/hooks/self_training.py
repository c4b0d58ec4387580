"""Learning from the detector's own finds."""

from mmdet.registry import HOOKS
from mmengine.runner import Runner

from ...datasets.targets import Targets
from ..access import training_set
from ..detection import calibrated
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

    def after_train_epoch(self, runner: Runner) -> None:
        if self.is_last_train_epoch(runner):
            return
        calibration = calibrated(runner)
        likely = calibration.real >= self.min_chance
        num_classes = training_set(runner).num_classes
        found = Targets.of(calibration.candidates[likely], num_classes, calibration.real[likely])
        found.weights[:] = self.weight
        training_set(runner).revise(found=found)
        runner.logger.info(f'Self-training on {len(found)} found boxes')
