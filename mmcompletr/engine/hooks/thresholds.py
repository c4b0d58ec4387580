"""Choosing thresholds from the drawn boxes alone."""

import math
from dataclasses import asdict, replace

import numpy as np
from mmdet.registry import HOOKS
from mmengine.runner import Runner

from ...annotations import Boxes
from ...labeling.held_out_scores import HeldOutScores
from ...labeling.holding_out import hold_out
from ...labeling.merging import distinct
from ...labeling.rounds import Round
from ...labeling.scorer import PROBABILITY_AT_THRESHOLD
from ...labeling.thresholds import Thresholds
from ..access import is_calibrated, training_set
from ..search import detect, detect_in
from ..survey import Survey
from .linear_heads import is_unproven, judges_hidden_images
from .revising import RevisingHook

# So many tiles show how sure a calibrated model is. The first boxes wait for them.
_SAMPLED_TILES = 32


@HOOKS.register_module()
class ThresholdHook(RevisingHook):
    """Keeps ``thresholds`` for completion up to date, and stores them in the checkpoint.

    Some drawn boxes are hidden from training, to see whether and how they are found again. So are
    some images that are declared complete, whose scores are kept as ``yardstick``. The last epoch
    trains on all of these too.

    A model whose scores are ``calibrated`` has one threshold for all classes, and needs no hidden
    box. Its first stage has tested itself on each, which says whether the run is cautious.

    Args:
        hold_out: The share of each class's boxes to hide, rounded down.
        fixed: One threshold for every class instead. Nothing is then hidden.
    """

    priority = 55

    def __init__(self, hold_out: float = 0.3, fixed: float | None = None) -> None:
        super().__init__()
        self.hold_out = hold_out
        self.fixed = fixed
        self.thresholds: Thresholds | None = None
        self.yardstick: HeldOutScores | None = None

    def begin(self, runner: Runner) -> None:
        self.thresholds = self.yardstick = None
        if self.fixed is not None or runner.max_epochs == 1:
            return
        dataset = training_set(runner)
        classes, drawn = dataset.pool.classes, dataset.drawn_in_working_tiles()
        rng = np.random.default_rng(runner.seed)
        share = 0 if is_calibrated(runner) else self.hold_out
        held_out, hidden_images = hold_out(
            drawn, dataset.unreviewed.boxes, dataset.reviewed, share, rng
        )
        dataset.revise(held_out=held_out, hidden_images=hidden_images)
        if dataset.pool.classes != classes:  # a hidden box hides those that lie on it too
            dataset.revise(held_out=Boxes.of())

    def state(self, runner: Runner) -> dict:
        return dict(thresholds=self.thresholds, held_out_scores=self.yardstick)

    def steps(self, runner: Runner) -> dict:
        return dict(calibrates=self.fixed is None and not is_calibrated(runner))

    def adopt(self, runner: Runner, outcome: Round) -> None:
        self.thresholds, self.yardstick = outcome.thresholds, outcome.held_out_scores
        if (calibrated := is_calibrated(runner)) or self.fixed is not None:
            value = _calibrated_threshold(runner) if self.fixed is None else self.fixed
            self.thresholds = replace(
                Thresholds.fixed(value, outcome.store.num_classes, calibrated),
                cautious=is_unproven(runner),
            )
            if judges_hidden_images(runner):
                self.yardstick = _on_hidden_images(runner, self.thresholds)
                training_set(runner).revise(hidden_images=())
        runner.logger.info(self.thresholds)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        super().before_save_checkpoint(runner, checkpoint)
        if self.thresholds:
            checkpoint['thresholds'] = asdict(self.thresholds)
        if self.yardstick:
            checkpoint['yardstick'] = asdict(self.yardstick)

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        super().after_load_checkpoint(runner, checkpoint)
        if 'thresholds' in checkpoint:
            self.thresholds = Thresholds.stored(checkpoint['thresholds'])
        if 'yardstick' in checkpoint:
            self.yardstick = HeldOutScores(**checkpoint['yardstick'])


def _calibrated_threshold(runner: Runner) -> float:
    is_due = runner.epoch + 1 == runner.max_epochs or judges_hidden_images(runner)
    if not is_due or is_unproven(runner):
        return PROBABILITY_AT_THRESHOLD
    dataset = training_set(runner)
    tiles = dataset.working_tiles[:: math.ceil(len(dataset.working_tiles) / _SAMPLED_TILES)]
    return Survey.of(dataset, detect(runner, tiles), len(tiles)).threshold


def _on_hidden_images(runner: Runner, thresholds: Thresholds) -> HeldOutScores | None:
    """On those that training works on, which keeps this short."""
    dataset = training_set(runner)
    images = {tile.photo.index for tile in dataset.working_tiles} & {*dataset.store.hidden_images}
    found = detect_in(runner, [tile for tile in dataset.all_tiles if tile.photo.index in images])
    seen = distinct(Boxes.concatenate([*found.values()])).bare
    truth = dataset.labels.replace(boxes=dataset.store.given.boxes)
    return HeldOutScores.measure(seen[thresholds.accepts(seen)], truth, sorted(images))
