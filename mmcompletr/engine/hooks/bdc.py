"""Bayesian Detector Combination, as a hook for any detector."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import torch
from mmdet.registry import HOOKS
from mmengine.runner import Runner

from ...annotations import Boxes
from ...fusion import Consensus, Posteriors, Predictions, build_aggregator
from ...labeling.merging import distinct, same_object
from ...labeling.targets import Targets
from ..access import training_set
from ..search import detect
from .revising import RevisingHook

# Detectors report nothing under a least score, so an absent class is unlikely, not impossible.
UNREPORTED_SCORE = 0.01


@HOOKS.register_module()
class BDCHook(RevisingHook):
    """Trains on the annotators' consensus, and re-estimates it after each epoch.

    Args:
        method: 'bdc', 'bdc-paper', or a baseline that is fused once: 'mv', 'wbf' or 'none'.
        coverage: Whether people were asked for every object ('full') or for some ('partial').
        weights: For 'wbf': each annotator's weight, by name.
        warmup_epochs: The detector has its say from the end of this epoch on.
    """

    priority = 45

    def __init__(
        self,
        method: str = 'bdc',
        coverage: str = 'auto',
        weights: Mapping[str, float] | None = None,
        warmup_epochs: int = 5,
    ) -> None:
        super().__init__()
        self.aggregator = build_aggregator(method, coverage, weights)
        self.warmup_epochs = warmup_epochs
        self.posteriors: Posteriors | None = None
        self._saved: dict | None = None

    def begin(self, runner: Runner) -> None:
        consensus = self.aggregator.fuse(training_set(runner).unreviewed)
        for note in consensus.notes:
            runner.logger.info(note)
        training_set(runner).revise(given=self._targets(runner, consensus))

    def steps(self, runner: Runner) -> dict:
        return {} if self.posteriors is None else dict(fuse=partial(self._fuse, runner))

    def _fuse(self, runner: Runner) -> Targets:
        if runner.epoch + 1 >= self.warmup_epochs:
            consensus = self.consensus(runner, detect(runner).bare)
        else:
            consensus = self.aggregator.fuse(training_set(runner).unreviewed, None, self.posteriors)
        return self._targets(runner, consensus)

    def consensus(self, runner: Runner, detections: Boxes) -> Consensus:
        """From the annotators' boxes, the latest posteriors and the detections."""
        dataset = training_set(runner)
        predictions = with_class_vectors(detections, dataset.num_classes)
        return self.aggregator.fuse(dataset.unreviewed, predictions, self.posteriors)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        super().before_save_checkpoint(runner, checkpoint)
        if self.posteriors:
            arrays = self.posteriors.to_dict()
            checkpoint['annotators'] = dict(
                names=training_set(runner).labels.annotators,
                posteriors={name: torch.tensor(array) for name, array in arrays.items()},
            )

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        super().after_load_checkpoint(runner, checkpoint)
        self._saved = checkpoint.get('annotators')

    def restore(self, runner: Runner) -> None:
        super().restore(runner)
        self.restore_posteriors(runner)

    def restore_posteriors(self, runner: Runner) -> None:
        # Posteriors go by position, so they are of no use for other people's boxes.
        if self._saved and tuple(self._saved['names']) == training_set(runner).labels.annotators:
            arrays = {
                name: array.cpu().numpy() for name, array in self._saved['posteriors'].items()
            }
            self.posteriors = Posteriors.from_dict(arrays)

    def _targets(self, runner: Runner, consensus: Consensus) -> Targets:
        self.posteriors = consensus.posteriors
        fused = Targets(
            consensus.boxes,
            consensus.soft_labels.astype(np.float32),
            consensus.weights.astype(np.float32),
        )[consensus.accepted]
        dataset = training_set(runner)
        runner.logger.info(f'Fused {len(consensus.labels.boxes)} boxes into {len(fused)} objects')
        return fused.corrected(dataset.reviewed).learnable(dataset.labels)


def with_class_vectors(found: Boxes, num_classes: int) -> Predictions:
    """Detectors give a box one label. An object's vector is made of the boxes that overlap it."""
    objects = distinct(found)
    scores = np.full((len(objects), num_classes), UNREPORTED_SCORE)
    rows, boxes = same_object(objects, found)
    np.maximum.at(scores, (rows, found.label[boxes]), found.score[boxes])
    probabilities = scores / scores.sum(axis=1, keepdims=True)
    return Predictions(objects.image, objects.xyxy, probabilities, objects.score)
