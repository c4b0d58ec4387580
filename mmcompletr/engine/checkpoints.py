"""Checkpoints that a killed process cannot leave half written, and finding one that is whole."""

import logging
from collections import Counter
from pathlib import Path
from zipfile import is_zipfile

import numpy as np
import torch
from mmengine.config import Config, ConfigDict
from mmengine.fileio import LocalBackend, register_backend
from mmengine.hooks import CheckpointHook
from mmengine.logging import HistoryBuffer
from mmengine.runner import CheckpointLoader, Runner

from ..annotations import InputError
from ..formats.files import write_atomically

_ARCHIVE_START = b'PK\x03\x04'
_SCHEME = 'data://'


@register_backend('atomic')
class AtomicBackend(LocalBackend):
    def put(self, obj: bytes, filepath: str | Path) -> None:
        write_atomically(Path(filepath), obj)


class PortableCheckpointHook(CheckpointHook):
    """Also saves into a folder whose name the system's code page cannot spell."""

    def _save_checkpoint_with_step(self, runner: Runner, step: int, meta: dict) -> None:
        try:
            super()._save_checkpoint_with_step(runner, step, meta)
        except UnicodeEncodeError as error:
            # Its last step is to note the path in that code page, and we never read the note.
            if error.object != self.last_ckpt:
                raise
            Path(runner.work_dir, 'last_checkpoint').unlink()


def as_data(checkpoint: str) -> str:
    """The name under which MMEngine loads a file with :func:`read_checkpoint`."""
    return _SCHEME + checkpoint if Path(checkpoint).is_file() else checkpoint


@CheckpointLoader.register_scheme(_SCHEME)
def read_checkpoint(filename: str | Path, map_location: object = None) -> dict:
    """Only tensors, numbers and text are built. MMEngine's own loader runs whatever it meets."""
    require_whole(path := Path(str(filename).removeprefix(_SCHEME)))
    builders: list = [np.empty(0).__reduce__()[0], np.float64().__reduce__()[0]]
    arrays = [
        (function, f'numpy.{core}.multiarray.{function.__name__}')
        for function in builders
        for core in ('core', '_core')
    ]
    kinds = {type(np.dtype(code)) for code in '?' + np.typecodes['AllInteger'] + 'efd'}
    allowed: list = [np.ndarray, np.dtype, *arrays, *kinds, Counter, ConfigDict, HistoryBuffer]
    try:
        with torch.serialization.safe_globals([*allowed, (_statistic, 'builtins.getattr')]):
            checkpoint = torch.load(path, 'cpu', weights_only=True)
        checkpoint.get('meta', {}).pop('config', None)  # resuming would run this
    except Exception as error:  # a foreign file can fail in any way
        raise InputError(
            f'{path} is no checkpoint, or holds more than tensors, numbers and text.'
        ) from error
    return checkpoint


def _statistic(owner: object, name: str) -> object:
    """The log in a checkpoint refers to these methods by ``getattr``."""
    if owner is not HistoryBuffer or name not in ('min', 'max', 'mean', 'current'):
        raise ValueError(name)
    return getattr(owner, name)


def latest_checkpoint(work_dir: str | Path) -> Path | None:
    """The latest that is whole.

    MMEngine's own record holds a full path, and so breaks when the folder is moved.
    """
    checkpoints = Path(work_dir).glob('*_[0-9]*.pth')
    steps = {int(step): p for p in checkpoints if (step := p.stem.partition('_')[2]).isdecimal()}
    for _, path in sorted(steps.items(), reverse=True):
        if not is_truncated(path):
            return path
        logging.getLogger(__name__).warning('%s is cut short, so that part is trained again.', path)
    return None


def resume_latest(cfg: Config) -> Path | None:
    """Have the config go on from the latest checkpoint in its ``work_dir``, if there is one."""
    if checkpoint := latest_checkpoint(cfg.work_dir):
        cfg.resume, cfg.load_from = True, str(checkpoint)
    return checkpoint


def require_whole(checkpoint: str | Path) -> None:
    if is_truncated(Path(checkpoint)):
        raise InputError(f'{checkpoint} is cut short: copy it again, or use an earlier checkpoint.')


def is_truncated(path: Path) -> bool:
    """Whether a file starts as the archive that torch writes, and lacks that archive's end."""
    if not path.is_file():
        return False
    with path.open('rb') as file:
        return _ARCHIVE_START.startswith(file.read(len(_ARCHIVE_START))) and not is_zipfile(file)
