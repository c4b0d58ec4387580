"""Completing the training set with a trained model."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from boltons.iterutils import bucketize
from mmengine.runner import Runner

from ..annotations import Boxes, InputError
from ..annotations.problems import counted
from ..features.tiling import centred_in
from ..formats.npz import load_boxes_if_whole, save_boxes
from ..fusion import Consensus
from ..labeling.assessment import Assessor
from ..labeling.findings import Findings
from ..labeling.merging import distinct
from ..labeling.result import Completion
from ..labeling.review import apply_decisions
from ..labeling.thresholds import Thresholds
from .access import bare_model, find_hook, training_set
from .detection import detect_in, latest_detections
from .hooks.bdc import BDCHook
from .hooks.class_patches import ClassPatchHook
from .hooks.feature_cache import FeatureCacheHook
from .hooks.thresholds import ThresholdHook
from .progress import progress

# An interrupted run loses the detections of at most this many images.
IMAGES_PER_PART = 16
# A tile whose objects use this share of a fixed number of queries has probably run out of them.
SATURATION = 0.8


def complete_training_set(
    runner: Runner, threshold: float | None = None, journal: Path | None = None
) -> tuple[Completion, Consensus | None]:
    """With the model's own scores. The consensus is that of a run with ``BDCHook``."""
    findings = search_training_set(runner, threshold, journal)
    evidence = apply_decisions(findings.given, training_set(runner).reviewed.decisions)
    return Assessor(findings).assess(evidence, rescore=False).completion, findings.consensus


def search_training_set(
    runner: Runner, threshold: float | None = None, journal: Path | None = None
) -> Findings:
    """``journal`` is a folder that keeps this model's detections, so that none is made twice."""
    dataset, estimator = training_set(runner), find_hook(runner, ThresholdHook)
    thresholds = estimator.thresholds if estimator else None
    if thresholds is None:
        fixed = estimator.fixed if estimator and threshold is None else threshold
        if fixed is None:
            raise InputError('The model was trained without ThresholdHook: give --threshold.')
        thresholds = Thresholds.fixed(fixed, dataset.num_classes)

    seen = Boxes.concatenate(list(_detect_everywhere(runner, journal)))
    fusion, cache = find_hook(runner, BDCHook), find_hook(runner, FeatureCacheHook)
    consensus = fusion.consensus(runner, seen.bare) if fusion else None
    given, seen = consensus.fused if consensus else dataset.unreviewed, distinct(seen)
    in_force = thresholds if threshold is None else Thresholds.fixed(threshold, dataset.num_classes)
    given = given.noting(*_saturation(runner, seen.bare[in_force.accepts(seen.bare)]))
    held_out_scores = estimator.yardstick if estimator else None
    return Findings(
        given, seen, thresholds, threshold, held_out_scores, consensus, cache and cache.directory
    )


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


def _detect_everywhere(runner: Runner, journal: Path | None) -> Iterator[Boxes]:
    """Tiles that the cache does not hold are streamed through the backbone."""
    dataset = training_set(runner)
    latest = latest_detections(runner)
    working = set() if latest is None else set(map(id, dataset.working_items))
    part_size = IMAGES_PER_PART * runner.world_size
    parts = bucketize(dataset.all_items, lambda item: item['image_index'] // part_size)
    for part, items in progress(parts.items(), 'Completing', unit='part'):
        path = journal and journal / f'{part}.npz'
        if path and (kept := load_boxes_if_whole(path)) is not None:
            yield kept
            continue
        found = detect_in(runner, (item for item in items if id(item) not in working))
        if latest is not None:
            found = Boxes.concatenate([latest[latest.image // part_size == part], found])
        if path:
            save_boxes(found, path)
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
