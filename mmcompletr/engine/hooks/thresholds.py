"""Choosing thresholds from the drawn boxes alone."""

from dataclasses import asdict

import numpy as np
from mmdet.registry import HOOKS
from mmengine.runner import Runner

from ...annotations import Boxes
from ...completion.calibration import MIN_EVIDENCE
from ...completion.merging import distinct, is_new
from ...completion.thresholds import Thresholds
from ...completion.yardstick import Yardstick, images_to_spare
from ..access import training_set
from ..detection import calibrated, detect_in, open_detections
from .revising import RevisingHook


@HOOKS.register_module()
class ThresholdHook(RevisingHook):
    """Keeps ``thresholds`` for completion up to date, and stores them in the checkpoint.

    Some drawn boxes are hidden from training, and how they are found tells how many objects there
    are. So are some images that are declared complete, which give the ``yardstick``. The last
    epoch trains on all of these too; its thresholds accept as many boxes as the one before.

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
        self.yardstick: Yardstick | None = None
        self._counts: list[int] | None = None

    def begin(self, runner: Runner) -> None:
        self._counts = self.yardstick = None
        if self.fixed is not None or runner.max_epochs == 1:
            return
        dataset, rng = training_set(runner), np.random.default_rng(runner.seed)
        drawn = dataset.drawn_in_working_items()
        complete = [index for index, image in enumerate(dataset.labels.images) if image.complete]
        spared = images_to_spare(rng.permutation(complete).tolist(), drawn)
        # What a reviewer accepted is no random sample of the objects: it is what the model doubted.
        drawn = drawn[~np.isin(drawn.image, spared) & ~is_new(drawn, dataset.unreviewed.boxes)]
        hidden = np.zeros(len(drawn), bool)
        for label in np.unique(drawn.label):
            rows = np.flatnonzero(drawn.label == label)
            hidden[rng.choice(rows, int(self.hold_out * len(rows)), replace=False)] = True
        classes = dataset.pool.classes
        dataset.revise(held_out=drawn[hidden & (hidden.sum() >= MIN_EVIDENCE)], spared=spared)
        if dataset.pool.classes != classes:  # a hidden box hides those that lie on it too
            dataset.revise(held_out=Boxes.of())

    def after_train_epoch(self, runner: Runner) -> None:
        dataset = training_set(runner)
        if self.fixed is not None:
            self.thresholds = Thresholds.fixed(self.fixed, dataset.num_classes)
            return

        if self.thresholds and self._counts:
            self.thresholds = self.thresholds.admitting(np.array(self._counts), _additions(runner))
        else:
            num_drawn = len(dataset.drawn_in_working_items())
            self.thresholds = Thresholds.estimate(
                calibrated(runner), num_drawn, dataset.num_classes
            )
        runner.logger.info(self.thresholds)

        if runner.epoch + 2 == runner.max_epochs:
            estimated = len(dataset.store.held_out) > 0
            self.yardstick = _measure(runner, self.thresholds)
            dataset.revise(held_out=Boxes.of(), spared=())
            self._counts = (
                self.thresholds.counts(_additions(runner)).tolist() if estimated else None
            )

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        super().before_save_checkpoint(runner, checkpoint)
        if self.thresholds:
            checkpoint['thresholds'] = dict(asdict(self.thresholds), counts=self._counts)
        if self.yardstick:
            checkpoint['yardstick'] = asdict(self.yardstick)

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        super().after_load_checkpoint(runner, checkpoint)
        if saved := dict(checkpoint.get('thresholds', {})):
            self._counts = saved.pop('counts')
            self.thresholds = Thresholds(**saved)
        if 'yardstick' in checkpoint:
            self.yardstick = Yardstick(**checkpoint['yardstick'])


def _additions(runner: Runner) -> Boxes:
    found = open_detections(runner)
    return found[is_new(found, training_set(runner).store.given.boxes)]


def _measure(runner: Runner, thresholds: Thresholds) -> Yardstick | None:
    dataset = training_set(runner)
    if not (spared := dataset.store.spared):
        return None
    items = (item for item in dataset.all_items if item['image_index'] in spared)
    found = distinct(detect_in(runner, items))
    truth = dataset.labels.replace(boxes=dataset.store.given.boxes)
    return Yardstick.measure(found[thresholds.accepts(found)], truth, spared)
