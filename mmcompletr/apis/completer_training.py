"""Training a run's completer: from the start, or on from where it is."""

from __future__ import annotations

import contextlib
import io
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..annotations import Annotations
from ..formats import coco
from ..formats.files import write_atomically
from ..labeling.findings import Findings
from ..labeling.review import DECISIONS_FILE, Decisions
from ..labeling.review.runs import Kept
from ..runs.folder import RunFolder
from .configs import load_config, without_layout

if TYPE_CHECKING:
    from mmengine.config import Config
    from mmengine.runner import Runner


def train_completer(
    cfg: Config,
    labels: Annotations,
    decisions: Decisions,
    work_dir: Path,
    draft: RunFolder,
    threshold: float | None,
    device: str | None,
) -> Findings:
    """Train and detect, as far as ``work_dir`` does not hold that yet, and save the weights.

    ``labels`` are what the config's label files hold.
    """
    from ..engine.completion import search_training_set
    from ..engine.weights import Weights

    detections = work_dir / draft.detections.name
    with _trained(cfg, labels, decisions, work_dir, detections, device) as runner:
        findings = search_training_set(runner, threshold, detections)
    Weights.of(runner, findings.thresholds).save(draft.weights)
    return findings


def train_further(
    folder: RunFolder, findings: Findings, decisions: Decisions, work_dir: Path, device: str | None
) -> Findings:
    """Likewise, starting from the folder's weights, on the labels of its ``findings``."""
    import torch

    from ..engine.weights import Weights

    cfg, weights, given = load_config(folder.config), Weights.load(folder.weights), findings.given
    sighted = np.isin(np.arange(len(given.images)), findings.seen.image)
    searched = sighted | ~given.held_out  # --only-train leaves the others alone
    coco.write(labels := given.select_images(searched), label_file := work_dir / 'labels.json')
    torch.save(dict(state_dict=weights.tensors), buffer := io.BytesIO())
    write_atomically(start := work_dir / 'start.pth', buffer.getvalue())

    scales = weights.scales._asdict() if weights.scale else {}
    cfg.train_dataloader.dataset.update(
        ann_file=str(label_file.resolve()),
        data_prefix=dict(img=str(findings.images)),
        format='coco',
        sampling=None,
        metainfo=scales,
    )
    cfg.custom_hooks = [hook for hook in cfg.custom_hooks if hook['type'] != 'BDCHook']
    cfg.load_from = str(start.resolve())
    new = train_completer(cfg, labels, decisions, work_dir, folder.draft, findings.fixed, device)
    start.unlink()

    boxes = new.seen.replace(image=np.flatnonzero(searched)[new.seen.image])
    added = new.given.categories[len(given.categories) :]
    return replace(
        findings,
        given=given.replace(categories=given.categories + added),
        seen=boxes,
        thresholds=new.thresholds,
        held_out_scores=None,
        cache=new.cache,
        chosen={},
    )


@contextlib.contextmanager
def _trained(
    cfg: Config,
    labels: Annotations,
    decisions: Decisions,
    work_dir: Path,
    detections: Path,
    device: str | None,
) -> Iterator[Runner]:
    """A runner at the end of its training, of which it has done only what was left to do."""
    from ..engine import ProgressHook
    from ..engine.checkpoints import resume_latest
    from ..engine.completion import load_trained
    from ..engine.runner import build_runner

    cfg, review = without_layout(cfg), work_dir.resolve() / DECISIONS_FILE
    cfg.work_dir = str(work_dir.resolve())
    cfg.train_dataloader.dataset.review = str(review) if decisions else None
    checkpoint = resume_latest(cfg)
    # The logger keeps the stream that it is made with, so from here on only its file shows it.
    with contextlib.redirect_stdout(io.StringIO()), build_runner(cfg, device) as runner:
        runner.hand_to_training_set(loaded=labels)
        if decisions:
            Kept(decisions, [], 0).write(review)
        if checkpoint and checkpoint.stem == f'epoch_{runner.max_epochs}':
            load_trained(runner, str(checkpoint))
        else:
            if detections.exists():  # they are of a model whose checkpoint was lost
                shutil.rmtree(detections)
            runner.register_hook(ProgressHook())
            runner.train()
        yield runner
