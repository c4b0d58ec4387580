"""Reading files within limits, and writing them so that nobody ever sees half of one."""

import csv
import io
import json
import os
import re
import shutil
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import yaml

from ..annotations import InputError
from .values import expect

FORMAT_VERSION = 1
MAX_FILE_BYTES = 2 * 1024**3
# Lists the files that we wrote into a folder: they are the only ones we may replace.
MANIFEST = '.mmcompletr-files.json'
_YOLO_TASKS = {'classify', 'detect', 'obb', 'pose', 'segment', 'train', 'val'}


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f'{path}: larger than the limit of {MAX_FILE_BYTES >> 30} GiB')
        return path.read_bytes()
    except OSError as error:
        raise InputError(f'{path}: {error.strerror}') from error


def read_head(path: Path) -> bytes:
    """Enough of a file's start to tell what it is."""
    with path.open('rb') as file:
        return file.read(1 << 16)


def squeezed_head(path: Path) -> bytes:
    """The start of a file as printable ASCII, in lower case and without spaces."""
    return re.sub(rb'[^!-~]', b'', read_head(path)).lower()


def read_text(path: Path, encoding: str = 'UTF-8') -> str:
    try:
        return read_bytes(path).decode(encoding).removeprefix('\ufeff')
    except UnicodeDecodeError as error:
        line = error.object.count(b'\n', 0, error.start) + 1
        raise InputError(
            f'{path}, line {line}: the encoding is not {encoding}; save the file as UTF-8'
        ) from error
    except LookupError as error:
        raise InputError(f'{path}: unknown encoding {encoding}; save the file as UTF-8') from error


def read_json(path: Path) -> Any:
    content = read_bytes(path)
    try:
        return json.loads(content)
    except RecursionError as error:
        raise InputError(f'{path}: nested too deeply') from error
    except ValueError as error:
        raise InputError(f'{path}: not valid JSON: {error}') from error


def read_yaml(path: Path) -> Any:
    """Lists, dicts and text only, so that classes named ``no`` or ``01`` stay as they are."""
    content = read_bytes(path)
    try:
        return yaml.load(content, yaml.BaseLoader)
    except RecursionError as error:
        raise InputError(f'{path}: nested too deeply') from error
    except yaml.YAMLError as error:
        raise InputError(f'{path}: not valid YAML: {" ".join(str(error).split())}') from error


def walk(folder: Path) -> Iterator[Path]:
    """The files below a folder, in order, less hidden ones and less folders of results."""
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        if here.resolve() in visited or (here != folder and _holds_results(here, folders, names)):
            folders.clear()
            continue
        visited.add(here.resolve())
        folders[:] = sorted(name for name in folders if not name.startswith(('.', '__MACOSX')))
        yield from (here / name for name in sorted(names) if not name.startswith('.'))


def _holds_results(folder: Path, folders: list[str], files: list[str]) -> bool:
    """Whether it is our own output, or the plots and predictions of Ultralytics or YOLOv5."""
    if folder.name == 'runs' and _YOLO_TASKS.intersection(folders):
        return True
    return MANIFEST in files or (
        bool({'args.yaml', 'opt.yaml'}.intersection(files))
        and bool({'weights', 'results.csv', 'results.png'}.intersection(folders + files))
    )


def text_lines(lines: Iterable[str]) -> bytes:
    return ''.join(f'{line}\n' for line in lines).encode()


def json_bytes(data: Any) -> bytes:
    return json.dumps(data, separators=(',', ':')).encode()


def csv_bytes(rows: Iterable[Iterable[object]], encoding: str = 'utf-8') -> bytes:
    csv.writer(table := io.StringIO()).writerows(rows)
    return table.getvalue().encode(encoding, errors='backslashreplace')


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file, which is on the disk before it takes the place of an earlier one."""
    with filling(path) as file:
        file.write(content)


@contextmanager
def filling(path: Path) -> Iterator[BinaryIO]:
    """Likewise, for content that is too large to hold twice."""
    with replacing(path) as part, part.open('wb') as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
        if path.is_file():
            shutil.copymode(path, part)


def put_file(path: Path, content: bytes) -> None:
    """Write one of many files: renamed into place, but without waiting for the disk each time."""
    with replacing(path) as part:
        part.write_bytes(content)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to fill, which then becomes ``path``. A failure names ``path`` and leaves nothing."""
    # Processes and threads that share a cache may write the same file at once.
    part = path.parent / f'.{os.getpid()}.{threading.get_ident()}.part'
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield part
        part.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        with suppress(OSError):
            part.unlink()


def write_folder(folder: Path, files: Mapping[str, bytes | Callable[[], bytes]]) -> None:
    """Write into a folder that is new, empty or ours. Large contents are made one at a time."""
    claim_folder(folder, files)
    for relative, content in files.items():
        put_file(folder / relative, content() if callable(content) else content)


def claim_folder(folder: Path, files: Collection[str]) -> None:
    """Make a folder that is new, empty or ours from an earlier run ready for these files.

    What an earlier run wrote and this one does not is removed, as it would pass for a result.
    """
    manifest, earlier = folder / MANIFEST, set()
    if manifest.exists():
        earlier = set(map(str, expect(read_json(manifest), list, str(manifest))))
    elif folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f'{folder} is in the way: give a new or empty folder.')
    for path in list(walk(folder)):
        if (name := path.relative_to(folder).as_posix()) in earlier and name not in files:
            path.unlink()
    write_atomically(manifest, json_bytes(sorted(files)))
