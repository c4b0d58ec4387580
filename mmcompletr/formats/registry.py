"""Reading and writing by the name of a format."""

from pathlib import Path
from types import ModuleType

from ..annotations import Annotations, InputError
from ..annotations.checks import check_boxes
from ..annotations.problems import Problem, raise_errors, warning_notes
from . import coco, cvat, label_studio, table, voc, yolo
from .image_folder import ImageFolder
from .reading import Reading
from .recognition import recognise

# Each has `read(reading)`, `write(labels, path)` and the `SUFFIX` of what it writes.
FORMATS: dict[str, ModuleType] = {
    'coco': coco,
    'yolo': yolo,
    'voc': voc,
    'cvat': cvat,
    'label-studio': label_studio,
    'csv': table,
}


def read(path: Path, images: Path | None = None, format: str | None = None) -> Annotations:
    """Read and check one label file or folder. Its warnings are in the result's ``notes``."""
    labels, problems = examine(path, ImageFolder(images) if images else None, format)
    raise_errors(problems)
    return labels.noting(*warning_notes(problems))


def examine(
    path: Path,
    folder: ImageFolder | None = None,
    format: str | None = None,
    *,
    answers_only: bool = False,
) -> tuple[Annotations, list[Problem]]:
    """All that can be read of a label file or folder, and every problem with it.

    Args:
        answers_only: See :class:`Reading`.

    Raises:
        InputError: If nothing can be read.
    """
    format, path = recognise(path, format)
    reading = Reading(path, folder, answers_only)
    module_of(format).read(reading)
    if not reading.images and not any(problem.fatal for problem in reading.problems):
        raise InputError(f'{path} lists no images.')
    if reading.folder:
        reading.locate_images()
    labels = reading.labels()
    return labels, [*reading.problems, *check_boxes(labels, reading.box_places)]


def write(labels: Annotations, path: Path, format: str = 'coco') -> list[str]:
    """Write a file, or for YOLO and VOC a folder. Returns notes on what the format cannot hold."""
    return module_of(format).write(labels, path)


def module_of(format: str) -> ModuleType:
    if format not in FORMATS:
        raise InputError(f'Unknown format {format!r}: choose from {", ".join(FORMATS)}.')
    return FORMATS[format]
