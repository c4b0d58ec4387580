"""Telling the format of a file or folder from what it holds."""

import re
from pathlib import Path

from ..annotations import InputError
from .files import walk
from .yolo_layout import may_name_classes

_HEAD_BYTES = 1 << 16
_SUFFIXES = ('.csv', '.json', '.tsv', '.txt', '.xml')
_PACKED = ('.7z', '.gz', '.ods', '.rar', '.tar', '.xls', '.xlsx', '.zip')


def recognise(path: Path, format: str | None = None) -> tuple[str, Path]:
    """The format, unless it is given, and what to read: in a folder that may be a single file."""
    if not path.exists():
        raise InputError(f'{path}: no such file or folder.')
    if not path.is_dir():
        return format or _file_format(path), path
    if format in ('voc', 'yolo'):
        return format, path
    files = [f for f in walk(path) if f.suffix.lower() in _SUFFIXES or may_name_classes(f)]
    if not format and any(map(may_name_classes, files)):
        return 'yolo', path
    formats = {file: _file_format(file) for file in files if file.suffix.lower() != '.txt'}
    if not format and 'voc' in formats.values():
        return 'voc', path
    found = [file for file in formats if format in (None, formats[file])]
    if len(found) > 1:
        names = ', '.join(str(file.relative_to(path)) for file in found[:6])
        raise InputError(f'{path} holds several label files ({names}). Name those you mean.')
    if found:
        return formats[found[0]], found[0]
    if files and not format:
        return 'yolo', path
    raise InputError(f'{path} holds no {format or "label"} files.')


def _file_format(path: Path) -> str:
    if may_name_classes(path):
        return 'yolo'
    if path.suffix.lower() in _PACKED:
        raise InputError(f'{path}: unpack an archive first, and save a spreadsheet as CSV.')
    with path.open('rb') as file:
        head = re.sub(rb'[^!-~]', b'', file.read(_HEAD_BYTES)).lower()
    if not head:
        raise InputError(f'{path} is empty.')
    if head.startswith(b'<') or path.suffix.lower() == '.xml':
        return 'cvat' if re.search(rb'<(\w+:)?annotations', head) else 'voc'
    if head.startswith((b'{', b'[{', b'[]')) or path.suffix.lower() == '.json':
        is_task = b'"data":{' in head and b'"result":[' in head
        return 'label-studio' if head.startswith(b'[') or is_task else 'coco'
    return 'csv'
