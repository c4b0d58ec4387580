"""Image names, which label files give as paths of any system or as URLs."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import Generic, NamedTuple, TypeVar
from urllib.parse import parse_qsl, unquote

from .split_names import split_named

# What a camera writes, and people keep beside a converted copy. Only HEIC can be decoded, but the
# others are listed too, so that they do not vanish.
ORIGINAL_SUFFIXES = frozenset(
    {'.arw', '.cr2', '.cr3', '.dcm', '.dicom', '.dng', '.heic', '.heif', '.hif', '.jxl', '.nef'}
)
JPEG_ALIASES = frozenset({'.jfif', '.jif', '.jpe', '.mpo', '.pjpeg'})
IMAGE_SUFFIXES = frozenset(
    {'.avif', '.bmp', '.gif', '.jp2', '.jpeg', '.jpg', '.png', '.tif', '.tiff', '.webp'}
    | {'.pbm', '.pgm', '.pnm', '.ppm', *JPEG_ALIASES, *ORIGINAL_SUFFIXES}
)
IMAGE_FOLDERS = ('images', 'jpegimages')

T = TypeVar('T')
_Key = tuple[str | None, str, tuple[str, ...]]

_URL = re.compile(r'\w\w+://[^/]*|(?=/data/(upload|local-files)/)')
# Label Studio renames IMG_1.jpg to 1a2b3c4d-IMG_1.jpg.
_UPLOAD_PREFIX = re.compile(r'[0-9a-f]{8}(-|__)(?=.)')
# It also turns spaces into underscores, and drops these.
_DROPPED_ON_UPLOAD = re.compile(r'[^-\w.]')
# These come and go with exports, and do not tell images apart.
_ADDED_FOLDERS = ('..', *IMAGE_FOLDERS)
# The parts of a signed URL's query, which grant access to a file and do not say which.
_SIGNING = re.compile(
    r'x-(amz|goog)-.*|.*(signature|token|expires|accessid|accesskeyid)|key-pair-id|policy'
    r'|sig|s[eprtv]|spr|sk\w+',
    re.IGNORECASE,
)


def is_url(name: str) -> bool:
    return bool(_URL.match(name))


def names_an_image(name: str) -> bool:
    return as_path(name).suffix.lower() in IMAGE_SUFFIXES


def as_path(name: str) -> PurePosixPath:
    """The path in a name: with forward slashes and, of a URL, the part that names the file."""
    if url := _URL.match(name):
        name = _file_in_url(name[url.end() :])
    return PurePosixPath(re.sub(r'^([A-Za-z]:)?/+', '/', name.replace('\\', '/')))


def _file_in_url(path_and_query: str) -> str:
    path, _, query = path_and_query.partition('?')
    if path.endswith('/local-files/'):
        return unquote(query.removeprefix('d='))
    if not query or names_an_image(path):
        return unquote(path)
    fields = _telling_fields(query)
    files = [value for _, value in fields if names_an_image(value)]
    if len(files) == len(fields) == 1:
        return files[0]
    return '_'.join([unquote(path), *(f'{key}={value}' for key, value in fields)])


def _telling_fields(query: str) -> list[tuple[str, str]]:
    fields = parse_qsl(query, keep_blank_values=True)
    return [(key, value) for key, value in fields if not _SIGNING.fullmatch(key)]


def short_names(urls: Iterable[str]) -> dict[str, str]:
    """Each URL's path, or the whole URL where only its host or query tells it from another."""

    def identity(url: str) -> tuple[object, ...]:
        if not (host := _URL.match(url)) or '/local-files/?' in url:
            return (as_path(url),)
        return as_path(url), host[0], *sorted(_telling_fields(url.partition('?')[2]))

    identities = {url: identity(url) for url in urls}
    spelling = {same: url for url, same in identities.items()}
    users = Counter(same[0] for same in spelling)
    return {
        url: str(same[0]) if users[same[0]] == 1 else spelling[same]
        for url, same in identities.items()
    }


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
        decoded = PurePosixPath(unquote(str(path))) if '%' in str(path) else path
        stem = without_suffix(decoded).name
        suffix, stem = decoded.name[len(stem) :].lower(), _folded(stem)
        prefix = match[0] if (match := _UPLOAD_PREFIX.match(stem)) else ''
        folders = (split_named(part) or _folded(part) for part in reversed(decoded.parent.parts))
        own_folders = tuple(folder for folder in folders if folder not in _ADDED_FOLDERS)
        return cls(path, own_folders, prefix, stem[len(prefix) :], suffix)

    def index_keys(self) -> Iterator[_Key]:
        """From the closest match to the loosest: fewer folders, any upload prefix, as uploaded."""
        for prefix, stem in dict.fromkeys(
            [(self.prefix, self.stem), (None, self.stem), (None, self._as_uploaded)]
        ):
            for depth in range(len(self.folders), -1, -1):
                yield prefix, stem, self.folders[:depth]

    def could_be(self, other: _Name) -> bool:
        if self.suffix and other.suffix and self.suffix != other.suffix:
            return False
        if self.prefix != other.prefix and self._is_numbered and other._is_numbered:
            return False
        if self.stem != other.stem and not (self._is_upload_of(other) or other._is_upload_of(self)):
            return False
        # An absolute path tells of another machine, but a/1.jpg is not b/1.jpg.
        depth = min(len(self.folders), len(other.folders))
        elsewhere = self.path.is_absolute() or other.path.is_absolute()
        return elsewhere or self.folders[:depth] == other.folders[:depth]

    def likeness(self, other: _Name) -> tuple[bool, ...]:
        return (
            self.stem == other.stem,
            (self.folders, self.prefix) == (other.folders, other.prefix),
            without_suffix(self.path).name == without_suffix(other.path).name,
            bool(self.folders) and self.path.parent.name == other.path.parent.name,
        )

    def _is_upload_of(self, other: _Name) -> bool:
        return bool(self.prefix) and self.stem == other._as_uploaded

    @property
    def _as_uploaded(self) -> str:
        return _DROPPED_ON_UPLOAD.sub('', self.stem.strip().replace(' ', '_'))

    @property
    def _is_numbered(self) -> bool:
        """Outside the upload folder, a prefix of eight digits may as well be a date or a frame."""
        return self.prefix[:8].isdigit() and 'upload' not in self.folders


def _folded(text: str) -> str:
    return unicodedata.normalize('NFC', text).casefold()
