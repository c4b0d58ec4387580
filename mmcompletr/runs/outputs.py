"""The one way out for results."""

from collections.abc import Iterable
from pathlib import Path

from .. import formats
from ..annotations import Annotations, InputError
from ..formats.registry import module_of


def result_paths(out_dir: Path, name: str, to: str | None = None) -> dict[str, Path]:
    """By format, where :func:`write_result` writes: ``completed.json``, ``completed-yolo``."""
    paths = {'coco': out_dir / f'{name}.json'}
    if to and to != 'coco':
        paths[to] = out_dir / f'{name}-{to}{module_of(to).SUFFIX}'
    return paths


def write_result(labels: Annotations, out_dir: Path, name: str, to: str | None = None) -> list[str]:
    """Write COCO and, with ``to``, that format beside it. Returns notes for the user."""
    paths = result_paths(out_dir, name, to)
    protect_inputs(paths.values(), labels.input_files)
    return [note for format, path in paths.items() for note in formats.write(labels, path, format)]


def protect_inputs(outputs: Iterable[Path], inputs: Iterable[Path | None]) -> None:
    """Refuse outputs that are an input, under any name, or a folder with an input in it."""
    existing = {_identity(path): path for path in outputs if path.exists()}
    for source in inputs if existing else ():
        if source is None or not source.exists():
            continue
        for holder in (source, *source.resolve().parents):
            if output := existing.get(_identity(holder)):
                raise InputError(
                    f'Writing {output} would overwrite the input {source}. Choose another --out.'
                )


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
