"""Checkpoints that a killed process cannot leave half written."""

from pathlib import Path

from mmengine.fileio import LocalBackend, register_backend

from ..formats.files import write_atomically


@register_backend('atomic')
class AtomicBackend(LocalBackend):
    def put(self, obj: bytes, filepath: str | Path) -> None:
        write_atomically(Path(filepath), obj)


def latest_checkpoint(work_dir: str | Path) -> Path | None:
    """MMEngine's own record holds a full path, and so breaks when the folder is moved."""
    checkpoints = Path(work_dir).glob('*_[0-9]*.pth')
    steps = {int(step): p for p in checkpoints if (step := p.stem.partition('_')[2]).isdecimal()}
    return steps[max(steps)] if steps else None
