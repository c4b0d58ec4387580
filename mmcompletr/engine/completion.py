"""Completing the training set with a trained model."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from boltons.iterutils import bucketize
from mmengine.runner import Runner

from ..annotations import Boxes, InputError
from ..annotations.problems import counted
from ..completion.result import Completion
from ..completion.review import apply_decisions
from ..completion.sightings import Sightings
from ..completion.thresholds import Thresholds
from ..completion.tiling import centred_in
from ..fusion import Consensus
from .access import bare_model, find_hook, progress, training_set
from .detection import detect_in, latest_detections
from .hooks.bdc import BDCHook
from .hooks.class_patches import ClassPatchHook
from .hooks.feature_cache import FeatureCacheHook
from .hooks.thresholds import ThresholdHook

# An interrupted run loses the detections of at most this many images.
IMAGES_PER_PART = 16
# A tile whose objects use this share of a fixed number of queries has probably run out of them.
SATURATION = 0.8


def complete_training_set(
    runner: Runner, threshold: float | None = None, journal: Path | None = None
) -> tuple[Completion, Consensus | None]:
    """The consensus is that of a run with ``BDCHook``.

    Args:
        journal: A folder that keeps this model's detections, so that none is made twice.
    """
    dataset = training_set(runner)
    estimator = find_hook(runner, ThresholdHook)
    if threshold is None and estimator and not estimator.thresholds:
        threshold = estimator.fixed
    if threshold is not None:
        thresholds = Thresholds.fixed(threshold, dataset.num_classes)
    elif estimator and estimator.thresholds:
        thresholds = estimator.thresholds
    else:
        raise InputError('The model was trained without ThresholdHook: give --threshold.')

    seen = Sightings.concatenate(list(_detect_everywhere(runner, journal)))
    fusion = find_hook(runner, BDCHook)
    consensus = fusion.consensus(runner, seen.boxes) if fusion else None
    given = dataset.labels
    if consensus:
        given = apply_decisions(consensus.fused, dataset.reviewed.decisions).labels
    found = thresholds.candidates(seen.distinct().boxes)
    given = given.noting(*_saturation(runner, found[thresholds.accepts(found)]))
    found = found[replace(dataset.reviewed, labels=given).may_add(found)]
    # The yardstick was measured at the estimated thresholds, and says nothing of another.
    yardstick = estimator.yardstick if estimator and threshold is None else None
    cache = find_hook(runner, FeatureCacheHook)
    return Completion(given, found, thresholds, yardstick, cache and cache.directory), consensus


def load_trained(runner: Runner, checkpoint: str) -> None:
    """Bring a new runner to where training left off, as far as completion needs."""
    runner.load_checkpoint(checkpoint)
    if cache := find_hook(runner, FeatureCacheHook):
        cache.use_existing(runner)
    if fusion := find_hook(runner, BDCHook):
        fusion.restore_posteriors(runner)
    # A completer that is only pre-trained has no classes until it is shown the drawn boxes.
    if (patches := find_hook(runner, ClassPatchHook)) and not len(bare_model(runner).class_labels):
        patches.embed_pool(runner)


def _detect_everywhere(runner: Runner, journal: Path | None) -> Iterator[Sightings]:
    """Tiles that the cache does not hold are streamed through the backbone."""
    dataset = training_set(runner)
    latest = latest_detections(runner)
    working = set() if latest is None else set(map(id, dataset.working_items))
    part_size = IMAGES_PER_PART * runner.world_size
    parts = bucketize(dataset.all_items, lambda item: item['image_index'] // part_size)
    for part, items in progress(parts.items(), 'Completing', unit='part'):
        path = journal and journal / f'{part}.npz'
        if path and (kept := Sightings.load(path)) is not None:
            yield kept
            continue
        found = detect_in(runner, (item for item in items if id(item) not in working))
        if latest is not None:
            found = Sightings.concatenate([latest[latest.boxes.image // part_size == part], found])
        if path:
            found.save(path)
        yield found


def _saturation(runner: Runner, accepted: Boxes) -> Iterator[str]:
    cap = getattr(getattr(bare_model(runner), 'query_generator', None), 'num_queries', None)
    if cap is None:
        return
    dataset, rows, full = training_set(runner), accepted.rows_by_image(), {}
    for item in dataset.all_items:
        here = accepted[rows[item['image_index']]]
        counts = np.bincount(here.label[centred_in(here.xyxy, item['tile'].core)], minlength=1)
        if counts.max() >= SATURATION * cap:
            full[dataset.labels.images[item['image_index']].file_name] = True
    if full:
        yield (
            f"The model's {cap} queries are nearly used up on {counted(len(full), 'image')}, such "
            f"as {next(iter(full))}, so objects may be missing there. Set the dataset's tiling in "
            'the config, or use the default preset, which has no such limit.'
        )
