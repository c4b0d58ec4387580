"""Image names, which label files give as paths of any system or as URLs."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import Generic, NamedTuple, TypeVar
from urllib.parse import unquote

IMAGE_SUFFIXES = frozenset({'.bmp', '.gif', '.jpeg', '.jpg', '.png', '.tif', '.tiff', '.webp'})

T = TypeVar('T')
_Key = tuple[str | None, str, tuple[str, ...]]

_URL = re.compile(r'\w\w+://[^/]*|(?=/data/(upload|local-files)/)')
# Label Studio renames IMG_1.jpg to 1a2b3c4d-IMG_1.jpg.
_UPLOAD_PREFIX = re.compile(r'[0-9a-f]{8}(-|__)(?=.)')
# These come and go with exports, and do not tell images apart.
_ADDED_FOLDERS = ('..', 'images', 'jpegimages')


def is_url(name: str) -> bool:
    return bool(_URL.match(name))


def as_path(name: str) -> PurePosixPath:
    """The path in a name: with forward slashes and, of a URL, the part that names the file."""
    if url := _URL.match(name):
        path, _, query = name[url.end() :].partition('?')
        name = unquote(query.removeprefix('d=') if path.endswith('/local-files/') else path)
    return PurePosixPath(re.sub(r'^([A-Za-z]:)?/+', '/', name.replace('\\', '/')))


def without_suffix(path: PurePosixPath) -> PurePosixPath:
    """Drop an image's suffix, but not the end of a name such as ``scan.1``."""
    return path.with_suffix('') if path.suffix.lower() in IMAGE_SUFFIXES else path


class NameIndex(Generic[T]):
    """Values by image name, to be found under another spelling of that name."""

    def __init__(self, entries: Iterable[tuple[PurePosixPath, T]]) -> None:
        self._entries: dict[_Key, list[tuple[_Name, T]]] = defaultdict(list)
        for path, value in entries:
            name = _Name.of(path)
            for key in name.index_keys():
                self._entries[key].append((name, value))

    def lookup(self, path: PurePosixPath) -> list[T]:
        """The values of the names most like ``path``: several if it is in doubt which is meant."""
        name = _Name.of(path)
        for key in name.index_keys():
            ranked = [
                (name.likeness(other), value)
                for other, value in self._entries.get(key, ())
                if name.could_be(other)
            ]
            if ranked:
                best = max(rank for rank, _ in ranked)
                return [value for rank, value in ranked if rank == best]
        return []


class _Name(NamedTuple):
    """A path in parts, without letter case. ``folders`` run from the innermost outwards."""

    path: PurePosixPath
    folders: tuple[str, ...]
    prefix: str
    stem: str
    suffix: str

    @classmethod
    def of(cls, path: PurePosixPath) -> _Name:
        stem = without_suffix(path).name
        suffix, stem = path.name[len(stem) :].lower(), _folded(stem)
        prefix = match[0] if (match := _UPLOAD_PREFIX.match(stem)) else ''
        folders = map(_folded, reversed(path.parent.parts))
        own_folders = tuple(folder for folder in folders if folder not in _ADDED_FOLDERS)
        return cls(path, own_folders, prefix, stem[len(prefix) :], suffix)

    def index_keys(self) -> Iterator[_Key]:
        """From the closest match to the loosest: first fewer folders, then any upload prefix."""
        for prefix in (self.prefix, None):
            for depth in range(len(self.folders), -1, -1):
                yield prefix, self.stem, self.folders[:depth]

    def could_be(self, other: _Name) -> bool:
        if self.suffix and other.suffix and self.suffix != other.suffix:
            return False
        if self.prefix != other.prefix and self._is_numbered and other._is_numbered:
            return False
        # An absolute path tells of another machine, but a/1.jpg is not b/1.jpg.
        depth = min(len(self.folders), len(other.folders))
        elsewhere = self.path.is_absolute() or other.path.is_absolute()
        return elsewhere or self.folders[:depth] == other.folders[:depth]

    def likeness(self, other: _Name) -> tuple[bool, bool]:
        same_place = (self.folders, self.prefix) == (other.folders, other.prefix)
        return same_place, without_suffix(self.path).name == without_suffix(other.path).name

    @property
    def _is_numbered(self) -> bool:
        """Outside the upload folder, a prefix of eight digits may as well be a date or a frame."""
        return self.prefix[:8].isdigit() and 'upload' not in self.folders


def _folded(text: str) -> str:
    return unicodedata.normalize('NFC', text).casefold()
