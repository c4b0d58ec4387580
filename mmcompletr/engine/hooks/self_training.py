"""Learning from the detector's own finds."""

from itertools import starmap

import numpy as np
from mmdet.registry import HOOKS
from mmengine.runner import Runner

from ...annotations import Boxes, Origin
from ...annotations.geometry import to_xywh
from ...features.tiling import Tile
from ...labeling.calibration import calibrate
from ...labeling.merging import distinct
from ...labeling.rounds import Round, SelfTraining
from ..access import training_set
from .revising import RevisingHook


@HOOKS.register_module()
class SelfTrainingHook(RevisingHook):
    """After each epoch, makes targets of the detections that are probably real.

    Each has its chance of being real as its soft label. The previous epoch's are discarded. Before
    the first epoch, a proposer's likely boxes stand in for them.

    Args:
        min_chance: Detections less likely than this stay background.
        weight: A found box's weight in the loss, where a drawn box has 1.
    """

    priority = 50

    def __init__(self, min_chance: float = 0.5, weight: float = 1) -> None:
        super().__init__()
        self.min_chance = min_chance
        self.weight = weight

    def before_train_epoch(self, runner: Runner) -> None:
        dataset = training_set(runner)
        if not runner.epoch and dataset.proposals:
            found = distinct(Boxes.concatenate([*starmap(_in_image, dataset.proposals.items())]))
            store = dataset.store
            calibration = calibrate(found, store.as_shown(dataset.reviewed), store.held_out)
            dataset.revise(found=self._step.targets(found, calibration))
            runner.logger.info(f'Starting from {len(dataset.store.found)} proposed boxes')
        super().before_train_epoch(runner)

    def steps(self, runner: Runner) -> dict:
        return dict(self_training=self._step)

    def adopt(self, runner: Runner, outcome: Round) -> None:
        runner.logger.info(f'Self-training on {len(outcome.store.found)} found boxes')

    @property
    def _step(self) -> SelfTraining:
        return SelfTraining(self.min_chance, self.weight)


def _in_image(tile: Tile, proposed: dict) -> Boxes:
    corners = proposed['proposals'] / np.tile(tile.scale_factor, 2) + tile.origin
    boxes = Boxes.of(
        to_xywh(corners),
        image=tile.photo.index,
        label=proposed['proposals_labels'],
        score=proposed['proposals_scores'],
        origin=Origin.COMPLETED,
    )
    return boxes[tile.answers_for(corners)]
