"""Completing a partly labelled dataset."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..annotations import Annotations, InputError
from ..completion.result import Completion
from ..report.previews import write_previews
from .configs import config_path, load_config, save_config
from .fusion import ANNOTATORS_FILE, write_annotators
from .inputs import StrPath, load_labels
from .outputs import protect_inputs, result_paths, write_result

if TYPE_CHECKING:
    from mmengine.config import Config
    from mmengine.runner import Runner

CONFIG_FILE, PREVIEWS_FOLDER, WORK_FOLDER = 'config.py', 'previews', 'training'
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
    format: str | None = None,
    to: str | None = None,
) -> Completion:
    """Train on the drawn boxes, and write ``completed.json`` and ``candidates.json`` into ``out``.

    Args:
        labels: Label files or folders. Several annotators' boxes are fused while training.
        images: The folder of images.
        seed: Instead of the config's, which is 0.
        threshold: One score from which boxes are accepted, instead of an estimate for each class.
        config: Instead of the default preset. The data that it names is replaced.
        device: Such as 'cpu' or 'cuda:1'. By default CUDA, if there is one.
        coverage: Whether annotators were asked for every object ('full') or some ('partial').
        format: The format of ``labels``, instead of the one that each is recognised as.
        to: A second format for the completed labels.
    """
    out = Path(out)
    _check_threshold(threshold)
    if seed is not None and not 0 <= seed <= MAX_SEED:
        raise InputError(f'The seed must be from 0 to {MAX_SEED}, not {seed}.')
    drawn = load_labels(labels, images, format)
    _protect(drawn, out, to, config, [out / CONFIG_FILE, out / WORK_FOLDER])

    cfg = load_config(config or config_path('completr/default'))
    _fill_in(cfg, drawn, Path(images), format, out)
    if seed is not None:
        cfg.merge_from_dict({'randomness.seed': seed})
    if len(drawn.annotators) > 1:
        _fuse_while_training(cfg, coverage)

    from ..engine import ProgressHook
    from ..engine.runner import build_runner

    # The logger keeps the stream that it is made with, so from here on only its file shows it.
    with contextlib.redirect_stdout(io.StringIO()):
        runner = build_runner(cfg, device)
    save_config(cfg, out / CONFIG_FILE)
    runner.register_hook(ProgressHook())
    runner.train()
    return _finish(runner, out, threshold, to)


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
    from ..engine.completion import load_trained
    from ..engine.hooks.training_meta import checkpoint_metainfo
    from ..engine.runner import build_runner

    _check_threshold(threshold)
    cfg.train_dataloader.dataset.metainfo = checkpoint_metainfo(Path(checkpoint))
    runner = build_runner(cfg, device)
    _protect(training_set(runner).labels, Path(out), to, checkpoint)
    load_trained(runner, str(checkpoint))
    return _finish(runner, Path(out), threshold, to)


def _check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f'The threshold is a score from 0 to 1, not {threshold}.')


def _protect(
    drawn: Annotations, out: Path, to: str | None, source: StrPath | None, more: Sequence[Path] = ()
) -> None:
    outputs = [
        *result_paths(out, 'completed', to).values(),
        *result_paths(out, 'candidates').values(),
        out / PREVIEWS_FOLDER,
        out / ANNOTATORS_FILE,
        *more,
    ]
    protect_inputs(outputs, [*drawn.input_files, Path(source) if source else None])


def _fill_in(cfg: Config, drawn: Annotations, images: Path, format: str | None, out: Path) -> None:
    cfg.train_dataloader.dataset.update(
        ann_file=[str(path.resolve()) for path in drawn.sources],
        data_prefix=dict(img=str(images.resolve())),
        format=format,
        sampling=None,
    )
    for phase in ('val', 'test'):
        for part in ('dataloader', 'evaluator', 'cfg'):
            cfg[f'{phase}_{part}'] = None
    cfg.work_dir = str((out / WORK_FOLDER).resolve())


def _fuse_while_training(cfg: Config, coverage: str | None) -> None:
    if all(hook['type'] != 'BDCHook' for hook in cfg.custom_hooks):
        cfg.custom_hooks = [*cfg.custom_hooks, load_config(config_path('bdc/completr')).bdc_hook]
    if coverage:
        next(hook for hook in cfg.custom_hooks if hook['type'] == 'BDCHook')['coverage'] = coverage


def _finish(runner: Runner, out: Path, threshold: float | None, to: str | None) -> Completion:
    from ..engine.completion import complete_training_set

    completion, consensus = complete_training_set(runner, threshold)
    if runner.rank:
        return completion
    notes = write_result(completion.completed, out, 'completed', to)
    notes += write_result(completion.candidates, out, 'candidates')
    if consensus:
        write_annotators(consensus, out / ANNOTATORS_FILE)
    write_previews(completion.completed, out / PREVIEWS_FOLDER)
    return replace(completion, given=completion.given.noting(*notes))
