"""Finding, loading and saving configs, and fitting those of ordinary detectors to labels."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from ..annotations import Annotations, InputError
from ..annotations.sampling import sample
from ..formats.files import write_atomically
from ..formats.loading import StrPath, load_labels
from ..runs.folder import RunFolder
from ..runs.outputs import result_paths
from ..runs.settings import settings_text

if TYPE_CHECKING:
    from mmengine.config import Config

_PACKAGE = Path(__file__).resolve().parents[1]
# Inside the package once installed, and beside it in a checkout.
CONFIGS = _PACKAGE / 'configs' if (_PACKAGE / 'configs').is_dir() else _PACKAGE.parent / 'configs'
MAX_SEED = 2**31 - 1
# Candidates for each object of the fullest image: some are wrong, and some repeat others.
HEADROOM = dict(max_per_img=3, nms_pre=6)
# A config has no __file__, and MMEngine's template for its folder breaks on a quote in the path.
_FOLLOW_THE_RUN = """

# If the run was copied or moved, use the labels beside this file.
__run = __import__('pathlib').Path((lambda: None).__code__.co_filename).parent
if (__run / 'completed.json').exists():
    train_dataloader['dataset']['ann_file'] = str(__run / 'completed.json')
    work_dir = str(__run / 'detector')
"""


def config_path(name: str) -> Path:
    """The file of an installed config, such as ``completr/default``, for a user's ``_base_``."""
    paths = {p.relative_to(CONFIGS).with_suffix('').as_posix(): p for p in CONFIGS.rglob('*.py')}
    wanted = name.removeprefix('configs/').removesuffix('.py')
    if wanted not in paths:
        listed = '\n  '.join(sorted(known for known in paths if not known.startswith('_')))
        raise InputError(f'There is no config {name!r}. Choose from:\n  {listed}')
    return paths[wanted]


def load_config(path: StrPath, options: dict | None = None) -> Config:
    """``options`` override settings, by their dotted keys."""
    from unittest.mock import patch

    from mmengine.config import Config, utils
    from mmengine.utils import import_modules_from_strings

    # For each `mmdet::` base, MMEngine would first parse a hundred model lists, to no effect.
    directly = utils._get_external_cfg_base_path
    try:
        with patch('mmengine.config.config._get_external_cfg_path', directly):
            cfg = Config.fromfile(str(path), import_custom_modules=False)
        cfg.merge_from_dict(options or {})
    except Exception as error:  # a config is a program, and can fail in any way
        raise InputError(f'{path}: {type(error).__name__}: {error}') from error
    with _quiet_imports():
        import_modules_from_strings(**cfg.get('custom_imports', dict(imports=[])))
    return cfg


def import_modules(names: Iterable[str]) -> list[ModuleType]:
    with _quiet_imports():
        return [*map(import_module, names)]


def check_seed(seed: int | None) -> None:
    if seed is not None and not 0 <= seed <= MAX_SEED:
        raise InputError(f'The seed must be from 0 to {MAX_SEED}, not {seed}.')


def training_set_type(cfg: Config) -> str | None:
    """None for a config that trains on nothing."""
    return (cfg.get('train_dataloader') or {}).get('dataset', {}).get('type')


def set_for_training(cfg: Config, seed: int | None, skipped: tuple[str, ...]) -> None:
    """Put in the seed, if there is one, and take out the loops that are ``skipped``."""
    if seed is not None:
        cfg.merge_from_dict({'randomness.seed': seed})
    for loop in skipped:
        for part in ('dataloader', 'evaluator', 'cfg'):
            cfg[f'{loop}_{part}'] = None


def without_layout(cfg: Config) -> Config:
    """A copy that prints at once. Laying a config out takes a second, for each checkpoint."""
    return type(cfg)(cfg.to_dict(), format_python_code=False)


def save_config(cfg: Config, path: Path, epilogue: str = '') -> None:
    """``epilogue`` is code to put after the settings."""
    write_atomically(path, (settings_text(cfg.to_dict()) + epilogue).encode())


def fit_to_labels(cfg: Config, train_set: dict, labels: Annotations | None = None) -> None:
    """Point a detector's config at labels, and fit its classes, caps and schedule to them.

    Args:
        cfg: One from ``configs/detectors`` or ``configs/baselines``. It is changed in place.
        train_set: Arguments of ``CompletionDataset``.
        labels: What ``train_set`` names, if it has been read already.
    """
    dataset = cfg.train_dataloader.dataset
    dataset.get('dataset', dataset).update({'data_root': None, 'sampling': None, **train_set})
    labels = labels or _read(train_set)
    objects = labels.boxes[~labels.boxes.crowd]
    densest = int(np.bincount(objects.image, minlength=1).max())
    for part in parts_of(cfg.model):
        if 'num_classes' in part:
            part['num_classes'] = len(labels.categories)
        for cap in HEADROOM.keys() & part.keys():
            part[cap] = max(part[cap], HEADROOM[cap] * densest)
    if 'num_queries' in cfg.model:
        # More queries cannot start from the pre-trained ones, so they get no headroom.
        cfg.model.num_queries = max(cfg.model.num_queries, densest)
        cfg.model.test_cfg.max_per_img = cfg.model.num_queries
    if 'min_epochs' in cfg:
        images = cfg.min_epochs * len(np.unique(objects.image))
        _lengthen(cfg, math.ceil(images / cfg.auto_scale_lr.base_batch_size))


def write_detector_config(
    labels: Annotations, images: Path, folder: RunFolder, into: RunFolder | None = None
) -> None:
    """A whole config, with no ``_base_``, that trains a detector on a run's completed labels.

    Args:
        into: The draft of ``folder`` to write it to, instead of the folder itself.
    """
    cfg = load_config(config_path('detectors/faster-rcnn_r50_imagenet'))
    ann_file = result_paths(folder.root, 'completed')['coco']
    files: dict = dict(
        ann_file=str(ann_file.resolve()), data_prefix=dict(img=str(images.resolve()))
    )
    if labels.held_out.any():
        files['sampling'] = dict(share=1.0, only_train=True)
    fit_to_labels(cfg, files, labels.select_images(~labels.held_out))
    cfg.work_dir = str(folder.detector_config.resolve().with_suffix(''))
    save_config(cfg, (into or folder).detector_config, _FOLLOW_THE_RUN)


def parts_of(node: Any) -> Iterator[dict]:
    """Every dict in a config's nested dicts and lists."""
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from parts_of(child)


def _quiet_imports() -> contextlib.AbstractContextManager:
    """MMDetection prints a line for each optional package that it does not find."""
    return contextlib.redirect_stdout(None)


def _read(train_set: dict) -> Annotations:
    path = Path(train_set.get('data_root') or '', train_set['ann_file'])
    labels = load_labels(path, format=train_set.get('format'))
    return sample(labels, **train_set['sampling']) if train_set.get('sampling') else labels


def _lengthen(cfg: Config, iterations: int) -> None:
    """To at least this many. The learning rate drops at the same share of them as before."""
    before = cfg.train_cfg.max_iters
    cfg.train_cfg.max_iters = after = max(before, iterations)
    for scheduler in cfg.param_scheduler:
        if 'milestones' in scheduler:
            scheduler.milestones = [step * after // before for step in scheduler.milestones]
