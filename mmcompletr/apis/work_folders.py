"""The model in a work folder of ``tools/train.py``."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

from ..annotations import Category, InputError
from ..features.tiling import Scales
from ..labeling.thresholds import Thresholds
from .configs import parse_config

if TYPE_CHECKING:
    from mmengine.config import Config

    from ..engine.weights import Weights

# For a checkpoint that holds no thresholds: the score from which MMDetection shows boxes.
DEFAULT_THRESHOLD = 0.3


def trained_in(source: Path) -> tuple[Config, Weights]:
    """Of a checkpoint, or of the latest in a folder. The config is the one that it holds."""
    if not (source.is_file() or any(source.glob('*.pth'))):
        raise InputError(
            f'{source} is no finished run: it has no model.safetensors, and no checkpoint.'
        )

    with contextlib.redirect_stdout(None):  # MMDetection lists the optional packages that it lacks
        from ..engine.hooks.training_meta import metainfo_in
        from ..engine.weights import Weights

    path, checkpoint = _checkpoint(source)
    metainfo = metainfo_in(checkpoint)
    if not (classes := metainfo.get('classes')):
        raise InputError(f'{path} knows no classes: it is only pre-trained. Train it on labels.')
    thresholds = Thresholds.fixed(DEFAULT_THRESHOLD, len(classes))
    if 'thresholds' in checkpoint:
        thresholds = Thresholds.stored(checkpoint['thresholds'])
    weights = Weights(
        checkpoint['state_dict'],
        tuple(Category(id, name) for id, name in enumerate(classes, 1)),
        thresholds=thresholds,
        **Scales.stored(metainfo)._asdict(),
    )
    return parse_config(checkpoint['meta']['cfg'], path), weights


def _checkpoint(source: Path) -> tuple[Path, dict]:
    from mmengine.runner import CheckpointLoader

    from ..engine.checkpoints import latest_checkpoint, require_whole

    path = source if source.is_file() else latest_checkpoint(source)
    if path is None:
        raise InputError(f'{source} has no whole checkpoint of an epoch or step: name one file.')
    require_whole(path)
    try:
        with contextlib.redirect_stdout(None):
            checkpoint = CheckpointLoader.load_checkpoint(str(path.resolve()), map_location='cpu')
        ours = 'mmcompletr_format' in checkpoint['meta'] and 'cfg' in checkpoint['meta']
    except Exception as error:  # unpickling can fail in any way
        raise InputError(f'{path} is no checkpoint: {type(error).__name__}: {error}') from error
    if not ours:
        raise InputError(f"{path} was not trained with one of mmcompletr's configs.")
    return path, checkpoint
