"""Choosing thresholds from the drawn boxes alone."""

from dataclasses import asdict

import numpy as np
from mmdet.registry import HOOKS
from mmengine.runner import Runner

from ...annotations import Boxes
from ...completion.calibration import MIN_EVIDENCE
from ...completion.merging import is_new
from ...completion.thresholds import Thresholds
from ..access import training_set
from ..detection import calibrated, distinct_detections
from .revising import RevisingHook


@HOOKS.register_module()
class ThresholdHook(RevisingHook):
    """Keeps ``thresholds`` for completion up to date, and stores them in the checkpoint.

    Some drawn boxes are hidden from training, and how they are found tells how many objects there
    are. The last epoch trains on them too; its thresholds accept as many boxes as the one before.

    Args:
        hold_out: The share of each class's boxes to hide, rounded down.
        fixed: One threshold for every class instead. Nothing is then hidden.
    """

    priority = 55  # after self-training, which needs the boxes still hidden

    def __init__(self, hold_out: float = 0.3, fixed: float | None = None) -> None:
        super().__init__()
        self.hold_out = hold_out
        self.fixed = fixed
        self.thresholds: Thresholds | None = None
        self._counts: list[int] | None = None

    def begin(self, runner: Runner) -> None:
        self._counts = None
        if self.fixed is not None or runner.max_epochs == 1:
            return
        given = training_set(runner).store.given
        drawn = given.boxes[given.drawn]
        rng = np.random.default_rng(runner.seed)
        classes = [np.flatnonzero(drawn.label == label) for label in np.unique(drawn.label)]
        rows = [rng.choice(c, int(self.hold_out * len(c)), replace=False) for c in classes]
        if sum(map(len, rows)) >= MIN_EVIDENCE:
            training_set(runner).revise(held_out=drawn[np.concatenate(rows)])

    def after_train_epoch(self, runner: Runner) -> None:
        dataset = training_set(runner)
        if self.fixed is not None:
            self.thresholds = Thresholds.fixed(self.fixed, dataset.num_classes)
            return

        given = dataset.store.given
        found = distinct_detections(runner)
        new = found[is_new(found, given.boxes)]
        if self.thresholds and self._counts:
            self.thresholds = self.thresholds.admitting(np.array(self._counts), new)
        else:
            num_drawn = int(given.drawn.sum())
            self.thresholds = Thresholds.estimate(
                calibrated(runner), num_drawn, dataset.num_classes
            )
        runner.logger.info(self.thresholds)

        if runner.epoch + 2 == runner.max_epochs and len(dataset.store.held_out):
            self._counts = self.thresholds.counts(new).tolist()
            dataset.revise(held_out=Boxes.of())

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        super().before_save_checkpoint(runner, checkpoint)
        if self.thresholds:
            checkpoint['thresholds'] = dict(asdict(self.thresholds), counts=self._counts)

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        super().after_load_checkpoint(runner, checkpoint)
        if saved := dict(checkpoint.get('thresholds', {})):
            self._counts = saved.pop('counts')
            self.thresholds = Thresholds(**saved)
