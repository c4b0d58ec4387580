"""Telling files apart by their contents, and reading each only once."""

import hashlib
from collections.abc import Callable
from functools import lru_cache, wraps
from pathlib import Path
from typing import TypeVar

T = TypeVar('T')


def once_per_file(read: Callable[[Path], T]) -> Callable[[str | Path], T]:
    """Remember what ``read`` gives for a file, for as long as the file stays untouched."""

    @lru_cache(maxsize=2**17)
    def remembered(path: Path, *state: int) -> T:
        return read(path)

    @wraps(read)
    def current(path: str | Path) -> T:
        status = Path(path).stat()
        state = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return remembered(Path(path), *state)

    return current


@once_per_file
def file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open('rb') as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()
