"""The model in a work folder of ``tools/train.py``."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ..annotations import Category, InputError
from ..features.tiling import Scales
from ..labeling.thresholds import Thresholds
from .configs import import_modules
from .stored_configs import use_stored_model

if TYPE_CHECKING:
    from mmengine.config import Config

    from ..engine.weights import Weights

# For a checkpoint that holds no thresholds: the score from which MMDetection shows boxes.
DEFAULT_THRESHOLD = 0.3


def trained_in(source: Path) -> tuple[str, Weights]:
    """Of a checkpoint, or of the latest in a folder. The text is the config that it holds."""
    if not (source.is_file() or any(source.glob('*.pth'))):
        raise InputError(
            f'{source} is no finished run: it has no model.safetensors, and no checkpoint.'
        )

    import_modules(['mmcompletr.engine'])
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
    return checkpoint['meta']['cfg'], weights


def fit_to_checkpoint(cfg: Config, path: Path) -> dict:
    """A config that inherits the default preset may be newer than the checkpoint's model.

    Returns the classes and working scale that the checkpoint was trained with.
    """
    from ..engine.checkpoints import read_checkpoint
    from ..engine.hooks.training_meta import metainfo_in

    checkpoint = read_checkpoint(path)
    use_stored_model(cfg, checkpoint.get('meta', {}).get('cfg', ''), path)
    return metainfo_in(checkpoint)


def _checkpoint(source: Path) -> tuple[Path, dict]:
    from ..engine.checkpoints import latest_checkpoint, read_checkpoint

    path = source if source.is_file() else latest_checkpoint(source)
    if path is None:
        raise InputError(f'{source} has no whole checkpoint of an epoch or step: name one file.')
    checkpoint = read_checkpoint(path)
    if not {'mmcompletr_format', 'cfg'} <= checkpoint.get('meta', {}).keys():
        raise InputError(f"{path} was not trained with one of mmcompletr's configs.")
    return path, checkpoint
