"""Completing a partly labelled dataset."""

from __future__ import annotations

import contextlib
import io
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..annotations import Annotations, InputError
from ..annotations.splits import check_share
from ..completion.result import Completion
from ..completion.review import Reviewed, apply_decisions, apply_review, keep_review
from ..completion.thresholds import check_threshold
from ..formats.loading import StrPath, label_paths, load_labels
from .configs import config_path, load_config, save_config, without_layout
from .detectors import write_detector_config
from .outputs import protect_inputs
from .publishing import writing
from .results import write_completion
from .run_folder import RunFolder, fingerprint
from .splitting import added_to_held_out, with_held_out, with_validation

if TYPE_CHECKING:
    from mmengine.config import Config
    from mmengine.runner import Runner

    from ..fusion import Consensus

MAX_SEED = 2**31 - 1


def complete(
    labels: StrPath | Sequence[StrPath],
    images: StrPath,
    out: StrPath,
    *,
    seed: int | None = None,
    threshold: float | None = None,
    config: StrPath | None = None,
    device: str | None = None,
    coverage: str | None = None,
    review: StrPath | None = None,
    format: str | None = None,
    to: str | None = None,
    val: float | None = None,
    only_train: bool = False,
) -> Completion:
    """Train on the drawn boxes, and write ``completed.json`` and ``candidates.json`` into ``out``.

    Work that an earlier call left in ``out`` is reused, if labels, images and config are the same.
    An earlier result there stays whole until this one is.

    Args:
        labels: Label files or folders. Several annotators' boxes are fused while training.
        images: The folder of images.
        seed: Instead of the config's, which is 0.
        threshold: One score from which boxes are accepted, instead of an estimate for each class.
        config: Instead of the default preset. The data that it names is replaced.
        device: Such as 'cpu' or 'cuda:1'. By default CUDA, if there is one.
        coverage: Whether annotators were asked for every object ('full') or some ('partial').
        review: Decisions saved from a report, or a corrected export of an earlier result. They
            stay in force for later runs into the same folder.
        format: The format of ``labels``, instead of the one that each is recognised as.
        to: A second format for the completed labels.
        val: The share of the completed images to hold out for validation.
        only_train: Neither learn from validation and test images, nor add boxes to them.
    """
    folder = RunFolder(Path(out))
    check_threshold(threshold)
    check_share(val)
    if seed is not None and not 0 <= seed <= MAX_SEED:
        raise InputError(f'The seed must be from 0 to {MAX_SEED}, not {seed}.')
    drawn = load_labels(labels, images, format)
    training = drawn.select_images(~drawn.held_out) if only_train else drawn
    if not training.images:
        raise InputError('--only-train leaves no image: all are in validation or test.')
    cfg = _configure(config, seed, coverage, several=len(drawn.annotators) > 1)

    outputs = [*folder.results(to), folder.config, folder.detector_config]
    outputs += [folder.weights, folder.work_dir]
    with writing(folder, 'complete', outputs, [*drawn.input_files, Path(cfg.filename)]):
        reviewed = apply_review(drawn, review, images, run=folder.root)
        protect_inputs(outputs, reviewed.labels.input_files)
        # At once, so that no answer is lost with a training that fails.
        keep_review(reviewed, folder.root)
        trained_on = fingerprint(training, cfg.to_dict(), folder.decisions)
        _fill_in(cfg, label_paths(labels), Path(images), format, folder, only_train)
        completion, consensus = _draft_model(
            cfg, folder.train_on(trained_on), folder.draft, threshold, device
        )
        given = completion.given.noting(*reviewed.labels.notes)
        if only_train:
            given = with_held_out(given, _held_out(drawn, reviewed, coverage))
        completion = _with_splits(replace(completion, given=given), val)
        write_detector_config(completion.completed, Path(images), folder, into=folder.draft)
        return write_completion(completion, folder, to, consensus, reviewed, trained_on)


def complete_from_checkpoint(
    cfg: Config,
    checkpoint: StrPath,
    out: StrPath,
    *,
    threshold: float | None = None,
    device: str | None = None,
    to: str | None = None,
) -> Completion:
    """Complete the config's training set with a model that is already trained."""
    from ..engine.access import training_set
    from ..engine.checkpoints import require_whole
    from ..engine.completion import complete_training_set, load_trained
    from ..engine.hooks.training_meta import checkpoint_metainfo
    from ..engine.runner import build_runner

    folder = RunFolder(Path(out))
    check_threshold(threshold)
    require_whole(Path(checkpoint))
    cfg.train_dataloader.dataset.metainfo = checkpoint_metainfo(Path(checkpoint))
    with build_runner(cfg, device) as runner, contextlib.ExitStack() as held:
        reviewed = training_set(runner).reviewed
        if not runner.rank:
            inputs = [*reviewed.labels.input_files, Path(checkpoint)]
            held.enter_context(writing(folder, 'tools/complete.py', folder.results(to), inputs))
        load_trained(runner, str(checkpoint))
        completion, consensus = complete_training_set(runner, threshold)
        if runner.rank:
            return completion
        return write_completion(completion, folder, to, consensus, reviewed)


def _configure(
    config: StrPath | None, seed: int | None, coverage: str | None, several: bool
) -> Config:
    """All settings but the places of files. ``several`` annotators are fused while training."""
    cfg = load_config(config or config_path('completr/default'))
    if cfg.get('train_dataloader', {}).get('dataset', {}).get('type') != 'CompletionDataset':
        raise InputError(
            f'{config} does not train on a CompletionDataset. Give it as its _base_ the file that '
            '`mmcompletr config completr/default` prints.'
        )
    if seed is not None:
        cfg.merge_from_dict({'randomness.seed': seed})
    for phase in ('val', 'test'):
        for part in ('dataloader', 'evaluator', 'cfg'):
            cfg[f'{phase}_{part}'] = None
    if several and all(hook['type'] != 'BDCHook' for hook in cfg.custom_hooks):
        cfg.custom_hooks = [*cfg.custom_hooks, load_config(config_path('bdc/completr')).bdc_hook]
    for hook in cfg.custom_hooks:
        if coverage and hook['type'] == 'BDCHook':
            hook['coverage'] = coverage
    return cfg


def _fill_in(
    cfg: Config,
    labels: list[Path],
    images: Path,
    format: str | None,
    folder: RunFolder,
    only_train: bool,
) -> None:
    cfg.train_dataloader.dataset.update(
        ann_file=[str(path.absolute()) for path in labels],
        data_prefix=dict(img=str(images.resolve())),
        format=format,
        review=str(folder.decisions.resolve()) if folder.decisions.exists() else None,
        sampling=dict(share=1.0, only_train=True) if only_train else None,
    )
    cfg.work_dir = str(folder.work_dir.resolve())


def _held_out(drawn: Annotations, reviewed: Reviewed, coverage: str | None) -> Annotations:
    """The validation and test images, on which annotators are fused without the detector."""
    from ..fusion import build_aggregator

    labels = drawn.select_images(drawn.held_out)
    if len(labels.annotators) > 1:
        labels = build_aggregator('bdc', coverage or 'auto').fuse(labels).fused
    return apply_decisions(labels, reviewed.decisions).labels


def _with_splits(completion: Completion, val: float | None) -> Completion:
    given = with_validation(completion.completed, val).replace(boxes=completion.given.boxes)
    return replace(completion, given=given.noting(*added_to_held_out(given, completion.accepted)))


def _draft_model(
    cfg: Config, work_dir: Path, draft: RunFolder, threshold: float | None, device: str | None
) -> tuple[Completion, Consensus | None]:
    """Train and detect, as far as ``work_dir`` does not hold that yet, and save the model."""
    from ..engine.completion import complete_training_set
    from ..engine.weights import Weights

    detections = work_dir / draft.detections.name
    with _trained(cfg, work_dir, detections, device) as runner:
        completion, consensus = complete_training_set(runner, threshold, detections)
    Weights.of(runner, completion.thresholds).save(draft.weights)
    save_config(cfg, draft.config)
    return completion, consensus


@contextlib.contextmanager
def _trained(cfg: Config, work_dir: Path, detections: Path, device: str | None) -> Iterator[Runner]:
    """A runner at the end of its training, of which it has done only what was left to do."""
    from ..engine import ProgressHook
    from ..engine.checkpoints import latest_checkpoint
    from ..engine.completion import load_trained
    from ..engine.runner import build_runner

    cfg = without_layout(cfg)
    cfg.work_dir = str(work_dir.resolve())
    if checkpoint := latest_checkpoint(work_dir):
        cfg.resume, cfg.load_from = True, str(checkpoint)
    # The logger keeps the stream that it is made with, so from here on only its file shows it.
    with contextlib.redirect_stdout(io.StringIO()), build_runner(cfg, device) as runner:
        if checkpoint and checkpoint.stem == f'epoch_{runner.max_epochs}':
            load_trained(runner, str(checkpoint))
        else:
            if detections.exists():  # they are of a model whose checkpoint was lost
                shutil.rmtree(detections)
            runner.register_hook(ProgressHook())
            runner.train()
        yield runner
