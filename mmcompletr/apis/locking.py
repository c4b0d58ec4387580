"""One writer at a time in a folder."""

import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..annotations import InputError
from ..formats.files import put_file

LOCK_FILE = '.mmcompletr.lock'
# A file of its own, as Windows lets nobody read one that is locked.
_HOLDER_FILE = '.mmcompletr.holder'


@contextmanager
def locked(folder: Path, holder: str) -> Iterator[None]:
    """Refuse any other writer at once, telling it ``holder``. The lock ends with its process."""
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
