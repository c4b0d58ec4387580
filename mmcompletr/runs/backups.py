"""Keeping a copy of each file of the user's that an output replaces."""

import filecmp
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from ..annotations.problems import counted
from ..formats.files import replacing

_MAX_NOTES = 5


def set_aside(path: Path) -> str:
    """Keep a copy of a user's file that is about to be replaced. Returns the note that says so."""
    copy = _place_for_copy(path)
    with replacing(copy) as part:
        shutil.copy2(path, part)
    return f'{path} is replaced. What it held is kept as {copy.name}.'


def abridged(notes: list[str]) -> list[str]:
    """The first few notes of :func:`set_aside`, and a count of the rest."""
    if more := len(notes[_MAX_NOTES:]):
        return [*notes[:_MAX_NOTES], f'Likewise for {counted(more, "more file")}: look for *.bak.']
    return notes


@contextmanager
def keeping_copies(paths: Iterable[Path]) -> Iterator[list[str]]:
    """Set aside the files that the block changes. The list then has a note for each."""
    copies = {
        path: _place_for_copy(path) for path in paths if path.is_file() and path.stat().st_size
    }
    earlier = set(filter(Path.exists, copies.values()))
    told = {path: set_aside(path) for path in copies}
    notes: list[str] = []
    try:
        yield notes
    finally:
        for path, copy in copies.items():
            if not (path.is_file() and path.read_bytes() == copy.read_bytes()):
                notes.append(told[path])
            elif copy not in earlier:
                copy.unlink()


def _place_for_copy(path: Path) -> Path:
    """NAME.bak, NAME.2.bak, ...: the first that is free, or holds this already."""
    copies = (path.with_name(f'{path.name}{f".{n}" * (n > 1)}.bak') for n in count(1))
    return next(c for c in copies if not c.exists() or filecmp.cmp(c, path, shallow=False))
