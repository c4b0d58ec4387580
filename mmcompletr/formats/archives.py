"""Zip files as labelling tools export them, unpacked for as long as the program runs."""

import re
import shutil
import zlib
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from zipfile import BadZipFile, ZipFile, ZipInfo

from ..annotations import InputError
from ..annotations.names import as_path
from .digests import once_per_file

MAX_UNPACKED_BYTES = 64 << 30
MAX_MEMBERS = 1_000_000
# Labels shrink to a fiftieth at best. Past a small size, an archive that grows more is no export.
MAX_GROWTH, SMALL_BYTES = 200, 256 << 20

_NAMES_IN_UTF8 = 0x800
# A name with these was written in another code page than 437, and the file does not say which.
_NO_LETTERS = set(bytes([*range(0x9B, 0xA0), *range(0xA6, 0x100)]).decode('cp437')) - set(
    'ßµ°²±·«»'
)
# 7-Zip and WinRAR repeat a name in UTF-8, after this field's length, version and checksum.
_UNICODE_PATH = re.compile(rb'up(..)\x01....', re.DOTALL)
_unpacked: list[tuple[TemporaryDirectory[str], Path]] = []


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == '.zip' and path.is_file()


def opened(path: Path) -> Path:
    """The folder with a zip file's contents, and any other path as it is."""
    return _unpack(path) if is_zip(path) else path


def as_given(message: str) -> str:
    """A message that names the zip files, and not the folders that they were unpacked into."""
    for folder, archive in _unpacked:
        message = message.replace(str(Path(folder.name, archive.stem)), str(archive))
    return message


@once_per_file
def _unpack(path: Path) -> Path:
    folder = TemporaryDirectory(prefix='mmcompletr-')
    _unpacked.append((folder, path))
    (root := Path(folder.name, path.stem)).mkdir()
    try:
        with ZipFile(path) as archive:
            _check_size(path, archive.infolist())
            targets = {member: _place_of(member, path) for member in archive.infolist()}
            for member, target in targets.items():
                if not member.filename.endswith(('/', '\\')):
                    (root / target).parent.mkdir(parents=True, exist_ok=True)
                    with archive.open(member) as source, (root / target).open('xb') as copy:
                        shutil.copyfileobj(source, copy)
    except (BadZipFile, EOFError, OSError, RuntimeError, UnicodeError, zlib.error) as error:
        raise InputError(as_given(f'{path} cannot be unpacked: {error}')) from error
    inside = [child for child in root.iterdir() if not child.name.startswith(('.', '__MACOSX'))]
    return inside[0] if len(inside) == 1 and inside[0].is_dir() else root


def _check_size(path: Path, members: list[ZipInfo]) -> None:
    size = sum(member.file_size for member in members)
    limit = min(max(MAX_GROWTH * path.stat().st_size, SMALL_BYTES), MAX_UNPACKED_BYTES)
    if size > limit or len(members) > MAX_MEMBERS:
        raise InputError(
            f'{path} unpacks to {size >> 20:,} MiB in {len(members):,} files, past the limit of '
            f'{limit >> 20:,} MiB and {MAX_MEMBERS:,} files. If you trust it, unpack it yourself.'
        )
    if size > shutil.disk_usage(gettempdir()).free:
        raise InputError(
            f'{path} unpacks to {size >> 20:,} MiB, more than {gettempdir()} has free.'
        )


def _place_of(member: ZipInfo, archive: Path) -> Path:
    name = as_path(member.filename if member.flag_bits & _NAMES_IN_UTF8 else _name(member, archive))
    if name.is_absolute() or Path(name).anchor or '..' in name.parts:
        raise InputError(f'{archive} holds a path that leads outside it ({member.filename}).')
    return Path(name)


def _name(member: ZipInfo, archive: Path) -> str:
    """macOS writes UTF-8 without saying so, and Windows its code page, by default 437."""
    with suppress(UnicodeError):
        if field := _UNICODE_PATH.search(member.extra):
            return member.extra[field.end() :][: int.from_bytes(field[1], 'little') - 5].decode()
        return member.filename.encode('cp437').decode()
    if _NO_LETTERS.intersection(member.filename):
        raise InputError(
            f'{archive} does not say how its names are encoded ({member.filename}). Unpack it on '
            'the machine that packed it, and give the folder, or pack it with names in UTF-8.'
        )
    return member.filename
