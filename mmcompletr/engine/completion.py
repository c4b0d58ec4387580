"""Completing the training set with a trained model."""

from mmengine.runner import Runner

from ..annotations import InputError
from ..completion.merging import is_new
from ..completion.result import Completion
from ..completion.thresholds import Thresholds
from ..fusion import Consensus
from .access import find_hook, training_set
from .detection import distinct_detections
from .hooks.bdc import BDCHook
from .hooks.feature_cache import FeatureCacheHook
from .hooks.thresholds import ThresholdHook


def complete_training_set(
    runner: Runner, threshold: float | None = None
) -> tuple[Completion, Consensus | None]:
    """The consensus is that of a run with ``BDCHook``."""
    dataset = training_set(runner)
    if threshold is not None:
        thresholds = Thresholds.fixed(threshold, dataset.num_classes)
    elif (hook := find_hook(runner, ThresholdHook)) and hook.thresholds:
        thresholds = hook.thresholds
    else:
        raise InputError('The model was trained without ThresholdHook: give --threshold.')

    found = distinct_detections(runner)
    fusion = find_hook(runner, BDCHook)
    consensus = fusion.consensus(runner) if fusion else None
    given = consensus.fused if consensus else dataset.labels
    return Completion(given, found[is_new(found, given.boxes)], thresholds), consensus


def load_trained(runner: Runner, checkpoint: str) -> None:
    """Bring a new runner to where training left off, as far as completion needs."""
    runner.load_checkpoint(checkpoint)
    if cache := find_hook(runner, FeatureCacheHook):
        cache.before_train(runner)
    if fusion := find_hook(runner, BDCHook):
        fusion.restore_posteriors(runner)
