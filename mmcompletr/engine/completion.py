"""Completing the training set with a trained model."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from mmengine.runner import Runner

from ..annotations import Boxes, InputError
from ..annotations.problems import counted
from ..features.tiling import centred_in
from ..fusion import Consensus
from ..labeling.assessment import Assessment
from ..labeling.findings import Findings
from ..labeling.merging import distinct
from ..labeling.result import Completion
from ..labeling.thresholds import Thresholds
from ..runs.detection_log import DetectionLog
from .access import bare_model, find_hook, is_calibrated, training_set
from .checkpoints import as_data
from .completer import required
from .hooks.bdc import BDCHook
from .hooks.class_patches import ClassPatchHook
from .hooks.feature_cache import FeatureCacheHook
from .hooks.thresholds import ThresholdHook
from .search import completer_of, in_order, latest_detections, search

# A tile whose objects use this share of a fixed number of queries has probably run out of them.
SATURATION = 0.8


def complete_training_set(
    runner: Runner, threshold: float | None = None, journal: Path | None = None
) -> tuple[Completion, Consensus | None]:
    """With the model's own scores. The consensus is that of a run with ``BDCHook``."""
    findings = search_training_set(runner, threshold, journal)
    evidence = training_set(runner).reviewed.on(findings.given)
    findings = replace(findings, class_ids=evidence.class_ids)
    assessment = Assessment.under(findings, evidence)
    return replace(assessment, lessons=0 * assessment.lessons).completion, findings.consensus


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
        thresholds = Thresholds.fixed(fixed, dataset.num_classes, is_calibrated(runner))

    fusion, cache = find_hook(runner, BDCHook), find_hook(runner, FeatureCacheHook)
    log, objects, votes = DetectionLog(journal) if journal else None, {}, {}
    for photo, found in search(
        completer_of(runner), dataset.photos, log, latest_detections(runner)
    ):
        objects[photo] = distinct(required(found))
        if fusion:  # it weighs every class that an object was seen as
            votes[photo] = required(found).bare
    seen, given, consensus = in_order(objects), dataset.unreviewed, None
    if fusion:
        consensus = fusion.consensus(runner, in_order(votes))
        given = consensus.fused
    in_force = thresholds if threshold is None else Thresholds.fixed(threshold, dataset.num_classes)
    given = given.noting(*_saturation(runner, seen.bare[in_force.accepts(seen.bare)]))
    held_out_scores = estimator.yardstick if estimator else None
    return Findings(
        given,
        seen,
        thresholds,
        threshold,
        held_out_scores,
        consensus,
        cache and cache.store.directory,
    )


def load_trained(runner: Runner, checkpoint: str) -> None:
    """Bring a new runner to where training left off, as far as completion needs."""
    runner.load_checkpoint(as_data(checkpoint))
    if fusion := find_hook(runner, BDCHook):
        fusion.restore_posteriors(runner)
    # A completer that is only pre-trained has no classes until it is shown the drawn boxes.
    classes = getattr(bare_model(runner), 'class_labels', ())
    if (patches := find_hook(runner, ClassPatchHook)) and not len(classes):
        patches.embed_pool(runner)


def _saturation(runner: Runner, accepted: Boxes) -> Iterator[str]:
    cap = getattr(getattr(bare_model(runner), 'query_generator', None), 'num_queries', None)
    if cap is None:
        return
    dataset, rows, full = training_set(runner), accepted.rows_by_image(), {}
    for tile in dataset.all_tiles:
        here = accepted[rows[tile.photo.index]]
        counts = np.bincount(here.label[centred_in(here.xyxy, tile.core)], minlength=1)
        if counts.max() >= SATURATION * cap:
            full[dataset.labels.images[tile.photo.index].file_name] = True
    if full:
        yield (
            f"The model's {cap} queries are nearly used up on {counted(len(full), 'image')}, such "
            f"as {next(iter(full))}, so objects may be missing there. Set the dataset's tiling in "
            'the config, or use the default preset, which has no such limit.'
        )
