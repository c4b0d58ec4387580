"""Telling the format of a file or folder from what it holds."""

import re
from pathlib import Path

from boltons.iterutils import bucketize

from ..annotations import InputError
from ..annotations.split_names import without_split
from .archives import opened
from .files import read_head, squeezed_head, walk
from .sources import Source, as_datasets
from .table_header import Header
from .yolo.layout import Layout, holds_rows, may_name_classes

# Patterns for a file's `squeezed_head`. The first that fits counts.
_SIGNATURES = {
    'cvat': rb'^(<[?!][^<]*)*<(\w+:)?annotations\b',
    'voc': rb'^(<[?!][^<]*)*<(\w+:)?annotation\b',
    'via': rb'^\{(?!.*"images":\[).*"(_via_\w+|shape_attributes|file_attributes)":',
    'labelme': rb'^\{(?!.*"annotations":\[).*"(shapes":\[|imagedata":)',
    'label-studio': rb'^(\[\{.*"(data":\{|completed_by":)|\{(?=.*"data":\{).*"result":\[)',
    'coco': rb'^\{.*"(images|annotations)":\[',
}
_COLUMNS = {
    'via': rb'region_?shape_?attributes',
    'mturk': rb'^(?=.*answer\.).*worker_?id',
    'zooniverse': rb'^(?=.*user_?name).*subject_?data',
}
# These have a label file for each image, so that their dataset is the whole folder.
_PER_IMAGE = ('labelme', 'voc', 'yolo', 'yolo-seg', 'yolo-pose')
_OTHER_SUFFIXES = ('.csv', '.json', '.tsv', '.xml')
_PACKED = ('.7z', '.gz', '.ods', '.rar', '.tar', '.tgz', '.xls', '.xlsx')


def recognise(path: Path, format: str | None = None) -> tuple[str, Path]:
    """The format, unless it is given, and what to read: in a folder that may be a single file."""
    first, *others = find_sources(path, format)
    return first.format, path if others else first.path


def find_sources(path: Path, format: str | None = None) -> list[Source]:
    """What to read of a file, folder or zip file: one source, or one for each split."""
    if not path.exists():
        raise InputError(f'{path}: no such file or folder.')
    folder = opened(path)
    if not format and _describes_its_folder(path):
        folder = path.parent
    if not folder.is_dir():
        return [Source(format or _known_format(path) or _likeliest_format(path), path)]
    if format in _PER_IMAGE:
        return [Source(format, folder, folder)]
    found = _label_files(folder)
    if format:
        found = {format: found[format]} if format in found else {}
    if not found:
        raise InputError(f'{path} holds no {format or "label"} files.')
    if len(found) > 1:
        kinds = (f'{kind} in {_listed(files[:2], folder)}' for kind, files in found.items())
        raise InputError(
            f'{path} holds labels of several formats ({"; ".join(kinds)}). Name the file that you '
            'mean, or give --format.'
        )
    ((format, files),) = found.items()
    if format in _PER_IMAGE:
        return [Source(format, folder, folder)]
    datasets = as_datasets([Source(format, file, folder) for file in files])
    if len(datasets) > 1:
        names = _listed(files[:6], folder)
        raise InputError(f'{path} holds several label files ({names}). Name those you mean.')
    return datasets[0]


def _describes_its_folder(path: Path) -> bool:
    """Darknet's obj.data, or a trainer's data.yaml beside labels that are not YOLO's."""
    if not may_name_classes(path):
        return path.suffix == '.data' and path.is_file()
    layout = Layout.find(path)
    if layout.has_rows or layout.root.resolve() != path.parent.resolve():
        return False
    return any(_known_format(f) for f in walk(path.parent) if f.suffix.lower() in _OTHER_SUFFIXES)


def _label_files(folder: Path) -> dict[str, list[Path]]:
    """By format, those that surely hold labels or, failing that, those that may."""
    files = list(walk(folder))
    texts = [file for file in files if file.suffix.lower() == '.txt' or may_name_classes(file)]
    others = [file for file in files if file.suffix.lower() in _OTHER_SUFFIXES]
    found = bucketize(others, _known_format, key_filter=bool)
    if rows := next(filter(holds_rows, texts), None):
        found['yolo'] = [rows]
    if coco := found.pop('coco', None):
        # COCO's own download also has captions and keypoints, and our results may lie around.
        coco = [file for file in coco if file.name.startswith('instances_')] or coco
        theirs = [file for file in coco if b'"mmcompletr_format"' not in read_head(file)]
        if theirs or not found:
            found['coco'] = theirs or coco
    if found:
        return {format: _with_other_splits(files, others) for format, files in found.items()}
    if any(map(may_name_classes, texts)) and not all(map(may_name_classes, texts)):
        return {'yolo': texts}
    return bucketize(others, _likeliest_format) or ({'yolo': texts} if texts else {})


def _with_other_splits(known: list[Path], files: list[Path]) -> list[Path]:
    """A damaged val.json beside train.json is read too, so that it gets its error."""
    names = {without_split(str(file)) for file in known}
    return sorted({*known, *(file for file in files if without_split(str(file)) in names)})


def _known_format(path: Path) -> str | None:
    if path.suffix.lower() in _PACKED:
        raise InputError(
            f'{path}: unpack an archive that is no zip, and save a spreadsheet as CSV.'
        )
    if may_name_classes(path):
        return 'yolo'
    head = squeezed_head(path)
    is_table = path.suffix.lower() not in ('.json', '.xml') and not head.startswith(
        (b'<', b'{', b'[{')
    )
    for format, pattern in (_COLUMNS if is_table else _SIGNATURES).items():
        if re.search(pattern, head):
            return format
    has_boxes = is_table and Header.find(read_head(path).decode('utf-8-sig', errors='replace'))
    return 'csv' if has_boxes else None


def _likeliest_format(path: Path) -> str:
    """For a file that fits no signature, the reader that can best say what is wrong with it."""
    head, suffix = squeezed_head(path), path.suffix.lower()
    if not head:
        raise InputError(f'{path} is empty.')
    if head.startswith(b'<') or suffix == '.xml':
        return 'voc'
    if head.startswith((b'{', b'[{', b'[]')) or suffix == '.json':
        return 'label-studio' if head.startswith(b'[') else 'coco'
    return 'csv'


def _listed(files: list[Path], folder: Path) -> str:
    return ', '.join(file.relative_to(folder).as_posix() for file in files)
