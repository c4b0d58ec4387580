"""Image names, which label files give as paths of any system or as URLs."""

import re
import unicodedata
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import TypeVar
from urllib.parse import unquote

IMAGE_SUFFIXES = frozenset({'.bmp', '.gif', '.jpeg', '.jpg', '.png', '.tif', '.tiff', '.webp'})

T = TypeVar('T')

_URL = re.compile(r'\w\w+://[^/]*|(?=/data/(upload|local-files)/)')
_UPLOAD_PREFIX = re.compile(r'[0-9a-f]{8}(-|__)(?=.)')


def is_url(name: str) -> bool:
    return bool(_URL.match(name))


def as_path(name: str) -> PurePosixPath:
    """The path in a name: with forward slashes and, of a URL, the part that names the file."""
    if url := _URL.match(name):
        path, _, query = name[url.end() :].partition('?')
        name = unquote(query.removeprefix('d=') if path.endswith('/local-files/') else path)
    return PurePosixPath(re.sub(r'^([A-Za-z]:)?/+', '/', name.replace('\\', '/')))


def without_upload_prefix(path: PurePosixPath) -> PurePosixPath:
    """Undo Label Studio's renaming of ``IMG_1.jpg`` to ``1a2b3c4d-IMG_1.jpg``."""
    prefix = _UPLOAD_PREFIX.match(path.name)
    # Outside its upload folder, eight digits are more likely a date.
    if not prefix or (path.name[:8].isdigit() and 'upload' not in path.parts):
        return path
    return path.parent / path.name[prefix.end() :]


def without_suffix(path: PurePosixPath) -> PurePosixPath:
    """Drop an image's suffix, but not the end of a name such as ``scan.1``."""
    return path.with_suffix('') if path.suffix.lower() in IMAGE_SUFFIXES else path


def loose_name(path: PurePosixPath) -> str:
    """What all spellings of one file's name have in common."""
    return _folded(without_suffix(without_upload_prefix(path)).name)


def best_matches(path: PurePosixPath, namesakes: Mapping[PurePosixPath, T]) -> list[T]:
    """Which of the paths with its :func:`loose_name` it means; several if that is in doubt."""
    ranks = {other: rank for other in namesakes if (rank := _likeness(path, other))}
    best = max(ranks.values(), default=None)
    return [namesakes[other] for other, rank in ranks.items() if rank == best]


def _likeness(a: PurePosixPath, b: PurePosixPath) -> tuple[bool, int, bool] | None:
    """How well two paths agree: higher is better, None is not at all.

    An equal upload prefix counts most, then the folders they end in, then letter case.
    """
    suffixes = {path.suffix.lower() for path in (a, b)}
    if len(suffixes & IMAGE_SUFFIXES) > 1:
        return None
    same_prefix = _folded(without_suffix(a).name) == _folded(without_suffix(b).name)
    agree = [ours == theirs for ours, theirs in zip(_folders(a), _folders(b), strict=False)]
    # An absolute path tells of another machine, but a/1.jpg is not b/1.jpg.
    if not all(agree) and not (a.is_absolute() or b.is_absolute()):
        return None
    return same_prefix, [*agree, False].index(False), a.name == b.name


def _folders(path: PurePosixPath) -> list[str]:
    """From the innermost outwards, less those that exports add."""
    folders = map(_folded, reversed(path.parent.parts))
    return [folder for folder in folders if folder not in ('..', 'images', 'jpegimages')]


def _folded(text: str) -> str:
    return unicodedata.normalize('NFC', text).casefold()
