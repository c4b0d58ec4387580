"""Writing files so that nobody ever sees half of one."""

import os
from pathlib import Path

from boltons.fileutils import atomic_save


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Processes that share a cache may write the same file at once.
    part = f'.{path.name}.{os.getpid()}.part'
    with atomic_save(str(path), part_file=part, overwrite_part=True) as file:
        file.write(content)
