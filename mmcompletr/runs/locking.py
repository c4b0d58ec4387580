"""One writer at a time in a folder."""

import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from filelock import FileLock, Timeout

from ..annotations import InputError
from ..formats.files import put_file

LOCK_FILE = '.mmcompletr.lock'
# A file of its own, as Windows lets nobody read one that is locked.
_HOLDER_FILE = '.mmcompletr.holder'
_borrowed: ContextVar[Path | None] = ContextVar('borrowed', default=None)


@contextmanager
def locked(folder: Path, holder: str) -> Iterator[None]:
    """Refuse any other writer at once, telling it ``holder``. The lock ends with its process."""
    if _borrowed.get() == folder.resolve():
        yield
        return
    folder.mkdir(parents=True, exist_ok=True)
    lock, holder_file = FileLock(folder / LOCK_FILE, thread_local=False), folder / _HOLDER_FILE
    try:
        lock.acquire(blocking=False)
    except Timeout:
        other = 'another mmcompletr'
        with suppress(OSError):
            other = holder_file.read_text('utf-8')
        raise InputError(
            f'{folder} is in use by {other}. Wait for that to end, or choose another folder.'
        ) from None
    try:
        put_file(holder_file, f'`{holder}`, process {os.getpid()} on {platform.node()}'.encode())
        yield
    finally:
        with suppress(OSError):
            holder_file.unlink()
        lock.release()


@contextmanager
def borrowed(folder: Path) -> Iterator[None]:
    """Let the block write under a lock that this process holds, or the one that started it."""
    token = _borrowed.set(folder.resolve())
    try:
        yield
    finally:
        _borrowed.reset(token)
