"""The one way in for label files: read, find the images, check, join."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from ..annotations import Annotations, InputError
from ..annotations.checks import check_classes, with_extents_for_sizes
from ..annotations.joining import join
from ..annotations.problems import Problem, counted, raise_errors, warning_notes
from .image_folder import ImageFolder
from .registry import examine

StrPath = str | PathLike[str]


def load_labels(
    paths: StrPath | Sequence[StrPath], images: StrPath | None = None, format: str | None = None
) -> Annotations:
    """Read label files into one checked dataset, with any warnings in its ``notes``.

    Args:
        paths: Label files or folders. Each counts as one annotator unless it names its own.
        images: The folder of images. With it, each image gets its path and its real size.
        format: The format of all files, instead of the one that each is recognised as.

    Raises:
        InputError: With every error that was found.
    """
    labels, problems = check(paths, images, format)
    raise_errors(problems)
    return with_extents_for_sizes(labels.noting(*warning_notes(problems)))


def check(
    paths: StrPath | Sequence[StrPath], images: StrPath | None = None, format: str | None = None
) -> tuple[Annotations, list[Problem]]:
    """All that can be read of the label files, and every problem with them and their images."""
    given = [Path(path) for path in ([paths] if isinstance(paths, str | PathLike) else paths)]
    files = list({path.resolve(): path for path in given}.values())
    if not files:
        raise InputError('Name at least one label file.')
    folder = None if images is None else ImageFolder(Path(images))
    parts, problems = {}, []
    for name, path in zip(_short_names(files), files, strict=True):
        try:
            parts[name], found = examine(path, folder, format)
        except InputError as error:
            found = [Problem('', str(error))]
        problems += found
    try:
        labels = join(parts)
    except InputError as error:
        return join({}), [*problems, Problem('', str(error))]
    problems += check_classes(labels, ', '.join(map(str, files)))
    if len(files) < len(given):
        labels = labels.noting('A file that is named twice is read once.')
    if folder and not any(problem.fatal for problem in problems):
        listed = {image.path for image in labels.images}
        if unlisted := sum(folder.root / file not in listed for file in folder.files):
            labels = labels.noting(
                f'Left out {counted(unlisted, "image")} in {images} that no label file lists.'
            )
    return labels, problems


def _short_names(files: list[Path]) -> list[str]:
    """The shortest kind of name that tells the files apart: alice.json, or alice/result.json."""
    paths = [file.resolve() for file in files]
    spellings = (
        [path.stem for path in paths],
        [path.parent.name for path in paths],
        [path.name for path in paths],
    )
    distinct = (names for names in spellings if len(set(names)) == len(paths))
    return next(distinct, list(map(str, files)))
