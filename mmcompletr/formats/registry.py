"""Reading and writing by the name of a format."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from ..annotations import Annotations, InputError
from ..annotations.joining import join_subsets
from ..annotations.problems import Problem, raise_errors, warning_notes
from . import coco, cvat, label_studio, labelme, mturk, table, via, voc, yolo, zooniverse
from .archives import as_given
from .image_folder import ImageFolder
from .reading import Reading
from .recognition import find_sources
from .sources import Source, as_datasets
from .yolo import poses, segments

# Each has `read(reading)`, `write(labels, path)` and the `SUFFIX` of what it writes.
FORMATS: dict[str, ModuleType] = {
    'coco': coco,
    'yolo': yolo,
    'yolo-seg': segments,
    'yolo-pose': poses,
    'voc': voc,
    'cvat': cvat,
    'label-studio': label_studio,
    'csv': table,
}
# Those, and the ones that have only `read`.
READERS = FORMATS | {'labelme': labelme, 'via': via, 'mturk': mturk, 'zooniverse': zooniverse}

Examined = tuple[Annotations, list[Problem]]


def read(path: Path, images: Path | None = None, format: str | None = None) -> Annotations:
    """Read and check one file or folder of finished labels. Its warnings are in the ``notes``."""
    folder = ImageFolder(images) if images else None
    labels, problems = examine(path, folder, format, empty_files='checked')
    raise_errors(problems)
    return labels.noting(*warning_notes(problems))


def examine(
    path: Path, folder: ImageFolder | None = None, format: str | None = None, **options: Any
) -> Examined:
    """All that can be read of a label file, folder or zip file, and every problem with it.

    Args:
        options: Those of :class:`Reading`.

    Raises:
        InputError: If nothing can be read.
    """
    (dataset,) = as_datasets(find_sources(path, format))
    return examine_dataset(dataset, folder, **options)


def examine_dataset(
    sources: Sequence[Source], folder: ImageFolder | None, **options: Any
) -> Examined:
    """Likewise, for the splits of one dataset, which may hold its own images."""
    try:
        if folder:
            labels, problems = _read_splits(dict.fromkeys(sources, folder), options)
        else:
            labels, problems = _with_own_images(sources, options)
    except InputError as error:
        raise InputError(as_given(str(error))) from error
    return labels.replace(notes=tuple(map(as_given, labels.notes))), [
        Problem(as_given(place), as_given(message), fatal) for place, message, fatal in problems
    ]


def _with_own_images(sources: Sequence[Source], options: Mapping[str, Any]) -> Examined:
    """Nobody asked for these images, so a fault in them must not refuse the labels."""
    # A YOLO dataset cannot do without its images, and finds them itself.
    homes = {source.home for source in sources if not source.format.startswith('yolo')}
    own: dict[Path | None, ImageFolder | None] = {
        home: ImageFolder.of_dataset(home) for home in homes if home
    }
    folders = {source: own.get(source.home) for source in sources}
    labels, problems = _read_splits(folders, options)
    if any(own.values()) and (fault := next((p for p in problems if p.fatal), None)):
        with suppress(InputError):
            alone, others = _read_splits(dict.fromkeys(sources), options)
            raise_errors(others)
            return alone.noting(f'The images beside the labels are not used: {fault}.'), others
    return labels, problems


def _read_splits(
    folders: Mapping[Source, ImageFolder | None], options: Mapping[str, Any]
) -> Examined:
    parts, problems = {}, []
    for source, folder in folders.items():
        reading = Reading(source.path, folder, source.subset, **options)
        module_of(source.format, READERS).read(reading)
        reading.keep_names &= len(folders) == 1  # each split's names start from another folder
        parts[source.subset or ''], found = reading.finish()
        problems += found
    labels = join_subsets(parts)
    if not labels.images and not any(problem.fatal for problem in problems):
        raise InputError(f'{source.path} lists no images{" that can be found" if folder else ""}.')
    return labels, problems


def write(labels: Annotations, path: Path, format: str = 'coco') -> list[str]:
    """Write a file, or for YOLO and VOC a folder. Returns notes on what the format cannot hold."""
    return module_of(format).write(labels, path)


def module_of(format: str, among: Mapping[str, ModuleType] = FORMATS) -> ModuleType:
    if format not in among:
        raise InputError(f'Unknown format {format!r}: choose from {", ".join(among)}.')
    return among[format]
