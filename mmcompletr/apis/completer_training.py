"""Training a run's completer: from the start, or on from where it is."""

from __future__ import annotations

import contextlib
import io
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..annotations import Annotations, Boxes, InputError
from ..features.photo import Photo
from ..formats import coco
from ..formats.digests import file_digest
from ..formats.files import filling
from ..formats.loading import StrPath
from ..labeling.assessment import Assessment
from ..labeling.events import Event
from ..labeling.findings import Findings
from ..labeling.merging import distinct
from ..runs.detection_log import DetectionLog
from ..runs.folder import RunFolder, fingerprint
from ..runs.settings import read_settings
from .completer import load_model
from .configs import (
    config_path,
    load_config,
    save_config,
    set_for_training,
    training_set_type,
    without_layout,
)
from .stored_configs import FEW_SHOT, for_training, renewed

if TYPE_CHECKING:
    from mmengine.config import Config
    from mmengine.runner import Runner


def train_completer(
    cfg: Config,
    labels: Annotations,
    events: Sequence[Event],
    work_dir: Path,
    draft: RunFolder,
    threshold: float | None,
    device: str | None,
) -> Findings:
    """Train and detect, as far as ``work_dir`` does not hold that yet, and save the weights.

    ``labels`` and ``events`` take the place of the config's label files and review.
    """
    from ..engine.completion import search_training_set
    from ..engine.weights import Weights

    detections = work_dir / draft.detections.name
    with _trained(cfg, labels, events, work_dir, detections, device) as runner:
        findings = search_training_set(runner, threshold, detections)
    Weights.of(runner, findings.thresholds).save(draft.weights)
    return replace(findings, given=findings.given.noting(*cfg.get('notes', ())))


def train_run(
    folder: RunFolder, present: Assessment, config: StrPath | None, device: str | None
) -> tuple[Findings, str]:
    """Train into the draft on a session's labels: by ``config``, or on from the folder's weights.

    Returns:
        What the new model finds, and the fingerprint of its training.
    """
    findings, events = present.findings, present.evidence.without_reports().events
    given = findings.given
    sighted = np.isin(np.arange(len(given.images)), findings.detections.image) & findings.trained
    labels = given.select_images(sighted | ~given.held_out)  # --only-train leaves the others alone
    if findings.trained:
        cfg, settings = _config_of(folder, config), file_digest(folder.weights)
    else:
        cfg = completer_config(config)
        settings = ascii(cfg.to_dict())
    work_dir = folder.train_on(trained_on := fingerprint(labels, settings, events))
    coco.write(labels, label_file := work_dir / 'labels.json')
    cfg.train_dataloader.dataset.update(
        ann_file=str(label_file.resolve()),
        data_prefix=dict(img=str(findings.images)),
        format='coco',
        sampling=None,
        review=str(folder.events.resolve()) if events else None,
    )
    cfg.custom_hooks = [hook for hook in cfg.custom_hooks if hook['type'] != 'BDCHook']
    if not (findings.trained and _start_from(folder.weights, cfg, work_dir / 'start.pth')):
        cfg.work_dir = str(folder.work_dir.resolve())
        save_config(cfg, folder.draft.config)
    new = train_completer(cfg, labels, events, work_dir, folder.draft, findings.fixed, device)
    (work_dir / 'start.pth').unlink(missing_ok=True)
    return new, trained_on


def search_new_photos(
    findings: Findings,
    folder: RunFolder,
    model: RunFolder,
    device: str | None,
    config: StrPath | None = None,
) -> dict[str, Boxes]:
    """By file name, what the ``model`` finds on the unsearched photos that can be read."""
    images = [i for i in findings.given.images if i.path and i.file_name in findings.unsearched]
    if not images:
        return {}
    completer = load_model(model, device, config)

    from ..engine.search import search

    photos = []
    for index, image in enumerate(images):
        with contextlib.suppress(InputError):
            photos.append(Photo.of(image.path or '', index))
    with DetectionLog.until_done(folder, completer.digest) as log:
        return {
            images[photo.index].file_name: distinct(found)
            for photo, found in search(completer, photos, log)
            if isinstance(found, Boxes)
        }


def completer_config(path: StrPath | None, seed: int | None = None) -> Config:
    """A user's config or the default one, with all settings but the places of files."""
    cfg = load_config(path or config_path('completr/default'))
    if training_set_type(cfg) != 'CompletionDataset':
        raise InputError(
            f'{path} does not train on a CompletionDataset. Give it as its _base_ the file that '
            '`mmcompletr config completr/default` prints.'
        )
    set_for_training(cfg := renewed(cfg), seed, skipped=('val', 'test'))
    return cfg


def _config_of(folder: RunFolder, trusted: StrPath | None) -> Config:
    """The folder's own, as data. The user's ``trusted`` one stands in where that is refused."""
    try:
        cfg = renewed(for_training(read_settings(folder.config), folder.config))
    except InputError:
        if not trusted:
            raise
        return completer_config(trusted)
    set_for_training(cfg, None, skipped=('val', 'test'))
    return cfg


def _start_from(model: Path, cfg: Config, checkpoint: Path) -> bool:
    """False if the weights are those of the dense model, and the config's is the default."""
    import torch

    from ..engine.weights import Weights

    weights = Weights.load(model)
    if cfg.model.type == FEW_SHOT and 'class_labels' in weights.tensors:
        return False
    with filling(checkpoint) as file:
        torch.save(dict(state_dict=weights.tensors), file)
    cfg.train_dataloader.dataset.metainfo = weights.scales._asdict() if weights.scale else {}
    cfg.load_from = str(checkpoint.resolve())
    return True


@contextlib.contextmanager
def _trained(
    cfg: Config,
    labels: Annotations,
    events: Sequence[Event],
    work_dir: Path,
    detections: Path,
    device: str | None,
) -> Iterator[Runner]:
    """A runner at the end of its training, of which it has done only what was left to do."""
    from ..engine import ProgressHook
    from ..engine.checkpoints import resume_latest
    from ..engine.completion import load_trained
    from ..engine.runner import build_runner

    cfg = without_layout(cfg)
    cfg.work_dir, cfg.log_system = str(work_dir.resolve()), False
    checkpoint = resume_latest(cfg)
    # The logger keeps the stream that it is made with, so from here on only its file shows it.
    with contextlib.redirect_stdout(io.StringIO()), build_runner(cfg, device) as runner:
        runner.hand_to_training_set(loaded=labels, events=events)
        if checkpoint and checkpoint.stem == f'epoch_{runner.max_epochs}':
            load_trained(runner, str(checkpoint))
        else:
            if detections.exists():  # they are of a model whose checkpoint was lost
                shutil.rmtree(detections)
            runner.register_hook(ProgressHook())
            runner.train()
        yield runner
