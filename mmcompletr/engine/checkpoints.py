"""Checkpoints that a killed process cannot leave half written, and finding one that is whole."""

import logging
from pathlib import Path
from zipfile import is_zipfile

from mmengine.config import Config
from mmengine.fileio import LocalBackend, register_backend
from mmengine.hooks import CheckpointHook
from mmengine.runner import Runner

from ..annotations import InputError
from ..formats.files import write_atomically

_ARCHIVE_START = b'PK\x03\x04'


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
